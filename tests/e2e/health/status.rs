//! No status reads healthy while events fail or wait.

use bucketsieve_tests::{
    ADMIN_TOKEN, Receiver, Reply, Server, Shell, assert_mentions,
    events::{put, with},
    eventually, guests,
};
use serde_json::json;

#[tokio::test]
async fn dead_letters_show_although_the_lane_is_idle_and_stop_showing_once_they_are_purged() {
    let server = Server::start().await;
    let tenant = server.tenant().await;
    tenant.upload("fail", guests::filter("(call $fail «no»)")).await.ok();
    tenant.route(Receiver::closed().target(), json!([{"module": "fail"}])).await;
    let shell = Shell::signed_in(&server, "acme", &tenant);
    shell.run("status --exit-code").await;

    tenant.send(["a", "b", "c"].map(put)).await;
    tenant.drained("out").await;
    let status = tenant.status("out").await;
    assert_eq!((&status["state"], &status["dead_letters_last_hour"]), (&json!("idle"), &json!(3)));
    assert_mentions(
        shell.run("status").await,
        &["target out: 3 deliveries became dead letters", "rule all: A filter last failed"],
    );
    shell.fails("status --exit-code", &[]).await;
    let metrics = server.admin.get("/-/metrics?per_tenant=true").await.text();
    assert_mentions(
        metrics,
        &["bucketsieve_dead_letters 3", r#"bucketsieve_tenant_dead_letters_last_hour{tenant="acme"} 3"#],
    );

    tenant.post("/dead-letters/purge", json!({})).await.ok();
    tenant.rule("all", json!({})).await.ok();
    assert_eq!(tenant.get("/health").await.ok()["ok"], true);
    shell.run("status --exit-code").await;
}

#[tokio::test]
async fn the_operator_sees_only_the_tenants_in_trouble_worst_first() {
    let server = Server::start().await;
    let [working, refusing] = [Receiver::start().await, Receiver::start().await];
    refusing.reply(|_| Reply::Status(400));
    let closed = Receiver::closed();
    let mut tenants = Vec::new();
    for (name, hook, limits) in [
        ("calm", &working, json!({})),
        ("dead", &refusing, json!({})),
        ("down", &closed, json!({})),
        ("full", &closed, json!({"backlog_bytes": 20_000})),
        ("paused", &closed, json!({})),
    ] {
        let tenant = server.tenant_with(name, limits).await;
        tenant.route(hook.target(), json!([])).await;
        if name == "paused" {
            tenant.act("pause", json!({})).await;
        }
        tenant.send([put("a")]).await;
        tenants.push(tenant);
    }
    let mut number = 0;
    while tenants[3].native.ingest(put(&number.to_string())).await.status == 200 {
        number += 1;
    }
    tenants[0].drained("out").await;
    tenants[1].drained("out").await;
    tenants[2].down("out", "cannot connect").await;

    let items = server.admin.items("/v1/health").await;
    assert_eq!(Vec::from_iter(items.iter().map(|item| item["tenant"].as_str().unwrap())), ["full", "down", "dead"]);
    assert_eq!(
        (&items[0]["full"], &items[1]["targets_down"], &items[1]["backlog"]),
        (&json!(true), &json!(1), &json!(1))
    );
    assert_eq!((&items[2]["dead_letters_last_hour"], &items[2]["targets"]), (&json!(1), &json!(["out"])));
    let first = server.admin.get("/v1/health?limit=2").await.ok();
    let rest = server.admin.items(&format!("/v1/health?after={}", first["next"].as_str().unwrap())).await;
    assert_eq!((rest.len(), &rest[0]["tenant"]), (1, &json!("dead")));

    let mut shell = Shell::signed_in(&server, "calm", &tenants[0]);
    shell.export("TOKEN", ADMIN_TOKEN);
    shell.fails("status --all-tenants --exit-code", &["TARGETS_DOWN", "full", "dead"]).await;
}

#[tokio::test]
async fn a_paused_state_says_what_holds_the_lane() {
    let server = Server::start().await;
    let tenant = server.tenant().await;
    let target = Receiver::closed().target();
    tenant.route(target.clone(), json!([])).await;
    let held_by = async |name: &str| {
        server.admin.get(&format!("/v1/tenants/acme/targets/{name}/status")).await.ok()["held_by"].take()
    };
    assert!(held_by("out").await.is_null());
    tenant.act("pause", json!({})).await;
    assert_eq!(held_by("out").await, "pause");
    tenant.patch("/targets/out", json!({"enabled": false})).await.ok();
    assert_eq!(held_by("out").await, "disabled");

    server.admin.put("/v1/targets/bus", with(target, json!({"tenants": ["acme"]}))).await.ok();
    assert_eq!(server.admin.post("/v1/targets/bus/pause", json!({})).await.ok()["held_by"], "pause");
    assert_eq!(held_by("shared:bus").await, "operator");
    server.admin.patch("/v1/tenants/acme", json!({"suspended": true})).await.ok();
    assert_eq!(held_by("out").await, "suspension");
}

#[tokio::test]
async fn an_error_does_not_come_back_once_the_target_works() {
    let server = Server::start().await;
    let tenant = server.tenant().await;
    let hook = Receiver::start().await;
    tenant.route(Receiver::closed().target(), json!([])).await;
    tenant.send([put("a")]).await;
    tenant.down("out", "cannot connect").await;
    tenant.act("purge", json!({})).await;
    assert!(tenant.status("out").await["last_error"].is_null());

    tenant.patch("/targets/out", json!({"url": hook.url()})).await.ok();
    tenant.send([put("b")]).await;
    tenant.drained("out").await;
    tenant.act("pause", json!({})).await;
    tenant.send([put("c")]).await;
    let status = tenant.status("out").await;
    assert!(status["last_error"].is_null() && status["trouble"].is_null(), "{status}");
}

#[tokio::test]
async fn a_store_that_posts_with_a_revoked_token_shows_in_its_sources_status() {
    let server = Server::start().await;
    let tenant = server.tenant().await;
    let wrong_source = [("bucketsieve-source", "minio")];
    let answer = tenant.native.try_call("POST", "/v1/ingest", &wrong_source, put("a").to_string()).await.unwrap();
    answer.refused(403, &["another source"]);

    tenant.post("/sources/native/tokens", json!({"revoke_previous": true})).await.ok();
    tenant.native.ingest(put("a")).await.refused(401, &[]);
    let error = eventually("an error", async || {
        tenant.get("/sources/native/status").await.ok()["last_error"].as_str().map(str::to_owned)
    });
    assert_mentions(error.await, &["revoked"]);
}
