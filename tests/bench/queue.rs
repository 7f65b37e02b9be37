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
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};

use crate::{
    drain::{self, OURS},
    latency::milliseconds,
    load::{FILTERS, Setup, number_in, runtime, scratch},
    report::{Report, head, median, percentile},
    round::{Meter, Round, chosen_rows, table},
    usage::resident_mb,
};

/// Each names a kind of target and its envelope.
const DRAINS: [&str; 4] = ["webhook minio", "queue minio", "webhook aws", "queue aws"];
const ROUNDS: usize = 5;
const CONSUMERS: usize = 8;
const WAITS: u64 = 500;
const IDLE_POLLS: usize = 1000;

pub fn run(report: &mut Report) {
    if let Some(names) = chosen_rows(DRAINS) {
        table(&Vec::from_iter(names.into_iter().map(|name| (name, vec![round(name)]))));
        return;
    }
    let mut rows = DRAINS.map(|name| (name, Vec::new()));
    for _ in 0..ROUNDS {
        rows.iter_mut().for_each(|(name, rounds)| rounds.push(round(name)));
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

fn round(name: &str) -> Round {
    let (kind, envelope) = name.split_once(' ').unwrap();
    let settings = json!({"envelope": envelope});
    if kind == "queue" {
        runtime().block_on(on_sqlite(settings))
    } else {
        runtime().block_on(drain::to_webhook(settings))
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

/// A lean client on one connection, since it shares the cores with the server.
struct Consumer<'a> {
    sqs: &'a Sqs,
    stream: TcpStream,
    answer: Vec<u8>,
}

impl<'a> Consumer<'a> {
    async fn connect(sqs: &'a Sqs) -> Self {
        let stream = TcpStream::connect(sqs.server.url.trim_start_matches("http://")).await.unwrap();
        stream.set_nodelay(true).unwrap();
        Self { sqs, stream, answer: Vec::with_capacity(64 << 10) }
    }

    /// `arguments` are the members of a JSON object. Returns the answer's body.
    async fn call(&mut self, action: &str, arguments: &str) -> &str {
        let body = format!(r#"{{"QueueUrl":"{}",{arguments}}}"#, self.sqs.queue_url);
        let headers = self.sqs.sign(action, &body).map(|(name, value)| format!("{name}: {value}\r\n")).concat();
        let host = self.sqs.server.url.trim_start_matches("http://");
        let request =
            format!("POST / HTTP/1.1\r\nhost: {host}\r\n{headers}content-length: {}\r\n\r\n{body}", body.len());
        self.stream.write_all(request.as_bytes()).await.unwrap();
        self.answer.clear();
        loop {
            assert_ne!(self.stream.read_buf(&mut self.answer).await.unwrap(), 0, "the server hung up");
            let Some(end) = self.answer.windows(4).position(|bytes| bytes == b"\r\n\r\n") else { continue };
            let head = str::from_utf8(&self.answer[..end]).unwrap();
            assert!(head.starts_with("HTTP/1.1 200"), "{head}");
            let length: usize =
                head.lines().find_map(|line| line.strip_prefix("content-length: ")).unwrap().parse().unwrap();
            if self.answer.len() == end + 4 + length {
                return str::from_utf8(&self.answer[end + 4..]).unwrap();
            }
        }
    }
}

/// Every event is checked off, and the clock stops when the last has been deleted.
async fn drain(setup: &Setup, sqs: &Sqs, pids: Vec<u32>) -> Round {
    drain::fill(setup).await;
    let seen = RefCell::new(vec![false; OURS as usize]);
    let deleted = RefCell::new((0, Instant::now()));
    let meter = Meter::start(pids);
    setup.tenant.act("resume", json!({})).await;
    let consume = async || {
        let mut consumer = Consumer::connect(sqs).await;
        while deleted.borrow().0 < OURS {
            let answer = consumer.call("ReceiveMessage", r#""MaxNumberOfMessages":10,"WaitTimeSeconds":1"#).await;
            // Like the webhook's receiver, it looks only for what it needs.
            let entry = |(id, message): (usize, &str)| {
                assert!(!std::mem::replace(&mut seen.borrow_mut()[number_in(message.as_bytes())], true));
                format!(r#"{{"Id":"{id}","ReceiptHandle":"{}"}}"#, message.split_once('"').unwrap().0)
            };
            let entries = Vec::from_iter(answer.split(r#""ReceiptHandle":""#).skip(1).enumerate().map(entry));
            if !entries.is_empty() {
                let answer =
                    consumer.call("DeleteMessageBatch", &format!(r#""Entries":[{}]"#, entries.join(","))).await;
                assert!(answer.ends_with(r#""Failed":[]}"#), "{answer}");
                deleted.replace_with(|(count, _)| (*count + entries.len() as u64, Instant::now()));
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
