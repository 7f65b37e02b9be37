//! What every kind of target must do.

use std::collections::BTreeMap;

use bucketsieve_tests::{
    Receiver, Server, Tenant,
    events::{self, number_of, numbered, put, with},
    free_ports, guests,
};
use serde_json::{Value, json};
use tokio::net::TcpListener;

use crate::sinks::Sink;

#[tokio::test]
async fn webhook() {
    contract(Receiver::start().await).await;
}

#[cfg(feature = "servers")]
#[tokio::test]
async fn amqp() {
    contract(crate::sinks::outside::Queue::bound().await).await;
}

#[cfg(feature = "servers")]
#[tokio::test]
async fn redis() {
    contract(crate::sinks::outside::RedisKey::new()).await;
}

#[cfg(feature = "servers")]
#[tokio::test]
async fn elasticsearch() {
    contract(crate::sinks::outside::Index::new().await).await;
}

#[cfg(feature = "servers")]
#[tokio::test]
async fn nats() {
    contract(crate::sinks::nats::Subscription::new().await).await;
}

#[cfg(feature = "servers")]
#[tokio::test]
async fn nats_jetstream() {
    contract(crate::sinks::nats::JetStream::new().await).await;
}

#[cfg(feature = "servers")]
#[tokio::test]
async fn kafka() {
    contract(crate::sinks::kafka::Topic::new(3).await).await;
}

#[cfg(feature = "servers")]
#[tokio::test]
async fn postgresql() {
    contract(crate::sinks::table::Table::new("postgresql").numbered().await).await;
}

#[cfg(feature = "servers")]
#[tokio::test]
async fn mysql() {
    contract(crate::sinks::table::Table::new("mysql").numbered().await).await;
}

#[cfg(feature = "servers")]
#[tokio::test]
async fn mqtt() {
    contract(crate::sinks::mqtt::Subscriber::new().await).await;
}

pub async fn contract(sink: impl Sink) {
    contract_on(Server::start().await, sink).await;
}

pub async fn contract_on<S: Sink>(server: Server, mut sink: S) {
    let tenant = server.tenant().await;
    if ["nats", "kafka", "mysql", "mqtt"].iter().any(|kind| sink.target()["kind"] == *kind) {
        tenant.put("/targets/out", sink.target()).await.refused(422, &["only for trusted tenants"]);
        server.admin.put("/v1/tenants/acme", json!({"trusted": true})).await.ok();
    }
    tenant.route(sink.target(), json!([])).await;
    each_object_arrives_whole_and_in_order(&tenant, &mut sink).await;
    the_dry_run_shows_the_bytes_that_arrive(&tenant, &mut sink).await;
    nothing_settles_without_the_servers_confirmation(&tenant, &mut sink).await;
    assert_eq!(tenant.dead_letters().await, [] as [Value; 0]);

    assert_eq!(tenant.act("test", json!({})).await, json!({"ok": true, "result": "done", "reason": null}));
    assert_eq!(S::record(sink.bodies().await.last().unwrap())["eventName"], "s3:TestEvent");
}

/// Fails unless exactly the events `0..count` are there, with first deliveries in order for each object.
pub fn assert_complete_and_ordered(records: impl IntoIterator<Item = Value>, count: u64) {
    let mut seen = std::collections::BTreeSet::new();
    let mut newest = BTreeMap::new();
    for record in records {
        let number = number_of(&record);
        let key = record["s3"]["object"]["key"].to_string();
        if seen.insert(number) {
            assert!(newest.insert(key.clone(), number) < Some(number), "{number} of {key} came after a later one");
        }
    }
    assert_eq!(seen, (0..count).collect());
}

#[cfg(feature = "servers")]
pub fn padded(key: &str, bytes: usize) -> Value {
    with(put(key), json!({"user_agent": "x".repeat(bytes)}))
}

/// Posts the events while the target is paused, so that they are delivered in one batch.
#[cfg(feature = "servers")]
pub async fn send_together(tenant: &Tenant, events: impl IntoIterator<Item = Value>) {
    tenant.act("pause", json!({})).await;
    tenant.send(events).await;
    tenant.act("resume", json!({})).await;
}

async fn each_object_arrives_whole_and_in_order<S: Sink>(tenant: &Tenant, sink: &mut S) {
    let keys = ["plain", "with space+plus", "dir/日本語😀", "quote\"\\<&>", "line\nbreak", "%2F"];
    tenant.send((0..300).map(|number| numbered(put(keys[number as usize % keys.len()]), number))).await;
    tenant.drained("out").await;
    let bodies = sink.bodies().await;
    assert_eq!(bodies.len(), 300);
    assert_complete_and_ordered(bodies.iter().map(|body| S::record(body)), 300);
}

async fn the_dry_run_shows_the_bytes_that_arrive<S: Sink>(tenant: &Tenant, sink: &mut S) {
    tenant.upload("emit", guests::emitting("{\"made\":\n\"by a filter é\"}")).await.ok();
    let redact = json!({"module": "builtin:redact", "params": {"mask": "source.userAgent"}});
    for (number, filters) in (1000..).zip([json!([{"module": "emit"}]), json!([redact]), json!([])]) {
        tenant.rule("all", json!({"filters": filters})).await.ok();
        let body = events::minio("dry.jpg", number);
        let report = tenant.post("/dry-run", json!({"body": body, "source_kind": "minio"})).await.ok();
        let before = sink.bodies().await.len();
        tenant.minio.ingest(body).await.ok();
        tenant.drained("out").await;
        let shown = report["results"][0]["rules"][0]["message"]["body"].as_str().unwrap();
        assert_eq!(sink.bodies().await[before..], [S::stored(shown.as_bytes())], "{filters}");
    }
}

async fn nothing_settles_without_the_servers_confirmation<S: Sink>(tenant: &Tenant, sink: &mut S) {
    let before = sink.bodies().await.len();
    let url = sink.target()["url"].as_str().unwrap().to_owned();
    let port = free_ports();
    let (host, rest) = url.rsplit_once(':').unwrap();
    let elsewhere = format!("{host}:{port}{}", rest.trim_start_matches(|c: char| c.is_ascii_digit()));
    tenant
        .put("/targets/out", with(sink.target(), json!({"url": elsewhere, "hosts": null, "timeout_seconds": 1})))
        .await
        .ok();

    tenant.send((0..20).map(|number| numbered(put(&format!("held-{}", number % 4)), number))).await;
    assert_eq!(tenant.down("out", "cannot connect").await["backlog"], 20);
    assert_eq!(tenant.act("test", json!({})).await["result"], "down");
    // The kernel completes each connection and takes what is written, and nobody ever answers.
    let _silent = TcpListener::bind(("127.0.0.1", port)).await.unwrap();
    assert_eq!(tenant.down("out", "no answer within 1 s").await["backlog"], 20);

    tenant.put("/targets/out", sink.target()).await.ok();
    tenant.drained("out").await;
    assert_complete_and_ordered(sink.bodies().await[before..].iter().map(|body| S::record(body)), 20);
    let status = tenant.status("out").await;
    assert_eq!((&status["state"], &status["last_error"]), (&json!("idle"), &Value::Null));
}
