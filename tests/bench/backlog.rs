//! Memory and start-up with a backlog of five million events. It needs 8 GB of disk.

use std::time::Instant;

use bucketsieve_tests::{Receiver, Reply, Server, events};
use serde_json::json;

use crate::{
    load::{runtime, scratch},
    report::{Report, head},
    usage::peak_mb,
};

const EVENTS: u64 = 5_000_000;
const PER_POST: u64 = 500;
const CONNECTIONS: u64 = 4;
const DRAINED: usize = 200_000;

pub fn run(report: &mut Report) {
    runtime().block_on(async {
        let (mut server, mut hook) = (Server::start_in(scratch()).await, Receiver::closed());
        let tenant = server.tenant_with("acme", json!({"backlog_bytes": 16_u64 << 30})).await;
        tenant.route(hook.target(), json!([])).await;
        let post = async |connection: u64| {
            for first in (connection * PER_POST..EVENTS).step_by((CONNECTIONS * PER_POST) as usize) {
                tenant.minio.ingest(events::minio_batch(first..first + PER_POST)).await.ok();
            }
        };
        futures_util::future::join_all((0..CONNECTIONS).map(post)).await;
        let filling = peak_mb(server.process.pid());

        server.process.kill();
        let start = Instant::now();
        server.restart().await;
        server.admin.get("/-/ready").await.ok();
        assert_eq!(tenant.status("out").await["backlog"], EVENTS);
        let ready = start.elapsed().as_secs_f64();

        hook.reply(|_| Reply::Forget);
        hook.open().await;
        hook.wait_for_requests(DRAINED).await;
        let draining = peak_mb(server.process.pid());

        head(&[
            "peak MB while it fills",
            "s from `kill -9` to ready",
            &format!("peak MB over the first {DRAINED} deliveries"),
        ]);
        println!("| {filling:.0} | {ready:.2} | {draining:.0} |");
        report.at_most("peak MB with a backlog of 5 million", filling.max(draining), 256.0);
        report.at_most("seconds to ready with that backlog", ready, 5.0);
    });
}
