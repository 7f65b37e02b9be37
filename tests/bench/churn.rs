//! Half an hour at full speed on PostgreSQL with its default settings, over which it must not slow down or swell.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use bucketsieve_tests::{Database, Postgres, Reply};

use crate::{
    cluster::{database_cpu, node_on},
    load::{runtime, scratch},
    report::{Report, head},
    round::CONNECTIONS,
    usage::{cpu_seconds, descriptors, resident_mb},
};

const PERIODS: u32 = 6;
const PERIOD: Duration = Duration::from_secs(300);

pub fn run(report: &mut Report) {
    runtime().block_on(async {
        let postgres = Postgres::alone(scratch(), &[]).await;
        let (database, setup) = (Database::on(&[&postgres]), node_on(&postgres).await);
        let (posted, arrived, start) = (AtomicU64::new(0), Arc::new(AtomicU64::new(0)), Instant::now());
        let counter = Arc::clone(&arrived);
        setup.hook.reply(move |_| {
            counter.fetch_add(1, Relaxed);
            Reply::Forget
        });
        let post = async |_| {
            let mut sender = setup.connect().await;
            while start.elapsed() < PERIODS * PERIOD {
                // Ingest alone is faster than delivery, and would fill the backlog.
                while posted.load(Relaxed) > arrived.load(Relaxed) + 20_000 {
                    tokio::time::sleep(Duration::from_millis(2)).await;
                }
                sender.post(posted.fetch_add(1, Relaxed)).await;
            }
        };
        let watch = async {
            head(&[
                "up to minute",
                "events/s",
                "node's CPU µs an event",
                "database's",
                "database MB",
                "node MB",
                "descriptors",
            ]);
            let (pid, mut periods) = (setup.server.process.pid(), Vec::new());
            let look = || [arrived.load(Relaxed) as f64, cpu_seconds(pid), database_cpu(&postgres)];
            for period in 1..=PERIODS {
                let (before, mut size) = (look(), 0.0_f64);
                while start.elapsed() < period * PERIOD {
                    tokio::time::sleep(Duration::from_secs(5)).await;
                    size = size.max(database.number("SELECT pg_database_size('postgres') / 1e6").await);
                }
                let after = look();
                let [events, node, server] = [0, 1, 2].map(|index| after[index] - before[index]);
                let (rate, minute) = (events / PERIOD.as_secs_f64(), (period * PERIOD).as_secs() / 60);
                let [node, server] = [node, server].map(|seconds| seconds * 1e6 / events);
                let (memory, open) = (resident_mb(pid), descriptors(pid));
                println!("| {minute} | {rate:.0} | {node:.0} | {server:.0} | {size:.0} | {memory:.0} | {open} |");
                periods.push([rate, size]);
            }
            periods
        };
        let (_, periods) = tokio::join!(futures_util::future::join_all((0..CONNECTIONS).map(post)), watch);
        setup.tenant.drained("out").await;
        assert_eq!(arrived.load(Relaxed), posted.load(Relaxed));
        println!("\nAll {} events arrived.", posted.load(Relaxed));
        let last = periods[periods.len() - 1];
        report.at_least("the rate in the last five minutes, over the first five", last[0] / periods[0][0], 0.9);
        report.at_most(
            "the database's size in the last five minutes, over the second five",
            last[1] / periods[1][1],
            1.25,
        );
    });
}
