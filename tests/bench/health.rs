//! How long the answers take that people wait for: a search of a full journal, the tenants in trouble, and a month's usage.

use std::time::Instant;

use bucketsieve_tests::{Api, Database, Postgres, Receiver, Reply, Server, Tenant, events, eventually};
use futures_util::{StreamExt, stream};
use serde_json::json;

use crate::{
    latency::milliseconds,
    load::{runtime, scratch},
    report::{Report, head, median},
};

const TENANTS: usize = 10_000;
const IN_TROUBLE: usize = 1000;
/// More than the default journal holds.
const EVENTS: u64 = 60_000;
const ROUNDS: usize = 5;

/// An hour of usage for 1,200 tenants in each hour of the last 30 days.
const MONTH_OF_USAGE: &str = "
    WITH RECURSIVE hours (n) AS (SELECT 2 UNION ALL SELECT n + 1 FROM hours WHERE n < 721)
    INSERT INTO usage SELECT (SELECT max(hour) FROM usage) - n * CAST(3600000 AS bigint), id, name, 100, 100, 100000, 0, 0
    FROM hours, (SELECT TENANT_ID AS id, name FROM tenants ORDER BY 1 LIMIT 1200) t";

pub fn run(report: &mut Report) {
    head(&["store", "what", "median ms"]);
    runtime().block_on(async {
        measure(report, "SQLite", Server::start_in(scratch()).await).await;
        let postgres = Postgres::alone(scratch(), &[]).await;
        measure(report, "PostgreSQL", Server::node_of(&Database::on(&[&postgres])).await).await;
    });
}

async fn measure(report: &mut Report, store: &str, mut server: Server) {
    let mut row = |what: &str, figure: f64, goal: Option<f64>| {
        println!("| {store} | {what} | {figure:.0} |");
        goal.into_iter().for_each(|goal| report.at_most(&format!("ms for {what} on {store}"), figure, goal));
    };
    let tenant = with_full_journal(&server).await;
    for query in ["contains=nothing", "outcome=dead_letter"] {
        row(
            &format!("a search by `{query}`"),
            time_all_pages(&tenant, &format!("/events?{query}")).await,
            Some(1000.0),
        );
    }

    let closed = Receiver::closed();
    let make = async |number: usize| {
        if number >= IN_TROUBLE {
            return drop(server.configure(&format!("t{number}"), json!({})).await.ok());
        }
        let tenant = server.tenant_with(&format!("t{number}"), json!({})).await;
        tenant.route(closed.target(), json!([])).await;
        tenant.send([events::put("a")]).await;
    };
    stream::iter(0..TENANTS).for_each_concurrent(32, make).await;
    let all_down = async || (server.admin.items("/v1/health?limit=1000").await.len() == IN_TROUBLE).then_some(());
    eventually("every outage", all_down).await;
    row("the tenants in trouble", time_all_pages(&server.admin, "/v1/health?limit=1000").await, Some(1000.0));

    server.stop().await;
    match &server.database {
        Some(database) => database.execute(&MONTH_OF_USAGE.replace("TENANT_ID", "tenant")).await,
        None => {
            let file = rusqlite::Connection::open(server.data_dir().join("bucketsieve.db")).unwrap();
            file.execute_batch(&MONTH_OF_USAGE.replace("TENANT_ID", "id")).unwrap();
        }
    }
    server.restart().await;
    let from = jiff::Timestamp::now() - jiff::SignedDuration::from_hours(31 * 24);
    row("a month's usage", time_all_pages(&server.admin, &format!("/v1/usage/totals?from={from}")).await, None);
}

async fn with_full_journal(server: &Server) -> Tenant {
    let hook = Receiver::start().await;
    hook.reply(|_| Reply::Forget);
    let tenant = server.tenant().await;
    tenant.route(hook.target(), json!([])).await;
    for batch in 0..EVENTS / 100 {
        tenant.minio.ingest(events::minio_batch(100 * batch..100 * (batch + 1))).await.ok();
    }
    tenant.drained("out").await;
    tenant
}

async fn time_all_pages(api: &Api, path: &str) -> f64 {
    let mut times = Vec::new();
    for _ in 0..ROUNDS {
        let start = Instant::now();
        let mut page = api.get(path).await.ok();
        while let Some(next) = page["next"].as_str() {
            page = api.get(&format!("{path}&after={next}")).await.ok();
        }
        times.push(milliseconds(start.elapsed()));
    }
    median(&times)
}
