//! Every route. The router and the OpenAPI file are both made from this list, so neither can miss one.

use std::sync::Arc;

use axum::{
    Json,
    extract::State,
    handler::Handler,
    http::Method,
    routing::{MethodFilter, MethodRouter, on},
};
use serde_json::{Value, json};

use super::{
    App, Result, Services, apply, auth, broken, claims, dry_run, ingest, lanes, ledger, listen, metrics, openapi,
    records,
    resources::{self, list, one},
    s3, tenants,
};
use crate::{
    catalog::{Key, SavedModule, SavedTarget, Source},
    model::Role,
    rule::Rule,
};

/// Who may call a route. Its handler's extractors enforce that; this only says so.
#[derive(Clone, Copy)]
pub enum Who {
    Anyone,
    Source,
    Key(Role),
    Admin,
}

pub struct Route {
    pub method: Method,
    pub path: String,
    pub handler: MethodRouter<Arc<Services>>,
    pub summary: &'static str,
    pub who: Who,
    pub query: &'static [&'static str],
    /// Each is a schema's name, `[Name]` for a page of those, a media type, or empty for no body.
    pub takes: &'static str,
    pub gives: &'static str,
}

const T: &str = "/v1/tenants/{tenant}";
const GET: Method = Method::GET;
const PUT: Method = Method::PUT;
const POST: Method = Method::POST;
const DELETE: Method = Method::DELETE;
const PAGED: &[&str] = &["after", "limit"];

/// `bodies` is `"TAKES -> GIVES"`, or only what it gives.
pub fn route<H: Handler<X, Arc<Services>>, X: 'static>(
    method: Method,
    path: &str,
    handler: H,
    bodies: &'static str,
    summary: &'static str,
) -> Route {
    let (takes, gives) = bodies.split_once(" -> ").unwrap_or(("", bodies));
    let filter = MethodFilter::try_from(method.clone()).expect("axum knows the four methods above");
    let query = if gives.starts_with('[') { PAGED } else { &[] };
    Route { handler: on(filter, handler), method, path: path.to_owned(), summary, who: Who::Admin, query, takes, gives }
}

impl Route {
    pub fn open_to(self, who: Who) -> Self {
        Self { who, ..self }
    }

    fn asking(self, query: &'static [&'static str]) -> Self {
        Self { query, ..self }
    }

    fn under(self, prefix: &str) -> Self {
        Self { path: format!("{prefix}{}", self.path), ..self }
    }

    fn of_tenant(self) -> Self {
        let role = if self.method == GET { Role::Read } else { Role::Write };
        self.under(T).open_to(Who::Key(role))
    }
}

/// A tenant has these, and so has the operator for what it shares.
#[rustfmt::skip]
fn twofold() -> Vec<Route> {
    vec![
        route(GET, "/sources", list::<Source>, "[Source]", "List sources"),
        route(GET, "/sources/{name}", one::<Source>, "Source", "Show a source"),
        route(PUT, "/sources/{name}", resources::put_source, "Source -> Source", "Save a source; a new one comes with its token"),
        route(DELETE, "/sources/{name}", resources::delete_source, "", "Delete a source"),
        route(POST, "/sources/{name}/tokens", resources::rotate_source_token, "Rotation -> Source", "Make a new token"),
        route(GET, "/sources/{name}/status", records::source_status, "SourceStatus", "Show what a source has posted"),
        route(GET, "/targets", list::<SavedTarget>, "[Target]", "List targets"),
        route(GET, "/targets/{name}", resources::target, "Target", "Show a target, without its secrets"),
        route(PUT, "/targets/{name}", resources::put_target, "Target -> Target", "Save a target"),
        route(DELETE, "/targets/{name}", resources::delete_target, "", "Delete a target"),
        route(GET, "/targets/{name}/status", lanes::status, "TargetStatus", "Show a target's state and backlog"),
        route(POST, "/targets/{name}/pause", lanes::pause::<true>, "TargetStatus", "Stop sending"),
        route(POST, "/targets/{name}/resume", lanes::pause::<false>, "TargetStatus", "Send again"),
        route(POST, "/targets/{name}/test", lanes::test, "TestResult", "Send a test message"),
        route(GET, "/modules", list::<SavedModule>, "[Module]", "List modules"),
        route(GET, "/modules/{name}", one::<SavedModule>, "Module", "Show a module's newest version"),
        route(PUT, "/modules/{name}", resources::put_module, "application/wasm -> Module", "Upload a version"),
        route(DELETE, "/modules/{name}", resources::delete_module, "", "Delete a module"),
        route(GET, "/modules/{name}/versions", resources::module_versions, "[Module]", "List a module's versions").asking(&[]),
        route(GET, "/events", records::events, "[Trace]", "Trace recent events").asking(&["bucket", "key", "after", "limit"]),
        route(GET, "/broken", broken::list, "[Broken]", "List what cannot be loaded"),
        route(GET, "/usage", ledger::usage, "[Usage]", "List hourly usage").asking(&["from", "to", "format", "after", "limit"]),
        route(GET, "/audit", ledger::audit, "[AuditEntry]", "List who changed what, newest first"),
    ]
}

#[rustfmt::skip]
fn of_tenants() -> Vec<Route> {
    let listening = &["bucket", "events", "prefix", "suffix", "ping", "cursor", "filter", "params"];
    vec![
        route(GET, "", tenants::one, "Tenant", "Show a tenant"),
        route(GET, "/shared", tenants::shared, "Shared", "Show what the operator shares with a tenant"),
        route(GET, "/keys", list::<Key>, "[Key]", "List keys"),
        route(POST, "/keys", resources::create_key, "Key -> Key", "Make a key; its secrets are shown only now"),
        route(GET, "/keys/{id}", one::<Key>, "Key", "Show a key"),
        route(DELETE, "/keys/{id}", resources::delete_key, "", "Revoke a key"),
        route(POST, "/targets/{name}/purge", lanes::purge, "Counts", "Drop the backlog"),
        route(POST, "/targets/{name}/requeue", lanes::requeue, "Counts", "Move the backlog to current revisions"),
        route(POST, "/targets/{name}/replay", lanes::replay, "Span -> Counts", "Send journalled events again"),
        route(GET, "/rules", list::<Rule>, "[Rule]", "List rules"),
        route(GET, "/rules/{name}", one::<Rule>, "Rule", "Show a rule"),
        route(PUT, "/rules/{name}", resources::put_rule, "Rule -> Rule", "Save a rule"),
        route(DELETE, "/rules/{name}", resources::delete_rule, "", "Delete a rule"),
        route(GET, "/rules/{name}/revisions", resources::rule_revisions, "[Rule]", "List a rule's revisions").asking(&[]),
        route(GET, "/modules/{name}/versions/{version}", apply::wasm, "application/wasm", "Download a version of a module"),
        route(GET, "/export", apply::export, "RuleSet", "Show all rules, targets and modules, without secrets"),
        route(POST, "/apply", apply::post, "RuleSet -> Plan", "Save rules, targets and modules in one commit"),
        route(GET, "/notifications/{bucket}", s3::get_notifications, "Notifications", "Show a bucket's S3 configuration"),
        route(PUT, "/notifications/{bucket}", s3::put_notifications, "application/xml -> Notifications", "Replace it"),
        route(GET, "/listen", listen::get, "text/event-stream", "Follow events as they come").asking(listening),
        route(GET, "/dead-letters", records::dead_letters, "[DeadLetter]", "List dead letters").asking(&["rule", "target", "after", "limit"]),
        route(GET, "/dead-letters/{id}", records::dead_letter, "DeadLetter", "Show a dead letter"),
        route(POST, "/dead-letters/replay", records::replay_dead_letters, "Selection -> Counts", "Queue dead letters again"),
        route(POST, "/dead-letters/purge", records::purge_dead_letters, "Selection -> Counts", "Delete dead letters"),
    ]
}

#[rustfmt::skip]
pub fn all() -> Vec<Route> {
    let claim = "/v1/sources/{name}/buckets/{bucket}";
    let mut routes = vec![
        route(GET, "/v1/caller", auth::caller, "Caller", "Show whose the token is").open_to(Who::Key(Role::Test)),
        route(GET, "/-/healthy", async || Json(json!({"status": "ok"})), "Health", "Whether it runs").open_to(Who::Anyone),
        route(GET, "/-/ready", ready, "Health", "Whether it takes events").open_to(Who::Anyone),
        route(GET, "/-/metrics", metrics::get, "application/openmetrics-text", "Metrics").asking(&["per_tenant"]),
        route(GET, "/v1/openapi.json", openapi::get, "application/json", "This description").open_to(Who::Anyone),
        route(GET, "/v1/tenants", tenants::list, "[Tenant]", "List tenants"),
        route(PUT, T, tenants::put, "Tenant -> Tenant", "Save a tenant"),
        route(DELETE, T, tenants::delete, "", "Delete a tenant with all but its usage and audit log"),
        route(GET, "/v1/sources/{name}/buckets", claims::list, "[Claim]", "List claims"),
        route(GET, claim, claims::one, "Claim", "Show a claim"),
        route(PUT, claim, claims::put, "Claim -> Claim", "Give buckets to a tenant"),
        route(DELETE, claim, claims::delete, "", "End a claim"),
        route(POST, "/dry-run", dry_run::post, "DryRun -> DryRunReport", "Show what rules would do").under(T).open_to(Who::Key(Role::Test)),
    ];
    routes.extend(ingest::routes());
    routes.extend(twofold().into_iter().map(|route| route.under("/v1")));
    routes.extend(twofold().into_iter().chain(of_tenants()).map(Route::of_tenant));
    routes
}

async fn ready(State(app): App) -> Result<Json<Value>> {
    app.pipeline.store.check_ready()?;
    Ok(Json(json!({"status": "ready"})))
}
