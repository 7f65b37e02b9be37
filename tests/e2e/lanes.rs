//! Lanes in bad weather: many failures at once, edits and pauses. The simulator checks how soon things happen.

use std::time::{Duration, Instant};

use bucketsieve_tests::{
    Receiver, Reply, Server, Tenant, assert_mentions,
    events::{put, with},
    eventually,
};
use serde_json::json;

/// Posts an event for each of `count` objects whose keys start with `prefix`.
async fn post(tenant: &Tenant, prefix: &str, count: usize) {
    for first in (0..count).step_by(1000) {
        tenant.send((first..count.min(first + 1000)).map(|number| put(&format!("{prefix}{number}")))).await;
    }
}

fn answer_bad_objects_with(hook: &Receiver, reply: Reply) {
    hook.reply(move |got| if got.key().starts_with("photos/bad") { reply } else { Reply::Status(200) });
}

#[tokio::test]
async fn good_events_pass_a_thousand_that_fail_or_hang_also_after_a_restart() {
    for reply in [Reply::Status(500), Reply::Never] {
        let mut server = Server::start().await;
        let hook = Receiver::start().await;
        let tenant = server.tenant().await;
        answer_bad_objects_with(&hook, reply);
        tenant.route(with(hook.target(), json!({"timeout_seconds": 5})), json!([])).await;
        post(&tenant, "bad", 1000).await;
        post(&tenant, "good", 100).await;
        hook.wait_for(100).await;

        server.restart().await;
        tenant.reconnected().send([put("new")]).await;
        eventually("the new event", async || hook.keys().contains(&"photos/new".to_owned()).then_some(())).await;
        assert_eq!(tenant.reconnected().status("out").await["dead_letters"], 0);
    }
}

#[tokio::test]
async fn a_target_that_rejects_everything_costs_twenty_messages_and_shows_as_down() {
    let server = Server::start().await;
    let hook = Receiver::start().await;
    let tenant = server.tenant().await;
    hook.reply(|_| Reply::Status(400));
    tenant.route(hook.target(), json!([])).await;
    post(&tenant, "k", 500).await;
    let status = eventually("every message to be tried", async || {
        Some(tenant.status("out").await).filter(|status| status["failing"] == 480 && status["backlog"] == 480)
    })
    .await;
    assert_eq!((&status["state"], &status["dead_letters"]), (&json!("down"), &json!(20)));
    assert_mentions(&status["last_error"], &["400"]);

    hook.reply(|_| Reply::Status(200));
    tenant.drained("out").await;
    assert_eq!(tenant.post("/dead-letters/replay", json!({"rule": "all"})).await.ok()["replayed"], 20);
    hook.wait_for(500).await;
}

#[tokio::test]
async fn bad_messages_beyond_the_twentieth_end_as_dead_letters_once_another_is_confirmed() {
    let server = Server::start().await;
    let hook = Receiver::start().await;
    let tenant = server.tenant().await;
    answer_bad_objects_with(&hook, Reply::Status(400));
    tenant.route(hook.target(), json!([])).await;
    post(&tenant, "bad", 100).await;
    eventually("80 to wait", async || (tenant.status("out").await["failing"] == 80).then_some(())).await;
    eventually("all to be given up", async || {
        tenant.send([put("good")]).await;
        (tenant.status("out").await["dead_letters"] == 100).then_some(())
    })
    .await;
}

#[tokio::test]
async fn a_rate_limit_makes_no_dead_letters() {
    let server = Server::start().await;
    let hook = Receiver::start().await;
    let tenant = server.tenant().await;
    let mut room_at = Instant::now();
    hook.reply(move |got| {
        if got.at < room_at {
            return Reply::Status(429);
        }
        room_at = got.at + Duration::from_millis(10);
        Reply::Status(200)
    });
    tenant.route(with(hook.target(), json!({"max_attempts": 1})), json!([])).await;
    post(&tenant, "k", 200).await;
    tenant.drained("out").await;
    assert_eq!((hook.taken().len(), tenant.dead_letters().await.len()), (200, 0));
}

#[tokio::test]
async fn a_corrected_url_takes_effect_while_sends_to_the_old_one_hang() {
    let server = Server::start().await;
    let wrong = Receiver::start().await;
    let right = Receiver::start().await;
    let tenant = server.tenant().await;
    wrong.reply(|_| Reply::Never);
    let patient = json!({"timeout_seconds": 600, "concurrency": 1});
    tenant.route(with(wrong.target(), patient.clone()), json!([])).await;
    post(&tenant, "k", 50).await;
    wrong.wait_for_requests(1).await;
    tenant.put("/targets/out", with(right.target(), patient)).await.ok();
    right.wait_for(50).await;
}

#[tokio::test]
async fn a_paused_lane_stops_running_until_it_is_resumed() {
    let server = Server::start().await;
    let hook = Receiver::start().await;
    let tenant = server.tenant().await;
    hook.reply(|_| Reply::Status(401));
    tenant.route(hook.target(), json!([])).await;
    post(&tenant, "k", 10).await;
    tenant.down("out", "401").await;
    assert_eq!(server.metric("lanes_running").await, 1.0);

    tenant.act("pause", json!({})).await;
    eventually("no running lane", async || (server.metric("lanes_running").await == 0.0).then_some(())).await;
    post(&tenant, "later", 10).await;
    hook.reply(|_| Reply::Status(200));
    tenant.act("resume", json!({})).await;
    hook.wait_for(20).await;
}

#[tokio::test]
async fn a_flapping_target_does_not_flood_the_log() {
    let server = Server::start().await;
    let hook = Receiver::start().await;
    let tenant = server.tenant().await;
    let mut rng = fastrand::Rng::with_seed(3);
    hook.reply(move |_| Reply::Status(if rng.u8(..4) == 0 { 500 } else { 200 }));
    tenant.route(hook.target(), json!([])).await;
    let started = Instant::now();
    post(&tenant, "k", 2000).await;
    tenant.drained("out").await;
    let warnings = server.process.log().matches("delivery is failing").count() as u64;
    assert!((1..=1 + started.elapsed().as_secs() / 60).contains(&warnings), "{warnings} warnings");
}
