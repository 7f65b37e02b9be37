//! How long a lane stands still when its node stops, dies or freezes.

use std::time::{Duration, Instant};

use bucketsieve_tests::{Database, Postgres, Receiver, Server, events::put, eventually};
use serde_json::json;

use crate::{
    load::{runtime, scratch},
    report::{Report, head, percentile, spread},
};

const ROUNDS: usize = 3;
const ENDS: [(&str, f64); 3] = [("SIGTERM", 1.0), ("kill -9", 15.0), ("SIGSTOP", 15.0)];

/// Seconds from the signal until an event that another node took after it has arrived.
async fn round(end: &str) -> f64 {
    let postgres = Postgres::alone(scratch(), &[]).await;
    let hook = Receiver::start().await;
    let mut nodes = Server::nodes_of::<2>(&Database::on(&[&postgres])).await;
    for node in &nodes {
        eventually("both nodes", async || (node.metric("nodes").await == 2.0).then_some(())).await;
    }
    let tenant = nodes[0].tenant().await;
    tenant.route(hook.target(), json!([])).await;
    tenant.send([put("before")]).await;
    tenant.drained("out").await;
    if nodes[0].metric("lanes_running").await == 0.0 {
        nodes.swap(0, 1);
    }
    // Anywhere between two heartbeats.
    tokio::time::sleep(Duration::from_millis(fastrand::u64(..1000))).await;

    let [owner, other] = &mut nodes;
    let start = Instant::now();
    match end {
        "SIGTERM" => assert!(owner.stop().await.success()),
        "kill -9" => owner.process.kill(),
        _ => owner.process.freeze(true),
    }
    other.door_to(&tenant).send([put("after")]).await;
    (hook.wait_for(2).await[1].at - start).as_secs_f64()
}

pub fn run(report: &mut Report) {
    head(&["its node gets", "seconds until another delivers the lane"]);
    for (end, goal) in ENDS {
        let seconds = Vec::from_iter((0..ROUNDS).map(|_| runtime().block_on(round(end))));
        println!("| {end} | {} |", spread(&seconds, 2));
        report.at_most(&format!("the longest takeover after {end}, in seconds"), percentile(&seconds, 100), goal);
    }
}
