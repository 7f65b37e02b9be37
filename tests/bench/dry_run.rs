//! How long a dry run takes, from the request's first byte to the answer's last, when each brings a new jq program.

use std::time::Instant;

use bucketsieve_tests::{Receiver, Server, Tenant, events};
use serde_json::{Value, json};

use crate::{
    load::{runtime, scratch},
    report::{Report, head, percentile},
};

const RECENT: u64 = 1000;
/// Besides the one that is drafted. They match nothing, but each has its result in the answer.
const OTHER_RULES: usize = 9;

/// No two editions are the same program, so none finds a filter that is already set up.
fn rule(edition: usize) -> Value {
    let program = format!("{{key: .Key, size: .Records[0].s3.object.size, edition: {edition}}}");
    json!({"bucket": "photos", "target": "out", "filters": [{"module": "builtin:jq", "params": {"program": program}}]})
}

/// Milliseconds for each of `editions`.
async fn time(tenant: &Tenant, input: &Value, editions: std::ops::Range<usize>) -> Vec<f64> {
    let mut times = Vec::new();
    for edition in editions {
        let request = events::with(input.clone(), json!({"rules": {"all": rule(edition)}})).to_string();
        let start = Instant::now();
        let answer = tenant.call("POST", "/dry-run", request).await;
        times.push(start.elapsed().as_secs_f64() * 1e3);
        let report = answer.ok();
        let body = report["results"][0]["rules"][0]["message"]["body"].as_str().unwrap();
        assert!(body.ends_with(&format!("\"edition\":{edition}}}")), "{body}");
        assert_eq!(report["comparison"]["different_bytes"], input["recent"]);
    }
    times
}

pub fn run(report: &mut Report) {
    runtime().block_on(async {
        let server = Server::start_in(scratch()).await;
        let hook = Receiver::start().await;
        let unlimited = json!({"dry_runs_per_second": 1_000_000});
        let tenant = server.tenant_with("acme", unlimited.clone()).await;
        let neighbour = server.tenant_with("busy", unlimited).await;
        for tenant in [&tenant, &neighbour] {
            tenant.route(hook.target(), rule(0)["filters"].take()).await;
            for number in 0..OTHER_RULES {
                tenant.rule(&format!("other-{number}"), json!({"prefix": format!("other-{number}/")})).await.ok();
            }
            for number in 0..RECENT {
                tenant.minio.ingest(events::minio(&format!("{number}.jpg"), number)).await.ok();
            }
            tenant.drained("out").await;
        }

        let one = json!({"body": events::minio("a.jpg", 1), "source_kind": "minio", "explain": true});
        let alone = time(&tenant, &one, 1..201).await;
        let recent = time(&tenant, &json!({"recent": RECENT}), 201..231).await;
        let flood = tokio::spawn(async move {
            for edition in 1.. {
                let request = json!({"recent": RECENT, "rules": {"all": rule(edition)}});
                assert_eq!(neighbour.post("/dry-run", request).await.status, 200);
            }
        });
        let beside = time(&tenant, &one, 231..431).await;
        assert!(!flood.is_finished());
        flood.abort();

        head(&["dry run with a changed jq program", "runs", "p50 ms", "p99 ms", "slowest ms"]);
        for (what, times) in [
            ("one event, explained", &alone),
            ("the same, while another tenant runs 1,000 events over and over", &beside),
            ("1,000 recent events, each with a diff", &recent),
        ] {
            let [p50, p99, max] = [50, 99, 100].map(|percent| percentile(times, percent));
            println!("| {what} | {} | {p50:.1} | {p99:.1} | {max:.1} |", times.len());
        }
        report.at_most("ms for a dry run of one event, p99", percentile(&alone, 99), 20.0);
        report.at_most("ms for a dry run of 1,000 recent events, slowest", percentile(&recent, 100), 500.0);
    });
}
