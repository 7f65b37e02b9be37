//! Every route, with who may call it. The router and the OpenAPI file are both made from this list.

use axum::http::Method;

use super::{
    alerts, apply, audit, auth, broken, claims, dead_letters, dry_run, erase, health, history, ingest, lanes, listen,
    metrics, modules, openapi,
    resources::{self, list, one},
    route::{Effect, Route, Who, route},
    s3, sync, targets, tenants, usage,
};
use crate::{
    api::Role,
    catalog::{Alert, Key, SavedModule, Source},
    rule::Rule,
};

const TENANT: &str = "/v1/tenants/{tenant}";
const GET: Method = Method::GET;
const PUT: Method = Method::PUT;
const PATCH: Method = Method::PATCH;
const POST: Method = Method::POST;
const DELETE: Method = Method::DELETE;
const TEST: Who = Who::Key(Role::Test);
const READ: Who = Who::Key(Role::Read);
const WRITE: Who = Who::Key(Role::Write);

pub fn all() -> Vec<Route> {
    let mut routes = of_server();
    routes.extend(ingest::routes());
    routes.extend(of_tenant_and_operator().into_iter().map(|route| route.under("/v1").only_for_admin()));
    routes.extend(of_tenant_and_operator().into_iter().chain(of_tenant()).map(|route| route.under(TENANT)));
    routes
}

#[rustfmt::skip]
fn of_server() -> Vec<Route> {
    let claim = "/v1/sources/{name}/buckets/{bucket}";
    vec![
        route(GET, "/v1/caller", TEST, auth::caller, "Show whose the token is"),
        route(GET, "/-/healthy", Who::Anyone, health::healthy, "Whether it runs").with_effect(Effect::None),
        route(GET, "/-/ready", Who::Anyone, health::ready, "Whether it accepts events"),
        route(GET, "/-/metrics", Who::Admin, metrics::get, "Metrics").with_effect(Effect::None),
        route(GET, "/v1/openapi.json", Who::Anyone, openapi::get, "This description").with_effect(Effect::None),
        route(GET, "/v1/health", Who::Admin, health::troubles, "List the tenants in trouble, worst first"),
        route(GET, "/v1/tenants", Who::Admin, tenants::list, "List tenants"),
        route(PUT, TENANT, Who::Admin, tenants::put, "Save a tenant"),
        route(PATCH, TENANT, Who::Admin, tenants::patch, "Change some settings of a tenant"),
        route(DELETE, TENANT, Who::Admin, tenants::delete, "Delete a tenant with all but its usage and audit log"),
        route(GET, "/v1/sources/{name}/buckets", Who::Admin, claims::list, "List claims"),
        route(GET, "/v1/buckets/{bucket}", Who::Admin, claims::owners, "List the claims that cover a bucket"),
        route(GET, claim, Who::Admin, claims::one, "Show a claim"),
        route(PUT, claim, Who::Admin, claims::put, "Give buckets to a tenant"),
        route(DELETE, claim, Who::Admin, claims::delete, "End a claim"),
    ]
}

/// A tenant has these routes, and the operator has them too for what it shares.
#[rustfmt::skip]
fn of_tenant_and_operator() -> Vec<Route> {
    vec![
        route(GET, "/sources", READ, list::<Source>, "List sources"),
        route(GET, "/sources/{name}", READ, one::<Source>, "Show a source"),
        route(PUT, "/sources/{name}", WRITE, resources::put_source, "Save a source; a new one comes with its token"),
        route(DELETE, "/sources/{name}", WRITE, resources::delete_source, "Delete a source"),
        route(POST, "/sources/{name}/tokens", WRITE, resources::rotate_source_token, "Make a new token"),
        route(GET, "/sources/{name}/status", READ, history::source_status, "Show what a source has posted, and its subscriptions"),
        route(GET, "/targets", READ, targets::list, "List targets"),
        route(GET, "/targets/{name}", READ, targets::one, "Show a target, without its secrets"),
        route(PUT, "/targets/{name}", WRITE, targets::put, "Save a target"),
        route(PATCH, "/targets/{name}", WRITE, targets::patch, "Change some settings of a target"),
        route(DELETE, "/targets/{name}", WRITE, resources::delete_target, "Delete a target"),
        route(GET, "/targets/{name}/status", READ, lanes::status, "Show a target's state and backlog"),
        route(POST, "/targets/{name}/pause", WRITE, lanes::pause::<true>, "Stop sending"),
        route(POST, "/targets/{name}/resume", WRITE, lanes::pause::<false>, "Send again"),
        route(POST, "/targets/{name}/test", WRITE, lanes::test, "Send a test message"),
        route(GET, "/modules", READ, list::<SavedModule>, "List modules"),
        route(GET, "/modules/{name}", READ, one::<SavedModule>, "Show a module's newest version"),
        route(PUT, "/modules/{name}", WRITE, modules::put, "Upload a version"),
        route(DELETE, "/modules/{name}", WRITE, resources::delete_module, "Delete a module"),
        route(GET, "/modules/{name}/versions", READ, modules::versions, "List a module's versions"),
        route(GET, "/modules/{name}/uses", READ, modules::uses, "List the filters that run a module"),
        route(GET, "/keys", READ, list::<Key>, "List keys"),
        route(POST, "/keys", WRITE, resources::create_key, "Make a key; its secrets are shown only now"),
        route(GET, "/keys/{id}", READ, one::<Key>, "Show a key"),
        route(DELETE, "/keys/{id}", WRITE, resources::delete_key, "Revoke a key").with_effect(Effect::Revokes),
        route(GET, "/alerts", READ, list::<Alert>, "List alerts"),
        route(GET, "/alerts/{name}", READ, one::<Alert>, "Show an alert"),
        route(PUT, "/alerts/{name}", WRITE, resources::put_alert, "Save an alert"),
        route(DELETE, "/alerts/{name}", WRITE, resources::delete_alert, "Delete an alert"),
        route(GET, "/alerts/{name}/status", READ, alerts::status, "Show what an alert is firing for"),
        route(GET, "/events", READ, history::events, "Search and trace recent events"),
        route(GET, "/broken", READ, broken::list, "List what cannot be loaded"),
        route(GET, "/usage", READ, usage::usage, "List hourly usage"),
        route(GET, "/usage/totals", READ, usage::totals::get, "Sum usage over a month or another period"),
        route(GET, "/audit", READ, audit::list, "List who changed what, newest first"),
    ]
}

#[rustfmt::skip]
fn of_tenant() -> Vec<Route> {
    vec![
        route(GET, "", READ, tenants::one, "Show a tenant"),
        route(GET, "/shared", READ, tenants::shared, "Show what the operator shares with a tenant"),
        route(GET, "/shared/modules/{name}/versions", READ, modules::shared_versions, "List a shared module's versions"),
        route(GET, "/health", READ, health::of_tenant, "Show every target's status, and the rules that cannot deliver"),
        route(POST, "/erase", WRITE, erase::post, "Remove the stored events of some objects"),
        route(POST, "/targets/{name}/purge", WRITE, lanes::purge, "Drop the backlog"),
        route(POST, "/targets/{name}/requeue", WRITE, lanes::requeue, "Move the backlog to current revisions"),
        route(POST, "/targets/{name}/replay", WRITE, lanes::replay, "Send journalled events again"),
        route(POST, "/targets/{name}/sync", WRITE, sync::start, "List a bucket through the target's rules"),
        route(GET, "/targets/{name}/sync", READ, sync::status, "Show how far the latest sync has come"),
        route(DELETE, "/targets/{name}/sync", WRITE, sync::cancel, "Cancel a sync"),
        route(GET, "/rules", READ, list::<Rule>, "List rules"),
        route(GET, "/rules/{name}", READ, one::<Rule>, "Show a rule"),
        route(PUT, "/rules/{name}", WRITE, resources::put_rule, "Save a rule"),
        route(DELETE, "/rules/{name}", WRITE, resources::delete_rule, "Delete a rule"),
        route(GET, "/rules/{name}/revisions", READ, resources::rule_revisions, "List a rule's revisions"),
        route(GET, "/rules/{name}/stats", READ, health::rule_stats, "Show a rule's hourly counts and latest logs"),
        route(POST, "/dry-run", TEST, dry_run::post, "Show what rules would do").with_effect(Effect::Reads),
        route(GET, "/modules/{name}/versions/{version}", READ, apply::module, "Download a version of a module"),
        route(GET, "/export", READ, apply::export, "Show all rules, targets and modules, without secrets"),
        route(POST, "/apply", READ, apply::post, "Save rules, targets and modules in one commit. A `read` key may only check"),
        route(GET, "/notifications/{bucket}", READ, s3::get_notifications, "Show a bucket's S3 configuration"),
        route(PUT, "/notifications/{bucket}", WRITE, s3::put_notifications, "Replace a bucket's S3 configuration"),
        route(GET, "/listen", READ, listen::get, "Get events as they come"),
        route(GET, "/dead-letters", READ, dead_letters::list, "List dead letters"),
        route(GET, "/dead-letters/summary", READ, dead_letters::summary, "Count dead letters by rule, target and reason"),
        route(GET, "/dead-letters/{id}", READ, dead_letters::one, "Show a dead letter"),
        route(POST, "/dead-letters/replay", WRITE, dead_letters::replay, "Queue dead letters again"),
        route(POST, "/dead-letters/purge", WRITE, dead_letters::purge, "Delete dead letters"),
    ]
}
