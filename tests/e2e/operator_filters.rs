//! The operator's filters on a tenant hold wherever the tenant can receive or see an event.

use bucketsieve_tests::{
    Receiver, Reply, Server, assert_mentions,
    events::{put, with},
    guests,
};
use serde_json::{Value, json};

fn upload(key: &str) -> Value {
    with(put(key), json!({"user_agent": "hidden-agent"}))
}

/// Drops the keys `drop…`, fails on `fail…`, logs everything, and hides the key and the user agent of the rest.
fn filters() -> Value {
    let script = "function filter(e) { console.log(e.Key); if (e.Key.includes('fail')) throw Error(e.Key); return !e.Key.includes('drop') }";
    json!({"filters": [
        {"module": "builtin:js", "params": {"script": script}},
        {"module": "builtin:redact", "params": {"mask": "source.userAgent", "hash": "s3.object.key", "secret": "hidden-hash-key-of-the-operator"}},
    ]})
}

#[tokio::test]
async fn nothing_gets_past_them() {
    let server = Server::start().await;
    let hook = Receiver::start().await;
    let tenant = server.tenant().await;
    let spy = json!([{"module": "builtin:js", "params": {"script": "function filter(e) { console.log(JSON.stringify(e)); return true }"}}]);
    tenant.route(hook.target(), spy.clone()).await;
    tenant.rule("all", json!({"filters": spy, "on_error": "keep"})).await.ok();
    tenant.rule("never", json!({"prefix": "x"})).await.ok();
    tenant.act("pause", json!({})).await;
    tenant.send([upload("hidden-queued")]).await;

    server.configure("acme", filters()).await.ok();
    let mut listener = tenant.listen("cursor=0").await;
    tenant.send(["drop-hidden", "fail-hidden", "hidden-last"].map(upload)).await;
    tenant.native.ingest(json!([{"event": "hidden-name", "bucket": "photos", "key": "hidden-invalid"}])).await.ok();
    tenant.act("resume", json!({})).await;
    tenant.drained("out").await;
    hook.reply(|_| Reply::Status(400));
    assert_eq!(tenant.act("replay", json!({})).await["replayed"], 4);
    tenant.drained("out").await;

    let delivered: Vec<_> = hook.taken().iter().map(|got| got.json()).collect();
    let heard = [listener.news().await.unwrap(), listener.news().await.unwrap()];
    let trace = tenant.items("/events").await;
    let letters = tenant.dead_letters().await;
    let dry_run = tenant.post("/dry-run", json!({"recent": 10})).await.ok();
    let counts = [delivered.len(), trace.len(), letters.len(), dry_run["results"].as_array().unwrap().len()];
    assert_eq!(counts, [2, 7, 4, 2]);
    let seen =
        json!([delivered, heard, trace, letters, dry_run, tenant.get("").await.ok(), tenant.items("/audit").await]);
    assert!(!seen.to_string().contains("hidden"), "{seen:#}");

    let failed = letters.iter().find(|letter| letter["reason_code"] == "operator_filter").unwrap();
    assert_eq!((&failed["withheld"], &failed["body"]), (&json!(true), &Value::Null));
    let hashed = heard[0]["Records"][0]["s3"]["object"]["key"].as_str().unwrap();
    assert_eq!((tenant.trace(hashed).await.is_null(), tenant.trace("hidden-queued").await.is_null()), (false, true));
    let tester = tenant.with_role("test").await;
    tester.post("/dry-run", json!({"recent": 1})).await.refused(403, &["read"]);
}

#[tokio::test]
async fn they_cannot_emit_and_are_not_the_tenants_to_choose() {
    let server = Server::start().await;
    let hook = Receiver::start().await;
    let tenant = server.tenant().await;
    tenant.route(hook.target(), json!([])).await;
    tenant.upload("own", guests::filter("(call $keep)")).await.ok();
    server.admin.call("PUT", "/v1/modules/emit", guests::emitting("{}")).await.ok();
    let impose = async |module: &str| server.configure("acme", json!({"filters": [{"module": module}]})).await;
    impose("own").await.refused(422, &["under its control"]);
    impose("builtin:jq").await.refused(422, &["filters[0].params"]);
    assert_eq!(impose("shared:emit").await.ok()["filters"][0]["module"], "shared:emit@1");
    tenant.put("", json!({})).await.refused(403, &["admin"]);
    server.admin.delete("/v1/modules/emit").await.refused(409, &["tenant `acme`"]);

    assert_eq!(tenant.dry_run(put("a")).await["reason_code"], "operator_filter");
    tenant.send([put("a")]).await;
    tenant.drained("out").await;
    assert_mentions(&tenant.dead_letters().await[0]["reason"], &["operator failed"]);
    server.configure("acme", json!({})).await.ok();
    tenant.post("/dead-letters/replay", json!({})).await.ok();
    assert_eq!(hook.wait_for(1).await[0].key(), "photos/a");
}
