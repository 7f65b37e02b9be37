//! A backlog on disk is delivered: ours to a webhook and to Redis, and MinIO's `queue_dir` to a webhook.

use std::time::Instant;

use bucketsieve_tests::{
    Receiver, events, eventually,
    outside::Own,
    redis_nodes::{Node, cluster},
};
use serde_json::{Value, json};

use crate::{
    load::{FILTERS, Setup, runtime, scratch},
    report::Report,
    round::{Arrivals, Meter, Round, flood, table},
    stores::fill_queue,
};

const ROUNDS: usize = 5;
pub const OURS: u64 = 100_000;
const MINIOS: u64 = 10_000;

pub fn run(report: &mut Report) {
    let mut rows = ["MinIO", "bucketsieve", "in batches of 100", "to one Redis", "to a Redis Cluster"]
        .map(|name| (name, Vec::new()));
    for _ in 0..ROUNDS {
        let rounds = runtime().block_on(async {
            let batches = json!({"batch": {"max_events": 100}});
            [
                minio().await,
                to_webhook(json!({})).await,
                to_webhook(batches).await,
                to_one_redis().await,
                to_cluster().await,
            ]
        });
        rows.iter_mut().zip(rounds).for_each(|((_, rounds), round)| rounds.push(round));
    }
    let rates = table(&rows);
    report.at_least("the rate of draining, over MinIO's", rates[1] / rates[0], 10.0);
    report.at_least("the rate of draining in batches, over MinIO's", rates[2] / rates[0], 20.0);
    report.at_least("the rate to a Redis Cluster, over that to one server", rates[4] / rates[3], 0.7);
}

pub async fn fill(setup: &Setup) {
    setup.tenant.act("pause", json!({})).await;
    let body = |number: u64| crate::uploads::batch(number * 100..(number + 1) * 100);
    flood(setup.server.address(), std::slice::from_ref(&setup.tenant.minio.token), OURS / 100, body).await;
}

pub async fn to_webhook(settings: Value) -> Round {
    let setup = Setup::new(FILTERS[0]).await;
    setup.tenant.patch("/targets/out", settings).await.ok();
    fill(&setup).await;
    let arrivals = Arrivals::expect(&setup.hook, OURS);
    let meter = Meter::start(vec![setup.server.process.pid()]);
    setup.tenant.act("resume", json!({})).await;
    let (_, last) = arrivals.span().await;
    setup.tenant.drained("out").await;
    meter.finish(OURS, last, Vec::new())
}

async fn to_one_redis() -> Round {
    let server = Node::start("replicated", "redis", &[]).await;
    to_redis(json!({"url": server.url()}), &server).await
}

/// The target names another node than the one that has its key.
async fn to_cluster() -> Round {
    let [seed, _second, owner] = cluster("redis").await;
    to_redis(json!({"url": seed.url(), "cluster": true}), &owner).await
}

async fn to_redis(settings: Value, owner: &Node) -> Round {
    let setup = Setup::new(FILTERS[0]).await;
    setup.tenant.put("/targets/out", events::with(json!({"kind": "redis", "key": "a"}), settings)).await.ok();
    fill(&setup).await;
    let meter = Meter::start(vec![setup.server.process.pid()]);
    setup.tenant.act("resume", json!({})).await;
    let last = eventually("every event", async || (owner.ask::<u64>("HLEN a").await == OURS).then(Instant::now)).await;
    meter.finish(OURS, last, Vec::new())
}

/// Its clock starts with the first arrival, since it polls.
async fn minio() -> Round {
    let mut hook = Receiver::closed();
    let dir = scratch();
    fill_queue(dir.path(), "bench", 0..MINIOS);
    let variables = [
        ("MINIO_NOTIFY_WEBHOOK_ENABLE_bench", "on"),
        ("MINIO_NOTIFY_WEBHOOK_ENDPOINT_bench", &hook.url()),
        ("MINIO_NOTIFY_WEBHOOK_QUEUE_DIR_bench", dir.path().to_str().unwrap()),
    ];
    let minio = Own::start("minio", &variables).await;
    // Long enough for its start-up not to be counted.
    tokio::time::sleep(std::time::Duration::from_secs(2)).await;
    let arrivals = Arrivals::expect(&hook, MINIOS);
    let mut meter = Meter::start(vec![minio.process.pid()]);
    hook.open().await;
    let (first, last) = arrivals.span().await;
    meter.start = first;
    meter.finish(MINIOS, last, Vec::new())
}
