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
    load::{Setup, runtime, scratch},
    report::{Report, head},
    round::CONNECTIONS,
    usage::{cpu_seconds, descriptors, resident_mb},
};

const PERIODS: u32 = 6;
const PERIOD: Duration = Duration::from_secs(300);
const SIDE_BY_SIDE: Duration = Duration::from_secs(120);

/// A node with a database of its own.
struct Installation {
    setup: Setup,
    postgres: Postgres,
    posted: AtomicU64,
    arrived: Arc<AtomicU64>,
}

impl Installation {
    async fn new() -> Self {
        let postgres = Postgres::alone(scratch(), &[]).await;
        let setup = node_on(&postgres).await;
        let arrived = Arc::new(AtomicU64::new(0));
        let counter = Arc::clone(&arrived);
        setup.hook.reply(move |_| {
            counter.fetch_add(1, Relaxed);
            Reply::Forget
        });
        Self { setup, postgres, posted: AtomicU64::new(0), arrived }
    }

    /// Posts at full speed, and gives the events that arrived a second.
    async fn load(&self, time: Duration) -> f64 {
        let start = Instant::now();
        let before = self.arrived.load(Relaxed);
        let post = async |_| {
            let mut sender = self.setup.connect().await;
            while start.elapsed() < time {
                // Ingest alone is faster than delivery, and would fill the backlog.
                while self.posted.load(Relaxed) > self.arrived.load(Relaxed) + 20_000 {
                    tokio::time::sleep(Duration::from_millis(2)).await;
                }
                sender.post(self.posted.fetch_add(1, Relaxed)).await;
            }
        };
        futures_util::future::join_all((0..CONNECTIONS).map(post)).await;
        (self.arrived.load(Relaxed) - before) as f64 / start.elapsed().as_secs_f64()
    }

    /// Prints a row for each period, and gives its rate and the database's size.
    async fn watch(&self) -> Vec<[f64; 2]> {
        head(&[
            "up to minute",
            "events/s",
            "node's CPU µs an event",
            "database's",
            "database MB",
            "node MB",
            "descriptors",
        ]);
        let database = Database::on(&[&self.postgres]);
        let pid = self.setup.server.process.pid();
        let start = Instant::now();
        let mut periods = Vec::new();
        let look = || [self.arrived.load(Relaxed) as f64, cpu_seconds(pid), database_cpu(&self.postgres)];
        for period in 1..=PERIODS {
            let before = look();
            let mut size = 0.0_f64;
            while start.elapsed() < period * PERIOD {
                tokio::time::sleep(Duration::from_secs(5)).await;
                size = size.max(database.number("SELECT pg_database_size('postgres') / 1e6").await);
            }
            let after = look();
            let [events, node, server] = [0, 1, 2].map(|index| after[index] - before[index]);
            let rate = events / PERIOD.as_secs_f64();
            let minute = (period * PERIOD).as_secs() / 60;
            let [node, server] = [node, server].map(|seconds| seconds * 1e6 / events);
            let memory = resident_mb(pid);
            let open = descriptors(pid);
            println!("| {minute} | {rate:.0} | {node:.0} | {server:.0} | {size:.0} | {memory:.0} | {open} |");
            periods.push([rate, size]);
        }
        periods
    }

    /// The number of events posted, once all have arrived.
    async fn drained(&self) -> u64 {
        self.setup.tenant.drained("out").await;
        assert_eq!(self.arrived.load(Relaxed), self.posted.load(Relaxed));
        self.posted.load(Relaxed)
    }
}

pub fn run(report: &mut Report) {
    runtime().block_on(async {
        // Both start now, so that no pause lets vacuum catch up before the comparison.
        let worn = Installation::new().await;
        let new = Installation::new().await;
        let (_, periods) = tokio::join!(worn.load(PERIODS * PERIOD), worn.watch());
        // The machine's drift moves the rates above. Two that run at the same time share it.
        let (worn_rate, new_rate) = tokio::join!(worn.load(SIDE_BY_SIDE), new.load(SIDE_BY_SIDE));
        println!("\nSide by side, it then delivered {worn_rate:.0} events a second, and a new one {new_rate:.0}.");
        println!("All {} events arrived.", worn.drained().await + new.drained().await);
        let last = periods[periods.len() - 1];
        report.at_least("the rate in the last five minutes, over the first five", last[0] / periods[0][0], 0.9);
        report.at_least("the rate afterwards, over a new installation's beside it", worn_rate / new_rate, 0.9);
        report.at_most(
            "the database's size in the last five minutes, over the second five",
            last[1] / periods[1][1],
            1.25,
        );
    });
}
