//! Memory, start-up and the rate of draining with a backlog of five million events.

use std::time::Instant;

use bucketsieve_tests::{Receiver, Server};
use serde_json::json;

use crate::{
    load::{runtime, scratch},
    report::{Report, head},
    round::Arrivals,
    usage::{disk_mb, peak_mb},
};

const PER_POST: u64 = 500;
const CONNECTIONS: u64 = 4;

struct Figures {
    peak_mb: f64,
    seconds_to_ready: f64,
    per_second: f64,
}

pub fn run(report: &mut Report) {
    head(&[
        "events",
        "MB on disk",
        "peak MB filling",
        "s from `kill -9` to ready",
        "drained a second",
        "peak MB draining",
    ]);
    // The short one runs before and after, since the machine's speed drifts.
    let [before, large, after] = [500_000, 5_000_000, 500_000].map(|events| runtime().block_on(measure(events)));
    report.at_most("peak MB with a backlog of 5 million", large.peak_mb, 256.0);
    report.at_most("seconds to ready with that backlog", large.seconds_to_ready, 5.0);
    let small = before.per_second.midpoint(after.per_second);
    report.at_least("the rate of draining it, over that of 500,000", large.per_second / small, 0.9);
}

async fn measure(count: u64) -> Figures {
    let mut server = Server::start_in(scratch()).await;
    let mut hook = Receiver::closed();
    let tenant = server.tenant_with("acme", json!({"backlog_bytes": 16_u64 << 30})).await;
    tenant.route(hook.target(), json!([])).await;
    let post = async |connection: u64| {
        for first in (connection * PER_POST..count).step_by((CONNECTIONS * PER_POST) as usize) {
            tenant.minio.ingest(crate::uploads::batch(first..first + PER_POST)).await.ok();
        }
    };
    futures_util::future::join_all((0..CONNECTIONS).map(post)).await;
    let filling = peak_mb(server.process.pid());
    let disk = disk_mb(&server.data_dir());

    server.process.kill();
    let start = Instant::now();
    server.restart().await;
    server.admin.get("/-/ready").await.ok();
    assert_eq!(tenant.status("out").await["backlog"], count);
    let ready = start.elapsed().as_secs_f64();

    let arrivals = Arrivals::expect(&hook, count);
    hook.open().await;
    let (first, last) = arrivals.span().await;
    tenant.drained("out").await;
    let per_second = count as f64 / (last - first).as_secs_f64();
    let draining = peak_mb(server.process.pid());
    println!("| {count} | {disk:.0} | {filling:.0} | {ready:.2} | {per_second:.0} | {draining:.0} |");
    Figures { peak_mb: filling.max(draining), seconds_to_ready: ready, per_second }
}
