//! A quiet tenant's latency alone, and beside a tenant that does its worst.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use bucketsieve_tests::{Receiver, Reply, Tenant, events, guests};
use serde_json::json;

use crate::{
    latency,
    load::{FILTERS, Setup, runtime},
    report::{Report, head, median, percentile},
};

const EVENTS: u64 = 1000;
/// Each flood: its connections, and the records in each POST.
const FLOODS: [(u64, u64); 2] = [(64, 1), (8, 100)];

/// About 1 MB of branches in one function. `salt` makes each a new module.
fn slow_to_compile(salt: u64) -> Vec<u8> {
    let step = "(if (local.get 0) (then (local.set 1 (i32.add (local.get 1) (i32.load (local.get 0))))))";
    guests::filter(&format!(
        "(local i32 i32) (local.set 0 (i32.load (i32.const {salt}))) {} (call $keep)",
        step.repeat(60_000)
    ))
}

/// Floods and uploads until `stop`, and counts the events.
async fn misbehave(
    tenant: Tenant,
    modules: Vec<Vec<u8>>,
    flood: (u64, u64),
    stop: Arc<AtomicBool>,
    posted: Arc<AtomicU64>,
) {
    let (connections, records) = flood;
    let post = async |_| {
        while !stop.load(Relaxed) {
            let first = posted.fetch_add(records, Relaxed);
            tenant.minio.ingest(events::minio_batch(first..first + records)).await.ok();
        }
    };
    let upload = async {
        for module in modules {
            tenant.upload("slow", module).await;
        }
    };
    tokio::select! {
        _ = futures_util::future::join_all((0..connections).map(post)) => {}
        () = upload => panic!("the modules compile too fast"),
    }
}

pub fn run(report: &mut Report) {
    head(&["the neighbour", "its events/s", "quiet tenant: median ms", "p99 ms"]);
    let modules: Vec<_> = (0..25).map(slow_to_compile).collect();
    for flood in FLOODS {
        runtime().block_on(async {
            let setup = Setup::new(FILTERS[1]).await;
            let hanging = Receiver::start().await;
            hanging.reply(|_| Reply::Never);
            let noisy = setup.server.tenant_with("noisy", json!({"backlog_bytes": 16_u64 << 30})).await;
            noisy.upload("burn", guests::filter("(loop (br 0))")).await.ok();
            noisy.route(hanging.target(), json!([{"module": "burn"}])).await;
            noisy.put("/targets/hangs", hanging.target()).await.ok();
            noisy.rule("hangs", json!({"target": "hangs"})).await.ok();
            let alone = latency::measure(&setup, 0..EVENTS).await.1;

            let stop = Arc::<AtomicBool>::default();
            let posted = Arc::<AtomicU64>::default();
            let work = misbehave(noisy.reconnected(), modules.clone(), flood, Arc::clone(&stop), Arc::clone(&posted));
            let thread = std::thread::spawn(move || runtime().block_on(work));
            let start = Instant::now();
            tokio::time::sleep(Duration::from_secs(1)).await;
            let beside = latency::measure(&setup, EVENTS..2 * EVENTS).await.1;
            let rate = posted.load(Relaxed) as f64 / start.elapsed().as_secs_f64();
            stop.store(true, Relaxed);
            thread.join().unwrap();
            assert!(noisy.dead_letters().await[0]["reason"].to_string().contains("fuel"));

            let name = format!("{} connections, {} to a POST", flood.0, flood.1);
            let [own, shared] = [&alone, &beside].map(|samples| percentile(samples, 99));
            println!(
                "| idle | 0 | {:.2} | {own:.2} |\n| {name} | {rate:.0} | {:.2} | {shared:.2} |",
                median(&alone),
                median(&beside)
            );
            report.at_most(
                &format!("a quiet tenant's p99 ms beside {name}"),
                shared,
                (3.0 * own).max(own + 20.0).floor(),
            );
        });
    }
}
