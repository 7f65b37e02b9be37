//! Descriptors, compilers, the disk, and whom the limits bind.

use bucketsieve_tests::{Receiver, Reply, Server, assert_mentions, events::put, eventually, guests};
use futures_util::future::join_all;
use serde_json::{Map, json};

#[tokio::test]
async fn hanging_targets_leave_descriptors_for_ingest_and_for_other_tenants() {
    let server = Server::start_with_descriptors(1024).await;
    assert_mentions(server.process.log(), &["the limit on open files is low"]);
    let hanging = Receiver::start().await;
    hanging.reply(|_| Reply::Never);
    let target = json!({"kind": "webhook", "url": hanging.url(), "timeout_seconds": 300});
    // Together they ask for 1,600 connections.
    for name in ["a", "b", "c", "d", "e"] {
        let tenant = server.tenant_with(name, json!({})).await;
        let targets: Map<_, _> = (0..10).map(|number| (format!("t{number}"), target.clone())).collect();
        let rules: Map<_, _> =
            targets.keys().map(|name| (name.clone(), json!({"bucket": "photos", "target": name}))).collect();
        tenant.post("/apply", json!({"targets": targets, "rules": rules})).await.ok();
        tenant.send((0..40).map(|number| put(&number.to_string()))).await;
    }
    // Five shares of 48, and two more as a loan.
    hanging.wait_for_requests(336).await;

    let hook = Receiver::start().await;
    let quiet = server.tenant().await;
    quiet.route(hook.target(), json!([])).await;
    join_all((0..50).map(async |number| quiet.reconnected().send([put(&number.to_string())]).await)).await;
    hook.wait_for(50).await;
    assert_eq!(hanging.requests(), 336);
    assert!(!server.process.log().contains("Too many open files"));
}

#[tokio::test]
async fn after_an_upgrade_one_tenants_modules_delay_no_other_tenants_compile() {
    let mut server = Server::start().await;
    let mut hook = Receiver::closed();
    let greedy = server.tenant_with("greedy", json!({})).await;
    greedy.upload("slow", guests::slow_to_compile(1)).await.ok();
    for name in ["a", "b", "c"] {
        greedy.put(&format!("/targets/{name}"), hook.target()).await.ok();
        greedy.rule(name, json!({"target": name, "filters": [{"module": "slow"}]})).await.ok();
    }
    greedy.send([put("greedy")]).await;
    let quiet = server.tenant().await;
    quiet.upload("keep", guests::filter("(call $keep)")).await.ok();
    quiet.route(hook.target(), json!([{"module": "keep"}])).await;
    server.stop().await;

    std::fs::remove_dir_all(server.data_dir().join("compiled")).unwrap();
    hook.open().await;
    server.restart().await;
    quiet.send([put("quiet")]).await;
    hook.wait_for(4).await;
    assert_eq!(hook.keys()[0], "photos/quiet");
}

#[tokio::test]
async fn an_event_that_waits_keeps_only_the_revision_and_the_module_that_it_needs() {
    let mut server = Server::on_sqlite().await;
    let hook = Receiver::start().await;
    let tenant = server.tenant_with("acme", json!({"stored_bytes": "1MiB"})).await;
    tenant.upload("say", guests::emitting("old")).await.ok();
    tenant.route(hook.target(), json!([{"module": "say"}])).await;
    tenant.act("pause", json!({})).await;
    tenant.send([put("a")]).await;
    tenant.delete("/rules/all").await.ok();
    tenant.delete("/modules/say").await.ok();

    let large = |label: &str| guests::variant(&guests::emitting("new"), label, 600_000);
    tenant.upload("large", large("first")).await.ok();
    tenant.delete("/modules/large").await.ok();
    tenant.upload("large", large("second")).await.refused(409, &["`stored_bytes`"]);

    // A start ends the grace of all that is retired.
    std::fs::remove_dir_all(server.data_dir().join("compiled")).unwrap();
    server.restart().await;
    eventually("room", async || (tenant.upload("large", large("second")).await.status == 201).then_some(())).await;
    tenant.act("resume", json!({})).await;
    assert_eq!(hook.wait_for(1).await[0].body, "old");
}

#[tokio::test]
async fn what_is_stored_stays_usable_above_a_limit() {
    let server = Server::start().await;
    let hook = Receiver::start().await;
    let tenant = server.tenant().await;
    tenant.route(hook.target(), json!([])).await;
    tenant.rule("wide", json!({"prefix": ["long-one", "long-two"]})).await.ok();
    server.configure("acme", json!({"limits": {"match_cost": 1}})).await.ok();
    tenant.rule("wide", json!({"prefix": "shorter"})).await.ok();
    tenant.rule("wide", json!({"prefix": "longer again"})).await.refused(409, &["`match_cost`"]);

    server.configure("acme", json!({"limits": {"stored_bytes": 1}})).await.ok();
    tenant.rule("more", json!({})).await.refused(409, &["`stored_bytes`"]);
    tenant.act("pause", json!({})).await;
    tenant.send([put("a")]).await;
    tenant.act("resume", json!({})).await;
    tenant.post("/sources/minio/tokens", json!({})).await.ok();
    hook.wait_for(1).await;
    tenant.delete("/rules/wide").await.ok();
}

#[tokio::test]
async fn a_nullable_limit_binds_a_trusted_tenant_only_if_it_is_set_on_it() {
    let server =
        Server::start_with(tempfile::tempdir().unwrap(), "[limits]\nevents_per_second = 5\nmatch_cost = 'none'").await;
    let in_force = async |settings| {
        let limits = server.configure("acme", settings).await.ok()["limits_in_force"].take();
        json!([limits["events_per_second"], limits["match_cost"], limits["writes_per_minute"]])
    };
    assert_eq!(in_force(json!({})).await, json!([5, null, 6000]));
    assert_eq!(in_force(json!({"limits": {"events_per_second": null}})).await, json!([null, null, 6000]));
    assert_eq!(in_force(json!({"trusted": true, "limits": {"match_cost": 7}})).await, json!([null, 7, null]));
}

#[tokio::test]
async fn a_denied_network_is_out_of_reach_for_all_but_trusted_tenants() {
    let server = Server::start_with(tempfile::tempdir().unwrap(), "deny_egress = ['127.0.0.1']").await;
    let hook = Receiver::start().await;
    let tenant = server.tenant().await;
    tenant.put("/targets/out", hook.target()).await.refused(422, &["`deny_egress`"]);
    server.configure("acme", json!({"trusted": true})).await.ok();
    tenant.route(hook.target(), json!([])).await;
    tenant.send([put("a")]).await;
    hook.wait_for(1).await;

    server.configure("acme", json!({})).await.ok();
    tenant.send([put("b")]).await;
    tenant.down("out", "`deny_egress`").await;
    assert_eq!(hook.requests(), 1);
}
