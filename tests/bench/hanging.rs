//! Ingest latency while one of a tenant's two targets hangs, beside that of a server whose targets both answer.

use std::time::{Duration, Instant};

use bucketsieve_tests::{Receiver, Reply};
use serde_json::json;

use crate::{
    latency::milliseconds,
    load::{FILTERS, Setup, runtime},
    report::{Report, head, median, percentile},
};

const EVENTS: u64 = 2000;
const PAUSE: Duration = Duration::from_millis(5);

pub fn run(report: &mut Report) {
    runtime().block_on(async {
        let mut servers = Vec::new();
        for (name, reply) in [("both answer", Reply::Forget), ("one hangs", Reply::Never)] {
            let setup = Setup::new(FILTERS[1]).await;
            let second = Receiver::start().await;
            setup.hook.reply(|_| Reply::Forget);
            second.reply(move |_| reply);
            setup.tenant.put("/targets/second", second.target()).await.ok();
            setup.tenant.rule("second", json!({"target": "second"})).await.ok();
            servers.push((name, setup.connect().await, Vec::new(), (setup, second)));
        }
        // In turn, so that a noisy moment hits both alike.
        for number in 0..EVENTS {
            for (_, sender, samples, _) in &mut servers {
                tokio::time::sleep(PAUSE).await;
                let start = Instant::now();
                sender.post(number).await;
                samples.push(milliseconds(start.elapsed()));
            }
        }
        head(&["targets", "median ms to the 200", "p99 ms"]);
        for (name, _, samples, _) in &servers {
            println!("| {name} | {:.2} | {:.2} |", median(samples), percentile(samples, 99));
        }
        report.at_most(
            "ingest latency with a hanging target, over normal",
            median(&servers[1].2) / median(&servers[0].2),
            1.1,
        );
    });
}
