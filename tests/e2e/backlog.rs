//! What a tenant can do with a backlog and with dead letters.

use bucketsieve_tests::{
    Receiver, Reply, Server, assert_mentions,
    events::{bulky, delete, put, with},
    eventually, guests,
};
use serde_json::{Value, json};

fn tally(replayed: u64, no_rule: u64, no_room: u64) -> Value {
    let because = if no_rule > 0 { json!({"no_rule": no_rule}) } else { json!({}) };
    json!({"replayed": replayed, "skipped": no_rule, "skipped_because": because, "no_room": no_room})
}

#[tokio::test]
async fn a_pause_outlasts_an_edit_and_a_restart() {
    let mut server = Server::start().await;
    let hook = Receiver::start().await;
    let tenant = server.tenant().await;
    tenant.route(hook.target(), json!([])).await;
    assert_eq!(tenant.act("pause", json!({})).await["state"], "paused");
    tenant.send([put("a"), put("b")]).await;
    tenant.put("/targets/out", with(hook.target(), json!({"timeout_seconds": 9}))).await.ok();
    server.restart().await;
    assert_eq!(tenant.act("test", json!({})).await["ok"], true);
    let status = tenant.status("out").await;
    assert_eq!((&status["state"], &status["backlog"], hook.taken().len()), (&json!("paused"), &json!(2), 1));

    tenant.act("resume", json!({})).await;
    hook.wait_for(3).await;
}

#[tokio::test]
async fn a_purge_drops_what_waits_even_while_a_send_hangs() {
    let server = Server::start().await;
    let hook = Receiver::start().await;
    let tenant = server.tenant().await;
    hook.reply(|_| Reply::Never);
    tenant.route(with(hook.target(), json!({"timeout_seconds": 600, "concurrency": 1})), json!([])).await;
    tenant.send((0..2500).map(|number| put(&format!("k{}", number % 100)))).await;
    hook.wait_for_requests(1).await;
    assert_eq!(tenant.act("purge", json!({})).await["purged"], 2500);
    assert_eq!(tenant.trace("k0").await["rules"][0]["outcome"], "purged");

    hook.reply(|_| Reply::Status(200));
    tenant.send([put("after")]).await;
    tenant.drained("out").await;
    assert_eq!(hook.keys(), ["photos/after"]);
}

#[tokio::test]
async fn a_requeue_moves_the_backlog_to_the_current_revision() {
    let server = Server::start().await;
    let mut hook = Receiver::closed();
    let tenant = server.tenant().await;
    tenant.upload("old", guests::emitting("old")).await.ok();
    tenant.upload("new", guests::emitting("new")).await.ok();
    tenant.put("/targets/out", hook.target()).await.ok();
    for rule in ["edited", "deleted"] {
        tenant.rule(rule, json!({"prefix": rule, "filters": [{"module": "old"}]})).await.ok();
    }
    tenant.send([put("edited"), put("edited"), put("deleted")]).await;
    tenant.rule("edited", json!({"prefix": "edited", "filters": [{"module": "new"}]})).await.ok();
    tenant.delete("/rules/deleted").await.ok();
    assert_eq!(
        [tenant.act("requeue", json!({})).await, tenant.act("requeue", json!({})).await],
        [2, 0].map(|count| json!({"requeued": count}))
    );

    hook.open().await;
    let mut bodies: Vec<_> = hook.wait_for(3).await.into_iter().map(|got| got.body).collect();
    bodies.sort();
    assert_eq!(bodies, ["new", "new", "old"]);
}

#[tokio::test]
async fn a_replay_sends_recent_events_again_in_order_under_new_ids() {
    let server = Server::start().await;
    let hook = Receiver::start().await;
    let tenant = server.tenant().await;
    tenant.send([put("before the rule")]).await;
    tenant.route(with(hook.target(), json!({"concurrency": 1})), json!([])).await;
    tenant.send([put("a"), delete("a")]).await;
    let first = hook.wait_for(2).await;
    let since = tenant.trace("a").await["received_at"].take();

    assert_eq!(tenant.act("replay", json!({"since": since, "rule": "all"})).await, tally(2, 0, 0));
    for (again, first) in hook.wait_for(4).await[2..].iter().zip(&first) {
        assert!(again.body == first.body && again.header("webhook-id") != first.header("webhook-id"));
    }
    assert!(tenant.trace("a").await["replay_of"].is_u64());
    assert_eq!(tenant.act("replay", json!({"until": "2001-01-01T00:00:00Z"})).await, tally(0, 0, 0));
    assert_eq!(tenant.act("replay", json!({})).await, tally(3, 0, 0), "a replay is not replayed");
    assert_eq!(tenant.get("/sources/native/status").await.ok()["accepted"], 3);
    tenant.post("/targets/out/replay", json!({"rule": "al"})).await.refused(422, &["did you mean `all`"]);
}

#[tokio::test]
async fn a_replay_sends_all_of_a_full_journal_and_leaves_it_for_the_next() {
    let server = Server::start().await;
    let hook = Receiver::start().await;
    let tenant = server.tenant_with("acme", json!({"journal_bytes": 300_000})).await;
    for part in 0..20 {
        tenant.send((0..50).map(|number| put(&format!("{part}-{number}")))).await;
    }
    let originals = async || {
        let traces = tenant.items("/events?limit=1000").await;
        Vec::from_iter(traces.iter().filter(|trace| trace["replay_of"].is_null()).map(|trace| trace["id"].clone()))
    };
    let held = originals().await;
    assert!((100..500).contains(&held.len()), "{}", held.len());
    tenant.put("/targets/out", hook.target()).await.ok();
    for rule in ["a", "b", "c"] {
        tenant.upload(rule, guests::emitting(rule)).await.ok();
        tenant.rule(rule, json!({"filters": [{"module": rule}]})).await.ok();
    }
    for round in 1..=2 {
        assert_eq!(tenant.act("replay", json!({})).await, tally(3 * held.len() as u64, 0, 0));
        hook.wait_for(round * 3 * held.len()).await;
    }
    tenant.drained("out").await;
    assert_eq!(originals().await, held);
}

#[tokio::test]
async fn dead_letters_are_inspected_and_replayed_under_the_mended_rule() {
    let server = Server::start().await;
    let hook = Receiver::start().await;
    let tenant = server.tenant_with("acme", json!({"backlog_bytes": 2000})).await;
    hook.reply(|got| Reply::Status(if got.body == "wrong" { 400 } else { 200 }));
    tenant.upload("wrong", guests::filter("(call $log (i32.const 1) «here goes») (call $emit «wrong»)")).await.ok();
    tenant.route(hook.target(), json!([{"module": "wrong"}])).await;
    tenant.send([put("a"), put("b"), put("c")]).await;
    tenant.drained("out").await;

    let letters = tenant.dead_letters().await;
    let path = format!("/dead-letters/{}", letters[1]["id"]);
    assert_eq!(tenant.get(&path).await.ok(), letters[1]);
    assert_mentions(&letters[1], &["400 Bad Request: as told", "here goes", "s3:ObjectCreated:Put"]);
    server.tenant_with("other", json!({})).await.get(&path).await.refused(404, &["no dead letter"]);

    tenant.delete("/rules/all").await.ok();
    assert_eq!(tenant.post("/dead-letters/replay", json!({})).await.ok(), tally(0, 3, 0));
    tenant.rule("all", json!({})).await.ok();
    assert_eq!(tenant.post("/dead-letters/replay", json!({})).await.ok(), tally(2, 0, 1));
    tenant.drained("out").await;
    assert_eq!(tenant.post("/dead-letters/replay", json!({"rule": "all"})).await.ok(), tally(1, 0, 0));
    for got in hook.wait_for(3).await {
        let letter = letters.iter().find(|letter| letter["delivery_id"] == got.header("webhook-id")).unwrap();
        assert_eq!(letter["body"].as_str().unwrap(), got.body);
    }
    tenant.get(&path).await.refused(404, &[]);
}

#[tokio::test]
async fn the_data_file_shrinks_after_a_backlog_drains() {
    let server = Server::on_sqlite().await;
    let mut hook = Receiver::closed();
    let tenant = server.tenant_with("acme", json!({"journal_bytes": 100_000})).await;
    hook.reply(|_| Reply::Forget);
    tenant.route(hook.target(), json!([])).await;
    for part in 0..10 {
        tenant.send((0..50).map(|number| bulky(&format!("{part}-{number}"), 100_000))).await;
    }
    let size = || server.data_dir().join("bucketsieve.db").metadata().unwrap().len();
    // The events reach this file only with a checkpoint, which the answer to a POST does not wait for.
    eventually("a large file", async || (size() > 30 << 20).then_some(())).await;
    hook.open().await;
    tenant.drained("out").await;
    eventually("a small file", async || (size() < 3 << 20).then_some(())).await;
}
