//! Consumers of a queue: how fast they drain a backlog, how soon a waiting poll gets an event, and what idle polls take.

use std::{
    cell::RefCell,
    time::{Duration, Instant},
};

use bucketsieve_tests::{
    Database, Postgres, Server, Tenant, events, eventually,
    sqs::{self, Sqs},
};
use futures_util::future::join_all;
use serde_json::{Value, json};

use crate::{
    drain::{self, OURS},
    latency::milliseconds,
    load::{FILTERS, Setup, number_in, runtime, scratch},
    report::{Report, head, median, percentile},
    round::{Meter, Round, table},
    usage::resident_mb,
};

const ROUNDS: usize = 5;
const CONSUMERS: usize = 8;
const WAITS: u64 = 500;
const IDLE_POLLS: usize = 1000;

pub fn run(report: &mut Report) {
    let names = ["webhook, `minio`", "queue, `minio`", "webhook, `aws`", "queue, `aws`"];
    let mut rows = names.map(|name| (name, Vec::new()));
    for _ in 0..ROUNDS {
        for (pair, envelope) in rows.chunks_mut(2).zip(["minio", "aws"]) {
            pair[0].1.push(runtime().block_on(drain::to_webhook(json!({"envelope": envelope}))));
            pair[1].1.push(runtime().block_on(on_sqlite(json!({"envelope": envelope}))));
        }
    }
    let rates = table(&rows);
    report.at_least("a queue's rate over a webhook's, `minio` envelope", rates[1] / rates[0], 1.0);
    report.at_least("a queue's rate over a webhook's, `aws` envelope", rates[3] / rates[2], 1.0);

    head(&["to a waiting poll", "median ms", "p99 ms"]);
    let mut row = |name: &str, waits: Vec<f64>| {
        println!("| {name} | {:.2} | {:.2} |", median(&waits), percentile(&waits, 99));
        report.at_most(&format!("median ms to a waiting poll, {name}"), median(&waits), 10.0);
    };
    runtime().block_on(async {
        let (setup, sqs) = queue_on(Server::start_in(scratch()).await, json!({})).await;
        row("SQLite", waits(&setup, &sqs, 0).await);
    });
    let through_nodes = runtime().block_on(in_a_cluster(&mut row));
    table(&through_nodes);

    head(&["1,000 idle polls", "MB more"]);
    for (name, tenants) in [("on one queue", 1), ("on the queues of 1,000 tenants", IDLE_POLLS)] {
        let megabytes = runtime().block_on(idle_polls(tenants));
        println!("| {name} | {megabytes:.1} |");
        report.at_most(&format!("MB for 1,000 idle polls {name}"), megabytes, 50.0);
    }
}

async fn queue_on(server: Server, settings: Value) -> (Setup, Sqs) {
    let setup = Setup::on(server, FILTERS[0]).await;
    setup.tenant.put("/targets/out", events::with(json!({"kind": "queue"}), settings)).await.ok();
    let sqs = Sqs::of(&setup.tenant).await;
    (setup, sqs)
}

async fn on_sqlite(settings: Value) -> Round {
    let (setup, sqs) = queue_on(Server::start_in(scratch()).await, settings).await;
    drain(&setup, &sqs, vec![setup.server.process.pid()]).await
}

/// Every event is checked off, and the clock stops when the last has been deleted.
async fn drain(setup: &Setup, sqs: &Sqs, pids: Vec<u32>) -> Round {
    drain::fill(setup).await;
    let seen = RefCell::new(vec![false; OURS as usize]);
    let deleted = RefCell::new((0, Instant::now()));
    let meter = Meter::start(pids);
    setup.tenant.act("resume", json!({})).await;
    let consume = async || {
        while deleted.borrow().0 < OURS {
            let poll = json!({"MaxNumberOfMessages": 10, "WaitTimeSeconds": 1});
            let answer = sqs.call("ReceiveMessage", poll).await;
            // Like the webhook's receiver, it looks only for what it needs.
            let mut handles = Vec::new();
            for message in str::from_utf8(&answer.body).unwrap().split(r#""ReceiptHandle":""#).skip(1) {
                assert!(!std::mem::replace(&mut seen.borrow_mut()[number_in(message.as_bytes())], true));
                handles.push(json!({"ReceiptHandle": message.split_once('"').unwrap().0}));
            }
            if !handles.is_empty() {
                sqs.delete_all(&handles).await;
                deleted.replace_with(|(count, _)| (*count + handles.len() as u64, Instant::now()));
            }
        }
    };
    join_all((0..CONSUMERS).map(|_| consume())).await;
    let round = meter.finish(OURS, deleted.borrow().1, Vec::new());
    assert_eq!(setup.tenant.status("out").await["backlog"], 0);
    round
}

/// The milliseconds from the start of each POST to the answer of the poll that waits for its event.
async fn waits(setup: &Setup, sqs: &Sqs, first: u64) -> Vec<f64> {
    let mut sender = setup.connect().await;
    let mut waits = Vec::new();
    for number in first..first + WAITS {
        let post = async {
            tokio::time::sleep(Duration::from_millis(20)).await;
            let start = Instant::now();
            sender.post(number).await;
            start
        };
        let poll = async { (sqs.call("ReceiveMessage", json!({"WaitTimeSeconds": 20})).await, Instant::now()) };
        let (start, (answer, end)) = tokio::join!(post, poll);
        waits.push(milliseconds(end - start));
        sqs.delete_all(&sqs::messages(&answer)).await;
    }
    waits
}

/// Gives `row` the waits through each of two nodes, and returns one drain through each.
async fn in_a_cluster(row: &mut impl FnMut(&str, Vec<f64>)) -> Vec<(&'static str, Vec<Round>)> {
    let mut rounds = Vec::new();
    for (name, is_direct) in [("PostgreSQL, the queue's node", true), ("PostgreSQL, another node", false)] {
        let postgres = Postgres::alone(scratch(), &[]).await;
        let [first, second] = Server::nodes_of(&Database::on(&[&postgres])).await;
        let (setup, sqs) = queue_on(first, json!({"envelope": "minio"})).await;
        eventually("two nodes", async || (setup.server.metric("nodes").await == 2.0).then_some(())).await;
        sqs.poll(json!({})).await;
        let is_on_first = setup.server.metric("lanes_running").await == 1.0;
        let sqs = if is_on_first == is_direct { sqs } else { sqs.through(&second.admin) };
        row(name, waits(&setup, &sqs, OURS).await);
        rounds.push((name, vec![drain(&setup, &sqs, vec![setup.server.process.pid(), second.process.pid()]).await]));
    }
    rounds
}

/// By how much the server's resident memory grows.
async fn idle_polls(tenants: usize) -> f64 {
    let server = Server::start_in(scratch()).await;
    let mut queues = Vec::new();
    for number in 0..tenants {
        let tenant = Tenant::create(&server.admin, &format!("t{number}"), json!({"polls": IDLE_POLLS})).await;
        tenant.route(json!({"kind": "queue"}), json!([])).await;
        queues.push(Sqs::of(&tenant).await);
    }
    let before = resident_mb(server.process.pid());
    let polls = queues.iter().cycle().take(IDLE_POLLS).map(|sqs| sqs.poll(json!({"WaitTimeSeconds": 10})));
    let during = async {
        tokio::time::sleep(Duration::from_secs(8)).await;
        resident_mb(server.process.pid())
    };
    let (answers, during) = tokio::join!(join_all(polls), during);
    assert!(answers.iter().all(Vec::is_empty));
    during - before
}
