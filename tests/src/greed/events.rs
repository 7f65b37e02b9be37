//! Tenants whose events take all they can.

use std::io::Write;

use bytes::Bytes;
use flate2::{Compression, write::GzEncoder};
use futures_util::future::join_all;
use serde_json::{Value, json};
use tokio::time::Instant;

use super::{Greedy, assert_come_back, patiently, until_refused, zeros};
use crate::{
    Receiver, Reply,
    events::{bulky, put, with},
    eventually, guests,
};

/// Globs that no index rules out and that take every step on the longest keys.
pub async fn costly_globs(greedy: &Greedy) {
    greedy.lower(json!({"match_cost": 5000})).await;
    // With its end, each costs 250.
    let fields = |_| json!({"glob": format!("**[ab]{}[xy]", "?".repeat(239))});
    let rules = greedy.limit("match_cost").await / 250;
    greedy.fan_out(1, greedy.hanging.target(), rules, fields).await.ok();
    greedy.rule("r0", json!({"target": "t0", "prefix": "x".repeat(250)})).await.refused(409, &["`match_cost`"]);

    let post = async |connection: usize| {
        let key = |number: usize| format!("{connection}-{number}-{}", "ab".repeat(2000));
        greedy.send((0..greedy.pick(2, 7)).map(|number| put(&key(number)))).await;
    };
    join_all((0..greedy.pick(2, 16)).map(post)).await;
    assert_eq!(greedy.trace("none").await, Value::Null);
    assert_eq!(greedy.items("/events?limit=1").await[0]["rules"].as_array().unwrap().len(), rules);
    assert_eq!(greedy.status("t0").await["backlog"], 0);
}

/// Small POSTs whose every event matches every rule.
pub async fn wide_posts(greedy: &Greedy) {
    // The default would take 17 million deliveries for each tenant.
    greedy.configure(json!({"limits": {"total_backlog_bytes": greedy.pick("1MB", "100MB")}})).await;
    greedy.upload("keep", guests::filter("(call $keep)")).await.ok();
    let (targets, rules, events) = greedy.pick((10, 50, 100), (100, 1000, 1000));
    let fields = |number: usize| json!({"filters": [{"module": "keep", "params": number}]});
    greedy.fan_out(targets, greedy.hanging.target(), rules, fields).await.ok();
    let body = |round: usize| json!(Vec::from_iter((0..events).map(|number| put(&format!("{round}-{number}")))));
    let (posted, refusal) =
        until_refused(3, async |round| patiently(async || greedy.native.ingest(body(round)).await).await).await;
    assert_come_back(&refusal, 503, "total_backlog_bytes");
    assert_eq!(posted, 1);
    for target in ["t0", "t9"] {
        assert_eq!(greedy.status(target).await["backlog"], rules / targets * events);
    }

    // What waits for a deleted target turns into dead letters.
    greedy
        .post(
            "/apply",
            json!({"modules": {"keep": {"sha256": greedy.get("/modules/keep").await.ok()["sha256"]}}, "prune": true}),
        )
        .await
        .ok();
    let has_any = async || {
        patiently(async || greedy.get("/dead-letters?limit=1").await).await.ok()["items"][0].as_object().map(drop)
    };
    eventually("dead letters", has_any).await;
}

/// The largest bodies, of large records and of tiny ones.
pub async fn large_posts(greedy: &Greedy) {
    let limits =
        greedy.pick(json!({"backlog_bytes": "3MB", "journal_bytes": "1MB"}), json!({"backlog_bytes": "100MB"}));
    greedy.configure(json!({"limits": limits})).await;
    greedy.fan_out(1, greedy.hanging.target(), 1, |_| json!({})).await.ok();
    let in_path = greedy.native.with_token("");
    let path = format!("/v1/ingest/{}", greedy.native.token);
    let post = async |body: Bytes| patiently(async || in_path.call("POST", &path, body.clone()).await).await;

    post(zeros(greedy.pick(1 << 19, 8 << 20)).into()).await.refused(400, &["100000 records"]);
    let tiny = greedy.pick(1000, 100_000);
    assert_eq!(post(zeros(2 * tiny + 2).into()).await.ok()["invalid"], tiny);
    let mut packed = GzEncoder::new(Vec::new(), Compression::fast());
    (0..tiny).for_each(|number| write!(packed, r#"{{"event":"put","bucket":"b","key":"{number}"}}"#).unwrap());
    assert_eq!(post(packed.finish().unwrap().into()).await.ok()["accepted"], tiny);
    let flood = async |_| assert_eq!(post(zeros(greedy.pick(200, 8000)).into()).await.status, 200);
    join_all((0..greedy.pick(8, 64)).map(flood)).await;

    let records = greedy.pick(10, 40);
    let large =
        Bytes::from(json!(Vec::from_iter((0..records).map(|number| bulky(&number.to_string(), 200_000)))).to_string());
    let (posted, refusal) = until_refused(20, async |_| post(large.clone()).await).await;
    assert_come_back(&refusal, 503, "backlog_bytes");
    let status = greedy.status("t0").await;
    assert_eq!(status["backlog"], posted * records);
    assert!(status["backlog_bytes"].as_u64().unwrap() as usize <= greedy.limit("backlog_bytes").await);

    let newest = patiently(async || greedy.get("/events?limit=1000").await).await.ok();
    assert!(newest["items"].as_array().unwrap().len() < 25, "an answer holds 4 MiB");
    greedy.configure(json!({"limits": {"journal_seconds": 0}})).await;
    eventually("an empty journal", async || {
        patiently(async || greedy.get("/events?limit=1").await).await.ok()["items"][0].is_null().then_some(())
    })
    .await;
}

/// Large events that all fail, and are replayed again and again.
pub async fn dead_letters(greedy: &Greedy) {
    greedy.lower(json!({"dead_letter_bytes": "1MB"})).await;
    greedy.upload("fail", guests::filter("(call $fail «no»)")).await.ok();
    let (rules, events) = greedy.pick((4, 4), (50, 30));
    let fields = |number: usize| json!({"filters": [{"module": "fail", "params": number}]});
    greedy.fan_out(1, greedy.hanging.target(), rules, fields).await.ok();
    let body = json!(Vec::from_iter((0..events).map(|number| bulky(&number.to_string(), 200_000))));
    patiently(async || greedy.native.ingest(&body).await).await.ok();
    greedy.drained("t0").await;
    let kept = greedy.status("t0").await["dead_letters"].as_u64().unwrap() as usize;
    assert_eq!(kept, greedy.limit("dead_letter_bytes").await / 200_900);

    assert_eq!(greedy.post("/dead-letters/replay", json!({})).await.ok()["replayed"], kept);
    assert_eq!(greedy.post("/targets/t0/replay", json!({})).await.ok()["replayed"], rules * events);
    greedy.drained("t0").await;
    assert_eq!(greedy.post("/dead-letters/purge", json!({})).await.ok()["purged"], kept);
    let erased = greedy.post("/erase", json!({"bucket": "photos", "prefix": ""})).await.ok();
    assert!(erased["events"].as_u64().unwrap() as usize >= events, "{erased}");
}

/// Posts as fast as it can, first with no limit on its rates and then with both.
pub async fn floods(greedy: &Greedy) {
    const RATE: usize = 20;
    let hook = Receiver::start().await;
    hook.reply(|_| Reply::Forget);
    greedy.fan_out(3, with(hook.target(), json!({"concurrency": 4})), 3, |_| json!({})).await.ok();
    let (connections, each) = greedy.pick((4, 2), (32, 100));
    let flood = async |connection: usize| {
        for number in 0..each {
            greedy.send([put(&format!("{connection}-{number}"))]).await;
        }
    };
    join_all((0..connections).map(flood)).await;
    let before = 3 * connections * each;
    hook.wait_for_requests(before).await;

    let started = Instant::now();
    greedy.configure(json!({"limits": {"events_per_second": 2, "deliveries_per_second": RATE}})).await;
    greedy.send((0..RATE).map(|number| put(&number.to_string()))).await;
    assert_come_back(&greedy.native.ingest(put("more")).await, 429, "events_per_second");
    hook.wait_for_requests(before + 3 * RATE).await;
    // One second's worth may go at once.
    assert!(started.elapsed().as_secs_f64() >= 2.0);
}
