//! Rules, targets and tenants that cannot be loaded.

use base64::{Engine, engine::general_purpose::STANDARD};
use bucketsieve_tests::{
    Api, Receiver, Server, Shell, assert_mentions,
    events::{put, with},
    guests,
};
use serde_json::{Value, json};

/// Kills the server, and changes its stored data behind its back.
pub async fn alter(server: &mut Server, sql: &str) {
    server.process.kill();
    match &server.database {
        Some(database) => database.execute(sql).await,
        None => {
            rusqlite::Connection::open(server.data_dir().join("bucketsieve.db")).unwrap().execute_batch(sql).unwrap()
        }
    }
}

/// Restarts the server with these documents damaged. Each is given as `kind/name`.
pub async fn damage(server: &mut Server, documents: &[&str]) {
    let documents = documents.join("', '");
    alter(server, &format!("UPDATE documents SET body = '{{' WHERE kind || '/' || name IN ('{documents}')")).await;
    server.restart().await;
}

/// Each as `kind/name`.
async fn listed(api: &Api, path: &str) -> Vec<String> {
    let name = |item: &Value| format!("{}/{}", item["kind"].as_str().unwrap(), item["name"].as_str().unwrap());
    api.items(path).await.iter().map(name).collect()
}

async fn assert_nothing_is_broken(server: &mut Server) {
    assert_eq!(server.metric("broken").await, 0.0);
    server.restart().await;
    assert_eq!(server.admin.items("/v1/broken").await, [] as [Value; 0]);
}

#[tokio::test]
async fn a_broken_rule_is_shown_and_stops_no_other_and_what_it_missed_can_be_replayed() {
    let mut server = Server::start().await;
    let hook = Receiver::start().await;
    let shell = Shell::admin(&server);
    let tenant = server.tenant().await;
    let other = server.tenant_with("globex", json!({})).await;
    tenant.route(hook.target(), json!([])).await;
    tenant.rule("videos", json!({"bucket": "videos"})).await.ok();
    damage(&mut server, &["rule/all"]).await;

    assert_mentions(server.process.log(), &["marked as broken", "the rule `all` of the tenant `acme`"]);
    assert_eq!(listed(&tenant, "/broken").await, ["rule/all"]);
    assert_eq!(other.items("/broken").await, [] as [Value; 0]);
    assert_eq!(server.admin.items("/v1/broken").await[0]["tenant"], "acme");
    assert_eq!(server.metric("broken").await, 1.0);
    for path in ["/rules/all", "/export"] {
        tenant.get(path).await.refused(409, &["the rule `all` is broken", "save it again"]);
    }
    for command in ["rule list --tenant acme", "status --tenant acme"] {
        assert_mentions(shell.run(command).await, &["warning: the rule `all` is broken"]);
    }
    assert!(!shell.run("target list --tenant acme").await.contains("warning"));
    assert_eq!(shell.json("broken --all-tenants").await["items"][0]["name"], "all");

    tenant.send([put("missed"), with(put("a"), json!({"bucket": "videos"}))]).await;
    other.send([put("b")]).await;
    tenant.drained("out").await;
    assert_eq!(hook.keys(), ["videos/a"]);
    assert_eq!(server.metric("events_past_broken_rules_total").await, 2.0);

    tenant.rule("all", json!({})).await.ok();
    assert_eq!(tenant.act("replay", json!({"rule": "all"})).await["replayed"], 1);
    tenant.drained("out").await;
    assert_eq!(hook.keys(), ["videos/a", "photos/missed"]);
    assert_nothing_is_broken(&mut server).await;
}

#[tokio::test]
async fn a_broken_target_keeps_its_backlog_and_collects_more_until_it_is_saved() {
    for (route, reference) in [("/v1/tenants/acme/targets/out", "out"), ("/v1/targets/out", "shared:out")] {
        let mut server = Server::start().await;
        let mut hook = Receiver::closed();
        let tenant = server.tenant().await;
        let stranger = server.tenant_with("globex", json!({})).await;
        let settings = with(hook.target(), if reference == "out" { json!({}) } else { json!({"tenants": "acme"}) });
        server.admin.put(route, settings.clone()).await.ok();
        tenant.rule("all", json!({"target": reference})).await.ok();
        tenant.send([put("before")]).await;
        damage(&mut server, &["target/out"]).await;
        hook.open().await;

        tenant.send([put("during")]).await;
        assert_eq!(tenant.dry_run(put("a")).await["reason_code"], "target_broken");
        tenant.get(&format!("/targets/{reference}")).await.refused(409, &["is broken"]);
        stranger.get(&format!("/targets/{reference}")).await.refused(404, &[]);
        server.admin.delete(route).await.refused(409, &["used by the rule `all`"]);
        assert_eq!(server.metric("backlog").await, 2.0);

        server.admin.put(route, settings).await.ok();
        tenant.drained(reference).await;
        let mut keys = hook.keys();
        keys.sort();
        assert_eq!(keys, ["photos/before", "photos/during"]);
        assert_eq!(tenant.dead_letters().await, [] as [Value; 0]);
        assert_nothing_is_broken(&mut server).await;
    }
}

#[tokio::test]
async fn a_broken_tenant_queues_events_but_sees_and_sends_none_without_the_operators_filters() {
    let mut server = Server::start().await;
    let mut hook = Receiver::closed();
    let tenant = server.tenant().await;
    let redact = json!({"filters": [{"module": "builtin:redact", "params": {"mask": "source.userAgent"}}]});
    server.configure("acme", redact.clone()).await.ok();
    tenant.route(hook.target(), json!([])).await;
    let event = |key| with(put(key), json!({"user_agent": "s3cret"}));
    tenant.send([event("before")]).await;
    damage(&mut server, &["tenant/acme"]).await;
    hook.open().await;

    tenant.send([event("during")]).await;
    tenant.get("/events").await.refused(403, &["the tenant is broken"]);
    let status = server.admin.get("/v1/tenants/acme/targets/out/status").await.ok();
    assert_eq!((&status["state"], &status["backlog"]), (&json!("paused"), &json!(2)));
    let shown = server.admin.get("/v1/tenants/acme").await.ok();
    assert!(shown["broken"].is_string() && shown["suspended"] == true, "{shown}");

    let saved =
        server.configure("acme", with(with(shown, redact), json!({"suspended": false, "allow_egress": "127.0.0.1"})));
    assert_eq!(saved.await.ok().get("broken"), None);
    tenant.drained("out").await;
    assert_eq!(hook.taken().len(), 2);
    assert!(hook.taken().iter().all(|got| !got.json().to_string().contains("s3cret")));
    assert_nothing_is_broken(&mut server).await;
}

#[tokio::test]
async fn a_broken_tenant_keeps_the_bounds_on_its_stored_data() {
    let mut server = Server::start().await;
    let tenant = server.tenant_with("acme", json!({"backlog_bytes": 1500})).await;
    tenant.route(Receiver::closed().target(), json!([])).await;
    damage(&mut server, &["tenant/acme"]).await;
    let mut statuses = Vec::new();
    for key in 0..10 {
        statuses.push(tenant.native.ingest(put(&key.to_string())).await.status);
    }
    assert_eq!((statuses[0], statuses[9]), (200, 503));
}

#[tokio::test]
async fn a_tenant_whose_name_is_lost_gets_one_under_which_it_can_be_saved() {
    for sql in ["DELETE FROM documents WHERE name = 'acme'", "UPDATE documents SET name = 'Acme' WHERE name = 'acme'"] {
        let mut server = Server::start().await;
        let tenant = server.tenant().await;
        alter(&mut server, sql).await;
        server.restart().await;
        let name = server.admin.items("/v1/broken").await[0]["tenant"].as_str().unwrap().to_owned();
        assert!(name.starts_with("broken-"), "{name}");
        server.configure(&name, json!({})).await.ok();
        assert_nothing_is_broken(&mut server).await;
        assert_eq!(server.admin.with_token(&tenant.token).get("/v1/caller").await.ok()["tenant"], name);
    }
}

/// A server on which one resource of each kind is broken, and none of them is in use.
async fn with_every_kind_broken() -> (Server, Api, String) {
    let mut server = Server::start().await;
    let tenant = server.tenant().await;
    tenant.route(Receiver::closed().target(), json!([])).await;
    tenant.upload("keep", guests::filter("(call $keep)")).await.ok();
    server.shared_source("store").await;
    server.claim("store", "photos", "acme").await.ok();
    let key = format!("key/{}", tenant.items("/keys").await[0]["id"].as_str().unwrap());
    let documents = ["claim/store/photos", &key, "module/keep", "rule/all", "source/native", "target/out"];
    damage(&mut server, &documents).await;

    assert_eq!(listed(&server.admin, "/v1/broken").await, documents);
    let page = server.admin.get("/v1/broken?limit=4").await.ok();
    let rest = format!("/v1/broken?after={}", page["next"].as_str().unwrap());
    assert_eq!(listed(&server.admin, &rest).await, documents[4..]);
    tenant.get("/rules").await.refused(401, &[]);
    tenant.native.ingest(put("a")).await.refused(401, &[]);
    tenant.minio.ingest("{\"Records\": []}").await.ok();
    let admin = server.admin.under("/v1/tenants/acme");
    (server, admin, format!("/{}", key.replace('/', "s/")))
}

#[tokio::test]
async fn deleting_fixes_every_kind() {
    let (mut server, acme, key) = with_every_kind_broken().await;
    for path in [&key, "/modules/keep", "/rules/all", "/sources/native", "/targets/out"] {
        acme.get(path).await.refused(409, &["is broken"]);
        acme.delete(path).await.ok();
        acme.get(path).await.refused(404, &[]);
    }
    server.admin.delete("/v1/sources/store/buckets/photos").await.ok();
    assert_nothing_is_broken(&mut server).await;
}

#[tokio::test]
async fn saving_applying_and_pruning_fix_them_too() {
    let (mut server, acme, key) = with_every_kind_broken().await;
    acme.delete(&key).await.ok();
    let token = acme.put("/sources/native", json!({"kind": "native"})).await.token();
    server.admin.with_token(&token).ingest(put("a")).await.ok();
    assert!(server.claim("store", "photos", "acme").await.ok()["since"].is_string());

    let file = json!({"targets": {"out": Receiver::closed().target()}, "prune": true});
    let plan = acme.post("/apply", file).await.ok();
    let changes = plan["changes"].as_array().unwrap().iter().map(|change| json!([change["action"], change["name"]]));
    assert_eq!(Value::from_iter(changes), json!([["create", "out"], ["delete", "keep"], ["delete", "all"]]));
    assert_nothing_is_broken(&mut server).await;
}

#[tokio::test]
async fn a_rule_goes_on_running_a_broken_module_whose_next_version_gets_a_new_number() {
    let mut server = Server::start().await;
    let hook = Receiver::start().await;
    let tenant = server.tenant().await;
    tenant.upload("mine", guests::emitting("1")).await.ok();
    tenant.route(hook.target(), json!([{"module": "mine"}])).await;
    damage(&mut server, &["module/mine"]).await;
    tenant.send([put("a")]).await;
    assert_eq!(hook.wait_for(1).await[0].json(), 1);
    tenant.rule("new", json!({"filters": [{"module": "mine"}]})).await.refused(422, &["the module `mine` is broken"]);
    assert_eq!(tenant.upload("mine", guests::emitting("2")).await.ok()["version"], 2);
}

#[tokio::test]
async fn applying_other_bytes_over_a_broken_module_moves_its_rule_to_them() {
    let mut server = Server::start().await;
    let hook = Receiver::start().await;
    let tenant = server.tenant().await;
    tenant.upload("mine", guests::emitting("1")).await.ok();
    tenant.route(hook.target(), json!([{"module": "mine"}])).await;
    damage(&mut server, &["module/mine"]).await;
    let rule = json!({"bucket": "photos", "target": "out", "filters": [{"module": "mine"}]});
    let file = json!({"modules": {"mine": STANDARD.encode(guests::emitting("2"))}, "rules": {"all": rule}});
    tenant.post("/apply", file).await.ok();
    tenant.send([put("a")]).await;
    assert_eq!(hook.wait_for(1).await[0].json(), 2);
}

#[tokio::test]
async fn a_broken_target_that_an_alert_uses_is_not_pruned() {
    let mut server = Server::start().await;
    let tenant = server.tenant().await;
    tenant.put("/targets/ops", Receiver::closed().target()).await.ok();
    tenant.put("/alerts/watch", json!({"target": "ops"})).await.ok();
    damage(&mut server, &["target/ops"]).await;
    tenant.post("/apply", json!({"prune": true})).await.refused(409, &["the alert `watch` uses it"]);
}

#[tokio::test]
async fn saving_the_same_again_restores_lost_code_and_revisions() {
    let mut server = Server::start().await;
    let hook = Receiver::start().await;
    let tenant = server.tenant().await;
    tenant.upload("mine", guests::emitting("1")).await.ok();
    tenant.route(hook.target(), json!([{"module": "mine"}])).await;
    tenant.act("pause", json!({})).await;
    tenant.send([put("a")]).await;
    alter(&mut server, "DELETE FROM blobs").await;
    server.restart().await;

    assert_eq!(tenant.upload("mine", guests::emitting("1")).await.ok()["version"], 1);
    tenant.rule("all", json!({})).await.ok();
    assert_eq!(tenant.get("/modules/mine/versions/1").await.body, guests::emitting("1"));
    assert_eq!(tenant.items("/rules/all/revisions").await.len(), 2);
    tenant.act("resume", json!({})).await;
    assert_eq!(hook.wait_for(1).await[0].json(), 1);
}
