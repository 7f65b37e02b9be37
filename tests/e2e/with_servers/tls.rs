//! TLS and credentials for every kind. nginx stands in front of the two that speak HTTP, and a relay in front of Kafka's mock.

use bucketsieve_tests::{
    Receiver, Server,
    events::{put, with},
    outside::{Address, trusted_tenant},
};
use serde_json::json;

use crate::sinks::{
    Sink,
    kafka::Topic,
    kafka_front::Front,
    mqtt::Subscriber,
    nats::JetStream,
    outside::{Index, Queue, RedisKey},
    table::Table,
};

/// `wrong` is what spoils the login, and `refusal` what the target says to that.
async fn check(mut sink: impl Sink, url: String, front: &Address, wrong: serde_json::Value, refusal: &str) {
    let server = Server::start().await;
    let tenant = trusted_tenant(&server).await;
    let target = with(sink.target(), json!({"url": url, "tls": front.tls()}));
    tenant.route(with(target.clone(), json!({"tls": null})), json!([])).await;
    tenant.send([put("a")]).await;
    tenant.down("out", "not signed by a trusted authority").await;

    tenant.put("/targets/out", with(target.clone(), wrong)).await.ok();
    tenant.down("out", refusal).await;

    tenant.put("/targets/out", target).await.ok();
    tenant.drained("out").await;
    assert_eq!(sink.bodies().await.len(), 1);
    assert!(!tenant.get("/targets/out").await.ok().to_string().contains("PRIVATE KEY"));
}

fn without_certificate(server: &Address) -> serde_json::Value {
    json!({"tls": {"ca": server.tls()["ca"]}})
}

#[tokio::test]
async fn webhook() {
    let receiver = Receiver::start().await;
    let nginx = Address::shared("nginx");
    let url = format!("https://localhost:{}/mutual/{}/hook", nginx.port, receiver.port);
    check(receiver, url, &nginx, without_certificate(&nginx), "403").await;
}

#[tokio::test]
async fn elasticsearch() {
    let index = Index::new().await;
    let nginx = Address::shared("nginx");
    let url = format!("https://tester:p%40ss@127.0.0.1:{}/basic/{}/", nginx.port, index.port);
    let wrong = json!({"url": url.replace("p%40ss", "wrong")});
    check(index, url, &nginx, wrong, "401").await;
}

#[tokio::test]
async fn amqp() {
    let broker = Address::shared("rabbitmq");
    let url = format!("amqps://tester:p%40ss@localhost:{}/%2F", broker.port + 1);
    check(Queue::bound().await, url, &broker, without_certificate(&broker), "the broker refused the connection").await;
}

#[tokio::test]
async fn redis() {
    let valkey = Address::shared("valkey");
    let url = format!("rediss://:secret@localhost:{}/3", valkey.port + 1);
    check(RedisKey::new(), url, &valkey, without_certificate(&valkey), "Redis refused the connection").await;
}

#[tokio::test]
async fn nats() {
    let nats = Address::shared("nats");
    let url = format!("tls://tester:p%40ss@localhost:{}", nats.port);
    check(JetStream::new().await, url, &nats, without_certificate(&nats), "the connection to NATS failed").await;
}

#[tokio::test]
async fn mqtt() {
    let broker = Address::shared("mosquitto");
    let url = format!("mqtts://tester:p%40ss@localhost:{}", broker.port + 1);
    let wrong = json!({"url": url.replace("p%40ss", "wrong")});
    check(Subscriber::new().await, url, &broker, wrong, "refused the connection: not authorized").await;
}

#[tokio::test]
async fn kafka() {
    let topic = Topic::new(1).await;
    let mock = topic.cluster.address.clone();
    let front = Front::secure(&mock).await;
    let url = format!("kafkas://localhost:{}", front.port);
    check(topic, url, &mock, without_certificate(&mock), "does not answer as Kafka does").await;
}

#[tokio::test]
async fn postgresql() {
    let database = Address::shared("postgresql");
    let url = format!("postgresql://certified@localhost:{}/postgres?sslmode=verify-full", database.port);
    let table = Table::new("postgresql").numbered().await;
    check(table, url, &database, without_certificate(&database), "requires a valid client certificate").await;
}

#[tokio::test]
async fn mysql() {
    let database = Address::shared("mysql");
    let url = format!("mysqls://certified@localhost:{}/events", database.port);
    check(Table::new("mysql").numbered().await, url, &database, without_certificate(&database), "Access denied").await;
}

/// MySQL asks a user whom it has not seen since its start for the password itself.
#[tokio::test]
async fn mysql_with_a_password_and_a_certificate_for_another_name() {
    let database = Address::shared("mysql");
    let table = Table::new("mysql").numbered().await;
    let user = &table.name;
    table.query(&format!("CREATE USER {user} IDENTIFIED BY 'pass' REQUIRE SSL; GRANT ALL ON events.* TO {user}")).await;
    let url = format!("mysqls://{user}:pass@[::ffff:127.0.0.1]:{}/events", database.port);
    let tls = json!({"ca": database.pem("ca.pem"), "verify": "ca"});
    crate::contract::contract(crate::sinks::With(table, json!({"url": url, "tls": tls}))).await;
}
