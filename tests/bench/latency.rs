//! From the start of a POST on an idle server to the event's arrival at a webhook.

use std::{
    io::Write,
    time::{Duration, Instant},
};

use bucketsieve_tests::Reply;

use crate::{
    load::{FILTERS, Setup, runtime, scratch},
    report::{Report, head, median, percentile},
};

const EVENTS: u64 = 500;
/// Long enough for the event before to settle, and for every thread to go to sleep.
const PAUSE: Duration = Duration::from_millis(10);
const GOAL_MS: f64 = 5.0;

pub fn run(report: &mut Report) {
    head(&["", "median ms", "p99 ms"]);
    let row =
        |name: &str, samples: &[f64]| println!("| {name} | {:.2} | {:.2} |", median(samples), percentile(samples, 99));
    row("one write and `fdatasync`", &syncs());
    for filter in FILTERS {
        let (to_answer, to_webhook) = runtime().block_on(async { measure(&Setup::new(filter).await, 0..EVENTS).await });
        row(&format!("{filter}: to the 200"), &to_answer);
        row(&format!("{filter}: to the webhook"), &to_webhook);
        report.at_most(&format!("median ms to the webhook, {filter}"), median(&to_webhook), GOAL_MS);
    }
}

pub fn milliseconds(duration: Duration) -> f64 {
    duration.as_secs_f64() * 1000.0
}

/// What the disk alone takes, at the same pace.
fn syncs() -> Vec<f64> {
    let dir = scratch();
    let mut file = std::fs::File::create(dir.path().join("file")).unwrap();
    let sync = |_| {
        std::thread::sleep(PAUSE);
        let start = Instant::now();
        file.write_all(&[0; 4096]).and_then(|()| file.sync_data()).unwrap();
        milliseconds(start.elapsed())
    };
    (0..EVENTS).map(sync).collect()
}

/// For each of these events, the milliseconds to its 200 and to the webhook.
pub async fn measure(setup: &Setup, numbers: std::ops::Range<u64>) -> (Vec<f64>, Vec<f64>) {
    let (arrived, mut arrivals) = tokio::sync::mpsc::unbounded_channel();
    setup.hook.reply(move |got| arrived.send(got.at).map(|()| Reply::Forget).unwrap());
    let (mut sender, mut to_answer, mut to_webhook) = (setup.connect().await, Vec::new(), Vec::new());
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
