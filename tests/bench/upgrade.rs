//! The real release 0.1.0 is filled and upgraded under load, and the server is killed in the middle of the migration.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use bucketsieve_tests::{
    Database, Postgres, Receiver, Reply, Senders, Server, Tenant, assert_mentions, bucketsieve,
    events::{delete, numbered, put, with},
    repository, sum_of,
};
use futures_util::future::join_all;
use serde_json::{Value, json};

use crate::{
    checker::{Arrival, Findings, check},
    load::{runtime, scratch},
    report::{Report, head},
    round::Arrivals,
    usage::peak_mb,
};

const PER_POST: u64 = 500;
const CONNECTIONS: u64 = 4;
/// What each tenant with a filter has waiting.
const HELD: u64 = 200;
const PROGRESS: &str = "migrating a table";

pub fn run(report: &mut Report) {
    let built = std::process::Command::new(repository().join("scripts/build-release")).arg("0.1.0").output().unwrap();
    assert!(built.status.success(), "{}", String::from_utf8_lossy(&built.stderr));
    let old = PathBuf::from(str::from_utf8(&built.stdout).unwrap().trim());
    let count = std::env::var("UPGRADE_EVENTS").map_or(5_000_000, |count| count.parse().unwrap());
    head(&["", "backlog", "s to migrate", "peak MB", "lines of progress", "events posted meanwhile"]);
    for store in ["SQLite", "PostgreSQL"] {
        let peak = runtime().block_on(upgrade(store, &old, count));
        report.at_most(&format!("peak MB while {store} is migrated"), peak, 256.0);
    }
}

/// A tenant whose rules `live` and `held` have the same filters. The target `held` is paused.
struct Filtering {
    tenant: Tenant,
    /// What 0.1.0 has delivered through `live`, by key. The new release must make the same of what waits for `held`.
    live: BTreeMap<String, bytes::Bytes>,
    held: Receiver,
    /// The key of each delivery that waits, by its id.
    waiting: BTreeMap<String, String>,
    letters: Vec<Value>,
    usage: [u64; 2],
}

fn delivery_id(trace: &Value, rule: &str) -> String {
    let route = trace["rules"].as_array().unwrap().iter().find(|route| route["rule"] == rule).unwrap();
    route["delivery_id"].as_str().unwrap().to_owned()
}

async fn usage(tenant: &Tenant) -> [u64; 2] {
    let hours = tenant.items("/usage").await;
    ["events", "deliveries"].map(|field| sum_of(&hours, field))
}

async fn letters(tenant: &Tenant) -> Vec<Value> {
    let fields = ["id", "delivery_id", "rule", "target", "reason_code", "reason", "body"];
    tenant.dead_letters().await.iter().map(|letter| json!(fields.map(|field| &letter[field]))).collect()
}

impl Filtering {
    async fn fill(server: &Server, name: &str, filter: Value) -> Self {
        let tenant = server.tenant_with(name, json!({})).await;
        // This was built with the SDK of 0.1.0.
        tenant.upload("pick", std::fs::read(repository().join("tests/released/0.1.0/filter.wasm")).unwrap()).await.ok();
        let (live, held, refusing) = tokio::join!(Receiver::start(), Receiver::start(), Receiver::start());
        refusing.reply(|_| Reply::Status(400));
        for (rule, hook) in [("live", &live), ("held", &held), ("refusing", &refusing)] {
            tenant.put(&format!("/targets/{rule}"), hook.target()).await.ok();
            let prefix = if rule == "refusing" { "10" } else { "" };
            tenant.rule(rule, json!({"target": rule, "prefix": prefix, "filters": [filter]})).await.ok();
        }
        tenant.post("/targets/held/pause", json!({})).await.ok();
        let event = |number: u64| {
            let key = format!("{number} é.jpg");
            numbered(
                if number % 7 == 6 && name != "rust" {
                    delete(&key)
                } else {
                    with(put(&key), json!({"size": number * 1500}))
                },
                number,
            )
        };
        tenant.send((0..HELD).map(event)).await;
        tenant.drained("live").await;
        tenant.drained("refusing").await;
        let traces = tenant.items("/events?limit=1000").await;
        let keys_by_id = |rule: &str| {
            BTreeMap::from_iter(
                traces.iter().map(|trace| (delivery_id(trace, rule), trace["event"]["key"].to_string())),
            )
        };
        let live_keys = keys_by_id("live");
        let live = BTreeMap::from_iter(
            live.taken().into_iter().map(|got| (live_keys[got.header("webhook-id")].clone(), got.body)),
        );
        let letters = letters(&tenant).await;
        assert_eq!((live.len() as u64, letters.len()), (HELD, 11), "{name}");
        Self { waiting: keys_by_id("held"), usage: usage(&tenant).await, letters, live, held, tenant }
    }

    async fn check(&self) {
        assert_eq!((usage(&self.tenant).await, letters(&self.tenant).await), (self.usage, self.letters.clone()));
        self.tenant.post("/targets/held/resume", json!({})).await.ok();
        self.tenant.drained("held").await;
        let arrived =
            self.held.taken().into_iter().map(|got| (self.waiting[got.header("webhook-id")].clone(), got.body));
        assert_eq!(BTreeMap::from_iter(arrived), self.live);
    }
}

async fn filtering_tenants(server: &Server) -> Vec<Filtering> {
    // jq itself would compute this differently, or fail on the fraction of a second.
    let program = ".Records[0] | {key: (.s3.object.key | decode_key), at: (.eventTime | fromdate), n: (10 * 3 % 7)}";
    let script = "function filter(event) { const [r] = event.Records; return {key: r.s3.object.key, at: new Date(r.eventTime)}; }";
    let mut tenants = Vec::new();
    for (name, filter) in [
        ("rust", json!({"module": "pick"})),
        ("jq", json!({"module": "builtin:jq", "params": {"program": program}})),
        ("js", json!({"module": "builtin:js", "params": {"script": script}})),
    ] {
        tenants.push(Filtering::fill(server, name, filter).await);
    }
    tenants
}

/// The command line of 0.1.0 works against this release, also where a tenant has what that did not know.
async fn try_old_commands(old: &Path, server: &Server, tenant: &Tenant) {
    tenant.put("/targets/inbox", json!({"kind": "queue"})).await.ok();
    tenant.post("/keys", json!({"role": "consume"})).await.ok();
    let dir = scratch();
    let send = format!("send --source-token {} event=put bucket=photos key=later", tenant.native.token);
    for (line, expected) in [
        ("status", "inbox"),
        ("target list", "refusing"),
        ("target status held", "idle"),
        ("target test held", "true"),
        ("key list", "consume"),
        ("module list", "pick"),
        ("rule put more bucket=logs target=live", "logs"),
        ("rule list", "more"),
        ("dry-run event=put bucket=photos key=a", "live"),
        (&send, "1"),
        ("trace photos/later", "held"),
        ("dead-letters list", "400 Bad Request"),
        ("dead-letters replay --rule refusing", "11"),
        ("usage", "DELIVERIES"),
        ("audit", "rule/more"),
        ("export rules.yaml", "rules.yaml"),
        ("apply rules.yaml", "nothing to change"),
    ] {
        let mut command = tokio::process::Command::new(old);
        command.env_clear().env("BUCKETSIEVE_URL", &server.admin.url).env("BUCKETSIEVE_TOKEN", &tenant.token);
        let output =
            command.env("BUCKETSIEVE_TENANT", "jq").current_dir(&dir).args(line.split(' ')).output().await.unwrap();
        let printed = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        assert!(output.status.success() && printed.contains(expected), "{line}: {printed}");
    }
}

/// Returns the server's peak memory from its start to the end of the migration.
async fn upgrade(store: &str, old: &Path, count: u64) -> f64 {
    let postgres = if store == "SQLite" { None } else { Some(Postgres::alone(scratch(), &[]).await) };
    let dir = scratch();
    let installed = dir.path().join("bucketsieve");
    let install = |binary: &Path| {
        let _ = std::fs::remove_file(&installed);
        std::os::unix::fs::symlink(binary, &installed).unwrap();
    };
    let new = PathBuf::from(bucketsieve().get_program());
    install(old);
    let mut server = Server::start_program(&installed, dir, postgres.as_ref().map(|it| Database::on(&[it]))).await;

    let filtering = filtering_tenants(&server).await;
    let mut away = Receiver::closed();
    let deep = server.tenant_with("deep", json!({"backlog_bytes": 16_u64 << 30})).await;
    deep.route(away.target(), json!([])).await;
    let post = async |connection: u64| {
        for first in (connection * PER_POST..count).step_by((CONNECTIONS * PER_POST) as usize) {
            deep.minio.ingest(crate::uploads::batch(first..first + PER_POST)).await.ok();
        }
    };
    join_all((0..CONNECTIONS).map(post)).await;
    let hook = Receiver::start().await;
    let busy = server.tenant_with("busy", json!({})).await;
    busy.route(hook.target(), json!([])).await;
    let senders = Senders::start(&busy.minio, Duration::from_millis(5));
    senders.progress(500).await;

    assert!(server.stop().await.success());
    install(&new);
    server.respawn();
    let is_midway = |log: &str| log.lines().any(|line| line.contains(PROGRESS) && line.contains(r#""outbox""#));
    server.process.wait_until("the middle of the migration", async |process| is_midway(&process.log())).await;
    server.process.kill();
    assert!(!server.process.log().contains(r#""listening""#), "the migration was over before the kill");
    // Nothing of the migration is left, so the old release can go on.
    install(old);
    server.restart().await;
    senders.progress(500).await;
    assert!(server.stop().await.success());

    install(&new);
    let start = Instant::now();
    server.restart().await;
    let seconds = start.elapsed().as_secs_f64();
    let peak = peak_mb(server.process.pid());
    let lines = server.process.log().matches(PROGRESS).count();
    senders.progress(500).await;
    let acknowledged = senders.finish().await;
    busy.drained("out").await;
    assert_eq!(check(&acknowledged, &Arrival::all_at(&hook)).0, Findings::default());
    for tenant in &filtering {
        tenant.check().await;
    }
    assert_eq!((deep.status("out").await["backlog"].clone(), usage(&deep).await), (json!(count), [count, 0]));
    let arrivals = Arrivals::expect(&away, count);
    away.open().await;
    arrivals.span().await;
    deep.drained("out").await;
    assert_eq!(usage(&deep).await, [count, count]);
    try_old_commands(old, &server, &filtering[1].tenant).await;

    assert!(server.stop().await.success());
    install(old);
    server.respawn();
    assert!(!server.process.wait().await.success());
    assert_mentions(server.process.log(), &["use a newer release"]);
    println!("| {store} | {count} | {seconds:.1} | {peak:.0} | {lines} | {} |", acknowledged.len());
    peak
}
