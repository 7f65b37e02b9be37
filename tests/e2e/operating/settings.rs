//! Changing one setting, and finding things.

use bucketsieve_tests::{
    Receiver, Server, Shell, assert_mentions,
    events::{put, with},
    guests,
};
use serde_json::json;

#[tokio::test]
async fn a_patch_keeps_the_rest_of_a_tenant_and_a_put_says_what_it_removed() {
    let server = Server::start().await;
    let shell = Shell::admin(&server);
    let filters = json!([{"module": "builtin:jq", "params": {"program": "true"}}]);
    let before =
        server.configure("acme", json!({"limits": {"rules": 5, "stored_bytes": null}, "filters": filters})).await.ok();
    assert!(before["warnings"].is_null());
    shell.run("tenant suspend acme").await;
    assert_eq!(server.admin.get("/v1/tenants/acme").await.ok(), with(before.clone(), json!({"suspended": true})));
    assert_eq!(shell.json("tenant resume acme").await, with(before, json!({"removed": ["suspended"]})));
    let set = shell.json("tenant set acme limits.backlog_bytes=2GiB limits.rules:=null").await;
    assert_eq!(set["limits"], json!({"backlog_bytes": 2_u64 << 30, "stored_bytes": null}));

    let stale = server.admin.try_call("PATCH", "/v1/tenants/acme", &[("if-match", "\"0\"")], "{}").await.unwrap();
    stale.refused(412, &["changed"]);
    server.admin.patch("/v1/tenants/acme", json!({"suspend": true})).await.refused(422, &["`suspended`"]);
    server.admin.patch("/v1/tenants/nobody", json!({})).await.refused(404, &["nobody"]);

    let removed = json!(["limits.backlog_bytes", "limits.stored_bytes", "allow_egress", "filters"]);
    assert_eq!(server.admin.put("/v1/tenants/acme?check=true", json!({})).await.ok()["removed"], removed);
    assert_eq!(server.admin.get("/v1/tenants/acme").await.ok()["filters"], filters);
    assert_mentions(
        shell.try_run("tenant put acme suspended:=true").await.1,
        &["it removed limits.backlog_bytes", "filters", "tenant set"],
    );
}

#[tokio::test]
async fn an_operators_filter_that_fails_on_an_ordinary_event_is_warned_of() {
    let server = Server::start().await;
    let saved =
        server.configure("acme", json!({"filters": [{"module": "builtin:jq", "params": {"program": "."}}]})).await.ok();
    assert_mentions(&saved["warnings"][0], &["sample event", "`rewrite`"]);
}

#[tokio::test]
async fn a_targets_headers_change_one_at_a_time_and_never_follow_to_another_server() {
    let server = Server::start().await;
    let tenant = server.tenant().await;
    let [hook, elsewhere] = [Receiver::start().await, Receiver::start().await];
    let secrets = json!({"auth_token": "token", "headers": {"X-Api-Key": "key", "X-Old": "old"}});
    tenant.route(with(hook.target(), secrets), json!([])).await;
    Shell::signed_in(&server, "acme", &tenant)
        .run("target set out headers.X-Env=prod headers.X-Old:=null concurrency:=2")
        .await;
    tenant.send([put("a")]).await;
    let got = hook.wait_for(1).await.remove(0);
    assert_eq!(
        ["x-api-key", "x-env", "x-old", "authorization"].map(|name| got.header(name)),
        ["key", "prod", "", "Bearer token"]
    );

    let moved = json!({"url": elsewhere.url(), "headers": {"X-Env": "test"}});
    let refusal = tenant.patch("/targets/out", moved).await.refused(422, &["another server", "auth_token"]);
    assert_eq!(refusal["fields"], json!(["headers.X-Api-Key", "auth_token"]));
    assert_eq!(
        tenant.put("/targets/out", elsewhere.target()).await.refused(422, &[])["fields"],
        json!(["auth_token", "headers"])
    );
    let applied = tenant.post("/apply", json!({"targets": {"out": elsewhere.target()}})).await.refused(422, &[]);
    assert_eq!(applied["fields"], json!(["targets.out.auth_token", "targets.out.headers"]));

    let saved =
        tenant.patch("/targets/out", json!({"url": elsewhere.url(), "auth_token": null, "headers": null})).await.ok();
    assert_eq!((&saved["concurrency"], &saved["secrets"]), (&json!(2), &json!(["url"])));
}

#[tokio::test]
async fn tenants_the_owners_of_buckets_and_the_users_of_a_shared_module_are_found() {
    let server = Server::start().await;
    let shell = Shell::admin(&server);
    let tenant = server.tenant().await;
    server.configure("zrcorp-25", json!({})).await.ok();
    server.shared_source("store").await;
    server.claim("store", "b3300-media-*", "acme").await.ok();
    server.claim("store", "logs", "zrcorp-25").await.ok();
    assert_eq!(shell.json("tenant find CORP").await["items"].as_array().unwrap().len(), 1);
    assert_mentions(shell.run("claim owner b3300-media-invoices").await, &["b3300-media-*", "acme"]);
    shell.fails("claim owner b3300", &["no claim covers"]).await;
    assert_eq!(shell.json("claim list store --contains zrcorp").await["items"][0]["bucket"], "logs");

    server.admin.call("PUT", "/v1/modules/scrub", guests::filter("(call $keep)")).await.ok();
    tenant.route(Receiver::closed().target(), json!([{"module": "shared:scrub"}])).await;
    server.configure("zrcorp-25", json!({"filters": [{"module": "shared:scrub"}]})).await.ok();
    let uses =
        json!([{"tenant": "acme", "rule": "all", "version": 1}, {"tenant": "zrcorp-25", "rule": null, "version": 1}]);
    assert_eq!(shell.json("module uses scrub --shared").await["items"], uses);
    assert_eq!(
        tenant.items("/shared/modules/scrub/versions").await[0]["sha256"],
        tenant.get("/rules/all").await.ok()["module_sha256"][0]
    );
}

#[tokio::test]
async fn a_rollback_refuses_a_version_that_is_other_code_now() {
    let server = Server::start().await;
    let tenant = server.tenant().await;
    tenant.upload("say", guests::emitting("old")).await.ok();
    tenant.route(Receiver::closed().target(), json!([{"module": "say"}])).await;
    tenant.rule("all", json!({})).await.ok();
    tenant.delete("/modules/say").await.ok();
    tenant.upload("say", guests::emitting("new")).await.ok();
    Shell::signed_in(&server, "acme", &tenant).fails("rule rollback all 1", &["`say@1` is other code"]).await;
}
