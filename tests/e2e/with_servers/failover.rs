//! Targets with several hosts.

use bucketsieve_tests::{
    Postgres, Senders, Server,
    events::{numbered, put, with},
    eventually, free_ports,
    outside::{Address, Own},
};
use serde_json::{Value, json};
use tokio::net::TcpListener;

use crate::{
    checker::{Arrival, Findings, check},
    contract::{assert_complete_and_ordered, contract},
    sinks::{
        Sink, With,
        mqtt::Subscriber,
        nats::JetStream,
        outside::{Index, Queue},
        table::Table,
    },
};

/// Its first host refuses connections, and its second accepts them and never answers.
async fn contract_on_third_host(sink: impl Sink, more: Value) {
    let silent = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let mut url = url::Url::parse(sink.target()["url"].as_str().unwrap()).unwrap();
    let hosts = json!([silent.local_addr().unwrap(), format!("127.0.0.1:{}", url.port().unwrap())]);
    url.set_port(Some(free_ports())).unwrap();
    contract(With(sink, with(json!({"url": url.as_str(), "hosts": hosts, "timeout_seconds": 8}), more))).await;
}

#[tokio::test]
async fn every_kind_passes_over_a_host_that_is_down_and_one_that_hangs() {
    tokio::join!(
        async { contract_on_third_host(Queue::bound().await, json!({"declare": false})).await },
        async { contract_on_third_host(Index::new().await, json!({})).await },
        async { contract_on_third_host(JetStream::new().await, json!({"inbox_prefix": "mine.{tenant}"})).await },
        async { contract_on_third_host(Subscriber::new().await, json!({"client_id": "failover-{tenant}"})).await },
        async { contract_on_third_host(Table::new("postgresql").numbered().await, json!({})).await },
    );
}

#[tokio::test]
async fn a_new_host_passes_the_guard_and_gets_no_saved_password() {
    let server = Server::start().await;
    let tenant = server.tenant().await;
    let target = json!({"kind": "amqp", "url": "amqp://u:p@127.0.0.1:1", "exchange": "e", "hosts": ["127.0.0.1:2", "127.0.0.1:3"]});
    tenant.put("/targets/out", target.clone()).await.ok();
    tenant.put("/targets/out", tenant.get("/targets/out").await.ok()).await.ok();
    tenant.patch("/targets/out", json!({"hosts": ["127.0.0.1:3"]})).await.ok();
    tenant.patch("/targets/out", json!({"hosts": ["127.0.0.1:4"]})).await.refused(422, &["url", "names a new server"]);
    tenant.put("/targets/out", with(target, json!({"hosts": "[::1]:2"}))).await.refused(422, &["hosts", "loopback"]);
}

#[tokio::test]
async fn postgresql_is_followed_to_the_host_that_accepts_writes() {
    let [mut primary, standby] = Postgres::pair().await;
    let server = Server::start().await;
    let tenant = server.tenant().await;
    let table = Table { port: primary.port, ..Table::new("postgresql") }.numbered().await;
    let mut table = Table { port: standby.port, ..table };
    tenant.route(with(table.target(), json!({"hosts": format!("127.0.0.1:{}", primary.port)})), json!([])).await;
    let events =
        |numbers: std::ops::Range<u64>| numbers.map(|number| numbered(put(&format!("key-{}", number % 9)), number));
    tenant.send(events(0..100)).await;
    tenant.drained("out").await;

    primary.kill();
    tenant.send(events(100..200)).await;
    tenant.down("out", "it is a standby").await;
    standby.promote().await;
    let _next = standby.add_standby(free_ports()).await;
    tenant.drained("out").await;
    assert_complete_and_ordered(table.bodies().await.iter().map(|body| Table::record(body)), 200);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_quorum_queue_gets_everything_while_its_leader_is_killed() {
    let first = Own::start("rabbitmq", &[]).await;
    let Address { port, dir } = &first.address;
    let peer = [("PEER_PORT", &*port.to_string()), ("PEER_DIR", dir.to_str().unwrap())];
    let (mut leader, third) = tokio::join!(Own::start("rabbitmq", &peer), Own::start("rabbitmq", &peer));
    let mut queue = Queue::quorum(&leader.address).await;
    queue.bind("#").await;
    let members = async || super::scopes::rabbitmqctl(&first.address, &["list_queues", "online"]).await;
    eventually("three copies", async || (members().await.matches("@localhost").count() == 3).then_some(())).await;

    let server = Server::start().await;
    let tenant = server.tenant().await;
    let hosts = [&third, &first].map(|node| format!("127.0.0.1:{}", node.address.port));
    tenant.route(with(queue.target(), json!({"hosts": hosts, "declare": false})), json!([])).await;
    let senders = Senders::start(&tenant.minio, std::time::Duration::from_millis(25));
    senders.progress(200).await;
    leader.process.kill();
    senders.progress(200).await;
    let acknowledged = senders.finish().await;
    tenant.drained("out").await;

    queue.url = queue.url.replace(&leader.address.port.to_string(), &port.to_string());
    queue.reconnect().await;
    let arrivals = Vec::from_iter(queue.messages().await.iter().map(Arrival::in_queue));
    assert_eq!(check(&acknowledged, &arrivals).0, Findings::default());
    assert_eq!(tenant.dead_letters().await, [] as [Value; 0]);
}
