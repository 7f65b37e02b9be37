//! Filters that need no Rust: jq, JavaScript and WASI commands, with their messages and secrets.

mod commands;
mod javascript;
mod jq;
mod messages;
mod secrets;

use bucketsieve_tests::{
    Api, Receiver, Server, Tenant,
    events::{put, with},
};
use serde_json::{Value, json};

fn jq(program: &str) -> Value {
    json!({"module": "builtin:jq", "params": {"program": program}})
}

fn js(script: &str) -> Value {
    json!({"module": "builtin:js", "params": {"script": script}})
}

fn in_mode(mode: &str, mut filter: Value) -> Value {
    filter["params"]["mode"] = mode.into();
    filter
}

/// A tenant with the target `out`, which is down, and with no limit on its dry runs to speak of.
async fn tenant_of(server: &Server) -> Tenant {
    let tenant = server.tenant_with("acme", json!({"dry_runs_per_second": 10_000})).await;
    tenant.put("/targets/out", Receiver::closed().target()).await.ok();
    tenant
}

fn upload() -> Value {
    with(put("2026/caf\u{e9} a.pdf"), json!({"size": 3_145_728, "time": "2026-03-04T05:06:07.250Z"}))
}

/// What a draft of the rule `all` with this filter does with the event.
async fn draft(api: &Api, filter: Value, event: Value) -> Value {
    let rules = json!({"all": {"bucket": "photos", "target": "out", "filters": [filter]}});
    api.post("/dry-run", json!({"event": event, "rules": rules})).await.ok()["results"][0]["rules"][0].take()
}

/// The body that the filter sends for [`upload`], or else the reason why it sends none.
async fn result_of(api: &Api, filter: Value) -> String {
    let result = draft(api, filter, upload()).await;
    result["message"]["body"].as_str().or(result["reason"].as_str()).unwrap().to_owned()
}
