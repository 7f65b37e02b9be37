//! How fast a backlog drains into each of five kinds of target, beside a bare client of the same server.

mod bare;

use std::time::Instant;

use bucketsieve_tests::outside::{MockKafka, Own};
use serde_json::{Value, json};

use crate::{
    load::{FILTERS, Setup, runtime},
    report::{Report, head},
};

const EVENTS: u64 = 51_200;
const SENDERS: u64 = 64;

pub fn run(report: &mut Report) {
    head(&["", "bucketsieve, events/s", "bare client, events/s", "ratio", "ingest, events/s"]);
    runtime().block_on(async {
        let nats = Own::start("nats", &[]).await;
        let url = format!("nats://tester:p%40ss@127.0.0.1:{}", nats.address.port);
        for (name, subject, jetstream) in [("NATS", "plain", false), ("JetStream", "stored", true)] {
            let bare = bare::nats(nats.address.port, subject, jetstream).await;
            compare(
                report,
                name,
                json!({"kind": "nats", "url": url, "subject": subject, "jetstream": jetstream}),
                bare,
            )
            .await;
        }
        drop(nats);

        let kafka = MockKafka::start(1).await;
        let target = json!({"kind": "kafka", "brokers": kafka.brokers, "topic": "ours"});
        compare(report, "Kafka (mock)", target, bare::kafka(&kafka.brokers).await).await;
        drop(kafka);

        for (name, kind, database) in [("PostgreSQL", "postgresql", "postgres"), ("MySQL", "mysql", "events")] {
            let server = Own::start(kind, &[]).await;
            let url = format!("{kind}://tester:p%40ss@127.0.0.1:{}/{database}", server.address.port);
            let (url, bare) = match kind {
                "mysql" => (url.clone(), bare::mysql(&url).await),
                _ => (format!("{url}?sslmode=disable"), bare::postgresql(&url, server.address.port).await),
            };
            compare(report, name, json!({"kind": kind, "url": url, "table": "ours"}), bare).await;
        }

        let mosquitto = Own::start("mosquitto", &[]).await;
        let url = format!("mqtt://tester:p%40ss@127.0.0.1:{}", mosquitto.address.port);
        let bare = bare::mqtt(mosquitto.address.port).await;
        compare(report, "MQTT", json!({"kind": "mqtt", "url": url, "topic": "ours"}), bare).await;
    });
}

fn rate_since(start: Instant) -> f64 {
    EVENTS as f64 / start.elapsed().as_secs_f64()
}

/// Fills the backlog of a paused target, one event to a request, and then lets it go.
async fn compare(report: &mut Report, name: &str, target: Value, bare: f64) {
    let setup = Setup::new(FILTERS[0]).await;
    let tenant = &setup.tenant;
    setup.server.admin.put("/v1/tenants/acme", json!({"trusted": true})).await.ok();
    tenant.put("/targets/out", target).await.ok();
    tenant.act("pause", json!({})).await;

    let start = Instant::now();
    let post = async |first: u64| {
        let mut sender = setup.connect().await;
        for number in (first..EVENTS).step_by(SENDERS as usize) {
            sender.post(number).await;
        }
    };
    futures_util::future::join_all((0..SENDERS).map(post)).await;
    let ingest = rate_since(start);
    assert_eq!(tenant.status("out").await["backlog"], EVENTS);

    let start = Instant::now();
    tenant.act("resume", json!({})).await;
    tenant.drained("out").await;
    let ours = rate_since(start);
    assert_eq!(tenant.dead_letters().await, [] as [Value; 0]);

    println!("| {name} | {ours:.0} | {bare:.0} | {:.2} | {ingest:.0} |", ours / bare);
    let what = format!("{name}, times the lower of half the bare client's rate and the ingest rate");
    report.at_least(&what, ours / ingest.min(bare / 2.0), 1.0);
}
