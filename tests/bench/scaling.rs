//! What more nodes carry when each commit takes long, so that the cores are not the limit.

use std::time::Instant;

use bucketsieve_tests::{Database, Postgres, Server};

use crate::{
    cluster::node_on,
    latency::measure_on,
    load::{Sender, runtime, scratch},
    report::{Report, head, median, percentile, spread},
    round::{Arrivals, flood_over},
    throughput::active_tenants,
    uploads::upload,
};

const ROUNDS: usize = 3;
const TENANTS: usize = 100;
const SENDERS_PER_NODE: usize = 16;
const EVENTS: u64 = 4000;
const NODES: [usize; 2] = [1, 4];

struct Figures {
    per_second: f64,
    /// The median time from a POST to its answer.
    wait_ms: f64,
}

pub fn run(report: &mut Report) {
    let mut rows = NODES.map(|nodes| (nodes, Vec::new()));
    for _ in 0..ROUNDS {
        rows.iter_mut().for_each(|(nodes, rounds)| rounds.push(runtime().block_on(round(*nodes))));
    }
    head(&["nodes", "events/s", "ms to the answer: p50"]);
    let [one, four] = rows.map(|(nodes, rounds)| {
        let rates = Vec::from_iter(rounds.iter().map(|round| round.per_second));
        let waits = Vec::from_iter(rounds.iter().map(|round| round.wait_ms));
        println!("| {nodes} | {} | {:.0} |", spread(&rates, 0), median(&waits));
        median(&rates)
    });
    report.at_least("the rate of four nodes, over that of one", four / one, 3.0);

    let idle = runtime().block_on(idle_latencies());
    println!("\nAn idle cluster delivers in {:.1} ms, and at p99 in {:.1} ms.", median(&idle), percentile(&idle, 99));
    report.at_most("the median ms to the webhook in an idle cluster", median(&idle), 20.0);
}

/// Each of four nodes is posted to in turn, so three in four events go to a node that does not deliver them.
async fn idle_latencies() -> Vec<f64> {
    let postgres = Postgres::alone(scratch(), &[]).await;
    let setup = node_on(&postgres).await;
    let others = Server::nodes_of::<3>(&Database::on(&[&postgres])).await;
    let mut latencies = Vec::new();
    for node in others.iter().chain([&setup.server]) {
        let sender = Sender::connect(node.address(), std::slice::from_ref(&setup.tenant.minio.token)).await;
        let first = latencies.len() as u64;
        latencies.extend(measure_on(sender, &setup.hook, first..first + 100).await.1);
    }
    latencies
}

/// The clock stops at the last arrival, so delivery has to keep up.
async fn round(nodes: usize) -> Figures {
    let postgres = Postgres::alone(scratch(), &["commit_delay=20000", "commit_siblings=0"]).await;
    let setup = node_on(&postgres).await;
    let mut others = Vec::new();
    for _ in 1..nodes {
        others.push(Server::node_of(&Database::on(&[&postgres])).await);
    }
    let tenants = active_tenants(&setup, TENANTS).await;
    let tokens = Vec::from_iter(tenants.into_iter().map(|tenant| tenant.minio.token));
    let addresses = others.iter().chain([&setup.server]).map(Server::address);
    let connections = Vec::from_iter(addresses.flat_map(|address| [address; SENDERS_PER_NODE]));

    let arrivals = Arrivals::expect(&setup.hook, EVENTS);
    let start = Instant::now();
    let waits = flood_over(&connections, &tokens, EVENTS, upload).await;
    let (_, last) = arrivals.span().await;
    Figures { per_second: EVENTS as f64 / (last - start).as_secs_f64(), wait_ms: median(&waits) }
}
