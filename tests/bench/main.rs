//! The benchmarks behind `scripts/bench`. `docs/performance.md` has the method and the figures.
#![allow(clippy::unwrap_used, reason = "a benchmark fails at the first surprise")]

mod backlog;
mod chart;
#[path = "../e2e/checker.rs"]
#[allow(dead_code, reason = "the tests use more of it")]
mod checker;
mod churn;
mod cluster;
mod crowds;
mod decoders;
mod drain;
mod dry_run;
mod filters;
mod greedy;
mod hanging;
mod health;
mod latency;
mod listeners;
mod load;
mod neighbour;
mod peers;
mod queue;
mod report;
mod round;
mod scaling;
mod soak;
mod stores;
mod takeover;
mod targets;
mod tenants;
mod throughput;
mod upgrade;
mod uploads;
mod usage;

use std::process::ExitCode;

use report::Report;

type Benchmark = (&'static str, fn(&mut Report));

/// Each takes up to half an hour.
const ONLY_BY_NAME: [&str; 3] = ["upgrade", "soak", "churn"];
const BENCHMARKS: &[Benchmark] = &[
    ("latency", latency::run),
    ("throughput", throughput::run),
    ("drain", drain::run),
    ("queue", queue::run),
    ("minio", stores::queues),
    ("sync", stores::sync),
    ("buckets", stores::buckets),
    ("filters", filters::run),
    ("backlog", backlog::run),
    ("hanging", hanging::run),
    ("listeners", listeners::run),
    ("neighbour", neighbour::run),
    ("greedy", greedy::on_sqlite),
    ("greedy-postgres", greedy::on_postgres),
    ("crowds", crowds::run),
    ("tenants", tenants::run),
    ("health", health::run),
    ("targets", targets::run),
    ("decoders", decoders::run),
    ("dry-run", dry_run::run),
    ("cluster", cluster::run),
    ("scaling", scaling::run),
    ("takeover", takeover::run),
    ("upgrade", upgrade::run),
    ("soak", soak::run),
    ("churn", churn::run),
];

/// Fails if a figure misses its goal.
fn main() -> ExitCode {
    // Cargo passes `--bench`.
    let wanted: Vec<_> = std::env::args().skip(1).filter(|argument| !argument.starts_with("--")).collect();
    if let Some(unknown) = wanted.iter().find(|wanted| BENCHMARKS.iter().all(|(name, _)| name != wanted)) {
        eprintln!(
            "there is no benchmark `{unknown}`; choose from {:?}",
            Vec::from_iter(BENCHMARKS.iter().map(|(name, _)| name))
        );
        return ExitCode::FAILURE;
    }
    load::raise_file_limit();
    let mut report = Report::default();
    let is_wanted = |name: &str| {
        if wanted.is_empty() { !ONLY_BY_NAME.contains(&name) } else { wanted.iter().any(|wanted| wanted == name) }
    };
    for (name, run) in BENCHMARKS.iter().filter(|(name, _)| is_wanted(name)) {
        println!("\n## {name}\n");
        run(&mut report);
    }
    report.finish()
}
