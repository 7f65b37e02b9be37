//! What each rule has done, and why it cannot deliver.

use bucketsieve_tests::{
    Receiver, Server, Shell, Tenant, assert_mentions,
    events::{put, with},
    eventually, sum_of,
};
use serde_json::{Value, json};

const SCRIPT: &str = r#"function filter(event) {
    console.log("saw " + event.Key);
    if (event.Key.endsWith(".bad")) throw new Error("cannot read it");
    return !event.Key.endsWith(".tmp");
}"#;

/// Summed over the hours, since a test may cross from one to the next.
async fn count(tenant: &Tenant, name: &str) -> u64 {
    sum_of(&tenant.items("/rules/all/stats").await, name)
}

async fn problem(tenant: &Tenant) -> Value {
    tenant.get("/rules/all/stats").await.ok()["problem"].take()
}

#[tokio::test]
async fn counts_and_logs_outlast_a_restart_and_go_with_their_rule() {
    let mut server = Server::start().await;
    let tenant = server.tenant().await;
    let hook = Receiver::start().await;
    let filters = json!([{"module": "builtin:js", "params": {"script": SCRIPT}}]);
    tenant.route(hook.target(), filters.clone()).await;
    tenant.send((0..20).map(|number| put(&number.to_string())).chain(["a.tmp", "b.tmp"].map(put))).await;
    tenant.drained("out").await;
    tenant.send([put("c.bad")]).await;
    tenant.drained("out").await;
    assert!(server.stop().await.success());
    server.restart().await;

    for (name, expected) in [("matched", 23), ("delivered", 20), ("dropped", 2), ("dead_letters", 1), ("failed", 1)] {
        assert_eq!(count(&tenant, name).await, expected, "{name}");
    }
    assert!(count(&tenant, "fuel").await > 0 && count(&tenant, "filter_micros").await > 0);
    let stats = tenant.get("/rules/all/stats").await.ok();
    assert_eq!(
        (stats["logs"].as_array().unwrap().len(), &stats["logs"][0]["logs"][0]["message"]),
        (10, &json!("saw photos/c.bad"))
    );
    assert_eq!(stats["problem"]["problem"], "filter_fails");
    assert_mentions(
        Shell::signed_in(&server, "acme", &tenant).run("rule stats all").await,
        &["MATCHED", "saw photos/c.bad", "cannot read it"],
    );
    assert_eq!(tenant.items("/rules/all/stats?to=2020-01-01").await.len(), 0);

    // A failure that `on_error` hides from the dead letters still counts.
    tenant.rule("all", json!({"filters": filters, "on_error": "keep"})).await.ok();
    assert!(problem(&tenant).await.is_null());
    tenant.send([put("d.bad")]).await;
    tenant.drained("out").await;
    assert_eq!((count(&tenant, "failed").await, count(&tenant, "delivered").await), (2, 21));
    assert_mentions(&problem(&tenant).await["text"], &["cannot read it"]);

    tenant.delete("/rules/all").await.ok();
    tenant.rule("all", json!({})).await.ok();
    assert_eq!(tenant.get("/rules/all/stats").await.ok(), json!({"items": [], "logs": [], "problem": null}));
}

#[tokio::test]
async fn a_rule_says_whether_its_target_is_down_disabled_or_withdrawn() {
    let server = Server::start().await;
    let tenant = server.tenant().await;
    let target = Receiver::closed().target();
    tenant.route(target.clone(), json!([])).await;
    tenant.send([put("a")]).await;
    tenant.down("out", "cannot connect").await;
    assert_mentions(problem(&tenant).await, &["target_down", "cannot connect"]);
    tenant.patch("/targets/out", json!({"enabled": false})).await.ok();
    assert_eq!(problem(&tenant).await["problem"], "target_disabled");

    server.admin.put("/v1/targets/bus", with(target, json!({"tenants": ["acme"]}))).await.ok();
    tenant.rule("all", json!({"target": "shared:bus"})).await.ok();
    tenant.send([put("b")]).await;
    tenant.down("shared:bus", "operator").await;
    assert!(!problem(&tenant).await.to_string().contains("127.0.0.1"));
    server.admin.patch("/v1/targets/bus", json!({"tenants": []})).await.ok();
    let health = tenant.get("/health").await.ok();
    assert_eq!((&health["ok"], &health["rules"][0]["problem"]), (&json!(false), &json!("target_withdrawn")));
    let letter = eventually("a dead letter", async || tenant.dead_letters().await.pop()).await;
    assert_mentions(&letter["reason"], &["no longer shared"]);
    let told = tenant.items("/audit?contains=shared:bus&action=take").await;
    assert_eq!((told.len(), &told[0]["resource"]), (1, &json!("target/shared:bus")));
}
