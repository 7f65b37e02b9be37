//! The table of greedy tenants. Each row does its worst against some limits or routes, and checks how it is refused.
//!
//! The tests run it small, and fail if a limit or a route that takes a body has no row. The benchmark `greedy` runs it at
//! the default limits, beside a quiet tenant whose latency it measures.

mod bodies;
mod catalog;
mod events;
mod filters;
mod queues;
mod stores;

use std::ops::Deref;

use futures_util::future::{LocalBoxFuture, join_all};
use serde_json::{Map, Value, json};

use crate::{Answer, Api, Receiver, Reply, Tenant, events::with};

/// How many tenants play a row at once.
pub const TENANTS: usize = 5;

pub struct Row {
    pub name: &'static str,
    /// The limits, and the routes as `METHOD PATH`, that it is the row for.
    pub covers: &'static [&'static str],
    play: for<'a> fn(&'a Greedy) -> LocalBoxFuture<'a, ()>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scale {
    /// Some limits are lowered, so that a debug build reaches them within seconds.
    Small,
    Full,
}

macro_rules! table {
    ($($module:ident::$play:ident: [$($covers:literal),* $(,)?],)*) => {
        pub const ROWS: &[Row] =
            &[$(Row { name: stringify!($play), covers: &[$($covers),*], play: |greedy| Box::pin($module::$play(greedy)) }),*];
    };
}

table! {
    catalog::large_params: ["params_bytes", "PUT /v1/tenants/{tenant}/rules/{name}"],
    catalog::many_rules: ["rules", "filters_per_rule", "POST /v1/tenants/{tenant}/apply"],
    catalog::endless_saves: ["writes_per_minute"],
    catalog::large_modules: ["module_bytes", "stored_bytes", "PUT /v1/tenants/{tenant}/modules/{name}"],
    catalog::many_resources: ["modules", "uploads_per_minute", "sources", "keys", "targets", "connections", "alerts"],
    filters::slow_compiles: ["compile_seconds"],
    filters::endless_filters: ["fuel", "configure_fuel", "log_bytes"],
    filters::large_instances: ["memory_bytes", "dry_runs_per_second", "POST /v1/tenants/{tenant}/dry-run"],
    filters::large_outputs: ["output_bytes", "listeners"],
    events::costly_globs: ["match_cost"],
    events::wide_posts: ["total_backlog_bytes", "POST /v1/ingest"],
    events::large_posts: ["backlog_bytes", "journal_bytes", "journal_seconds", "POST /v1/ingest/{token}"],
    events::dead_letters: [
        "dead_letter_bytes",
        "POST /v1/tenants/{tenant}/targets/{name}/replay",
        "POST /v1/tenants/{tenant}/dead-letters/replay",
        "POST /v1/tenants/{tenant}/dead-letters/purge", "POST /v1/tenants/{tenant}/erase",
    ],
    stores::endless_listings: ["POST /v1/tenants/{tenant}/targets/{name}/sync"],
    queues::hoarding_consumers: ["polls"],
    events::floods: ["events_per_second", "deliveries_per_second"],
    bodies::swelling_bodies: [
        "PUT /v1/tenants/{tenant}/sources/{name}",
        "POST /v1/tenants/{tenant}/sources/{name}/tokens",
        "PUT /v1/tenants/{tenant}/targets/{name}",
        "PATCH /v1/tenants/{tenant}/targets/{name}",
        "PUT /v1/tenants/{tenant}/alerts/{name}",
        "POST /v1/tenants/{tenant}/keys",
        "PUT /v1/tenants/{tenant}/notifications/{bucket}",
    ],
    bodies::operators_routes: [
        "PUT /v1/tenants/{tenant}",
        "PUT /v1/sources/{name}",
        "POST /v1/sources/{name}/tokens",
        "PUT /v1/sources/{name}/buckets/{bucket}",
        "PUT /v1/targets/{name}",
        "PUT /v1/modules/{name}",
        "PATCH /v1/tenants/{tenant}",
        "PATCH /v1/targets/{name}",
        "PUT /v1/alerts/{name}",
        "POST /v1/keys",
    ],
}

/// One tenant of a row.
pub struct Greedy {
    pub name: String,
    tenant: Tenant,
    admin: Api,
    scale: Scale,
    /// A webhook that never answers.
    hanging: Receiver,
    /// An object store whose listing never ends.
    store: Receiver,
}

impl Deref for Greedy {
    type Target = Tenant;

    fn deref(&self) -> &Tenant {
        &self.tenant
    }
}

impl Row {
    /// Makes [`TENANTS`] tenants whose names start with `prefix`, which then play it at once. They leave all they have
    /// made behind.
    pub async fn play(&self, admin: &Api, prefix: &str, scale: Scale) -> Vec<Greedy> {
        let play = async |number: usize| {
            let name = format!("{prefix}-{}-{number}", self.name.replace('_', "-"));
            let hanging = Receiver::start().await;
            hanging.reply(|_| Reply::Never);
            let greedy = Greedy {
                tenant: Tenant::create(admin, &name, json!({})).await,
                name,
                admin: admin.clone(),
                scale,
                hanging,
                store: Receiver::start().await,
            };
            (self.play)(&greedy).await;
            greedy
        };
        join_all((0..TENANTS).map(play)).await
    }
}

impl Greedy {
    fn pick<T>(&self, small: T, full: T) -> T {
        if self.scale == Scale::Small { small } else { full }
    }

    pub async fn configure(&self, settings: Value) {
        let settings = with(json!({"allow_egress": ["127.0.0.0/8"]}), settings);
        self.admin.put(&format!("/v1/tenants/{}", self.name), settings).await.ok();
    }

    /// Lowers limits at the small scale only.
    async fn lower(&self, limits: Value) {
        self.configure(json!({"limits": self.pick(limits, json!({}))})).await;
    }

    async fn limit(&self, name: &str) -> usize {
        self.get("").await.ok()["limits_in_force"][name].as_u64().unwrap() as usize
    }

    /// Saves the targets `t0` and so on, and `rules` rules that take turns to lead there. The `fields` of a rule come
    /// from its number.
    async fn fan_out(&self, targets: usize, target: Value, rules: usize, fields: impl Fn(usize) -> Value) -> Answer {
        let rule = |number: usize| {
            with(json!({"bucket": "photos", "target": format!("t{}", number % targets)}), fields(number))
        };
        let rules: Map<_, _> = (0..rules).map(|number| (format!("r{number}"), rule(number))).collect();
        let targets: Map<_, _> = (0..targets).map(|number| (format!("t{number}"), target.clone())).collect();
        patiently(async || self.post("/apply", json!({"targets": targets, "rules": rules})).await).await
    }
}

/// Repeats a call for as long as it is only told to come back later.
async fn patiently(call: impl AsyncFn() -> Answer) -> Answer {
    let is_final =
        |answer: &Answer| !(answer.status == 429 || answer.status == 503 && answer.text().contains("memory_budget"));
    crate::eventually("an answer that is final", async || Some(call().await).filter(is_final)).await
}

/// Makes a call with 0, 1 and so on until it is refused. Returns how many were not, and the refusal.
async fn until_refused(most: usize, call: impl AsyncFn(usize) -> Answer) -> (usize, Answer) {
    for count in 0..=most {
        let answer = call(count).await;
        if answer.status >= 400 {
            return (count, answer);
        }
    }
    panic!("it is still not refused after {most} calls");
}

/// A refusal that names the limit, and says when to come back.
#[track_caller]
fn assert_come_back(answer: &Answer, status: u16, limit: &str) {
    answer.refused(status, &[&format!("`{limit}`")]);
    assert!(answer.headers.contains_key("retry-after"));
}

/// JSON of about this size, which is 36 times as large as a tree.
fn zeros(bytes: usize) -> String {
    format!("[{}0]", "0,".repeat(bytes / 2 - 2))
}
