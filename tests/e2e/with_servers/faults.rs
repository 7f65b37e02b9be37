//! The fault test. `scripts/fault-test` runs it for longer, and with other seeds.

use std::time::Duration;

use bucketsieve_tests::{Proxy, Receiver, Reply, Senders, Server, SmallDisk, events::with, guests, outside::Own};
use serde_json::{Value, json};

use crate::{
    checker::{Arrival, Findings, check},
    sinks::{
        Sink,
        outside::{Queue, RedisKey},
    },
};

const HEADROOM: u64 = 64 << 20;
const TARGETS: [&str; 3] = ["webhook", "amqp", "redis"];

#[derive(Clone, Copy, Debug)]
enum Fault {
    None,
    /// The index of a broker.
    Kill(usize),
    Freeze(usize),
    CutConnections,
    /// All but this many bytes.
    FillDisk(u64),
}

/// Each kill of the server happens during one of these. They are dealt like cards, so a short run meets them all.
const DECK: [Fault; 8] = [
    Fault::None,
    Fault::Kill(0),
    Fault::Kill(1),
    Fault::Freeze(0),
    Fault::Freeze(1),
    Fault::CutConnections,
    Fault::FillDisk(HEADROOM / 2),
    Fault::FillDisk(0),
];

struct World {
    server: Server,
    disk: SmallDisk,
    /// RabbitMQ and Valkey.
    brokers: [Own; 2],
    proxies: Vec<Proxy>,
    rng: fastrand::Rng,
}

impl World {
    async fn kill_during(&mut self, fault: Fault) {
        match fault {
            Fault::None | Fault::CutConnections => {}
            Fault::Kill(broker) => self.brokers[broker].process.kill(),
            Fault::Freeze(broker) => self.brokers[broker].process.freeze(true),
            Fault::FillDisk(spare) => self.disk.fill(spare),
        }
        self.endure(fault).await;
        self.server.restart().await;
        self.endure(fault).await;
        match fault {
            Fault::None | Fault::CutConnections => {}
            Fault::Kill(broker) => self.brokers[broker].restart().await,
            Fault::Freeze(broker) => self.brokers[broker].process.freeze(false),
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
    let brokers = [Own::start("rabbitmq", &[]).await, Own::start("valkey", &[]).await];
    let mut queue = Queue::unbound(&brokers[0].address).await;
    let stream = RedisKey::on(&brokers[1].address);
    queue.bind("#").await;
    let mut rng = fastrand::Rng::with_seed(seed);
    let mut answers = rng.fork();
    hook.reply(move |_| Reply::Status(if answers.u8(..100) == 0 { 500 } else { 200 }));

    let tenant = server.tenant().await;
    let mut proxies = Vec::new();
    tenant.upload("keep", guests::filter("(call $keep)")).await.ok();
    let targets = [hook.target(), queue.target(), with(stream.target(), json!({"format": "stream"}))];
    for ((name, target), port) in
        TARGETS.iter().zip(targets).zip([hook.port, brokers[0].address.port, brokers[1].address.port])
    {
        let proxy = Proxy::to(port).await;
        let url = target["url"].as_str().unwrap().replace(&format!(":{port}"), &format!(":{}", proxy.port));
        tenant.put(&format!("/targets/{name}"), with(target, json!({"url": url, "timeout_seconds": 1}))).await.ok();
        tenant.rule(name, json!({"target": name, "filters": [{"module": "keep"}]})).await.ok();
        proxies.push(proxy);
    }

    let senders = Senders::start(&tenant.minio, Duration::from_millis(25));
    let mut world = World { server, disk, brokers, proxies, rng };
    let mut deck = Vec::new();
    for _ in 0..kills {
        if deck.is_empty() {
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
    let id_of = |message: &lapin::message::Delivery| message.properties.message_id().clone().unwrap();
    let arrivals: [Vec<_>; 3] = [
        Arrival::all_at(&hook),
        queue.messages().await.iter().map(|message| Arrival::new(&message.data, id_of(message).as_str())).collect(),
        stream.stream().await.iter().map(|entry| Arrival::new(entry["body"].as_bytes(), &entry["id"])).collect(),
    ];
    println!("seed {seed}, {kills} kills, {} events acknowledged", acknowledged.len());
    for (name, arrivals) in TARGETS.iter().zip(arrivals) {
        let (findings, repeats) = check(&acknowledged, &arrivals);
        println!("{name}: {findings:?}, {repeats} repeats");
        assert_eq!(findings, Findings::default(), "{name}");
    }
    assert_eq!(tenant.dead_letters().await, [] as [Value; 0]);
}
