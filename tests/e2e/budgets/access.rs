//! Suspending, deleting and revoking wait for none of the tenant's work, and end all of it.

use std::time::Duration;

use bucketsieve_tests::{
    Api, Receiver, Server, Tenant,
    events::{put, with},
    eventually, guests, sum_of,
};
use futures_util::future::join_all;
use serde_json::{Value, json};
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::TcpStream,
};

/// A request that the server has admitted, and whose body has yet to come.
struct Held {
    stream: BufReader<TcpStream>,
    body: String,
}

impl Held {
    async fn begin(server: &Server, api: &Api, method: &str, path: &str, body: Value) -> Self {
        let body = body.to_string();
        let head = format!(
            "{method} /v1/tenants/acme{path} HTTP/1.1\r\nHost: test\r\nAuthorization: Bearer {}\r\nContent-Length: {}\r\n\
             Expect: 100-continue\r\nConnection: close\r\n\r\n",
            api.token,
            body.len()
        );
        let mut stream = BufReader::new(TcpStream::connect(server.address()).await.unwrap());
        stream.write_all(head.as_bytes()).await.unwrap();
        let mut interim = String::new();
        while !interim.ends_with("\r\n\r\n") {
            assert_ne!(stream.read_line(&mut interim).await.unwrap(), 0);
        }
        assert!(interim.starts_with("HTTP/1.1 100"), "{interim}");
        Self { stream, body }
    }

    /// The whole answer. The server may have given it already, and hung up.
    async fn finish(mut self) -> String {
        let _ = self.stream.write_all(self.body.as_bytes()).await;
        let mut answer = Vec::new();
        let _ = self.stream.read_to_end(&mut answer).await;
        String::from_utf8(answer).unwrap()
    }
}

async fn filter_time(server: &Server) -> u64 {
    sum_of(&server.admin.items("/v1/tenants/acme/usage").await, "filter_microseconds")
}

async fn only_key(tenant: &Tenant) -> String {
    format!("/v1/tenants/acme/keys/{}", tenant.items("/keys").await[0]["id"].as_str().unwrap())
}

#[tokio::test]
async fn a_request_that_was_open_changes_nothing_and_sees_nothing() {
    for (way, status) in [("revoke", "401"), ("suspend", "403"), ("delete", "401")] {
        let server = Server::start().await;
        let tenant = server.tenant().await;
        tenant.route(Receiver::closed().target(), json!([])).await;
        tenant.send([put("private")]).await;
        let key = only_key(&tenant).await;
        let requests = [
            ("POST", "/keys", json!({"role": "write"})),
            ("PUT", "/rules/late", json!({"bucket": "b", "target": "out"})),
            ("POST", "/dry-run", json!({"recent": 5})),
            ("POST", "/targets/out/replay", json!({})),
        ];
        let held =
            join_all(requests.map(|(method, path, body)| Held::begin(&server, &tenant, method, path, body))).await;
        match way {
            "revoke" => server.admin.delete(&key).await,
            "suspend" => server.configure("acme", json!({"suspended": true})).await,
            _ => server.admin.delete("/v1/tenants/acme").await,
        }
        .ok();
        for answer in join_all(held.into_iter().map(Held::finish)).await {
            assert!(answer.starts_with(&format!("HTTP/1.1 {status}")), "{way}: {answer}");
        }
        let audit = server.admin.items("/v1/audit").await;
        assert_eq!(audit[0]["actor"], "admin", "{way}");
    }
}

#[tokio::test]
async fn a_dry_run_that_was_open_meets_the_filters_that_the_operator_has_set_since() {
    let server = Server::start().await;
    let tenant = server.tenant().await;
    tenant.route(Receiver::closed().target(), json!([])).await;
    let held = Held::begin(&server, &tenant, "POST", "/dry-run", json!({"recent": 5, "explain": true})).await;
    let filters = json!([{"module": "builtin:redact", "params": {"mask": "source.userAgent"}}]);
    server.configure("acme", json!({"filters": filters})).await.ok();
    tenant.send([with(put("seen"), json!({"user_agent": "hidden"}))]).await;
    let answer = held.finish().await;
    assert!(answer.contains("photos/seen") && !answer.contains("hidden"), "{answer}");
}

#[tokio::test]
async fn stopping_a_tenant_does_not_wait_for_its_saves() {
    for (way, status) in [("revoke", 401), ("suspend", 403), ("delete", 401)] {
        let server = Server::start().await;
        // A set-up would run for minutes.
        let tenant = server.tenant_with("acme", json!({"configure_fuel": 1_u64 << 40})).await;
        tenant.put("/targets/out", Receiver::closed().target()).await.ok();
        let unready = r#"(func (export "configure") (loop (br 0))) (func (export "filter"))"#;
        tenant.upload("unready", guests::module(unready)).await.ok();
        let key = only_key(&tenant).await;
        let rule = json!({"bucket": "b", "target": "out", "filters": [{"module": "unready"}]});
        // These take every place of the tenant's calls.
        let held = join_all((0..16).map(|_| Held::begin(&server, &tenant, "PUT", "/rules/r", rule.clone()))).await;
        let stop = async {
            tokio::time::sleep(Duration::from_millis(200)).await;
            match way {
                "revoke" => server.admin.with_token(&tenant.token).delete(&key).await,
                "suspend" => server.configure("acme", json!({"suspended": true})).await,
                _ => server.admin.delete("/v1/tenants/acme").await,
            }
        };
        let (answers, stopped) = tokio::join!(join_all(held.into_iter().map(Held::finish)), stop);
        stopped.ok();
        assert!(answers.iter().all(|answer| answer.starts_with(&format!("HTTP/1.1 {status}"))), "{way}: {answers:?}");
    }
}

#[tokio::test]
async fn a_suspension_ends_the_filters_that_run_or_wait_and_their_time_is_billed() {
    let server = Server::start().await;
    let limits = json!({"fuel": 1_u64 << 40});
    let tenant = server.tenant_with("acme", limits.clone()).await;
    tenant.upload("burner", guests::filter("(loop (br 0))")).await.ok();
    tenant.route(Receiver::closed().target(), json!([{"module": "burner"}])).await;
    let before = filter_time(&server).await;
    tenant.send((0..100).map(|number| put(&number.to_string()))).await;
    if cfg!(target_os = "linux") {
        // No status shows a running filter, but the server has nothing else to spend this much CPU time on.
        let enough = server.process.cpu_time() + Duration::from_millis(500);
        eventually("the filter to run", async || (server.process.cpu_time() >= enough).then_some(())).await;
    } else {
        tokio::time::sleep(Duration::from_millis(500)).await;
    }
    server.configure("acme", json!({"suspended": true, "limits": limits})).await.ok();

    // A filter's time is billed when it ends, and this one would not end by itself.
    eventually("the bill", async || (filter_time(&server).await > before + 10_000).then_some(())).await;
    let status = server.admin.get("/v1/tenants/acme/targets/out/status").await.ok();
    assert_eq!((&status["backlog"], &status["dead_letters"]), (&json!(100), &json!(0)));
    let csv = server.admin.get("/v1/usage?format=csv&columns=all").await.text();
    assert!(csv.starts_with("hour,tenant,events,deliveries,bytes,fuel,filter_microseconds,tenant_id\r\n"), "{csv}");
}

#[tokio::test]
async fn an_expired_key_frees_its_place() {
    let server = Server::start().await;
    let tenant = server.tenant_with("acme", json!({"keys": 2})).await;
    let brief = tenant.with_token(&tenant.expiring_key("read").await.token());
    eventually("the expiry", async || (brief.get("").await.status == 401).then_some(())).await;
    tenant.post("/keys", json!({"role": "read"})).await.ok();
    tenant.post("/keys", json!({"role": "read"})).await.refused(409, &["`keys`"]);
    assert_eq!(tenant.items("/keys").await.len(), 2);
}
