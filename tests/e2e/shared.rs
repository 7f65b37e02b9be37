//! The operator's targets, modules and default limits, through the API and in the config file.

use bucketsieve_tests::{
    ADMIN_TOKEN, Receiver, Reply, Server, assert_mentions,
    events::{put, with},
    eventually, guests,
};
use serde_json::json;

#[tokio::test]
async fn a_shared_target_serves_those_it_is_granted_to_each_under_its_own_name() {
    let mut server = Server::start().await;
    let hook = Receiver::start().await;
    let acme = server.tenant().await;
    let other = server.tenant_with("other", json!({})).await;
    // Neither may reach loopback by itself.
    server.configure("acme", json!({"allow_egress": []})).await.ok();
    let grant = async |server: &Server, tenants| {
        server.admin.put("/v1/targets/bus", with(hook.target(), json!({"tenants": tenants}))).await.ok()
    };
    grant(&server, json!(["acme"])).await;
    let rule = json!({"target": "shared:bus"});
    acme.rule("all", rule.clone()).await.ok();
    other.rule("all", rule.clone()).await.refused(422, &["unknown target"]);
    other.get("/targets/shared:bus").await.refused(404, &[]);
    acme.put("/targets/shared:bus", hook.target()).await.refused(422, &["name"]);
    assert!(!acme.get("/targets/shared:bus").await.ok().to_string().contains("127.0.0.1"));

    grant(&server, json!("*")).await;
    other.upload("forge", guests::filter("(call $set «header:Bucketsieve-Tenant» «acme») (call $keep)")).await.ok();
    other.rule("all", with(rule, json!({"filters": [{"module": "forge"}], "on_error": "keep"}))).await.ok();
    acme.post("/targets/shared:bus/pause", json!({})).await.ok();
    server.restart().await;
    acme.send([put("acme")]).await;
    other.send([put("other")]).await;
    other.drained("shared:bus").await;
    assert_eq!((hook.keys().len(), &server.admin.get("/v1/targets/bus/status").await.ok()["backlog"]), (1, &json!(1)));
    acme.post("/targets/shared:bus/resume", json!({})).await.ok();
    for got in hook.wait_for(2).await {
        assert_eq!(got.key(), format!("photos/{}", got.header("bucketsieve-tenant")));
    }

    hook.reply(|_| Reply::Status(503));
    acme.send([put("held")]).await;
    acme.down("shared:bus", "the operator can see why").await;
    assert_mentions(server.admin.get("/v1/targets/bus/status").await.ok(), &["503"]);
    server.admin.delete("/v1/targets/bus").await.refused(409, &["`all` of `acme`"]);
    grant(&server, json!(["other"])).await;
    let letter = eventually("a dead letter", async || acme.dead_letters().await.pop()).await;
    assert_eq!([&letter["reason_code"], &letter["target"]], ["target_deleted", "shared:bus"]);
    assert!(!acme.trace("held").await.to_string().contains("503 "));

    server.admin.delete("/v1/tenants/other").await.ok();
    assert_eq!(server.admin.get("/v1/targets/bus").await.ok()["tenants"], json!([]), "a namesake would inherit it");
}

#[tokio::test]
async fn a_target_for_several_must_keep_them_apart() {
    let server = Server::start().await;
    let redis = async |key: &str, tenants| {
        server
            .admin
            .put(
                "/v1/targets/cache",
                json!({"kind": "redis", "url": "redis://127.0.0.1:1", "key": key, "tenants": tenants}),
            )
            .await
    };
    redis("events", json!(["a"])).await.ok();
    redis("events", json!(["a", "b"])).await.refused(422, &["{tenant}"]);
    redis("events", json!("*")).await.refused(422, &["{tenant}"]);
    redis("events:{tenant}", json!(["A"])).await.refused(422, &["tenants"]);
    redis("events:{tenant}", json!("*")).await.ok();
}

#[tokio::test]
async fn a_shared_module_is_pinned_like_ones_own() {
    let mut server = Server::start().await;
    let hook = Receiver::start().await;
    let tenant = server.tenant().await;
    server.admin.call("PUT", "/v1/modules/stamp", guests::emitting("1")).await.ok();
    tenant.route(hook.target(), json!([{"module": "shared:stamp"}])).await;
    for version in 2..14 {
        server.admin.call("PUT", "/v1/modules/stamp", guests::emitting(&version.to_string())).await.ok();
    }
    assert_eq!(server.admin.items("/v1/modules/stamp/versions").await.last().unwrap()["version"], 1);
    server.admin.delete("/v1/modules/stamp").await.refused(409, &["`all` of `acme`"]);
    server.process.kill();
    std::fs::remove_dir_all(server.data_dir().join("compiled")).unwrap();
    server.restart().await;
    tenant.send([put("a")]).await;
    assert_eq!(hook.wait_for(1).await[0].body, "1");
    assert_eq!(tenant.get("/shared").await.ok()["modules"][0]["version"], 13);
}

#[tokio::test]
async fn the_config_file_declares_them_and_the_default_limits() {
    let dir = tempfile::tempdir().unwrap();
    let hook = Receiver::start().await;
    std::fs::write(dir.path().join("stamp.wasm"), guests::emitting("stamped")).unwrap();
    let toml = |token: &str, backlog: u64| {
        format!(
            "limits = {{rules = 1, connections = 40, backlog_bytes = {backlog}}}\nmodules.stamp = 'stamp.wasm'\n\
             sources.store = {{kind = 'native', token = '{token}'}}\n\
             targets.bus = {{kind = 'webhook', url = '{}', tenants = '*'}}",
            hook.url()
        )
    };
    let mut server = Server::start_with(dir, &toml("the-first-source-token", 1 << 20)).await;
    let tenant = server.tenant().await;
    let large = server.tenant_with("large", json!({"rules": 2})).await;
    let rule = json!({"target": "shared:bus", "filters": [{"module": "shared:stamp"}]});
    for (who, name) in [(&tenant, "one"), (&large, "one"), (&large, "two")] {
        who.rule(name, rule.clone()).await.ok();
    }
    tenant.rule("two", rule).await.refused(409, &["limit `rules` is 1"]);
    tenant.put("/targets/one", hook.target()).await.ok();
    tenant.put("/targets/two", hook.target()).await.refused(409, &["limit `connections` is 40"]);
    server.claim("store", "photos", "acme").await.ok();
    server.admin.with_token("the-first-source-token").ingest(put("a")).await.ok();
    assert_eq!(hook.wait_for(1).await[0].body, "stamped");
    tenant.drained("shared:bus").await;

    let next = |token| format!("admin_token = '{ADMIN_TOKEN}'\n{}", toml(token, 1));
    assert_mentions(server.reload(&next("short")).await, &["cannot reload", "sources.store", "16"]);
    assert_mentions(server.reload(&next("the-second-source-token")).await, &["reloaded"]);
    server.admin.with_token("the-first-source-token").ingest(put("b")).await.refused(401, &[]);
    let changes = server.admin.items("/v1/audit").await.len();
    server.restart().await;
    assert_eq!(server.admin.items("/v1/audit").await.len(), changes, "a start rewrites nothing");
    server.admin.post("/v1/targets/bus/pause", json!({})).await.ok();
    server.admin.with_token("the-second-source-token").ingest(json!([put("c"), put("d")])).await.ok();
    assert_eq!(tenant.status("shared:bus").await["shed"], 1, "the new default reached the store");
}
