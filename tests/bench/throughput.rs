//! Events a second from ingest to a webhook, one event to a request on both sides.

use std::{
    sync::{Arc, Mutex},
    time::Instant,
};

use bucketsieve_tests::{Reply, eventually};

use crate::{
    load::{FILTERS, Setup, number_in, runtime},
    report::{Report, head, spread},
    usage::{cpu_seconds, peak_mb},
};

const CONNECTIONS: u64 = 64;
/// About twice the default journal, so that trimming it is part of the work.
const EVENTS: u64 = 100_000;
const ROUNDS: usize = 5;

struct Round {
    per_second: f64,
    cpu_micros: f64,
    peak_mb: f64,
}

pub fn run(_: &mut Report) {
    head(&["", "events/s", "server CPU µs an event", "peak MB"]);
    for filter in FILTERS {
        let rounds: Vec<_> = (0..ROUNDS).map(|_| runtime().block_on(round(filter))).collect();
        let column = |figure: fn(&Round) -> f64| spread(&rounds.iter().map(figure).collect::<Vec<_>>(), 0);
        let [rate, cpu, peak] =
            [column(|round| round.per_second), column(|round| round.cpu_micros), column(|round| round.peak_mb)];
        println!("| {filter} | {rate} | {cpu} | {peak} |");
    }
}

/// Which events have arrived, how many have not, and when the last new one did.
struct Arrivals {
    seen: Vec<bool>,
    missing: u64,
    last: Instant,
}

async fn round(filter: &str) -> Round {
    let setup = Setup::new(filter).await;
    let pid = setup.server.process.pid();
    let arrivals =
        Arc::new(Mutex::new(Arrivals { seen: vec![false; EVENTS as usize], missing: EVENTS, last: Instant::now() }));
    let counted = Arc::clone(&arrivals);
    setup.hook.reply(move |got| {
        let mut arrivals = counted.lock().unwrap();
        if !std::mem::replace(&mut arrivals.seen[number_in(&got.body)], true) {
            (arrivals.missing, arrivals.last) = (arrivals.missing - 1, got.at);
        }
        Reply::Forget
    });

    let (start, cpu_before) = (Instant::now(), cpu_seconds(pid));
    let mut senders = tokio::task::JoinSet::new();
    for connection in 0..CONNECTIONS {
        let mut sender = setup.connect().await;
        senders.spawn(async move {
            for number in (connection..EVENTS).step_by(CONNECTIONS as usize) {
                sender.post(number).await;
            }
        });
    }
    senders.join_all().await;
    let last =
        eventually("every event", async || arrivals.lock().ok().filter(|all| all.missing == 0).map(|all| all.last))
            .await;
    setup.tenant.drained("out").await;
    Round {
        per_second: EVENTS as f64 / (last - start).as_secs_f64(),
        cpu_micros: (cpu_seconds(pid) - cpu_before) * 1e6 / EVENTS as f64,
        peak_mb: peak_mb(pid),
    }
}
