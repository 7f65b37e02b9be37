//! Tenants, keys, sources and targets through the HTTP API.

use bucketsieve_tests::{
    Receiver, Server,
    events::{put, with},
    eventually, guests,
};
use serde_json::{Value, json};

#[tokio::test]
async fn what_a_get_returns_can_be_put_back_and_changes_nothing() {
    let server = Server::start().await;
    let tenant = server.tenant().await;
    tenant.upload("keep", guests::filter("(call $keep)")).await.ok();
    tenant
        .route(
            with(Receiver::closed().target(), json!({"auth_token": "s", "headers": {"a": "b"}})),
            json!([{"module": "keep"}]),
        )
        .await;
    let url = "redis://127.0.0.1:1";
    tenant.put("/targets/redis", json!({"kind": "redis", "url": url, "key": "k"})).await.ok();
    tenant
        .put("/targets/amqp", json!({"kind": "amqp", "url": url.replace("redis", "amqp"), "exchange": "x"}))
        .await
        .ok();
    tenant
        .put("/targets/es", json!({"kind": "elasticsearch", "url": url.replace("redis", "http"), "index": "i"}))
        .await
        .ok();
    tenant.upload("keep", guests::filter("(call $drop)")).await.ok();

    let admin = server.admin.under("/v1/tenants/acme");
    for path in ["", "/sources/minio", "/targets/out", "/targets/redis", "/targets/amqp", "/targets/es", "/rules/all"] {
        let before = admin.get(path).await;
        let after = admin.put(path, before.ok()).await;
        assert_eq!(
            (after.status, after.ok(), &after.headers["etag"]),
            (200, before.ok(), &before.headers["etag"]),
            "{path}"
        );
    }
    tenant.put("/rules/copy", tenant.get("/rules/all").await.ok()).await.refused(422, &["name", "copy"]);
}

#[tokio::test]
async fn a_stale_etag_does_not_overwrite() {
    let server = Server::start().await;
    let tenant = server.tenant().await;
    let target = |token: &str| {
        with(Receiver::closed().target(), json!({"url": "http://127.0.0.1:1", "auth_token": token})).to_string()
    };
    let call = async |method, header: (&str, &str), body: String| {
        tenant.try_call(method, "/targets/t", &[header], body).await.unwrap()
    };

    let created = call("PUT", ("if-none-match", "*"), target("one")).await;
    let first = created.headers["etag"].to_str().unwrap();
    assert_eq!(created.status, 201);
    call("PUT", ("if-none-match", "*"), target("two")).await.refused(412, &["exists"]);
    call("PUT", ("if-match", first), target("two")).await.ok();
    call("PUT", ("if-match", first), target("three")).await.refused(412, &["changed"]);
    call("DELETE", ("if-match", first), String::new()).await.refused(412, &["changed"]);
}

#[tokio::test]
async fn lists_come_in_pages() {
    let server = Server::start().await;
    let tenant = server.tenant().await;
    tenant.put("/sources/third", json!({"kind": "native"})).await.ok();
    let names =
        |page: &Value| page["items"].as_array().unwrap().iter().map(|item| item["name"].clone()).collect::<Value>();
    let first = tenant.get("/sources?limit=2").await.ok();
    let second = tenant.get(&format!("/sources?limit=2&after={}", first["next"].as_str().unwrap())).await.ok();
    assert_eq!(
        (names(&first), names(&second), &second["next"]),
        (json!(["minio", "native"]), json!(["third"]), &Value::Null)
    );
    assert_eq!(names(&server.admin.get("/v1/tenants").await.ok()), json!(["acme", "default"]));
    tenant.get("/sources?limt=2").await.refused(422, &["did you mean `limit`"]);
}

#[tokio::test]
async fn a_key_opens_only_its_own_tenant_and_only_as_far_as_its_role() {
    let server = Server::start().await;
    let tenant = server.tenant().await;
    let other = server.tenant_with("other", json!({})).await;
    let key = async |role: &str| tenant.post("/keys", json!({"role": role})).await.token();
    let calls = [
        ("POST", "/dry-run", json!({"event": put("a")})),
        ("GET", "/sources/minio", json!({})),
        ("PUT", "/sources/minio", json!({"kind": "minio"})),
        ("PUT", "", json!({"trusted": true})),
    ];
    for (token, expected) in [
        (tenant.token.clone(), [200, 200, 200, 403]),
        (key("read").await, [200, 200, 403, 403]),
        (key("test").await, [200, 403, 403, 403]),
        (other.token.clone(), [404; 4]),
        (tenant.native.token.clone(), [401; 4]),
        ("wrong".to_owned(), [401; 4]),
        (String::new(), [401; 4]),
    ] {
        for ((method, path, body), status) in calls.iter().zip(expected) {
            assert_eq!(
                tenant.with_token(&token).call(method, path, body.to_string()).await.status,
                status,
                "{method} {path}"
            );
        }
    }
    server.admin.with_token(&tenant.token).get("/v1/tenants").await.refused(403, &["admin token"]);
}

#[tokio::test]
async fn a_key_ends_when_it_is_deleted_or_expires() {
    let server = Server::start().await;
    let tenant = server.tenant().await;
    let key = tenant.post("/keys", json!({"role": "read", "name": "ci"})).await.ok();
    let holder = tenant.with_token(key["token"].as_str().unwrap());
    let path = format!("/keys/{}", key["id"].as_str().unwrap());
    let shown = holder.get(&path).await.ok();
    assert!(key["secret_key"].is_string() && shown["secret_key"].is_null() && shown["token"].is_null());
    assert_eq!(shown["access_key"], key["access_key"]);
    tenant.delete(&path).await.ok();
    holder.get("/rules").await.refused(401, &["not valid"]);

    tenant
        .post("/keys", json!({"role": "read", "expires_at": "2001-01-01T00:00:00Z"}))
        .await
        .refused(422, &["in the past"]);
    let brief = tenant.with_token(&tenant.expiring_key("read").await.token());
    eventually("the key to expire", async || Some(brief.get("/rules").await).filter(|answer| answer.status != 200))
        .await
        .refused(401, &["expired"]);
}

#[tokio::test]
async fn a_sources_token_rotates_without_a_gap() {
    let server = Server::start().await;
    let tenant = server.tenant().await;
    let rotate =
        async |body: Value| tenant.native.with_token(&tenant.post("/sources/native/tokens", body).await.token());
    let second = rotate(json!({})).await;
    tenant.native.ingest(put("a")).await.ok();
    second.ingest(put("a")).await.ok();
    let third = rotate(json!({"revoke_previous": true})).await;
    for (source, status) in [(&tenant.native, 401), (&second, 401), (&third, 200)] {
        assert_eq!(source.ingest(put("a")).await.status, status);
    }
    assert!(tenant.put("/sources/native", json!({"kind": "native"})).await.ok()["token"].is_null());
}

#[tokio::test]
async fn no_secret_is_shown_logged_or_stored_in_the_clear() {
    let mut server = Server::start().await;
    let tenant = server.tenant().await;
    let url = Receiver::closed().url().replace("//", "//ann:hunter2@") + "/hunter2";
    tenant
        .route(
            json!({"kind": "webhook", "url": url, "auth_token": "hunter2", "headers": {"x-key": "hunter2"}}),
            json!([]),
        )
        .await;
    tenant.send([put("a")]).await;
    let secret_key = tenant.post("/keys", json!({"role": "read"})).await.ok()["secret_key"].take();

    let answers =
        json!([tenant.down("out", "connect").await, tenant.get("/targets").await.ok(), tenant.dry_run(put("a")).await]);
    server.stop().await;
    let everything = format!("{answers}{}{}", server.process.log(), server.stored().await);
    assert!(everything.contains("s3:ObjectCreated:Put"), "the database's content is searched");
    for secret in ["hunter2", &tenant.token, &tenant.native.token, secret_key.as_str().unwrap()] {
        assert!(!everything.contains(secret), "{secret}");
    }
}

#[tokio::test]
async fn a_new_tenant_inherits_nothing_from_a_deleted_namesake() {
    let mut server = Server::start().await;
    let mut hook = Receiver::closed();
    let old = server.tenant().await;
    old.route(hook.target(), json!([])).await;
    old.send([put("old")]).await;
    server.admin.delete("/v1/tenants/acme").await.ok();
    server.admin.delete("/v1/tenants/default").await.refused(409, &["operator"]);

    let new = server.tenant().await;
    old.get("/rules").await.refused(401, &[]);
    old.native.ingest(put("a")).await.refused(401, &[]);
    server.restart().await;
    hook.open().await;
    new.route(hook.target(), json!([])).await;
    new.send([put("new")]).await;
    new.drained("out").await;
    assert_eq!(
        (hook.keys(), new.get("/events").await.ok()["items"][1].clone()),
        (vec!["photos/new".to_owned()], Value::Null)
    );
}

#[tokio::test]
async fn malformed_requests_get_problems() {
    let server = Server::start().await;
    let tenant = server.tenant_with("acme", json!({"sources": 2})).await;
    tenant.call("PUT", "/sources/x", "{").await.refused(400, &["not a JSON object", "line 1"]);
    tenant.call("PUT", "/sources/x", "[".repeat(100_000)).await.refused(400, &["64 levels"]);
    tenant.call("PUT", "/sources/x", " ".repeat(2 << 20)).await.refused(413, &["too large"]);
    tenant.put("/sources/Big", json!({"kind": "minio"})).await.refused(422, &["not a valid name"]);
    tenant.put("/sources/x", json!({"kind": "mino"})).await.refused(422, &["did you mean `minio`"]);
    tenant.put("/sources/x", json!({"kind": "minio"})).await.refused(409, &["the limit `sources` is 2"]);
    tenant.get("/sources/nativ").await.refused(404, &["did you mean `native`"]);
    tenant.get("/nothing").await.refused(404, &["route"]);
    tenant.post("/rules", json!({})).await.refused(405, &["methods"]);
    let limits = async |limits: Value| server.admin.put("/v1/tenants/acme", json!({"limits": limits})).await;
    assert_eq!(limits(json!({"fule": 1})).await.refused(422, &["did you mean `fuel`"])["field"], "limits.fule");
    limits(json!({"memory_bytes": u64::MAX})).await.refused(422, &["at most"]);
}
