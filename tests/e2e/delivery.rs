//! Lanes: order, retries, outages and dead letters. The receiver injects the faults.

use std::time::{Duration, Instant};

use bucketsieve_tests::{
    Receiver, Reply, Server, Tenant, assert_mentions,
    events::{numbered, put, with},
    eventually, guests,
};
use serde_json::{Value, json};

use crate::contract::assert_complete_and_ordered;

fn records(hook: &Receiver) -> Vec<Value> {
    hook.taken().iter().map(|got| got.json()["Records"][0].take()).collect()
}

async fn post_numbered(tenant: &Tenant, count: u64, objects: u64) {
    tenant.send((0..count).map(|number| numbered(put(&format!("k{}", number % objects)), number))).await;
}

#[tokio::test]
async fn random_failures_do_not_disturb_the_order_of_an_object() {
    let server = Server::start().await;
    let hook = Receiver::start().await;
    let tenant = server.tenant().await;
    let mut rng = fastrand::Rng::with_seed(7);
    hook.reply(move |_| Reply::Status(*rng.choice(&[200, 200, 200, 200, 200, 200, 204, 202, 500, 503]).unwrap()));
    tenant.route(hook.target(), json!([])).await;
    post_numbered(&tenant, 400, 10).await;
    tenant.drained("out").await;
    assert_complete_and_ordered(records(&hook), 400);
}

#[tokio::test]
async fn an_outage_dead_letters_nothing() {
    for status in [500, 503, 401] {
        let server = Server::start().await;
        let hook = Receiver::start().await;
        let tenant = server.tenant().await;
        hook.reply(move |_| Reply::Status(status));
        tenant.route(with(hook.target(), json!({"max_attempts": 1, "concurrency": 1})), json!([])).await;
        post_numbered(&tenant, 6, 2).await;
        hook.wait_for_requests(6).await;
        assert_eq!(tenant.down("out", &status.to_string()).await["backlog"], 6);

        hook.reply(|_| Reply::Status(200));
        tenant.drained("out").await;
        assert_complete_and_ordered(records(&hook), 6);
    }
}

#[tokio::test]
async fn a_bad_message_holds_back_only_its_own_successors_and_ends_as_a_dead_letter() {
    let server = Server::start().await;
    let hook = Receiver::start().await;
    let tenant = server.tenant().await;
    hook.reply(|got| Reply::Status(if got.json()["Records"][0]["s3"]["object"]["eTag"] == "bad" { 500 } else { 200 }));
    tenant.route(with(hook.target(), json!({"max_attempts": 3})), json!([])).await;
    tenant.send([with(put("stuck"), json!({"etag": "bad"})), put("stuck")]).await;

    let letter = eventually("a dead letter", async || {
        tenant.send([put("other")]).await;
        tenant.dead_letters().await.pop()
    })
    .await;
    assert_eq!((&letter["reason_code"], &letter["attempts"]), (&json!("max_attempts"), &json!(3)));
    assert_mentions(&letter["reason"], &["500"]);
    tenant.drained("out").await;
    let keys = hook.keys();
    assert_eq!((&*keys[0], keys.iter().filter(|key| *key == "photos/stuck").count()), ("photos/other", 1));
}

#[tokio::test]
async fn a_hanging_target_holds_up_neither_ingest_nor_other_targets() {
    let server = Server::start().await;
    let hanging = Receiver::start().await;
    let healthy = Receiver::start().await;
    let tenant = server.tenant().await;
    hanging.reply(|_| Reply::Never);
    tenant.route(with(hanging.target(), json!({"timeout_seconds": 600})), json!([])).await;
    tenant.put("/targets/healthy", healthy.target()).await.ok();
    tenant.rule("healthy", json!({"target": "healthy"})).await.ok();
    post_numbered(&tenant, 200, 200).await;
    healthy.wait_for(200).await;
    assert_eq!(tenant.status("out").await["backlog"], 200);
}

#[tokio::test]
async fn a_backlog_keeps_the_filters_that_it_was_accepted_under() {
    let mut server = Server::start().await;
    let mut hook = Receiver::closed();
    let tenant = server.tenant().await;
    tenant.upload("say", guests::emitting("one")).await.ok();
    tenant.route(hook.target(), json!([{"module": "say"}])).await;
    tenant.send([put("a")]).await;
    tenant.upload("say", guests::emitting("two")).await.ok();
    tenant.send([put("a")]).await;
    tenant.rule("all", json!({"filters": [{"module": "say"}]})).await.ok();
    tenant.send([put("a")]).await;
    tenant.delete("/rules/all").await.ok();
    tenant.delete("/modules/say").await.ok();

    std::fs::remove_dir_all(server.data_dir().join("compiled")).unwrap();
    server.restart().await;
    hook.open().await;
    assert_eq!(hook.wait_for(3).await.into_iter().map(|got| got.body).collect::<Vec<_>>(), ["one", "one", "two"]);
}

#[tokio::test]
async fn a_disabled_target_or_a_suspended_tenant_holds_the_backlog() {
    let server = Server::start().await;
    let mut hook = Receiver::closed();
    let tenant = server.tenant().await;
    tenant.route(hook.target(), json!([])).await;
    tenant.send([put("queued")]).await;
    tenant.put("/targets/out", json!({"kind": "webhook", "enabled": false})).await.ok();
    tenant.send([put("unmatched")]).await;
    let status = tenant.status("out").await;
    assert_eq!((&status["state"], &status["backlog"]), (&json!("paused"), &json!(1)));

    let admin = server.admin.under("/v1/tenants/acme");
    admin.put("", json!({"trusted": true, "suspended": true})).await.ok();
    admin.put("/targets/out", hook.target()).await.ok();
    assert_eq!(admin.get("/targets/out/status").await.ok()["state"], "paused");
    tenant.get("/rules").await.refused(403, &["suspended"]);
    tenant.native.ingest(put("refused")).await.refused(403, &["suspended"]);

    hook.open().await;
    admin.put("", json!({"trusted": true})).await.ok();
    tenant.drained("out").await;
    assert_eq!(hook.keys(), ["photos/queued"]);
}

#[tokio::test]
async fn what_is_too_old_or_has_lost_its_target_becomes_dead_letters() {
    let server = Server::start().await;
    let tenant = server.tenant().await;
    tenant.route(with(Receiver::closed().target(), json!({"max_age_seconds": 1})), json!([])).await;
    post_numbered(&tenant, 30, 10).await;
    tenant.drained("out").await;

    tenant.put("/targets/out", json!({"kind": "webhook"})).await.ok();
    tenant.send([put("orphan")]).await;
    tenant.delete("/rules/all").await.ok();
    tenant.delete("/targets/out").await.ok();
    let letters =
        eventually("31 dead letters", async || Some(tenant.dead_letters().await).filter(|letters| letters.len() == 31))
            .await;
    assert!(letters[..30].iter().all(|letter| letter["reason_code"] == "max_age"));
    assert_mentions(&letters[29]["reason"], &["cannot connect"]);
    assert_eq!(letters[30]["reason_code"], "target_deleted");

    let page = tenant.get("/dead-letters?target=out&limit=30").await.ok();
    let rest = tenant.get(&format!("/dead-letters?after={}", page["next"].as_str().unwrap())).await.ok();
    assert_eq!((&rest["items"], &rest["next"]), (&json!([letters[30]]), &Value::Null));
    for (which, purged) in [(json!({"rule": "other"}), 0), (json!({"ids": [letters[0]["id"]]}), 1), (json!({}), 30)] {
        assert_eq!(tenant.post("/dead-letters/purge", which).await.ok()["purged"], purged);
    }
}

#[tokio::test]
async fn rules_with_the_same_target_and_filters_deliver_once() {
    let server = Server::start().await;
    let hook = Receiver::start().await;
    let tenant = server.tenant().await;
    tenant.upload("say", guests::emitting("filtered")).await.ok();
    tenant.route(hook.target(), json!([])).await;
    tenant.rule("again", json!({"bucket": "ph*", "suffix": ".jpg"})).await.ok();
    tenant.rule("filtered", json!({"filters": [{"module": "say"}]})).await.ok();
    tenant.send([put("a.jpg")]).await;
    tenant.drained("out").await;
    let [plain, filtered] = &hook.taken()[..] else { panic!("expected two deliveries") };
    assert_eq!((&*plain.key(), &*filtered.body), ("photos/a.jpg", &b"filtered"[..]));
    assert_ne!(plain.header("webhook-id"), filtered.header("webhook-id"));
}

#[tokio::test]
async fn an_object_with_100_000_successors_holds_back_no_other() {
    let server = Server::start().await;
    let hook = Receiver::start().await;
    let tenant = server.tenant().await;
    // A 503 also claims an outage.
    hook.reply(|got| Reply::Status(if got.key() == "photos/stuck" { 503 } else { 200 }));
    tenant.route(with(hook.target(), json!({"max_attempts": 1000})), json!([])).await;
    let record =
        json!({"eventName": "s3:ObjectCreated:Put", "s3": {"bucket": {"name": "photos"}, "object": {"key": "stuck"}}})
            .to_string();
    for part in 0..10 {
        let records: Vec<_> =
            (0..10_000).map(|number| format!(r#"{{"n":"{part}-{number}",{}"#, &record[1..])).collect();
        tenant.minio.ingest(format!(r#"{{"Records":[{}]}}"#, records.join(","))).await.ok();
    }
    post_numbered(&tenant, 200, 50).await;
    hook.wait_for(200).await;
    assert_complete_and_ordered(records(&hook), 200);
    eventually("the others to settle", async || (tenant.status("out").await["backlog"] == 100_000).then_some(())).await;
}

#[tokio::test]
async fn retry_after_holds_the_lane_and_counts_against_no_message() {
    let server = Server::start().await;
    let hook = Receiver::start().await;
    let tenant = server.tenant().await;
    let asked = Instant::now();
    let mut first = true;
    hook.reply(move |_| if std::mem::take(&mut first) { Reply::RetryAfter(2) } else { Reply::Status(200) });
    tenant.route(with(hook.target(), json!({"concurrency": 1, "max_attempts": 1})), json!([])).await;
    post_numbered(&tenant, 3, 3).await;
    assert!(hook.wait_for(3).await[0].at >= asked + Duration::from_secs(2));
}

#[tokio::test]
async fn rate_limit_and_concurrency_are_not_exceeded() {
    let server = Server::start().await;
    let hook = Receiver::start().await;
    let tenant = server.tenant().await;
    // Either setting alone makes 21 messages take a second at least, however fast the machine is.
    for (round, (settings, delay)) in (1..).zip([(json!({"rate_limit": 20}), 0), (json!({"concurrency": 2}), 100)]) {
        hook.reply(move |_| Reply::Late(Duration::from_millis(delay)));
        tenant.route(with(hook.target(), settings), json!([])).await;
        let start = Instant::now();
        tenant.send((0..22).map(|number| put(&number.to_string()))).await;
        assert!(hook.wait_for(22 * round).await.last().unwrap().at >= start + Duration::from_secs(1));
        tenant.drained("out").await;
    }
}
