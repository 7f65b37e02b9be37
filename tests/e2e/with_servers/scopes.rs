//! Faults that are no message's: one destination fails, or the server lacks capacity.
//!
//! Each target has `max_attempts` 1, so a failure that counted against a message would make a dead letter.

use std::{
    process::Stdio,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
    time::Duration,
};

use bucketsieve_tests::{
    Receiver, Server, Tenant, assert_mentions,
    events::{in_bucket, numbered, put, with},
    eventually,
    outside::{Address, Own, trusted_tenant},
    repository,
};
use lapin::{options::QueueDeclareOptions, types::FieldTable};
use serde_json::{Value, json};

use crate::{
    contract::{assert_complete_and_ordered, send_together},
    sinks::{
        Sink,
        kafka::Topic,
        kafka_front::{Act, Front},
        nats::{JetStream, Subscription},
        outside::{Index, Queue, RedisKey},
        table::Table,
    },
};

/// A server whose rule sends every bucket's events to `target`.
async fn start(target: Value) -> (Server, Tenant) {
    let server = Server::start().await;
    let tenant = trusted_tenant(&server).await;
    tenant.put("/targets/out", with(target, json!({"max_attempts": 1}))).await.ok();
    tenant.rule("all", json!({"bucket": "*"})).await.ok();
    (server, tenant)
}

fn key(number: u64) -> String {
    format!("k{number}")
}

/// One event for each of as many objects.
fn events(numbers: std::ops::Range<u64>) -> impl Iterator<Item = Value> {
    numbers.map(|number| numbered(put(&key(number)), number))
}

/// The attempts for the latest event of `key` in the bucket `photos`.
async fn attempts(tenant: &Tenant, key: &str) -> Vec<Value> {
    tenant.trace(key).await["rules"][0]["attempts"].as_array().cloned().unwrap_or_default()
}

/// Waits until `key` has failed for `cause`, and checks that no attempt was held against it.
async fn waits(tenant: &Tenant, key: &str, cause: &str) {
    let attempts = eventually(&format!("the error `{cause}` for {key}"), async || {
        Some(attempts(tenant, key).await).filter(|attempts| json!(attempts).to_string().contains(cause))
    })
    .await;
    assert!(attempts.iter().all(|attempt| attempt["result"] == "down"), "{attempts:?}");
}

/// Has further events for the healthy object `good` delivered, one by one, while `waiting` events stay behind.
async fn others_pass(tenant: &Tenant, good: &Value, waiting: usize) {
    const ROUNDS: u64 = 5;
    for _ in 0..ROUNDS {
        tenant.send([good.clone()]).await;
        eventually("the healthy events", async || (tenant.status("out").await["backlog"] == waiting).then_some(()))
            .await;
    }
}

async fn all_arrives(tenant: &Tenant) {
    tenant.drained("out").await;
    assert_eq!(tenant.dead_letters().await, [] as [Value; 0]);
}

/// The records in `sink` that came from [`events`].
async fn records<S: Sink>(sink: &mut S) -> Vec<Value> {
    let is_numbered = |record: &Value| record["s3"]["object"]["key"].as_str().unwrap().starts_with('k');
    sink.bodies().await.iter().map(|body| S::record(body)).filter(is_numbered).collect()
}

/// Where a hash decides: sorts the keys of `0..count` into those that were delivered and those that failed.
async fn first_results(tenant: &Tenant, count: u64) -> (Vec<String>, Vec<String>) {
    let mut delivered = Vec::new();
    let mut failed = Vec::new();
    for key in (0..count).map(key) {
        let last = eventually("a first attempt", async || attempts(tenant, &key).await.pop()).await;
        if last["result"] == "done" { delivered.push(key) } else { failed.push(key) }
    }
    (delivered, failed)
}

#[tokio::test]
async fn a_kafka_partition_without_replicas_holds_only_its_own_records() {
    const NOT_ENOUGH_REPLICAS: i16 = 19;
    let mut topic = Topic::new(1).await;
    let healed = Arc::new(AtomicBool::new(false));
    let is_healed = Arc::clone(&healed);
    let judge =
        move |_| if is_healed.load(SeqCst) { Act::Throttle } else { Act::RefusePartition(2, NOT_ENOUGH_REPLICAS) };
    let front = Front::judging(&topic.cluster.address, judge).await;
    let (_server, tenant) = start(topic.target_at(front.port)).await;
    send_together(&tenant, events(0..60)).await;

    let (delivered, failed) = first_results(&tenant, 60).await;
    waits(&tenant, &failed[0], "partition 2 of `events`: NotEnoughReplicas").await;
    assert_eq!(topic.bodies().await.len(), delivered.len());
    others_pass(&tenant, &put(&delivered[0]), failed.len()).await;

    healed.store(true, SeqCst);
    all_arrives(&tenant).await;
    let in_partition = topic.read(Topic::NAME).await.into_iter().filter(|record| record.partition == 2);
    assert_eq!(in_partition.count(), failed.len());
}

#[tokio::test]
async fn a_kafka_broker_that_hangs_is_no_records_fault() {
    let mut topic = Topic::new(1).await;
    let healed = Arc::new(AtomicBool::new(false));
    let is_healed = Arc::clone(&healed);
    let judge = move |_| if is_healed.load(SeqCst) { Act::Throttle } else { Act::Hang };
    let front = Front::judging(&topic.cluster.address, judge).await;
    let (_server, tenant) = start(with(topic.target_at(front.port), json!({"timeout_seconds": 6}))).await;
    send_together(&tenant, events(0..10)).await;
    waits(&tenant, "k0", "the broker 1 does not answer").await;

    healed.store(true, SeqCst);
    all_arrives(&tenant).await;
    assert_complete_and_ordered(records(&mut topic).await, 10);
}

#[tokio::test]
async fn an_unassigned_elasticsearch_shard_holds_only_its_own_documents() {
    const PER_NODE: &str = "index.routing.allocation.total_shards_per_node";
    let index = Index::new().await;
    let settings = json!({"index.number_of_shards": 3, "index.number_of_replicas": 0, PER_NODE: 2});
    index.api.put("?wait_for_active_shards=0", json!({"settings": settings})).await.ok();
    eventually("two shards", async || {
        (index.api.get("/_stats").await.ok()["_shards"]["successful"] == 2).then_some(())
    })
    .await;
    let (_server, tenant) = start(with(index.target(), json!({"format": "namespace"}))).await;
    send_together(&tenant, events(0..60)).await;

    let (delivered, failed) = first_results(&tenant, 60).await;
    waits(&tenant, &failed[0], "503 unavailable_shards_exception").await;
    others_pass(&tenant, &put(&delivered[0]), failed.len()).await;

    index.api.put("/_settings", json!({PER_NODE: null})).await.ok();
    all_arrives(&tenant).await;
    assert_eq!(index.documents().await.len(), 60);
}

#[tokio::test]
async fn a_test_of_an_elasticsearch_target_waits_for_a_shard_that_starts_slowly() {
    const ALLOCATION: &str = "index.routing.allocation.enable";
    let index = Index::new().await;
    index.api.put("?wait_for_active_shards=0", json!({"settings": {ALLOCATION: "none"}})).await.ok();
    let (_server, tenant) = start(with(index.target(), json!({"timeout_seconds": 60}))).await;

    let start_the_shard = async {
        // This is longer than a lane waits for a shard.
        tokio::time::sleep(Duration::from_secs(3)).await;
        index.api.put("/_settings", json!({ALLOCATION: null})).await.ok();
    };
    let (tested, ()) = tokio::join!(tenant.act("test", json!({})), start_the_shard);
    assert_eq!(tested["ok"], true, "{tested}");
}

/// Every fifth event is for the bucket `photos`, and the others are for `open`.
fn mixed_events() -> impl Iterator<Item = Value> {
    events(0..50).enumerate().map(|(number, event)| if number % 5 == 3 { event } else { in_bucket("open", event) })
}

#[tokio::test]
async fn an_unbound_routing_key_holds_only_its_own_messages() {
    let mut queue = Queue::unbound(&Address::shared("rabbitmq")).await;
    queue.bind("open").await;
    let (_server, tenant) = start(with(queue.target(), json!({"routing_key": "{bucket}"}))).await;
    send_together(&tenant, mixed_events()).await;
    waits(&tenant, "k3", "no queue is bound").await;
    others_pass(&tenant, &in_bucket("open", put("good")), 10).await;
    tenant.down("out", "no queue is bound").await;

    queue.bind("photos").await;
    all_arrives(&tenant).await;
    assert_complete_and_ordered(records(&mut queue).await, 50);
}

pub async fn rabbitmqctl(broker: &Address, arguments: &[&str]) -> String {
    let mut command = tokio::process::Command::new(repository().join("scripts/server"));
    command.arg("rabbitmqctl").arg(&broker.dir).arg(broker.port.to_string()).args(arguments);
    let output = command.stdin(Stdio::null()).kill_on_drop(true).output().await.unwrap();
    assert!(output.status.success(), "rabbitmqctl: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[tokio::test]
async fn a_forbidden_routing_key_holds_only_its_own_messages() {
    let broker = Address::shared("rabbitmq");
    let mut queue = Queue::bound().await;
    rabbitmqctl(&broker, &["set_topic_permissions", "tester", &queue.name, "^open$", ".*"]).await;
    let (_server, tenant) = start(with(queue.target(), json!({"routing_key": "{bucket}"}))).await;
    send_together(&tenant, mixed_events()).await;
    waits(&tenant, "k3", "access to topic 'photos'").await;
    others_pass(&tenant, &in_bucket("open", put("good")), 10).await;

    rabbitmqctl(&broker, &["clear_topic_permissions", "tester", &queue.name]).await;
    all_arrives(&tenant).await;
    assert_complete_and_ordered(records(&mut queue).await, 50);
}

#[tokio::test]
async fn a_full_rabbitmq_queue_gets_the_rest_as_its_consumer_makes_room() {
    let mut queue = Queue::unbound(&Address::shared("rabbitmq")).await;
    let mut limit = FieldTable::default();
    limit.insert("x-max-length".into(), 5.into());
    limit.insert("x-overflow".into(), lapin::types::AMQPValue::LongString("reject-publish".into()));
    let name = || queue.name.as_str().into();
    queue.channel.queue_delete(name(), Default::default()).await.unwrap();
    queue.channel.queue_declare(name(), QueueDeclareOptions::durable(), limit).await.unwrap();
    queue.bind("#").await;
    let (_server, tenant) = start(queue.target()).await;
    send_together(&tenant, events(0..30)).await;
    waits(&tenant, "k29", "nack").await;

    eventually("all messages", async || (queue.messages().await.len() >= 30).then_some(())).await;
    all_arrives(&tenant).await;
    assert_complete_and_ordered(records(&mut queue).await, 30);
}

#[tokio::test]
async fn a_blocked_rabbitmq_says_why_and_keeps_one_connection() {
    let broker = Own::start("rabbitmq", &[]).await;
    let mut queue = Queue::unbound(&broker.address).await;
    queue.bind("#").await;
    let (_server, tenant) = start(with(queue.target(), json!({"timeout_seconds": 5}))).await;
    // The first alarm meets a new connection, and the second meets one that has published before.
    for first in [0, 20] {
        rabbitmqctl(&broker.address, &["set_vm_memory_high_watermark", "absolute", "1"]).await;
        eventually("the alarm", async || {
            rabbitmqctl(&broker.address, &["eval", "rabbit_alarm:get_alarms()."]).await.contains("memory").then_some(())
        })
        .await;
        send_together(&tenant, events(first..first + 20)).await;
        waits(&tenant, &key(first), "the broker has blocked publishing: low on memory").await;
        let states = rabbitmqctl(&broker.address, &["list_connections", "state"]).await;
        assert_eq!(states.matches("blocked").count(), 1, "{states}");
        assert_eq!(tenant.down("out", "low on memory").await["backlog"], 20);

        rabbitmqctl(&broker.address, &["set_vm_memory_high_watermark", "0.6"]).await;
        all_arrives(&tenant).await;
    }
    assert_complete_and_ordered(records(&mut queue).await, 40);
}

#[tokio::test]
async fn a_full_jetstream_stream_gets_the_rest_once_it_has_room() {
    let mut stream = JetStream::absent(&Address::shared("nats"));
    stream.create(json!({"max_msgs": 10, "discard": "new"})).await;
    let (_server, tenant) = start(stream.target()).await;
    send_together(&tenant, events(0..40)).await;
    waits(&tenant, "k39", "maximum messages exceeded").await;
    assert_eq!(tenant.down("out", "maximum messages exceeded").await["backlog"], 30);
    assert_eq!(stream.bodies().await.len(), 10);

    stream.update(json!({"max_msgs": 1000, "discard": "new"})).await;
    all_arrives(&tenant).await;
    assert_complete_and_ordered(records(&mut stream).await, 40);
}

#[tokio::test]
async fn a_full_jetstream_stream_does_not_hold_other_streams() {
    let nats = Address::shared("nats");
    let mut full = JetStream::absent(&nats);
    let mut open = JetStream::absent(&nats);
    let prefix = full.name.clone();
    let limited = |max: u32| json!({"subjects": [format!("{prefix}.photos")], "max_msgs": max, "discard": "new"});
    full.create(limited(1)).await;
    open.create(json!({"subjects": [format!("{prefix}.open")]})).await;
    let (_server, tenant) = start(with(full.target(), json!({"subject": format!("{prefix}.{{bucket}}")}))).await;
    send_together(&tenant, mixed_events()).await;
    waits(&tenant, "k48", "maximum messages exceeded").await;
    others_pass(&tenant, &in_bucket("open", put("good")), 9).await;

    full.update(limited(1000)).await;
    all_arrives(&tenant).await;
    assert_complete_and_ordered([records(&mut full).await, records(&mut open).await].concat(), 50);
}

/// The server here is older than 2.10.14, so a subscriber gives the answer of a replicated stream that was full.
#[tokio::test]
async fn an_acknowledgement_of_sequence_0_confirms_nothing() {
    let mut stream = JetStream::absent(&Address::shared("nats"));
    let responder = stream.impersonate(json!({"stream": stream.name, "seq": 0, "duplicate": true})).await;
    let (_server, tenant) = start(stream.target()).await;
    send_together(&tenant, events(0..10)).await;
    waits(&tenant, "k0", "has not stored the message").await;
    assert_eq!(tenant.status("out").await["backlog"], 10);

    drop(responder);
    stream.create(json!({})).await;
    all_arrives(&tenant).await;
    assert_complete_and_ordered(records(&mut stream).await, 10);
}

#[tokio::test]
async fn a_subject_that_only_a_plain_subscriber_hears_holds_only_its_own_messages() {
    let subscription = Subscription::new().await;
    let mut stream = JetStream::absent(&Address::shared("nats"));
    let prefix = &subscription.name;
    stream.create(json!({"subjects": [format!("{prefix}.open")]})).await;
    let settings = json!({"subject": format!("{prefix}.{{bucket}}"), "timeout_seconds": 6});
    let (_server, tenant) = start(with(stream.target(), settings)).await;
    send_together(&tenant, mixed_events()).await;
    waits(&tenant, "k3", "no stream acknowledged").await;
    others_pass(&tenant, &in_bucket("open", put("good")), 10).await;

    stream.update(json!({"subjects": [format!("{prefix}.*")]})).await;
    all_arrives(&tenant).await;
    assert_complete_and_ordered(records(&mut stream).await, 50);
}

#[tokio::test]
async fn a_rate_limiter_without_retry_after_gets_everything_in_the_end() {
    let mut receiver = Receiver::start().await;
    let nginx = Address::shared("nginx");
    let url = format!("https://localhost:{}/limited/{}/hook", nginx.port, receiver.port);
    let (_server, tenant) = start(with(receiver.target(), json!({"url": url, "tls": nginx.tls()}))).await;
    send_together(&tenant, events(0..150)).await;
    all_arrives(&tenant).await;

    assert_complete_and_ordered(records(&mut receiver).await, 150);
    assert_mentions(json!(tenant.items("/events?limit=100").await), &["429 Too Many Requests"]);
}

#[tokio::test]
async fn a_redis_that_is_out_of_memory_gets_everything_once_it_has_room() {
    let valkey = Own::start("valkey", &[]).await;
    let mut list = RedisKey::on(&valkey.address);
    list.configure("maxmemory", "1").await;
    let (_server, tenant) = start(list.target()).await;
    send_together(&tenant, events(0..20)).await;
    waits(&tenant, "k0", "OOM").await;

    list.configure("maxmemory", "0").await;
    all_arrives(&tenant).await;
    assert_complete_and_ordered(records(&mut list).await, 20);
}

#[tokio::test]
async fn a_missing_sql_partition_holds_only_its_own_rows() {
    for table in Table::both() {
        let create = table.pick(
            "CREATE TABLE $T (key varchar PRIMARY KEY, value jsonb) PARTITION BY RANGE (key);
             CREATE TABLE $T_low PARTITION OF $T FOR VALUES FROM (MINVALUE) TO ('photos/m')",
            "CREATE TABLE $T (key_name VARCHAR(200) PRIMARY KEY, value JSON)
             PARTITION BY RANGE COLUMNS (key_name) (PARTITION low VALUES LESS THAN ('photos/m'))",
        );
        table.query(create).await;
        let (_server, tenant) = start(with(table.target(), json!({"format": "namespace"}))).await;
        send_together(&tenant, ["a", "x", "b", "y", "c"].map(put)).await;
        waits(&tenant, "x", "no partition").await;
        others_pass(&tenant, &put("a"), 2).await;

        let add = table.pick(
            "CREATE TABLE $T_rest PARTITION OF $T DEFAULT",
            "ALTER TABLE $T ADD PARTITION (PARTITION rest VALUES LESS THAN (MAXVALUE))",
        );
        table.query(add).await;
        all_arrives(&tenant).await;
        assert_eq!(table.keys().await.len(), 5, "{}", table.kind);
    }
}
