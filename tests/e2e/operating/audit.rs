//! The audit log after a leak.

use bucketsieve_tests::{Receiver, Server, Shell, assert_mentions, events::with};
use serde_json::json;

#[tokio::test]
async fn it_says_what_changed_and_who_did_it_without_any_secret() {
    let server = Server::start().await;
    let tenant = server.tenant().await;
    let deputy = server
        .admin
        .with_token(&server.admin.post("/v1/keys", json!({"role": "write", "name": "portal"})).await.token());
    deputy.patch("/v1/tenants/acme", json!({"limits": {"rules": 50}, "trusted": true})).await.ok();
    let newest = async || tenant.items("/audit?limit=1").await.remove(0);
    let entry = newest().await;
    assert_eq!(
        (&entry["actor_name"], &entry["detail"]),
        (&json!("portal"), &json!("limits.rules: unset → 50; trusted: false → true"))
    );

    let leaked = tenant.post("/keys", json!({"role": "write", "name": "ci-deploy"})).await.ok();
    let thief = tenant.with_token(leaked["token"].as_str().unwrap());
    let made = thief.post("/keys", json!({"role": "write"})).await.ok();
    assert_eq!(
        (&made["created_by"], &made["created_by_name"]),
        (&json!(format!("key/{}", leaked["id"].as_str().unwrap())), &json!("ci-deploy"))
    );
    let filters = |salt: &str| json!([{"module": "builtin:jq", "params": {"program": "true", "salt": salt}}]);
    tenant.route(with(Receiver::closed().target(), json!({"auth_token": "hunter1"})), filters("hunter2")).await;
    thief.patch("/targets/out", json!({"auth_token": "hunter3", "max_attempts": 3})).await.ok();
    assert_mentions(&newest().await["detail"], &["max_attempts: ", "→ 3", "auth_token changed"]);
    tenant.rule("all", json!({"suffix": ".jpg", "filters": filters("hunter4")})).await.ok();
    assert_eq!(newest().await["detail"], r#"suffix: [] → [".jpg"]; filters[0] changed"#);
    tenant.delete(&format!("/keys/{}", leaked["id"].as_str().unwrap())).await.ok();
    assert_eq!(newest().await["detail"], "name ci-deploy; role write");
    assert!(!server.admin.get("/v1/audit").await.text().contains("hunter") && !server.process.log().contains("hunter"));

    let by_id = format!("actor={}", leaked["id"].as_str().unwrap());
    for (query, count) in [
        ("actor=ci-deploy", 2),
        (&by_id, 2),
        ("action=delete", 1),
        ("contains=AUTH_TOKEN", 1),
        ("contains=%25", 0),
        ("until=2020-01-01", 0),
    ] {
        assert_eq!(tenant.items(&format!("/audit?{query}")).await.len(), count, "{query}");
    }
    assert_mentions(
        Shell::admin(&server).run("audit --all-tenants --named acme --actor portal").await,
        &["portal", "trusted: false → true"],
    );
}

#[tokio::test]
async fn a_tenants_log_has_its_claims_and_names_no_other_tenant() {
    let server = Server::start().await;
    let tenant = server.tenant().await;
    server.configure("globex", json!({})).await.ok();
    server.shared_source("store").await;
    server.claim("store", "moving", "acme").await.ok();
    server.claim("store", "moving", "globex").await.ok();
    let entries = tenant.items("/audit?contains=claim/").await;
    assert_eq!(Vec::from_iter(entries.iter().map(|entry| entry["action"].as_str().unwrap())), ["take", "give"]);
    assert!(!tenant.get("/audit").await.text().contains("globex"));
}
