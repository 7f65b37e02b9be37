//! A backlog on disk goes to a webhook: ours, and MinIO's `queue_dir`.

use bucketsieve_tests::{Receiver, events, outside::Own};
use serde_json::json;

use crate::{
    load::{FILTERS, Setup, runtime, scratch},
    report::Report,
    round::{Arrivals, Meter, Round, flood, table},
    stores::fill_queue,
};

const ROUNDS: usize = 5;
const OURS: u64 = 100_000;
const MINIOS: u64 = 10_000;

pub fn run(report: &mut Report) {
    let (minio, ours) = (0..ROUNDS).map(|_| runtime().block_on(async { (minio().await, ours().await) })).unzip();
    let rates = table(&[("MinIO", minio), ("bucketsieve", ours)]);
    report.at_least("the rate of draining, over MinIO's", rates[1] / rates[0], 10.0);
}

async fn ours() -> Round {
    let setup = Setup::new(FILTERS[0]).await;
    setup.tenant.act("pause", json!({})).await;
    let body = |number: u64| events::minio_batch(number * 100..(number + 1) * 100);
    flood(setup.server.address(), std::slice::from_ref(&setup.tenant.minio.token), OURS / 100, body).await;
    let arrivals = Arrivals::expect(&setup.hook, OURS);
    let meter = Meter::start(vec![setup.server.process.pid()]);
    setup.tenant.act("resume", json!({})).await;
    let (_, last) = arrivals.span().await;
    setup.tenant.drained("out").await;
    meter.finish(OURS, last, Vec::new())
}

/// Its clock starts with the first arrival, since it polls.
async fn minio() -> Round {
    let mut hook = Receiver::closed();
    let dir = scratch();
    fill_queue(dir.path(), "bench", 0..MINIOS);
    let variables = [
        ("MINIO_NOTIFY_WEBHOOK_ENABLE_bench", "on"),
        ("MINIO_NOTIFY_WEBHOOK_ENDPOINT_bench", &hook.url()),
        ("MINIO_NOTIFY_WEBHOOK_QUEUE_DIR_bench", dir.path().to_str().unwrap()),
    ];
    let minio = Own::start("minio", &variables).await;
    // Long enough for its start-up not to be counted.
    tokio::time::sleep(std::time::Duration::from_secs(2)).await;
    let arrivals = Arrivals::expect(&hook, MINIOS);
    let mut meter = Meter::start(vec![minio.process.pid()]);
    hook.open().await;
    let (first, last) = arrivals.span().await;
    meter.start = first;
    meter.finish(MINIOS, last, Vec::new())
}
