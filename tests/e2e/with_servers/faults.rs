//! The fault test. `scripts/fault-test` runs it for longer, and with other seeds.

use std::{collections::BTreeMap, time::Duration};

use bucketsieve_tests::{
    Proxy, Receiver, Reply, Senders, Server, SmallDisk,
    events::with,
    guests,
    outside::{Own, trusted_tenant},
    sqs::{Consumers, Sqs},
};
use serde_json::{Value, json};

use crate::{
    checker::{Arrival, Findings, check},
    sinks::{
        Sink,
        kafka::Topic,
        mqtt::Subscriber,
        nats::JetStream,
        outside::{Queue, RedisKey},
    },
};

const HEADROOM: u64 = 64 << 20;
const TARGETS: [&str; 7] = ["webhook", "amqp", "redis", "nats", "mqtt", "kafka", "queue"];

/// The brokers that a fault strikes together. Mosquitto and Kafka's mock keep messages only in memory, so they are never
/// killed.
#[derive(Clone, Copy, Debug)]
enum Group {
    RabbitmqAndMosquitto,
    ValkeyNatsAndKafka,
}

#[derive(Clone, Copy, Debug)]
enum Fault {
    None,
    Kill(Group),
    Freeze(Group),
    CutConnections,
    /// All but this many bytes.
    FillDisk(u64),
}

/// Each kill of the server happens during one of these. They are dealt like cards, so a short run meets them all.
const DECK: [Fault; 8] = [
    Fault::None,
    Fault::Kill(Group::RabbitmqAndMosquitto),
    Fault::Kill(Group::ValkeyNatsAndKafka),
    Fault::Freeze(Group::RabbitmqAndMosquitto),
    Fault::Freeze(Group::ValkeyNatsAndKafka),
    Fault::CutConnections,
    Fault::FillDisk(HEADROOM / 2),
    Fault::FillDisk(0),
];

struct World {
    server: Server,
    disk: SmallDisk,
    /// RabbitMQ, Valkey and NATS.
    durable: [Own; 3],
    mosquitto: Own,
    kafka: Topic,
    proxies: Vec<Proxy>,
    rng: fastrand::Rng,
}

impl World {
    fn durable(&mut self, group: Group) -> &mut [Own] {
        match group {
            Group::RabbitmqAndMosquitto => &mut self.durable[..1],
            Group::ValkeyNatsAndKafka => &mut self.durable[1..],
        }
    }

    fn freeze(&mut self, group: Group, is_frozen: bool) {
        self.durable(group).iter().for_each(|broker| broker.process.freeze(is_frozen));
        match group {
            Group::RabbitmqAndMosquitto => self.mosquitto.process.freeze(is_frozen),
            Group::ValkeyNatsAndKafka => self.kafka.cluster.process.freeze(is_frozen),
        }
    }

    /// The mock keeps only the last few megabytes of a partition, so a long run reads it as it goes.
    async fn read_kafka(&self, arrivals: &mut BTreeMap<(usize, usize), Arrival>) {
        for record in self.kafka.read(Topic::NAME).await {
            arrivals.insert((record.partition, record.offset), Arrival::new(&record.value, &record.headers));
        }
    }

    async fn kill_during(&mut self, fault: Fault) {
        match fault {
            Fault::None | Fault::CutConnections => {}
            Fault::Kill(group) => self.durable(group).iter_mut().for_each(|broker| broker.process.kill()),
            Fault::Freeze(group) => self.freeze(group, true),
            Fault::FillDisk(spare) => self.disk.fill(spare),
        }
        self.endure(fault).await;
        self.server.restart().await;
        self.endure(fault).await;
        match fault {
            Fault::None | Fault::CutConnections => {}
            Fault::Kill(group) => {
                for broker in self.durable(group) {
                    broker.restart().await;
                }
            }
            Fault::Freeze(group) => self.freeze(group, false),
            Fault::FillDisk(_) => self.disk.empty(),
        }
    }

    /// Lets some time pass. For a frozen broker it can be longer than the send's deadline.
    async fn endure(&mut self, fault: Fault) {
        for _ in 0..self.rng.u32(1..if matches!(fault, Fault::Freeze(_)) { 80 } else { 20 }) {
            tokio::time::sleep(Duration::from_millis(self.rng.u64(5..35))).await;
            if matches!(fault, Fault::CutConnections) {
                self.proxies.iter().for_each(Proxy::cut);
            }
        }
    }
}

/// An outage can keep a consumer from deleting a message many times over.
pub fn consumed_queue() -> Value {
    json!({"kind": "queue", "max_attempts": 1000})
}

pub fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |value| value.parse().unwrap_or_else(|_| panic!("{name} must be a number")))
}

#[tokio::test(flavor = "multi_thread")]
async fn nothing_acknowledged_is_lost_or_reordered() {
    let kills = setting("FAULT_KILLS", DECK.len() as u64);
    let seed = setting("FAULT_SEED", 1);
    let disk = SmallDisk::new(512 << 20).await;
    let hook = Receiver::start().await;
    let server = Server::start_on(&disk, HEADROOM).await;
    let durable = [Own::start("rabbitmq", &[]).await, Own::start("valkey", &[]).await, Own::start("nats", &[]).await];
    let mosquitto = Own::start("mosquitto", &[]).await;
    let kafka = Topic::new(1).await;
    let mut queue = Queue::unbound(&durable[0].address).await;
    queue.bind("#").await;
    let stream = RedisKey::on(&durable[1].address);
    let jetstream = JetStream::absent(&durable[2].address);
    jetstream.create(json!({})).await;
    let mut subscriber = Subscriber::on(&mosquitto.address).await;
    let mut rng = fastrand::Rng::with_seed(seed);
    let mut answers = rng.fork();
    hook.reply(move |_| Reply::Status(if answers.u8(..100) == 0 { 500 } else { 200 }));

    let tenant = trusted_tenant(&server).await;
    let mut proxies = Vec::new();
    tenant.upload("keep", guests::filter("(call $keep)")).await.ok();
    let redis = with(stream.target(), json!({"format": "stream"}));
    let targets = [hook.target(), queue.target(), redis, jetstream.target(), subscriber.target(), kafka.target()];
    for (name, target) in TARGETS.iter().zip(targets) {
        let port = url::Url::parse(target["url"].as_str().unwrap()).unwrap().port().unwrap();
        let proxy = Proxy::to(port).await;
        let url = target["url"].as_str().unwrap().replace(&format!(":{port}"), &format!(":{}", proxy.port));
        tenant.put(&format!("/targets/{name}"), with(target, json!({"url": url, "timeout_seconds": 1}))).await.ok();
        tenant.rule(name, json!({"target": name, "filters": [{"module": "keep"}]})).await.ok();
        proxies.push(proxy);
    }

    tenant.put("/targets/queue", consumed_queue()).await.ok();
    tenant.rule("queue", json!({"target": "queue", "filters": [{"module": "keep"}]})).await.ok();
    let mut consumers = Consumers::default();
    consumers.add(&[Sqs::of(&tenant).await.on("queue")], &mut rng);

    let senders = Senders::start(&tenant.minio, Duration::from_millis(25));
    let mut world = World { server, disk, durable, mosquitto, kafka, proxies, rng };
    let mut in_kafka = BTreeMap::new();
    let mut deck = Vec::new();
    for _ in 0..kills {
        if deck.is_empty() {
            world.read_kafka(&mut in_kafka).await;
            deck.extend(DECK);
            world.rng.shuffle(&mut deck);
        }
        senders.progress(30).await;
        world.kill_during(deck.pop().unwrap()).await;
    }
    let acknowledged = senders.finish().await;
    for name in TARGETS {
        tenant.drained(name).await;
    }

    queue.reconnect().await;
    let mqtt_id = |message: &rumqttc::v5::mqttbytes::v5::Publish| {
        message.properties.as_ref().unwrap().user_properties[0].1.clone()
    };
    world.read_kafka(&mut in_kafka).await;
    let arrivals: [Vec<_>; 7] = [
        Arrival::all_at(&hook),
        queue.messages().await.iter().map(Arrival::in_queue).collect(),
        stream.stream().await.iter().map(|entry| Arrival::new(entry["body"].as_bytes(), &entry["id"])).collect(),
        jetstream.messages().await.iter().map(|(id, body)| Arrival::new(body, id)).collect(),
        subscriber.messages().await.iter().map(|message| Arrival::new(&message.payload, &mqtt_id(message))).collect(),
        in_kafka.into_values().collect(),
        consumers.finish().await.iter().map(Arrival::at_consumer).collect(),
    ];
    println!("seed {seed}, {kills} kills, {} events acknowledged", acknowledged.len());
    for (name, arrivals) in TARGETS.iter().zip(arrivals) {
        let (findings, repeats) = check(&acknowledged, &arrivals);
        println!("{name}: {findings:?}, {repeats} repeats");
        assert_eq!(findings, Findings::default(), "{name}");
    }
    assert_eq!(tenant.dead_letters().await, [] as [Value; 0]);
}
