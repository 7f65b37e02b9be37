//! A queue is a target like any other: its settings, status, pause, purge, replay, trace, usage and alerts.

use bucketsieve_tests::{
    Receiver, Server, Shell, assert_mentions,
    events::{in_bucket, put, with},
    eventually,
    sqs::{Sqs, key},
    sum_of,
};
use serde_json::{Value, json};

use super::{NONE, making_messages, queue, queue_with};

#[tokio::test]
async fn its_settings_are_checked_and_shown_with_its_url() {
    let server = Server::start().await;
    let (tenant, sqs) = queue(&server).await;
    let answer = tenant.get("/targets/out").await;
    let shown = answer.ok();
    let defaults =
        json!([shown["queue_url"], shown["envelope"], shown["visibility_timeout_seconds"], shown["url_display"]]);
    assert_eq!(defaults, json!([sqs.queue_url, "aws", 30, null]));
    assert_eq!(tenant.items("/targets").await, std::slice::from_ref(&shown));
    let proxied = [("host", "sieve.example.com"), ("x-forwarded-proto", "https")];
    let elsewhere = tenant.try_call("GET", "/targets/out", &proxied, "").await.unwrap();
    assert_eq!(elsewhere.ok()["queue_url"], "https://sieve.example.com/acme/out");
    let unchanged = [("if-match", elsewhere.headers["etag"].to_str().unwrap())];
    assert_eq!(tenant.try_call("PUT", "/targets/out", &unchanged, shown.to_string()).await.unwrap().ok(), shown);

    for (wrong, field) in [
        (json!({"url": "http://127.0.0.1:1"}), "url"),
        (json!({"concurrency": 2}), "concurrency"),
        (json!({"tls": {"verify": "none"}}), "tls"),
        (json!({"visibility_timeout_seconds": 43_201}), "visibility_timeout_seconds"),
    ] {
        assert_eq!(tenant.patch("/targets/out", wrong).await.refused(422, &[])["field"], field);
    }

    let attributes = sqs.call("GetQueueAttributes", json!({"AttributeNames": ["QueueArn"]})).await.ok();
    let entry = format!(
        "<Queue>{}</Queue><Event>s3:ObjectCreated:*</Event>",
        attributes["Attributes"]["QueueArn"].as_str().unwrap()
    );
    let xml = format!(
        "<NotificationConfiguration><QueueConfiguration>{entry}</QueueConfiguration></NotificationConfiguration>"
    );
    assert!(tenant.call("PUT", "/notifications/logs", xml).await.status < 300);
    tenant.send([in_bucket("logs", put("a"))]).await;
    assert_eq!(sqs.counts().await, [1, 0]);

    let shell = Shell::signed_in(&server, "acme", &tenant);
    assert_mentions(shell.run("target get out").await, &[&sqs.queue_url, "boto3", "--role consume"]);
    assert_eq!(shell.json("target get out").await, shown);
    shell.run("export rules").await;
    shell.run("apply rules --check --exit-code").await;
}

#[tokio::test]
async fn without_a_consumer_nothing_runs_or_expires() {
    let server = Server::start().await;
    let settings = json!({"max_age_seconds": 1, "max_attempts": 1, "visibility_timeout_seconds": 0});
    let (tenant, sqs) = queue_with(&server, settings, json!([])).await;
    tenant.send([put("a"), put("b")]).await;
    let age = async || tenant.status("out").await["oldest_age_seconds"].as_u64().filter(|seconds| *seconds >= 3);
    eventually("old messages", age).await;
    assert_eq!(server.metric("lanes_running").await, 0.0);
    assert_eq!(sqs.counts().await, [2, 0]);
    assert_eq!((tenant.status("out").await["backlog"].clone(), tenant.dead_letters().await), (json!(2), NONE.into()));

    // The first consumer does not get what is too old.
    assert_eq!(sqs.poll(json!({})).await, NONE);
    tenant.drained("out").await;
    assert_eq!(
        Vec::from_iter(tenant.dead_letters().await.iter().map(|letter| letter["reason_code"].clone())),
        ["max_age"; 2]
    );
}

#[tokio::test]
async fn a_paused_queue_takes_deletions_and_gives_nothing_out() {
    let server = Server::start().await;
    let (tenant, sqs) = queue(&server).await;
    tenant.send([put("a"), put("b")]).await;
    let a = sqs.receive_one().await;
    assert_eq!(tenant.act("pause", json!({})).await["state"], "paused");
    assert_eq!([sqs.poll(json!({})).await, sqs.poll(json!({"WaitTimeSeconds": 1})).await], [NONE; 2]);
    sqs.delete(&a).await.ok();
    assert_eq!(sqs.counts().await, [1, 0]);
    let (b, _) = tokio::join!(sqs.receive_one(), tenant.act("resume", json!({})));
    assert_eq!(key(&b), "b");
}

#[tokio::test]
async fn purging_and_erasing_remove_messages_in_flight_and_a_replay_brings_them_back() {
    let server = Server::start().await;
    let (tenant, sqs) = queue(&server).await;
    tenant.send([put("a"), put("b"), put("c")]).await;
    let in_flight = sqs.receive(2).await;
    sqs.hide(&in_flight[1], 3600).await.ok();
    tenant.post("/erase", json!({"bucket": "photos", "key": "a"})).await.ok();
    assert_eq!(sqs.counts().await, [1, 1]);

    let at_once = futures_util::future::join_all((0..8).map(|_| sqs.call("PurgeQueue", json!({})))).await;
    assert_eq!(at_once.iter().filter(|answer| answer.status == 200).count(), 1);
    assert_eq!((sqs.counts().await, sqs.poll(json!({})).await), ([0, 0], NONE.into()));
    sqs.call("PurgeQueue", json!({})).await.sqs_error("PurgeQueueInProgress", &["60 seconds"]);
    let entry = tenant.items("/audit").await.remove(0);
    assert_eq!([&entry["action"], &entry["actor"]], [&json!("purge"), &json!(format!("key/{}", sqs.key_id))]);

    assert_eq!(tenant.act("replay", json!({})).await["replayed"], 2);
    sqs.delete_all(&in_flight).await;
    assert_eq!(Vec::from_iter(sqs.receive(2).await.iter().map(key)), ["b", "c"]);
    assert_eq!(tenant.act("purge", json!({})).await["purged"], 2);
}

#[tokio::test]
async fn a_delivery_is_traced_counted_and_billed_once_at_its_deletion() {
    let mut server = Server::start().await;
    let (tenant, sqs) = queue_with(&server, json!({}), making_messages(r#"debug("seen") | {body: "12345"}"#)).await;
    tenant.send([put("a")]).await;
    let first = sqs.receive_one().await;
    sqs.hide(&first, 0).await.ok();
    let failing = async || Some(tenant.status("out").await).filter(|status| status["failing"] == 1);
    assert_mentions(&eventually("a failing message", failing).await["trouble"], &["waits for a retry"]);
    let second = sqs.receive_one().await;
    sqs.hide(&second, 60).await.ok();
    sqs.hide(&second, 3600).await.ok();
    let route = async || tenant.trace("a").await["rules"][0].take();
    assert_eq!([&route().await["outcome"], &route().await["delivery_id"]], [&json!("pending"), &first["MessageId"]]);

    assert!(server.stop().await.success());
    server.restart().await;
    sqs.delete(&second).await.ok();
    let route = route().await;
    let results = Vec::from_iter(route["attempts"].as_array().unwrap().iter().map(|attempt| attempt["result"].clone()));
    assert_eq!(results, ["received", "received", "done"]);
    assert_mentions(&route["filters"], &["seen"]);
    let fuel = route["filters"][0]["fuel"].as_u64().unwrap();
    let usage = tenant.items("/usage").await;
    assert_eq!(["deliveries", "bytes", "fuel"].map(|field| sum_of(&usage, field)), [1, 5, fuel]);
    let stats = tenant.items("/rules/all/stats").await;
    assert_eq!(["delivered", "fuel"].map(|field| sum_of(&stats, field)), [1, fuel]);
}

#[tokio::test]
async fn a_backlog_follows_its_target_to_another_kind_and_becomes_dead_letters_without_one() {
    let server = Server::start().await;
    let (tenant, sqs) = queue(&server).await;
    let mut hook = Receiver::closed();
    tenant.send([put("a"), put("b")]).await;
    tenant.put("/targets/out", hook.target()).await.ok();
    tenant.down("out", "cannot connect").await;
    sqs.call("ReceiveMessage", json!({})).await.sqs_error("QueueDoesNotExist", &["`out`"]);

    tenant.put("/targets/out", json!({"kind": "queue"})).await.ok();
    sqs.receive(2).await;
    hook.open().await;
    let (poll, _) = tokio::join!(
        sqs.call("ReceiveMessage", json!({"WaitTimeSeconds": 20})),
        tenant.put("/targets/out", hook.target())
    );
    poll.sqs_error("QueueDoesNotExist", &[]);
    hook.wait_for(2).await;
    tenant.drained("out").await;

    tenant.put("/targets/idle", json!({"kind": "queue"})).await.ok();
    tenant.rule("all", json!({"target": "idle"})).await.ok();
    tenant.send([put("c")]).await;
    tenant.delete("/rules/all").await.ok();
    tenant.delete("/targets/idle").await.ok();
    assert_eq!(
        eventually("a dead letter", async || tenant.dead_letters().await.pop()).await["reason_code"],
        "target_deleted"
    );
}

#[tokio::test]
async fn rate_limits_hold_consumers_back() {
    let server = Server::start().await;
    let (tenant, sqs) = queue_with(&server, json!({"rate_limit": 0.001}), json!([])).await;
    tenant.send([put("a"), put("b")]).await;
    sqs.receive_one().await;
    assert_eq!([sqs.poll(json!({})).await, sqs.poll(json!({"WaitTimeSeconds": 1})).await], [NONE; 2]);
    server.configure("acme", json!({"limits": {"deliveries_per_second": 0}})).await.ok();
    tenant.patch("/targets/out", json!({"rate_limit": null})).await.ok();
    assert_eq!(sqs.poll(json!({})).await, NONE);
    server.configure("acme", json!({})).await.ok();
    assert_eq!(key(&sqs.receive_one().await), "b");
}

#[tokio::test]
async fn a_shared_queue_is_a_queue_for_each_tenant() {
    let server = Server::start().await;
    let saved = server.admin.put("/v1/targets/events", json!({"kind": "queue", "tenants": "*"})).await.ok();
    assert_eq!(saved["queue_url"], Value::Null);
    assert_mentions(server.admin.post("/v1/targets/events/test", json!({})).await.ok(), &["only tenants"]);
    let mut consumers = Vec::new();
    for name in ["ui", "v1"] {
        let tenant = server.tenant_with(name, json!({})).await;
        tenant.rule("all", json!({"target": "shared:events"})).await.ok();
        tenant.send([put(name)]).await;
        let sqs = Sqs::of(&tenant).await.on("shared_events");
        assert_eq!(tenant.get("/shared").await.ok()["targets"][0]["queue_url"], sqs.queue_url);
        assert_eq!(sqs.call("ListQueues", json!({})).await.ok()["QueueUrls"], json!([sqs.queue_url]));
        consumers.push((name, sqs));
    }
    for (name, sqs) in consumers {
        assert_eq!((key(&sqs.receive_one().await), sqs.counts().await), (name.to_owned(), [0, 1]));
    }
}

async fn next_body(sqs: &Sqs) -> Value {
    let message = sqs.receive_one().await;
    sqs.delete(&message).await.ok();
    serde_json::from_str(message["Body"].as_str().unwrap()).unwrap()
}

/// It waits for a real minute.
#[tokio::test]
async fn a_queue_that_nobody_consumes_is_down_and_an_alert_says_so_through_another() {
    let server = Server::start().await;
    let (tenant, sqs) = queue(&server).await;
    tenant.put("/targets/ops", json!({"kind": "queue"})).await.ok();
    let ops = sqs.on("ops");
    assert_eq!(tenant.post("/targets/ops/test", json!({})).await.ok()["ok"], true);
    assert_eq!(next_body(&ops).await["Event"], "s3:TestEvent");
    // Its message is with a consumer for all of the minute.
    tenant.put("/targets/busy", json!({"kind": "queue"})).await.ok();
    tenant.rule("busy", json!({"target": "busy"})).await.ok();
    tenant.put("/alerts/down", json!({"target": "ops", "when": ["target_down"], "after_seconds": 0})).await.ok();
    tenant.send([put("a")]).await;
    sqs.on("busy").receive_one().await;
    assert_eq!(tenant.status("out").await["state"], "sending");

    let about = json!({"alert": "target_down", "target": "out"});
    let is_about =
        |notice: &Value, state: &str| *notice == with(notice.clone(), with(about.clone(), json!({"state": state})));
    let firing = next_body(&ops).await;
    assert!(is_about(&firing, "firing"), "{firing}");
    tenant.down("out", "no consumer").await;
    assert_eq!(tenant.status("busy").await["state"], "sending");
    next_body(&sqs).await;
    let resolved = next_body(&ops).await;
    assert!(is_about(&resolved, "resolved"), "{resolved}");
    assert_eq!(ops.poll(json!({})).await, NONE);
}
