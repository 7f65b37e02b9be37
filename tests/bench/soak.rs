//! Half an hour at a steady rate, over which memory, descriptors and disk use must stay flat.

use std::time::Duration;

use serde_json::json;
use tokio::time::{Instant, sleep_until};

use crate::{
    load::{FILTERS, Sender, Setup, runtime},
    report::{Report, head},
    round::{Arrivals, CONNECTIONS},
    usage::{descriptors, disk_mb, resident_mb},
};

const PER_SECOND: u64 = 3_000;
const PERIODS: u64 = 6;
const PERIOD_SECONDS: u64 = 300;
const TENANTS: usize = 4;
const WATCHED: [&str; 3] = ["resident MB", "descriptors", "MB on disk"];

pub fn run(report: &mut Report) {
    runtime().block_on(async {
        let setup = Setup::new(FILTERS[1]).await;
        let events = PER_SECOND * PERIODS * PERIOD_SECONDS;
        let mut tokens = vec![setup.tenant.minio.token.clone()];
        for number in 1..TENANTS {
            let tenant = setup.server.tenant_with(&format!("t{number}"), json!({})).await;
            tenant.route(setup.hook.target(), json!([{"module": "builtin:sample", "params": {"fraction": 1}}])).await;
            tokens.push(tenant.minio.token);
        }
        let arrivals = Arrivals::expect(&setup.hook, events);
        let start = Instant::now();
        let post = async |connection: u64| {
            let mut sender = Sender::connect(setup.server.address(), &tokens).await;
            for number in (connection..events).step_by(CONNECTIONS as usize) {
                sleep_until(start + Duration::from_secs_f64(number as f64 / PER_SECOND as f64)).await;
                sender.post(number).await;
            }
        };
        let watch = async {
            head(&["highest up to minute", WATCHED[0], WATCHED[1], WATCHED[2]]);
            let pid = setup.server.process.pid();
            let mut periods = Vec::new();
            for period in 0..PERIODS {
                let mut highest = [0.0_f64; 3];
                for second in period * PERIOD_SECONDS..(period + 1) * PERIOD_SECONDS {
                    sleep_until(start + Duration::from_secs(second)).await;
                    let now = [resident_mb(pid), descriptors(pid), disk_mb(&setup.server.data_dir())];
                    highest = std::array::from_fn(|index| highest[index].max(now[index]));
                }
                let [memory, open, disk] = highest;
                println!("| {} | {memory:.0} | {open} | {disk:.0} |", (period + 1) * PERIOD_SECONDS / 60);
                periods.push(highest);
            }
            periods
        };
        let (_, periods) = tokio::join!(futures_util::future::join_all((0..CONNECTIONS).map(post)), watch);
        arrivals.span().await;
        println!("\nAll {events} events arrived, in {:.0} s.", start.elapsed().as_secs_f64());
        // In the first period the journals fill.
        for (index, what) in WATCHED.iter().enumerate() {
            let growth = periods[periods.len() - 1][index] / periods[1][index];
            report.at_most(&format!("{what} in the last five minutes, over the second five"), growth, 1.1);
        }
    });
}
