//! What format 4 stores beyond format 1. The tenant `newer` has all of it.

use bucketsieve_tests::{
    Receiver, Server,
    events::{put, with},
    sqs::Sqs,
};
use serde_json::{Value, json};

const SECRET: &str = "a-filters-secret";

/// The answers that must stay the same.
pub const PATHS: [&str; 7] = [
    "/v1/keys",
    "/v1/alerts",
    "/v1/tenants/newer/alerts",
    "/v1/tenants/newer/sources",
    "/v1/tenants/newer/targets",
    "/v1/tenants/newer/modules",
    "/v1/tenants/newer/rules",
];

/// Returns what [`check`] needs.
pub async fn fill(server: &Server, limits: Value) -> Value {
    let operator = server.admin.post("/v1/keys", json!({"role": "read", "name": "monitor"})).await.token();
    server.admin.put("/v1/alerts/watch", json!({"target": "all", "when": ["target_down"]})).await.ok();

    let tenant = server.tenant_with("newer", limits).await;
    let store = json!({"url": "http://127.0.0.1:1", "access_key": "access", "secret_key": "secret-key"});
    tenant.put("/sources/connected", json!({"kind": "minio", "store": store})).await.ok();
    let batching =
        json!({"batch": {"max_events": 10}, "signing_secrets": ["whsec_c2lnbmluZy1zZWNyZXQtb2YtYS1yZWxlYXNl"]});
    tenant.put("/targets/ops", with(Receiver::closed().target(), batching)).await.ok();
    tenant.put("/alerts/watch", json!({"target": "ops", "when": ["dead_letters"]})).await.ok();

    tenant.upload_script("wanted", "function filter(event) { return event.Key != 'photos/unwanted' }").await.ok();
    let params = json!({"mode": "message", "program": "{body: (.Key + \" \" + $params.secrets.key)}"});
    let filters = json!([{"module": "wanted"}, {"module": "builtin:jq", "params": params, "secrets": {"key": SECRET}}]);
    tenant.route(json!({"kind": "queue"}), filters).await;
    let sqs = Sqs::of(&tenant).await;
    tenant.send([put("received")]).await;
    let received = sqs.receive_one().await;
    sqs.hide(&received, 0).await.ok();
    tenant.send([put("unwanted"), put("waits")]).await;

    json!({
        "operator": operator,
        "access_key": sqs.access_key,
        "secret_key": sqs.secret_key,
        "received": received["MessageId"],
    })
}

pub async fn check(server: &Server, record: &Value) {
    let text = |name: &str| record[name].as_str().unwrap().to_owned();
    server.admin.with_token(&text("operator")).get("/v1/health").await.ok();

    let sqs = Sqs {
        server: server.admin.with_token(""),
        access_key: text("access_key"),
        secret_key: text("secret_key"),
        key_id: String::new(),
        queue_url: format!("{}/newer/out", server.admin.url),
    };
    let mut messages = sqs.receive(2).await;
    messages.sort_by_key(|message| message["Body"].to_string());
    let bodies = Vec::from_iter(messages.iter().map(|message| message["Body"].as_str().unwrap()));
    assert_eq!(bodies, ["received", "waits"].map(|key| format!("photos/{key} {SECRET}")));
    assert_eq!(messages[0]["MessageId"], record["received"]);
    assert_eq!(messages[0]["Attributes"]["ApproximateReceiveCount"], "2");
}
