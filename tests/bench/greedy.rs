//! A quiet tenant beside five that play a row of the table of greedy tenants, with a `memory_budget` of 512 MiB.
//!
//! `GREEDY_ROWS` names the rows to run, if not all.

use std::time::{Duration, Instant};

use bucketsieve_tests::{
    Api, Database, Postgres, Receiver, Reply, Server,
    events::put,
    greed::{ROWS, Row, Scale},
};
use serde_json::json;
use tokio::sync::{mpsc, oneshot};

use crate::{
    latency::milliseconds,
    load::{runtime, scratch},
    report::{Report, head, percentile},
};

const PAUSE: Duration = Duration::from_millis(5);
/// A row is played again, by new tenants, until this time is over.
const LEAST_TIME: Duration = Duration::from_secs(6);
const ROUNDS_ALONE: usize = 200;

/// The quiet tenant, on its own source and on a shared one.
struct Quiet {
    sources: [Api; 2],
    arrivals: mpsc::UnboundedReceiver<Instant>,
    _hook: Receiver,
}

/// In milliseconds.
#[derive(Default)]
struct Samples {
    /// From the start of a POST to the webhook, for each source.
    deliveries: [Vec<f64>; 2],
    health: Vec<f64>,
}

impl Quiet {
    async fn on(server: &Server) -> Self {
        let hook = Receiver::start().await;
        let (arrived, arrivals) = mpsc::unbounded_channel();
        hook.reply(move |got| arrived.send(got.at).map(|()| Reply::Forget).unwrap());
        let tenant = server.tenant().await;
        tenant.upload("pick", bucketsieve_tests::guests::example("pick")).await.ok();
        tenant.route(hook.target(), json!([{"module": "pick", "params": {"min_size": 1}}])).await;
        let shared = server.shared_source("store").await;
        server.claim("store", "photos", "acme").await.ok();
        Self { sources: [tenant.native, shared], arrivals, _hook: hook }
    }

    async fn measure(&mut self, mut goes_on: impl FnMut(usize) -> bool) -> Samples {
        let mut samples = Samples::default();
        while goes_on(samples.health.len()) {
            for (source, deliveries) in self.sources.iter().zip(&mut samples.deliveries) {
                tokio::time::sleep(PAUSE).await;
                let start = Instant::now();
                source.ingest(put("a.jpg")).await.ok();
                deliveries.push(milliseconds(self.arrivals.recv().await.unwrap() - start));
            }
            let start = Instant::now();
            self.sources[0].get("/-/healthy").await.ok();
            samples.health.push(milliseconds(start.elapsed()));
        }
        samples
    }
}

pub fn on_sqlite(report: &mut Report) {
    run(report, false);
}

pub fn on_postgres(report: &mut Report) {
    run(report, true);
}

fn run(report: &mut Report, is_on_postgres: bool) {
    head(&[
        "five tenants with",
        "p99 ms alone",
        "own source",
        "shared source",
        "slowest `/-/healthy` ms",
        "slowest stop ms",
        "peak MiB",
    ]);
    let wanted = std::env::var("GREEDY_ROWS").ok();
    for row in ROWS.iter().filter(|row| wanted.as_ref().is_none_or(|wanted| wanted.contains(row.name))) {
        runtime().block_on(async {
            // Each has a PostgreSQL of its own, which ends with it.
            let store = async || if is_on_postgres { Some(Postgres::alone(scratch(), &[]).await) } else { None };
            let node = async |postgres: &Option<Postgres>| {
                Server::start_budgeted(scratch(), postgres.as_ref().map(|postgres| Database::on(&[postgres]))).await
            };
            let name = format!("{} on {}", row.name, if is_on_postgres { "PostgreSQL" } else { "SQLite" });
            let postgres = store().await;
            measure(report, &name, row, node(&postgres).await, None).await;
            drop(postgres);
            if is_on_postgres && row.name == "many_rules" {
                let postgres = store().await;
                let other = node(&postgres).await;
                measure(report, "many_rules on another node", row, node(&postgres).await, Some(&other)).await;
            }
        });
    }
}

/// The greedy tenants call `other` if there is such a node.
async fn measure(report: &mut Report, name: &str, row: &'static Row, mut server: Server, other: Option<&Server>) {
    let mut quiet = Quiet::on(&server).await;
    let alone = quiet.measure(|rounds| rounds < ROUNDS_ALONE).await;

    let Api { url, token, .. } = other.unwrap_or(&server).admin.clone();
    let (played, mut has_played) = oneshot::channel();
    let (may_stop, stop) = oneshot::channel();
    let greedy = std::thread::spawn(move || runtime().block_on(play(Api::new(&url, &token), row, played, stop)));
    let beside = quiet.measure(|_| has_played.try_recv() == Err(oneshot::error::TryRecvError::Empty)).await;

    let before_restart = server.process.peak_mib();
    server.restart().await;
    while quiet.arrivals.try_recv().is_ok() {}
    tokio::time::sleep(Duration::from_secs(2)).await;
    let _ = may_stop.send(());
    let stops = tokio::task::spawn_blocking(|| greedy.join().unwrap()).await.unwrap();
    let peak = before_restart.max(server.process.peak_mib());

    let alone = percentile(&alone.deliveries.concat(), 99);
    let [own, shared] = beside.deliveries.map(|samples| percentile(&samples, 99));
    let [health, stop] = [beside.health, stops].map(|samples| percentile(&samples, 100));
    println!("| {name} | {alone:.1} | {own:.1} | {shared:.1} | {health:.0} | {stop:.0} | {peak} |");
    report.at_most(&format!("a quiet tenant's p99 ms beside {name}"), own.max(shared), (3.0 * alone).max(50.0).floor());
    report.at_most(&format!("ms for /-/healthy beside {name}"), health, 100.0);
    report.at_most(&format!("ms to suspend or delete a tenant with {name}"), stop, 1000.0);
    report.at_most(&format!("resident MiB with {name}"), peak as f64, 1024.0);
}

/// Returns the milliseconds that it took to suspend each tenant, and to delete it.
async fn play(admin: Api, row: &Row, played: oneshot::Sender<()>, stop: oneshot::Receiver<()>) -> Vec<f64> {
    let mut stops = Vec::new();
    let mut dismiss = async |tenants: Vec<bucketsieve_tests::greed::Greedy>| {
        for tenant in tenants {
            let start = Instant::now();
            tenant.configure(json!({"suspended": true})).await;
            let suspended = start.elapsed();
            admin.delete(&format!("/v1/tenants/{}", tenant.name)).await.ok();
            stops.extend([suspended, start.elapsed() - suspended].map(milliseconds));
        }
    };
    let start = Instant::now();
    let mut tenants = row.play(&admin, "t", Scale::Full).await;
    while start.elapsed() < LEAST_TIME {
        // What they have left at work gets a moment too.
        tokio::time::sleep(Duration::from_secs(1)).await;
        dismiss(tenants).await;
        tenants = row.play(&admin, "t", Scale::Full).await;
    }
    let _ = played.send(());
    let _ = stop.await;
    dismiss(tenants).await;
    stops
}
