//! An idle server with 10,000 tenants, 100,000 rules and 10,000 targets, beside an empty one.

use std::time::{Duration, Instant};

use bucketsieve_tests::{Server, Tenant};
use futures_util::{StreamExt, stream};
use serde_json::json;

use crate::{
    latency::milliseconds,
    load::{runtime, scratch},
    report::{Report, head, median},
    usage::{idle_percent, resident_mb},
};

const TENANTS: usize = 10_000;
const RULES_EACH: usize = 10;
const SAVES: usize = 300;

/// A tenant with a key, two sources, a target and its rules, half of which have a filter.
async fn populate(server: &Server, name: &str) -> Tenant {
    let tenant = server.tenant_with(name, json!({})).await;
    tenant.put("/targets/out", json!({"kind": "webhook", "url": format!("http://127.0.0.1:1/{name}")})).await.ok();
    for number in 0..RULES_EACH {
        let sample = json!({"module": "builtin:sample", "params": {"fraction": 0.5}});
        let filters = Vec::from_iter((number % 2 == 0).then_some(sample));
        let rule = json!({"bucket": format!("{name}-photos"), "prefix": format!("folder-{number}/"), "suffix": ".jpg", "filters": filters});
        tenant.rule(&format!("rule-{number}"), rule).await.ok();
    }
    tenant
}

pub fn run(report: &mut Report) {
    runtime().block_on(async {
        let mut servers = [Server::start_in(scratch()).await, Server::start_in(scratch()).await];
        let ours = [populate(&servers[0], "ours").await, populate(&servers[1], "ours").await];
        let full = &servers[1];
        stream::iter(1..TENANTS)
            .for_each_concurrent(64, async |number| drop(populate(full, &format!("t{number}")).await))
            .await;
        let filled = resident_mb(full.process.pid());

        let mut rows = Vec::new();
        for server in &mut servers {
            server.stop().await;
            let start = Instant::now();
            server.restart().await;
            server.admin.get("/-/ready").await.ok();
            let seconds = start.elapsed().as_secs_f64();
            let pid = server.process.pid();
            rows.push((seconds, idle_percent(pid, Duration::from_secs(20)).await, resident_mb(pid), Vec::new()));
        }
        // In turn, so that a noisy moment hits both alike.
        for number in 0..SAVES {
            for (tenant, (.., saves)) in ours.iter().zip(&mut rows) {
                let start = Instant::now();
                tenant.rule("edited", json!({"prefix": number.to_string()})).await.ok();
                saves.push(milliseconds(start.elapsed()));
            }
        }
        head(&["tenants", "s to ready", "idle % of a core", "resident MB", "median ms to save a rule"]);
        for (count, (seconds, cpu, memory, saves)) in [1, TENANTS].iter().zip(&rows) {
            println!("| {count} | {seconds:.2} | {cpu:.2} | {memory:.0} | {:.2} |", median(saves));
        }
        println!("\nRight after all of them were saved, before the restart: {filled:.0} MB.");
        let (seconds, cpu, memory, saves) = &rows[1];
        report.at_most("seconds to ready with 10,000 tenants", *seconds, 5.0);
        report.at_most("idle % of a core with them", *cpu, 1.0);
        report.at_most("resident MB with them", memory.max(filled), 300.0);
        report.at_most("time to save a rule, over that on an empty server", median(saves) / median(&rows[0].3), 2.0);
    });
}
