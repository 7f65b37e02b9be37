//! Erasing one person's objects.

use bucketsieve_tests::{
    Receiver, Server, Shell, Tenant, assert_mentions,
    events::{in_bucket, put},
    eventually,
};
use serde_json::{Value, json};

const LOGS_AND_FAILS: &str = "function filter(event) { console.log(event.Key); throw new Error(event.Key) }";

async fn keys_in_journal(tenant: &Tenant) -> Vec<Value> {
    tenant.items("/events?limit=1000").await.iter().rev().map(|item| item["event"]["key"].clone()).collect()
}

#[tokio::test]
async fn the_objects_leave_the_journal_the_backlog_and_the_dead_letters_and_all_others_stay() {
    let mut server = Server::start().await;
    let tenant = server.tenant().await;
    let other = server.tenant_with("other", json!({})).await;
    let mut hook = Receiver::closed();
    tenant.route(hook.target(), json!([])).await;
    tenant.put("/targets/dead", hook.target()).await.ok();
    let failing = json!([{"module": "builtin:js", "params": {"script": LOGS_AND_FAILS}}]);
    tenant.rule("failing", json!({"target": "dead", "filters": failing})).await.ok();
    tenant
        .send([put("users/ada/1"), put("users/bob/1"), put("users/ada/2"), in_bucket("docs", put("users/ada/kept"))])
        .await;
    tenant.drained("dead").await;
    // These two are all that their segment holds.
    tenant.send([put("users/ada/3")]).await;
    tenant.native.ingest(json!({"event": "no such", "bucket": "photos", "key": "users/ada/4"})).await;
    tenant.drained("dead").await;
    tenant.down("out", "cannot connect").await;
    other.send([put("users/ada/1")]).await;

    let shell = Shell::signed_in(&server, "acme", &tenant);
    let counts = json!({"events": 4, "deliveries": 3, "dead_letters": 3});
    assert_eq!(shell.json("erase photos --prefix users/ada/ --check").await, counts);
    assert_eq!(keys_in_journal(&tenant).await.len(), 6);
    assert_eq!(shell.json("erase photos --prefix users/ada/").await, counts);

    assert!(server.stop().await.success());
    let place = server.database.as_ref().map_or_else(
        || format!("--data-dir {}", server.data_dir().display()),
        |database| format!("--database {} --data-dir {}", database.url, server.data_dir().display()),
    );
    shell.run(&format!("check {place}")).await;
    server.restart().await;
    assert_eq!(keys_in_journal(&tenant).await, ["users/bob/1", "users/ada/kept"]);
    assert_eq!(keys_in_journal(&other).await, ["users/ada/1"]);
    assert_eq!(tenant.dead_letters().await.len(), 1);
    for path in ["/rules/failing/stats", "/audit", "/dead-letters", "/events?bucket=photos", "/health"] {
        assert!(!tenant.get(path).await.text().contains("users/ada"), "{path}");
    }
    assert_mentions(&tenant.items("/audit?action=erase").await[0], &["bucket/photos", "the prefix with the SHA-256"]);

    hook.open().await;
    tenant.drained("out").await;
    assert_eq!(hook.keys(), ["photos/users/bob/1"]);
    assert_eq!(tenant.act("replay", json!({})).await["replayed"], 1);
}

#[tokio::test]
async fn a_backlog_that_has_outgrown_the_journal_is_erased_too() {
    let server = Server::start().await;
    let tenant = server.tenant_with("acme", json!({"journal_bytes": 0})).await;
    let hook = Receiver::start().await;
    tenant.route(hook.target(), json!([])).await;
    tenant.act("pause", json!({})).await;
    tenant
        .send((0..3000).map(|number| put(&format!("{}/{number}", if number % 100 == 0 { "kept" } else { "gone" }))))
        .await;
    eventually("an empty journal", async || keys_in_journal(&tenant).await.is_empty().then_some(())).await;

    let erased = tenant.post("/erase", json!({"bucket": "photos", "prefix": "gone/"})).await.ok();
    assert_eq!(erased["deliveries"], 2970);
    assert_eq!(tenant.post("/erase", json!({"bucket": "photos", "key": "kept/"})).await.ok()["events"], 0);
    assert_eq!(tenant.post("/erase", json!({"bucket": "photos", "key": "kept/0"})).await.ok()["deliveries"], 1);
    tenant.act("resume", json!({})).await;
    tenant.drained("out").await;
    assert!(hook.keys().len() == 29 && hook.keys().iter().all(|key| key.starts_with("photos/kept/")));
    assert_eq!(tenant.dead_letters().await.len(), 0);
    tenant.post("/erase", json!({"bucket": "photos"})).await.refused(422, &["`key` or `prefix`"]);
}

#[tokio::test]
async fn a_tenant_cannot_spell_out_a_hidden_key_by_counting() {
    let server = Server::start().await;
    let tenant = server.tenant().await;
    let hide = r#".Key = "photos/hidden" | .Records[0].s3.object.key = "hidden""#;
    server
        .configure(
            "acme",
            json!({"filters": [{"module": "builtin:jq", "params": {"program": hide, "mode": "rewrite"}}]}),
        )
        .await
        .ok();
    tenant.send([put("secret")]).await;
    let count = |prefix: &str| json!({"bucket": "photos", "prefix": prefix, "check": true});
    assert_eq!(tenant.post("/erase", count("sec")).await.ok()["events"], 0);
    assert_eq!(tenant.items("/events?contains=sec").await.len(), 0);
    assert_eq!(tenant.post("/erase", count("hid")).await.ok()["events"], 1);
    assert_eq!(server.admin.post("/v1/tenants/acme/erase", count("sec")).await.ok()["events"], 1);
}
