//! What a user of a real MinIO gets: the rate of its queues, the delay that a flood causes, and the rate of a sync.

use std::{
    path::Path,
    time::{Duration, Instant},
};

use bucketsieve_tests::{Receiver, Reply, Tenant, events, eventually, minio::OpenMinio, redis_nodes::Node};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{
    latency::milliseconds,
    load::{FILTERS, Setup, runtime, scratch},
    report::{Report, head, median, percentile, spread},
    round::Arrivals,
};

const ROUNDS: usize = 5;
const QUEUES: usize = 8;
const EVENTS: u64 = 24_000;
/// The options with which curl signs its requests to MinIO.
const SIGNED: [&str; 6] = [
    "--aws-sigv4",
    "aws:amz:us-east-1:s3",
    "--user",
    "tester:tester-secret",
    "--header",
    "x-amz-content-sha256: UNSIGNED-PAYLOAD",
];

/// MinIO's queue is one file for each record.
pub fn fill_queue(dir: &Path, id: &str, numbers: impl Iterator<Item = u64>) {
    let queue = dir.join(format!("minio-webhook-{id}"));
    std::fs::create_dir(&queue).unwrap();
    for number in numbers {
        let event = events::minio(&format!("{number:09}.jpg"), number);
        std::fs::write(queue.join(format!("00000000-0000-4000-8000-{number:012}.event")), events::record_of(&event))
            .unwrap();
    }
}

fn filled(queues: usize) -> TempDir {
    let dir = scratch();
    (0..queues).for_each(|queue| fill_queue(dir.path(), &format!("q{queue}"), (queue as u64..EVENTS).step_by(queues)));
    rustix::fs::sync();
    dir
}

pub fn queues(report: &mut Report) {
    let mut rates: [Vec<f64>; 3] = Default::default();
    for _ in 0..ROUNDS {
        for (rates, queues) in rates.iter_mut().zip([None, Some(1), Some(QUEUES)]) {
            rates.push(runtime().block_on(drain(queues)));
        }
    }
    head(&["way", "events/s"]);
    for (way, rates) in ["one queue, straight", "one queue, through bucketsieve", "eight queues, through bucketsieve"]
        .iter()
        .zip(&rates)
    {
        println!("| {way} | {} |", spread(rates, 0));
    }
    report.at_least("eight queues through bucketsieve, over one straight", median(&rates[2]) / median(&rates[0]), 0.8);
    let (beside, alone) = runtime().block_on(beside_a_flood());
    println!("\nThe longest wait of a bucket on another queue: {beside:.0} ms beside a flood, {alone:.0} ms after it");
    report.at_most("ms that a flood delays a bucket on another queue", beside - alone, 1000.0);
}

/// `None` is one queue straight to the receiver. The clock runs from the first arrival to the last.
async fn drain(queues: Option<usize>) -> f64 {
    let Setup { server: _server, tenant, hook } = Setup::new(FILTERS[0]).await;
    let arrivals = Arrivals::expect(&hook, EVENTS);
    let url = queues.map_or_else(|| hook.url(), |_| format!("{}/v1/ingest", tenant.minio.url));
    let queues = queues.unwrap_or(1);
    let _minio = OpenMinio::start(filled(queues), queues, &url, &tenant.minio.token).await;
    let (first, last) = arrivals.span().await;
    EVENTS as f64 / (last - first).as_secs_f64()
}

/// One queue works off a flood, while a bucket on another gets an upload now and then. MinIO looks into an idle queue only
/// every 3 s, so this returns the longest wait both during the flood and after it.
async fn beside_a_flood() -> (f64, f64) {
    let Setup { server: _server, tenant, hook } = Setup::new(FILTERS[0]).await;
    hook.reply(|_| Reply::Forget);
    let quiet = Receiver::start().await;
    tenant.put("/targets/quiet", quiet.target()).await.ok();
    tenant.rule("quiet", json!({"bucket": "quiet", "target": "quiet"})).await.ok();
    let minio =
        OpenMinio::start(filled(1), QUEUES, &format!("{}/v1/ingest", tenant.minio.url), &tenant.minio.token).await;
    minio.make_bucket("quiet").await;
    minio.sh(&format!("mc event add store/quiet {} --event put", OpenMinio::arn(1))).await;
    let mut count = 0;
    let mut wait = async || {
        tokio::time::sleep(Duration::from_millis(100)).await;
        minio.upload(&format!("quiet/{count}"), 1).await;
        let uploaded = Instant::now();
        count += 1;
        milliseconds(quiet.wait_for(count).await[count - 1].at.saturating_duration_since(uploaded))
    };
    let mut beside = Vec::new();
    while (hook.requests() as u64) < EVENTS {
        beside.push(wait().await);
    }
    assert!(beside.len() > 3, "the flood was over too soon");
    let alone = [wait().await, wait().await, wait().await];
    (percentile(&beside, 100), percentile(&alone, 100))
}

/// `SYNC_OBJECTS` changes the size of the bucket.
pub fn sync(report: &mut Report) {
    let objects = std::env::var("SYNC_OBJECTS").map_or(1_000_000, |count| count.parse().unwrap());
    runtime().block_on(async {
        let Setup { server, tenant, hook } = Setup::new(FILTERS[0]).await;
        let minio = OpenMinio::feeding(&tenant.minio, 0).await;
        minio.make_bucket("photos").await;
        multiply(&minio, objects).await;
        tenant.put("/sources/minio", minio.source()).await.ok();
        hook.reply(|_| Reply::Forget);
        let redis = Node::start("replicated", "redis", &[]).await;

        let anonymous = list(&minio, objects, &[]).await;
        let alone = list(&minio, objects, &SIGNED).await;

        head(&["objects", "a second", "peak MiB after a tenth", "at the end"]);
        println!("| {objects} listed without a credential | {anonymous:.0} | | |");
        println!("| listed with the sync's credential | {alone:.0} | | |");
        let mirror = json!({"kind": "redis", "url": redis.url(), "key": "a", "format": "mirror"});
        for (name, target) in [("a Redis mirror", mirror), ("a webhook", hook.target())] {
            tenant.put("/targets/out", target).await.ok();
            let start = Instant::now();
            tenant.post("/targets/out/sync", json!({"source": "minio", "bucket": "photos"})).await.ok();
            listed(&tenant, objects / 10).await;
            let early_mib = server.process.peak_mib();
            listed(&tenant, objects).await;
            tenant.drained("out").await;
            let synced = objects as f64 / start.elapsed().as_secs_f64();
            println!("| synced to {name} | {synced:.0} | {early_mib} | {} |", server.process.peak_mib());
            report.at_least(&format!("the rate of a sync to {name}, over that of listing alone"), synced / alone, 0.5);
        }
        assert_eq!([redis.ask("HLEN a").await, hook.requests() as u64], [objects; 2]);
    });
}

async fn listed(tenant: &Tenant, objects: u64) {
    loop {
        let status: Value = tenant.get("/targets/out/sync").await.ok();
        assert_ne!(status["state"], "failed", "{status}");
        if status["listed"].as_u64() >= Some(objects) {
            return;
        }
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
}

/// Uploading them would take a quarter of an hour. MinIO keeps a small object as one file, which is linked for the others.
async fn multiply(minio: &OpenMinio, objects: u64) {
    const IN_A_FOLDER: u64 = 1000;
    for folder in 0..objects / IN_A_FOLDER {
        minio.upload(&format!("photos/{folder:04}/0000"), 1).await;
        let path = minio.data_dir().join(format!("photos/{folder:04}"));
        for number in 1..IN_A_FOLDER {
            let object = path.join(format!("{number:04}"));
            std::fs::create_dir(&object).unwrap();
            std::fs::hard_link(path.join("0000/xl.meta"), object.join("xl.meta")).unwrap();
        }
    }
    rustix::fs::sync();
}

/// Returns the objects a second. It does nothing with a page but find the next, and the start of curl is not counted.
async fn list(minio: &OpenMinio, objects: u64, options: &[&str]) -> f64 {
    let mut token = String::new();
    let mut listed = 0;
    let mut seconds = 0.0;
    loop {
        // curl signs the query as it is given, so the parameters are in canonical order.
        let url = format!("{}/photos?{token}list-type=2&metadata=true", minio.s3.url);
        let mut curl = tokio::process::Command::new("curl");
        curl.args(["--silent", "--fail", "--noproxy", "*", "--write-out", "%{stderr}%{time_total}", &url]);
        let output = curl.args(options).output().await.unwrap();
        assert!(output.status.success(), "curl: {}", output.status);
        seconds += str::from_utf8(&output.stderr).unwrap().parse::<f64>().unwrap();
        let page = str::from_utf8(&output.stdout).unwrap();
        listed += page.matches("<Key>").count() as u64;
        let Some((_, rest)) = page.split_once("<NextContinuationToken>") else { break };
        let next = rest.split_once('<').unwrap().0;
        token =
            format!("continuation-token={}&", String::from_iter(url::form_urlencoded::byte_serialize(next.as_bytes())));
    }
    assert_eq!(listed, objects);
    objects as f64 / seconds
}

/// How a store with many buckets is kept subscribed.
pub fn buckets(report: &mut Report) {
    const BUCKETS: u64 = 10_000;
    runtime().block_on(async {
        let Setup { server: _server, tenant, hook } = Setup::new(FILTERS[0]).await;
        let minio = OpenMinio::feeding(&tenant.minio, QUEUES).await;
        minio.sh(&format!("seq -f store/team-%05g {BUCKETS} | xargs -n 1000 -P 2 mc mb --quiet")).await;
        tenant.rule("all", json!({"bucket": "team-*"})).await.ok();
        let start = Instant::now();
        tenant.put("/sources/minio", minio.subscribing_source()).await.ok();
        let mut delays = Vec::new();
        while tenant.get("/sources/minio/status").await.ok()["subscribed"].as_u64() < Some(BUCKETS) {
            let bucket = format!("team-new-{}", delays.len());
            let made = Instant::now();
            minio.sh(&format!("mc mb store/{bucket}; echo x | mc pipe store/{bucket}/a")).await;
            eventually("the object", async || hook.keys().contains(&format!("{bucket}/a")).then_some(())).await;
            delays.push(made.elapsed().as_secs_f64());
            tokio::time::sleep(Duration::from_secs(5)).await;
        }
        head(&["buckets", "seconds until all are subscribed", "seconds until a new bucket's object arrives meanwhile"]);
        println!("| {BUCKETS} | {:.0} | {} |", start.elapsed().as_secs_f64(), spread(&delays, 1));
        report.at_most("seconds until a new bucket's object arrives", delays.iter().copied().fold(0.0, f64::max), 10.0);
    });
}
