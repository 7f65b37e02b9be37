//! The main benchmark with PostgreSQL on the same cores, and what node and database each spend on an event.

use bucketsieve_tests::{Database, Postgres, Server};

use crate::{
    load::{FILTERS, Setup, runtime, scratch},
    report::{Report, head, median, spread},
    round::{Round, chosen_rows},
    throughput::{EVENTS, to_webhook, with_many_tenants},
    usage::cpu_seconds_with_ended_children,
};

const ROUNDS: usize = 5;
const ROWS: [&str; 5] = [
    "SQLite alone",
    "PostgreSQL alone",
    "PostgreSQL and a synchronous standby",
    "SQLite with 200 active tenants of 10,000",
    "PostgreSQL with 200 active tenants of 10,000",
];

#[derive(Clone, Copy)]
struct Medians {
    per_second: f64,
    database_micros: f64,
}

pub fn database_cpu(postgres: &Postgres) -> f64 {
    postgres.pids().into_iter().map(cpu_seconds_with_ended_children).sum()
}

pub async fn node_on(postgres: &Postgres) -> Setup {
    Setup::on(Server::node_of(&Database::on(&[postgres])).await, FILTERS[1]).await
}

fn has_many_tenants(row: &str) -> bool {
    ROWS[3..].contains(&row)
}

/// With the primary's CPU µs for each event.
async fn round(row: &str) -> (Round, f64) {
    let tenants_of = async |setup: &Setup| {
        if has_many_tenants(row) { with_many_tenants(setup).await } else { vec![setup.tenant.clone()] }
    };
    if row.starts_with("SQLite") {
        let setup = Setup::new(FILTERS[1]).await;
        return (to_webhook(&setup, &tenants_of(&setup).await).await, 0.0);
    }
    let servers = if row == ROWS[2] {
        Postgres::pair_in(scratch()).await.into()
    } else {
        vec![Postgres::alone(scratch(), &[]).await]
    };
    let setup = node_on(&servers[0]).await;
    let tenants = tenants_of(&setup).await;
    let before = database_cpu(&servers[0]);
    let round = to_webhook(&setup, &tenants).await;
    (round, (database_cpu(&servers[0]) - before) * 1e6 / EVENTS as f64)
}

/// A round of its own, since counting slows the database. It gives statements for each commit, and for each event.
async fn statements() -> [f64; 2] {
    let postgres = Postgres::alone(scratch(), &["shared_preload_libraries=pg_stat_statements"]).await;
    let database = Database::on(&[&postgres]);
    let setup = node_on(&postgres).await;
    database.execute("CREATE EXTENSION pg_stat_statements; SELECT pg_stat_statements_reset()").await;
    let logged = "SELECT pg_current_wal_lsn() - '0/0'";
    let before = database.number(logged).await;
    to_webhook(&setup, std::slice::from_ref(&setup.tenant)).await;
    let all = database.number("SELECT sum(calls) FROM pg_stat_statements").await;
    let commits = database.number("SELECT sum(calls) FROM pg_stat_statements WHERE query = 'COMMIT'").await;
    let wal = (database.number(logged).await - before) / EVENTS as f64;
    println!("\n{EVENTS} events took {commits} commits and {all} statements, and {wal:.0} bytes of WAL each.");
    [all / commits, all / EVENTS as f64]
}

fn table(rows: &[(&str, Vec<(Round, f64)>)]) -> Vec<Medians> {
    head(&["", "events/s", "node's CPU µs an event", "primary's", "ms to the answer: p50"]);
    let print = |(name, rounds): &(&str, Vec<(Round, f64)>)| {
        let all = |figure: fn(&(Round, f64)) -> f64| Vec::from_iter(rounds.iter().map(figure));
        let [rate, node, database] =
            [all(|it| it.0.per_second), all(|it| it.0.cpu_micros), all(|it| it.1)].map(|samples| spread(&samples, 0));
        println!("| {name} | {rate} | {node} | {database} | {:.1} |", median(&all(|it| median(&it.0.waits))));
        Medians { per_second: median(&all(|it| it.0.per_second)), database_micros: median(&all(|it| it.1)) }
    };
    rows.iter().map(print).collect()
}

pub fn run(report: &mut Report) {
    if let Some(wanted) = chosen_rows(ROWS) {
        let rows = wanted.into_iter().map(|name| (name, vec![runtime().block_on(round(name))]));
        return drop(table(&Vec::from_iter(rows)));
    }
    let mut rows = ROWS.map(|name| (name, Vec::new()));
    for _ in 0..ROUNDS {
        rows.iter_mut().for_each(|(name, rounds)| rounds.push(runtime().block_on(round(name))));
    }
    let [sqlite, postgres, _, many_on_sqlite, many_on_postgres] = table(&rows)[..] else { unreachable!() };
    let [per_commit, per_event] = runtime().block_on(statements());
    report.at_least("the rate on PostgreSQL, over that on SQLite", postgres.per_second / sqlite.per_second, 0.4);
    report.at_least("the same with 200 tenants", many_on_postgres.per_second / many_on_sqlite.per_second, 0.6);
    report.at_most(
        "the database's CPU for an event with 200 tenants, over that with one",
        many_on_postgres.database_micros / postgres.database_micros,
        2.0,
    );
    report.at_most("statements for each commit", per_commit, 20.0);
    report.at_most("statements for each event", per_event, 0.5);
}
