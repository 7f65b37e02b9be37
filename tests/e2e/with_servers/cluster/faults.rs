//! The fault test of a cluster. `scripts/fault-test --cluster` runs it for longer, and with other seeds.

use std::time::Duration;

use bucketsieve_tests::{
    Database, Postgres, Receiver, Reply, Senders, Server, Tenant, guests,
    outside::Own,
    sqs::{Consumers, Sqs},
};
use serde_json::{Value, json};

use super::agree;
use crate::{
    checker::{Arrival, Findings, check},
    sinks::{Sink, outside::Queue},
    with_servers::faults::{consumed_queue, setting},
};

/// Each gets the events of two senders, and delivers them to every webhook, to RabbitMQ and to a queue.
const TENANTS: usize = 12;
const WEBHOOKS: usize = 2;

#[derive(Clone, Copy, Debug)]
enum Fault {
    /// It comes back at once, on the same machine.
    KillNode,
    /// It stays away until the others have its lanes.
    LoseNode,
    /// For a moment, or until the others have its lanes.
    FreezeNode(bool),
    KillPrimary,
    /// Its connections stay open.
    CutOffPrimary,
    RestartOneByOne,
}

/// They are dealt like cards, so a short run meets them all.
const DECK: [Fault; 7] = [
    Fault::KillNode,
    Fault::LoseNode,
    Fault::FreezeNode(false),
    Fault::FreezeNode(true),
    Fault::KillPrimary,
    Fault::CutOffPrimary,
    Fault::RestartOneByOne,
];

struct World {
    nodes: [Server; 3],
    /// The primary comes first.
    servers: [Postgres; 2],
    senders: Senders,
    rng: fastrand::Rng,
}

impl World {
    async fn suffer(&mut self, fault: Fault) {
        self.rng.shuffle(&mut self.nodes);
        let [victim, second, third] = &mut self.nodes;
        match fault {
            Fault::KillNode => victim.restart().await,
            Fault::LoseNode => {
                victim.process.kill();
                agree(&[second, third]).await;
                self.senders.progress(30).await;
                victim.restart().await;
            }
            Fault::FreezeNode(for_long) => {
                victim.process.freeze(true);
                tokio::time::sleep(Duration::from_millis(self.rng.u64(100..3000))).await;
                if for_long {
                    agree(&[second, third]).await;
                    self.senders.progress(30).await;
                }
                victim.process.freeze(false);
            }
            Fault::KillPrimary => {
                self.servers[0].kill();
                self.servers[1].promote().await;
                self.replace_old_primary().await;
            }
            Fault::CutOffPrimary => {
                self.servers[0].freeze();
                self.servers[1].promote().await;
                // The old primary holds its port, so for now the standby has one that the nodes do not know.
                let standby = self.servers[1].add_standby(bucketsieve_tests::free_ports()).await;
                self.senders.progress(100).await;
                self.servers[0].kill();
                drop(standby);
                self.replace_old_primary().await;
            }
            Fault::RestartOneByOne => {
                for node in &mut self.nodes {
                    assert!(node.stop().await.success());
                    self.senders.progress(10).await;
                    node.restart().await;
                }
            }
        }
        self.senders.progress(100).await;
        agree(&self.nodes.each_ref()).await;
    }

    async fn replace_old_primary(&mut self) {
        self.servers[0] = self.servers[1].add_standby(self.servers[0].port).await;
        self.servers.swap(0, 1);
    }
}

async fn tenant_with(node: &Server, name: &str, targets: &[Value]) -> Tenant {
    let tenant = node.tenant_with(name, json!({})).await;
    tenant.upload("keep", guests::filter("(call $keep)")).await.ok();
    for (number, target) in targets.iter().enumerate() {
        let name = format!("t{number}");
        tenant.put(&format!("/targets/{name}"), target.clone()).await.ok();
        tenant.rule(&name, json!({"target": name, "filters": [{"module": "keep"}]})).await.ok();
    }
    tenant
}

#[tokio::test(flavor = "multi_thread")]
async fn nothing_acknowledged_is_lost_or_reordered() {
    let faults = setting("FAULT_KILLS", DECK.len() as u64);
    let seed = setting("FAULT_SEED", 1);
    let servers = Postgres::pair().await;
    let mut rng = fastrand::Rng::with_seed(seed);
    let mut hooks = Vec::new();
    let nodes = Server::nodes_of::<3>(&Database::on(&servers.each_ref())).await;
    for _ in 0..WEBHOOKS {
        let hook = Receiver::start().await;
        let mut answers = rng.fork();
        hook.reply(move |_| Reply::Status(if answers.u8(..100) == 0 { 500 } else { 200 }));
        hooks.push(hook);
    }
    let rabbitmq = Own::start("rabbitmq", &[]).await;
    let mut queue = Queue::unbound(&rabbitmq.address).await;
    queue.bind("#").await;
    let targets = Vec::from_iter(hooks.iter().map(Receiver::target).chain([queue.target(), consumed_queue()]));
    let mut tenants = Vec::new();
    for number in 0..TENANTS {
        tenants.push(tenant_with(&nodes[0], &format!("tenant-{number}"), &targets).await);
    }

    let mut consumers = Consumers::default();
    for tenant in &tenants {
        let sqs = Sqs::of(tenant).await.on(&format!("t{}", targets.len() - 1));
        consumers.add(&nodes.each_ref().map(|node| sqs.through(&node.admin)), &mut rng);
    }

    let doors_to = |tenant| Vec::from_iter(nodes.iter().map(|node| node.door_to(tenant).minio));
    let doors = Vec::from_iter(tenants.iter().map(doors_to));
    let mut world = World { senders: Senders::across(&doors, Duration::from_millis(25)), nodes, servers, rng };
    let mut deck = Vec::new();
    world.senders.progress(100).await;
    for _ in 0..faults {
        if deck.is_empty() {
            deck.extend(DECK);
            world.rng.shuffle(&mut deck);
        }
        world.suffer(deck.pop().unwrap()).await;
    }
    let acknowledged = world.senders.finish().await;
    for tenant in tenants {
        let tenant = tenant.reconnected();
        for number in 0..targets.len() {
            tenant.drained(&format!("t{number}")).await;
        }
        assert_eq!(tenant.dead_letters().await, [] as [Value; 0]);
    }

    queue.reconnect().await;
    let in_queue = Vec::from_iter(queue.messages().await.iter().map(Arrival::in_queue));
    let consumed = Vec::from_iter(consumers.finish().await.iter().map(Arrival::at_consumer));
    println!("seed {seed}, {faults} faults, {} events acknowledged", acknowledged.len());
    for (number, arrivals) in hooks.iter().map(Arrival::all_at).chain([in_queue, consumed]).enumerate() {
        let (findings, repeats) = check(&acknowledged, &arrivals);
        println!("target {number}: {findings:?}, {repeats} repeats");
        assert_eq!(findings, Findings::default());
    }
}
