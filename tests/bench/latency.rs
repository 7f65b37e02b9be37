//! From the start of a POST on an idle server to the event's arrival at a webhook.

use std::{
    io::Write,
    time::{Duration, Instant},
};

use bucketsieve_tests::{Receiver, Reply};

use crate::{
    load::{FILTERS, Sender, Setup, runtime, scratch},
    report::{Report, head, median, percentile},
};

const EVENTS: u64 = 500;
/// Long enough for the event before to settle, and for every thread to go to sleep.
const PAUSE: Duration = Duration::from_millis(10);
const GOAL_MS: f64 = 5.0;

pub fn run(report: &mut Report) {
    head(&["", "median ms", "p99 ms"]);
    row("one write and `fdatasync`", &syncs(PAUSE));
    for filter in FILTERS {
        let (to_answer, to_webhook) = runtime().block_on(async { measure(&Setup::new(filter).await, 0..EVENTS).await });
        row(&format!("{filter}: to the 200"), &to_answer);
        row(&format!("{filter}: to the webhook"), &to_webhook);
        report.at_most(&format!("median ms to the webhook, {filter}"), median(&to_webhook), GOAL_MS);
    }
    in_a_row(report);
}

/// One connection posts an event as soon as the last is answered, as MinIO's queue does.
fn in_a_row(report: &mut Report) {
    let waits = async |mut sender: Sender| {
        let mut waits = Vec::new();
        for number in 0..10 * EVENTS {
            let start = Instant::now();
            sender.post(number).await;
            waits.push(milliseconds(start.elapsed()));
        }
        waits
    };
    // The bare server has a thread of its own, so that a round trip wakes somebody, as ours does.
    let elsewhere = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
    let bare = elsewhere.block_on(Receiver::start());
    bare.reply(|_| Reply::Forget);
    let (trips, ours) = runtime().block_on(async {
        let setup = Setup::new(FILTERS[1]).await;
        setup.hook.reply(|_| Reply::Forget);
        (
            waits(Sender::connect(&format!("127.0.0.1:{}", bare.port), &[String::new()]).await).await,
            waits(setup.connect().await).await,
        )
    });
    let syncs = syncs(Duration::ZERO);
    row("in a row: a bare round trip", &trips);
    row("in a row: one write and `fdatasync`", &syncs);
    row("in a row: Rust filter, to the 200", &ours);
    report.at_most(
        "time to the 200 in a row, over a round trip and a sync",
        median(&ours) / (median(&trips) + median(&syncs)),
        2.0,
    );
}

fn row(name: &str, samples: &[f64]) {
    println!("| {name} | {:.2} | {:.2} |", median(samples), percentile(samples, 99));
}

pub fn milliseconds(duration: Duration) -> f64 {
    duration.as_secs_f64() * 1000.0
}

/// What the disk alone takes, at the same pace.
fn syncs(pause: Duration) -> Vec<f64> {
    let dir = scratch();
    let mut file = std::fs::File::create(dir.path().join("file")).unwrap();
    let sync = |_| {
        std::thread::sleep(pause);
        let start = Instant::now();
        file.write_all(&[0; 4096]).and_then(|()| file.sync_data()).unwrap();
        milliseconds(start.elapsed())
    };
    (0..EVENTS).map(sync).collect()
}

/// For each of these events, the milliseconds to its 200 and to the webhook.
pub async fn measure(setup: &Setup, numbers: std::ops::Range<u64>) -> (Vec<f64>, Vec<f64>) {
    measure_on(setup.connect().await, &setup.hook, numbers).await
}

/// The same on a connection to any node.
pub async fn measure_on(mut sender: Sender, hook: &Receiver, numbers: std::ops::Range<u64>) -> (Vec<f64>, Vec<f64>) {
    let (arrived, mut arrivals) = tokio::sync::mpsc::unbounded_channel();
    hook.reply(move |got| arrived.send(got.at).map(|()| Reply::Forget).unwrap());
    let mut to_answer = Vec::new();
    let mut to_webhook = Vec::new();
    for number in numbers {
        tokio::time::sleep(PAUSE).await;
        let start = Instant::now();
        sender.post(number).await;
        to_answer.push(milliseconds(start.elapsed()));
        let at = tokio::time::timeout(Duration::from_secs(10), arrivals.recv()).await.unwrap().unwrap();
        to_webhook.push(milliseconds(at - start));
    }
    (to_answer, to_webhook)
}
