//! Neither a target's secrets nor what the operator's filters hide can be read back.

use bucketsieve_tests::{
    Receiver, Server,
    events::{numbered, put},
    guests,
};
use serde_json::{Value, json};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpListener,
};

#[tokio::test]
async fn a_secret_follows_to_another_path_only_if_the_operator_lets_it() {
    for (toml, status) in [("", 200), ("strict_secrets = true", 422)] {
        let server = Server::start_with(tempfile::tempdir().unwrap(), toml).await;
        let tenant = server.tenant().await;
        let url = Receiver::closed().url();
        let save = async |settings: Value| tenant.put("/targets/out", settings).await;
        save(json!({"kind": "webhook", "url": url, "auth_token": "token-of-the-hook"})).await.ok();
        save(json!({"kind": "webhook", "url": url, "concurrency": 2})).await.ok();
        save(json!({"kind": "webhook", "concurrency": 3})).await.ok();
        assert_eq!(save(json!({"kind": "webhook", "url": format!("{url}/echo")})).await.status, status, "{toml}");
        save(json!({"kind": "webhook", "url": format!("{url}/new"), "auth_token": "given-again"})).await.ok();
    }
}

#[tokio::test]
async fn an_answer_that_quotes_the_request_shows_none_of_its_secrets() {
    let echo = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/hooks/hidden-path?key=hidden-query", echo.local_addr().unwrap());
    let answer = async {
        loop {
            let (mut stream, _) = echo.accept().await.unwrap();
            let mut request = vec![0; 1 << 16];
            let length = stream.read(&mut request).await.unwrap();
            let request = String::from_utf8_lossy(&request[..length]);
            let said: String = request.lines().filter(|line| line.contains("hidden")).collect();
            let answer =
                format!("HTTP/1.1 404 Not Found\r\nContent-Length: {}\r\nConnection: close\r\n\r\n{said}", said.len());
            stream.write_all(answer.as_bytes()).await.unwrap();
        }
    };
    let check = async {
        let server = Server::start().await;
        let tenant = server.tenant().await;
        let target =
            json!({"kind": "webhook", "url": url, "auth_token": "hidden-token", "headers": {"X-Key": "hidden-header"}});
        tenant.route(target, json!([])).await;
        tenant.send([put("a")]).await;
        let status = tenant.down("out", "POST [secret] HTTP").await;
        let seen = json!([status, tenant.act("test", json!({})).await, tenant.trace("a").await, server.process.log()])
            .to_string();
        assert!(seen.contains("Bearer [secret]") && !seen.contains("hidden"), "{seen}");
    };
    tokio::select! {
        () = answer => {}
        () = check => {}
    }
}

#[tokio::test]
async fn a_delivery_id_takes_a_key_that_only_the_installation_has() {
    let mut server = Server::on_sqlite().await;
    let hook = Receiver::start().await;
    let tenant = server.tenant().await;
    tenant.route(hook.target(), json!([])).await;
    let mut ids = Vec::new();
    for loses_its_key in [false, false, true] {
        server.stop().await;
        if loses_its_key {
            let file = rusqlite::Connection::open(server.data_dir().join("bucketsieve.db")).unwrap();
            assert_eq!(file.execute("DELETE FROM documents WHERE kind = 'id_key'", []).unwrap(), 1);
        }
        server.restart().await;
        tenant.send([numbered(put("a"), 1)]).await;
        ids.push(hook.wait_for(ids.len() + 1).await[ids.len()].header("webhook-id").to_owned());
    }
    assert!(ids[0] == ids[1] && ids[1] != ids[2], "{ids:?}");
}

#[tokio::test]
async fn a_rule_that_is_newer_than_an_event_cannot_spell_out_its_hidden_key() {
    let server = Server::start().await;
    let hook = Receiver::start().await;
    let tenant = server.tenant().await;
    tenant.put("/targets/out", hook.target()).await.ok();
    tenant.rule("earlier", json!({"prefix": "patients/"})).await.ok();
    let hash = json!({"module": "builtin:redact", "params": {"hash": "s3.object.key", "secret": "a-key-of-the-operator-alone"}});
    server.configure("acme", json!({"filters": [hash]})).await.ok();
    tenant.send([put("patients/jane.pdf")]).await;
    let hashed = hook.wait_for(1).await[0].key().replace("photos/", "");

    tenant.put("/targets/other", hook.target()).await.ok();
    for (prefix, is_met) in [("patients/j", false), (&hashed[..4], true)] {
        let rule = json!({"bucket": "photos", "target": "other", "prefix": prefix});
        let outcomes = async |request: Value| {
            let report = tenant.post("/dry-run", request).await.ok();
            Vec::from_iter(
                report["results"][0]["rules"].as_array().unwrap().iter().map(|rule| rule["outcome"] == "deliver"),
            )
        };
        assert_eq!(outcomes(json!({"recent": 1, "rules": {"guess": rule}})).await, [true, is_met], "{prefix}");
        tenant.put("/rules/guess", rule).await.ok();
        assert_eq!(outcomes(json!({"recent": 1})).await, [true, is_met], "{prefix}");
        assert_eq!(tenant.post("/targets/other/replay", json!({})).await.ok()["replayed"], u8::from(is_met));
    }

    let mut listener = tenant.listen("cursor=0&prefix=patients/j").await;
    tenant.send([put("patients/joe.pdf")]).await;
    assert_ne!(listener.key().await, hashed);
}

#[tokio::test]
async fn what_the_operators_filter_sets_stands() {
    let server = Server::start().await;
    let hook = Receiver::start().await;
    let tenant = server.tenant().await;
    let setter = |plan: &str, other: &str| {
        guests::filter(&format!("(call $set «header:x-plan» «{plan}») (call $set «header:{other}» «1») (call $keep)"))
    };
    server.admin.call("PUT", "/v1/modules/plan", setter("free", "x-operator")).await.ok();
    server.configure("acme", json!({"filters": [{"module": "shared:plan"}]})).await.ok();
    tenant.upload("own", setter("gold", "x-tenant")).await.ok();
    tenant.route(hook.target(), json!([{"module": "own"}])).await;
    tenant.send([put("a")]).await;
    let got = hook.wait_for(1).await.remove(0);
    assert_eq!(["x-plan", "x-operator", "x-tenant"].map(|name| got.header(name)), ["free", "1", "1"]);
}

#[tokio::test]
async fn a_claim_that_is_sent_back_with_another_tenant_starts_now() {
    let server = Server::start().await;
    let store = server.shared_source("store").await;
    for name in ["old", "new"] {
        server.tenant_with(name, json!({})).await;
    }
    let path = "/v1/sources/store/buckets/photos";
    server.admin.put(path, json!({"tenant": "old", "since": "2020-01-01T00:00:00Z"})).await.ok();
    let mut claim = server.admin.get(path).await.ok();
    claim["tenant"] = json!("new");
    server.admin.put(path, claim).await.ok();
    assert_eq!(store.ingest(numbered(put("late"), 1)).await.ok()["unclaimed"], 1);
}
