//! The egress proxy, with a real one of each protocol.

use bucketsieve_tests::{
    Receiver, Server, assert_mentions,
    events::{put, with},
    outside::{Address, Own, trusted_tenant},
};
use serde_json::{Value, json};

use crate::{
    contract::contract_on,
    sinks::{
        Sink, With,
        kafka::Topic,
        mqtt::Subscriber,
        nats::JetStream,
        outside::{Index, Queue, RedisKey},
        table::Table,
    },
};

async fn behind(url: &str, more: &str) -> Server {
    Server::start_with(tempfile::tempdir().unwrap(), &format!("egress_proxy = '{url}'\n{more}")).await
}

fn url_of(proxy: &Own, scheme: &str) -> String {
    format!("{scheme}://tester:secret@127.0.0.1:{}", proxy.address.port)
}

#[tokio::test]
async fn every_kind_goes_through_an_http_proxy() {
    let proxy = Own::start("tinyproxy", &[]).await;
    let server = behind(&url_of(&proxy, "http"), "").await;
    let tenant = trusted_tenant(&server).await;
    let [queue, index, stream] =
        [Queue::bound().await.target(), Index::new().await.target(), JetStream::new().await.target()];
    let topic = Topic::new(1).await;
    let mysql = Table::new("mysql");
    let secure =
        json!({"url": mysql.url().replace("mysql:", "mysqls:"), "tls": {"ca": Address::shared("mysql").pem("ca.pem")}});
    let others = [RedisKey::new().target(), Subscriber::new().await.target(), Table::new("postgresql").target()];
    for (number, target) in
        [queue, index, stream, topic.target(), with(mysql.target(), secure)].into_iter().chain(others).enumerate()
    {
        let port = url::Url::parse(target["url"].as_str().unwrap()).unwrap().port().unwrap();
        tenant.put(&format!("/targets/t{number}"), target.clone()).await.ok();
        let answer = tenant.post(&format!("/targets/t{number}/test"), json!({})).await.ok();
        assert_eq!(answer["ok"], true, "{}: {answer}", target["kind"]);
        assert_mentions(proxy.process.log(), &[&format!("CONNECT 127.0.0.1:{port} ")]);
    }
    tenant.put("/targets/out", mysql.target()).await.ok();
    assert_mentions(tenant.act("test", json!({})).await, &["only with mysqls://"]);
}

#[tokio::test]
async fn both_protocols_keep_the_contract_of_every_target() {
    let http = Own::start("tinyproxy", &[]).await;
    let nginx = Address::shared("nginx");
    let hook = Receiver::start().await;
    let secure =
        json!({"url": format!("https://localhost:{}/mutual/{}/hook", nginx.port, hook.port), "tls": nginx.tls()});
    contract_on(behind(&url_of(&http, "http"), "").await, With(hook, secure)).await;
    // The proxy gets the address that the guard has checked, and no name to resolve.
    assert_mentions(http.process.log(), &[&format!("CONNECT 127.0.0.1:{} ", nginx.port)]);

    let socks = Own::start("microsocks", &[]).await;
    let key = RedisKey::new();
    contract_on(behind(&url_of(&socks, "socks5"), "").await, key).await;
    assert_mentions(socks.process.log(), &[&format!("127.0.0.1:{}", Address::shared("valkey").port)]);
}

#[tokio::test]
async fn the_guard_still_judges_and_a_proxy_that_fails_holds_the_lane() {
    let mut proxy = Own::start("tinyproxy", &[]).await;
    let hook = Receiver::start().await;
    let server = behind(&url_of(&proxy, "http"), "egress_no_proxy = 'localhost'").await;
    let tenant = server.tenant().await;
    tenant.route(with(hook.target(), json!({"max_attempts": 1})), json!([])).await;
    let allow =
        async |networks: Value| server.admin.patch("/v1/tenants/acme", json!({"allow_egress": networks})).await.ok();
    allow(json!([])).await;
    tenant.send([put("a")]).await;
    tenant.down("out", "a loopback address").await;
    assert!(!proxy.process.log().contains("CONNECT 127.0.0.1"));

    proxy.process.kill();
    allow(json!(["127.0.0.0/8"])).await;
    let status = tenant.down("out", "the egress proxy cannot be reached").await;
    assert!(!status["last_error"].to_string().contains(&proxy.address.port.to_string()), "{status}");
    let direct = json!({"kind": "webhook", "url": hook.url().replace("127.0.0.1", "localhost")});
    tenant.put("/targets/direct", direct).await.ok();
    assert_eq!(tenant.post("/targets/direct/test", json!({})).await.ok()["ok"], true);
    proxy.restart().await;
    assert_eq!(hook.wait_for(2).await[1].key(), "photos/a");

    let server = behind(&url_of(&proxy, "http").replace("secret", "wrong"), "").await;
    let tenant = server.tenant().await;
    tenant.put("/targets/out", hook.target()).await.ok();
    assert_mentions(tenant.act("test", json!({})).await, &["the egress proxy answered 40"]);
}

#[tokio::test]
async fn a_proxy_variable_is_ignored_with_a_warning() {
    let hook = Receiver::start().await;
    let server = Server::start_with_variable("https_proxy", "http://ann:hunter2@127.0.0.1:1").await;
    let log = server.process.log();
    assert!(log.contains("https_proxy") && log.contains("`egress_proxy`") && !log.contains("hunter2"), "{log}");
    let tenant = server.tenant().await;
    tenant.put("/targets/out", hook.target()).await.ok();
    assert_eq!(tenant.act("test", json!({})).await["ok"], true);
}
