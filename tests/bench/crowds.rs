//! What many ordinary tenants, lanes and rules cost, with a `memory_budget` of 512 MiB unless a row says otherwise.

use std::time::Duration;

use bucketsieve_tests::{Receiver, Reply, Server, Tenant, events};
use futures_util::{StreamExt, stream};
use serde_json::{Map, Value, json};

use crate::{
    load::{Sender, runtime, scratch},
    report::{Report, head},
    usage::cpu_seconds,
};

const EVENTS: u64 = 20_000;

pub fn run(report: &mut Report) {
    runtime().block_on(async {
        head(&["", "one", "a thousand"]);
        let budgeted = async || Server::start_budgeted(scratch(), None).await;
        let one = filter_time(Server::start_in(scratch()).await, 1).await;
        let many = filter_time(Server::start_in(scratch()).await, 1000).await;
        println!(
            "| tenants with a jq program, at the default budget: µs of filter time an event | {one:.0} | {many:.0} |"
        );
        report.at_most("filter time with 1,000 jq tenants, over that with one", many / one, 2.0);
        let [one, many] = [filter_time(budgeted().await, 1).await, filter_time(budgeted().await, 1000).await];
        println!("| the same within 512 MiB, which does not hold their instances | {one:.0} | {many:.0} |");

        let [one, many] = [matching_time(1).await, matching_time(1000).await];
        println!("| glob rules: µs of the server's CPU an event | {one:.1} | {many:.1} |");
        report.at_most("CPU time an event with 1,000 glob rules, over that with one", many / one, 2.0);

        let peak = lanes_that_are_down().await;
        println!(
            "\n2,000 lanes that are down, each with 4,000 events: at most {peak} MiB resident, also after a restart."
        );
        report.at_most("resident MiB with 2,000 lanes that are down", peak as f64, 1024.0);
    });
}

/// The tenants get events in turn, after one each that sets their filter up.
async fn filter_time(server: Server, tenants: usize) -> f64 {
    let hook = Receiver::start().await;
    hook.reply(|_| Reply::Forget);
    let make = async |number: usize| {
        let tenant = server.tenant_with(&format!("t{number}"), json!({})).await;
        let program = format!("{{key: .Key, size: .Records[0].s3.object.size, tenant: {number}}}");
        tenant.route(hook.target(), json!([{"module": "builtin:jq", "params": {"program": program}}])).await;
        tenant.minio.token
    };
    let tokens: Vec<_> = stream::iter(0..tenants).map(make).buffered(16).collect().await;
    let mut sender = Sender::connect(server.address(), &tokens).await;
    let mut billed_after = async |numbers: std::ops::Range<u64>| {
        for number in numbers.clone() {
            sender.post(number).await;
        }
        hook.wait_for_requests(numbers.end as usize).await;
        let csv = server.admin.get("/v1/usage?format=csv&columns=all").await.text();
        csv.lines().skip(1).map(|row| row.rsplit(',').nth(1).unwrap().parse::<f64>().unwrap()).sum::<f64>()
    };
    let before = billed_after(0..1000).await;
    (billed_after(1000..1000 + EVENTS).await - before) / EVENTS as f64
}

/// Each event matches one rule, whose target is paused.
async fn matching_time(rules: usize) -> f64 {
    const BATCHES: u64 = 1000;
    let server = Server::start_budgeted(scratch(), None).await;
    let tenant = server.tenant().await;
    let rule = |number: usize| json!({"name": format!("r{number}"), "bucket": "photos", "target": "out", "glob": format!("**/album-{number}/*.{{jpg,png}}")});
    let targets = json!({"out": Receiver::closed().target()});
    tenant.post("/apply", json!({"targets": targets, "rules": Vec::from_iter((0..rules).map(rule))})).await.ok();
    tenant.act("pause", json!({})).await;
    let before = cpu_seconds(server.process.pid());
    for batch in 0..BATCHES {
        let record = |number: u64| {
            let key = format!("2030%2Falbum-{}%2F{number}.jpg", number % rules as u64);
            events::record_of(&events::minio(&key, number)).to_owned()
        };
        let records: Vec<_> = (100 * batch..100 * (batch + 1)).map(record).collect();
        tenant.minio.ingest(format!(r#"{{"Records":[{}]}}"#, records.join(","))).await.ok();
    }
    let seconds = cpu_seconds(server.process.pid()) - before;
    assert_eq!(tenant.status("out").await["backlog"], 100 * BATCHES);
    seconds * 1e6 / (100 * BATCHES) as f64
}

async fn lanes_that_are_down() -> u64 {
    let mut server = Server::start_budgeted(scratch(), None).await;
    let closed = Receiver::closed();
    let targets: Map<_, _> = (0..20).map(|number| (format!("t{number}"), closed.target())).collect();
    let rules: Map<_, Value> =
        targets.keys().map(|name| (name.clone(), json!({"bucket": "photos", "target": name}))).collect();
    let fill = async |number: usize| {
        let tenant: Tenant = server.tenant_with(&format!("t{number}"), json!({})).await;
        tenant.post("/apply", json!({"targets": targets, "rules": rules})).await.ok();
        for batch in 0..40 {
            tenant.minio.ingest(events::minio_batch(100 * batch..100 * (batch + 1))).await.ok();
        }
    };
    stream::iter(0..100).for_each_concurrent(4, fill).await;
    tokio::time::sleep(Duration::from_secs(20)).await;
    let before = server.process.peak_mib();
    server.restart().await;
    tokio::time::sleep(Duration::from_secs(40)).await;
    before.max(server.process.peak_mib())
}
