//! One timed run of many events, each of which is checked off at the receiver.

use std::{
    sync::{Arc, Mutex},
    time::Instant,
};

use bucketsieve_tests::{Receiver, Reply, eventually};

use crate::{
    latency::milliseconds,
    load::{Sender, numbers_in},
    report::{head, median, percentile, spread},
    usage::{cpu_seconds, peak_mb},
};

pub const CONNECTIONS: u64 = 64;

pub struct Round {
    pub per_second: f64,
    pub cpu_micros: f64,
    /// From a POST to its answer.
    pub waits: Vec<f64>,
    pub peak_mb: f64,
}

/// Which events have arrived, how many have not, and when the first and the last new one did.
struct Seen {
    numbers: Vec<bool>,
    missing: u64,
    span: Option<(Instant, Instant)>,
}

pub struct Arrivals(Arc<Mutex<Seen>>);

impl Arrivals {
    pub fn expect(hook: &Receiver, count: u64) -> Self {
        let shared = Arc::new(Mutex::new(Seen { numbers: vec![false; count as usize], missing: count, span: None }));
        let arrivals = Self(Arc::clone(&shared));
        hook.reply(move |got| {
            let mut seen = shared.lock().unwrap();
            for number in numbers_in(&got.body) {
                if !std::mem::replace(&mut seen.numbers[number], true) {
                    seen.missing -= 1;
                    seen.span = Some((seen.span.map_or(got.at, |(first, _)| first), got.at));
                }
            }
            Reply::Forget
        });
        arrivals
    }

    /// Waits for all of them, for as long as more keep coming.
    pub async fn span(&self) -> (Instant, Instant) {
        let missing = || self.0.lock().unwrap().missing;
        while let before @ 1.. = missing() {
            eventually("another event", async || (missing() < before).then_some(())).await;
        }
        self.0.lock().unwrap().span.unwrap()
    }
}

/// Starts to count what these processes use.
pub struct Meter {
    pids: Vec<u32>,
    cpu_before: f64,
    pub start: Instant,
}

impl Meter {
    pub fn start(pids: Vec<u32>) -> Self {
        Self { cpu_before: pids.iter().copied().map(cpu_seconds).sum(), pids, start: Instant::now() }
    }

    pub fn finish(self, events: u64, end: Instant, waits: Vec<f64>) -> Round {
        let cpu = self.pids.iter().copied().map(cpu_seconds).sum::<f64>() - self.cpu_before;
        Round {
            per_second: events as f64 / (end - self.start).as_secs_f64(),
            cpu_micros: cpu * 1e6 / events as f64,
            waits,
            peak_mb: self.pids.into_iter().map(peak_mb).sum(),
        }
    }
}

/// Makes `count` POSTs over all connections, and returns how long each took.
pub async fn flood(address: &str, tokens: &[String], count: u64, body: fn(u64) -> String) -> Vec<f64> {
    flood_over(&[address; CONNECTIONS as usize], tokens, count, body).await
}

/// The same with one connection for each item of `addresses`.
pub async fn flood_over(addresses: &[&str], tokens: &[String], count: u64, body: fn(u64) -> String) -> Vec<f64> {
    let mut senders = tokio::task::JoinSet::new();
    let connections = addresses.len();
    for (connection, address) in (0..).zip(addresses) {
        let mut sender = Sender::connect(address, tokens).await;
        senders.spawn(async move {
            let mut waits = Vec::new();
            for number in (connection..count).step_by(connections) {
                let start = Instant::now();
                sender.post_body(number, &body(number)).await;
                waits.push(milliseconds(start.elapsed()));
            }
            waits
        });
    }
    senders.join_all().await.concat()
}

/// Those of `names` that `BENCH_ROWS` asks for, if it is set. They then run once, which suits a profiler.
pub fn chosen_rows<'a>(names: impl IntoIterator<Item = &'a str>) -> Option<Vec<&'a str>> {
    let words = std::env::var("BENCH_ROWS").ok()?;
    Some(names.into_iter().filter(|name| words.split(',').any(|word| name.contains(word))).collect())
}

/// Prints a row for each name, and returns their median rates.
pub fn table(rows: &[(&str, Vec<Round>)]) -> Vec<f64> {
    head(&["", "events/s", "CPU µs an event", "ms to the answer: p50", "p99", "peak MB"]);
    let row = |(name, rounds): &(&str, Vec<Round>)| {
        let all = |figure: fn(&Round) -> f64| rounds.iter().map(figure).collect::<Vec<_>>();
        let rates = all(|round| round.per_second);
        let waits = Vec::from_iter(rounds.iter().flat_map(|round| round.waits.clone()));
        let [p50, p99] =
            [50, 99].map(
                |percent| if waits.is_empty() { String::new() } else { format!("{:.1}", percentile(&waits, percent)) },
            );
        let cpu = spread(&all(|round| round.cpu_micros), 0);
        let peak = median(&all(|round| round.peak_mb));
        println!("| {name} | {} | {cpu} | {p50} | {p99} | {peak:.0} |", spread(&rates, 0));
        median(&rates)
    };
    rows.iter().map(row).collect()
}
