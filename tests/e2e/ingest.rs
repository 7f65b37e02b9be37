use std::{any::Any, time::Duration};

use bucketsieve_tests::{
    ADMIN_TOKEN, Api, Receiver, Server, assert_mentions,
    events::{self, numbered, put, with},
    eventually,
};
use serde_json::{Value, json};

#[tokio::test]
async fn only_a_sources_token_can_post() {
    let server = Server::start().await;
    let tenant = server.tenant().await;
    for token in ["", "wrong", ADMIN_TOKEN, &tenant.token] {
        server.admin.with_token(token).ingest(put("a")).await.refused(401, &["token"]);
    }
    let anonymous = server.admin.with_token("");
    anonymous.post("/v1/ingest/wrong", put("a")).await.refused(401, &[]);
    let receipt = anonymous.post(&format!("/v1/ingest/{}", tenant.native.token), put("a")).await.ok();
    assert_eq!(receipt, json!({"accepted": 1, "duplicate": 0, "invalid": 0, "unclaimed": 0}));
    assert!(!server.process.log().contains(&tenant.native.token));
}

#[tokio::test]
async fn a_body_that_is_too_large_or_no_json_is_refused() {
    let server = Server::start().await;
    let tenant = server.tenant().await;
    let padded = |size: usize| put("a").to_string() + &" ".repeat(size - put("a").to_string().len());
    assert_eq!(tenant.native.ingest(padded(8 << 20)).await.ok()["accepted"], 1);
    tenant.native.ingest(padded((8 << 20) + 1)).await.refused(413, &["8388608"]);
    let chunked =
        tenant.native.try_call("POST", "/v1/ingest", &[("transfer-encoding", "chunked")], padded(9 << 20)).await;
    chunked.unwrap().refused(413, &["8388608"]);
    tenant.native.ingest("<xml/>").await.refused(400, &["not JSON"]);
    tenant.minio.ingest(put("a")).await.refused(400, &["`minio` source", "Records"]);
}

#[tokio::test]
async fn an_invalid_record_is_counted_and_the_good_ones_go_on() {
    let server = Server::start().await;
    let hook = Receiver::start().await;
    let tenant = server.tenant().await;
    tenant.route(hook.target(), json!([])).await;
    let record = |key: &str| serde_json::from_str::<Value>(&events::minio(key, 1)).unwrap()["Records"][0].take();
    let huge = with(record("huge"), json!({"padding": "x".repeat(256 << 10)}));
    let deep = format!(r#"{{"x":{}{},{}"#, "[".repeat(100_000), "]".repeat(100_000), &record("deep").to_string()[1..]);
    let body = format!(
        r#"{{"Records":[{},{{"eventName":"s3:ObjectCreated:Put"}},null,{huge},{deep},{}]}}"#,
        record("a"),
        record("b")
    );

    let receipt = tenant.minio.ingest(body).await.ok();
    assert_eq!(
        (&receipt["accepted"], &receipt["invalid"], &receipt["errors"][0]["index"]),
        (&json!(2), &json!(4), &json!(1))
    );
    assert_mentions(
        &receipt["errors"],
        &["s3.bucket.name", "must be a JSON object", "the limit is 262144", "64 levels"],
    );
    tenant.drained("out").await;
    assert_eq!(
        hook.keys().into_iter().collect::<std::collections::BTreeSet<_>>(),
        ["photos/a".to_owned(), "photos/b".to_owned()].into()
    );

    let status = tenant.get("/sources/minio/status").await.ok();
    assert_eq!(
        (&status["accepted"], &status["invalid"], status["last_event_at"].is_string()),
        (&json!(2), &json!(4), true)
    );
    let recent = tenant.get("/events?limit=2").await.ok();
    assert_eq!(recent["items"][0]["event"]["key"], "b");
    assert_mentions(&recent["items"][1]["invalid"], &["64 levels"]);
    let older = tenant.get(&format!("/events?bucket=photos&after={}", recent["next"].as_str().unwrap())).await.ok();
    assert_eq!((&older["items"][0]["event"]["key"], &older["items"][1]), (&json!("a"), &Value::Null));
}

#[tokio::test]
async fn a_repeat_is_suppressed_but_a_stamped_event_never_is() {
    let server = Server::start().await;
    let hook = Receiver::start().await;
    let tenant = server.tenant().await;
    tenant.route(hook.target(), json!([])).await;
    let twice = async |event: Value| {
        let first = tenant.native.ingest(json!([event, event])).await.ok();
        let second = tenant.native.ingest(event).await.ok();
        [first["duplicate"].clone(), second["duplicate"].clone()]
    };
    assert_eq!(twice(numbered(put("a"), 1)).await, [1, 1]);
    assert_eq!(twice(numbered(with(put("a"), json!({"event": "ObjectCreated:PutTagging"})), 1)).await, [1, 1]);
    assert_eq!(twice(put("a")).await, [0, 0]);
    tenant.drained("out").await;
    assert_eq!(hook.taken().len(), 5);
}

/// Keeps every commit of events waiting until it is dropped, as a slow disk would.
async fn hold_commits(server: &Server) -> Box<dyn Any> {
    if let Some(database) = &server.database {
        let session = database.connect().await;
        session.batch_execute("BEGIN; SELECT FROM tenants FOR UPDATE").await.unwrap();
        return Box::new(session);
    }
    let file = rusqlite::Connection::open(server.data_dir().join("bucketsieve.db")).unwrap();
    file.execute_batch("BEGIN IMMEDIATE").unwrap();
    Box::new(file)
}

/// Posts `event` until the server has seen one such POST hang up in the middle of its commit.
async fn hang_up_on(server: &Server, source: &Api, event: &Value) {
    let hang_ups = || server.process.log().matches("a sender has gone").count();
    let before = hang_ups();
    eventually("a hang-up", async || {
        let answer = tokio::time::timeout(Duration::from_millis(200), source.ingest(event)).await;
        assert!(answer.is_err(), "the commit was not held: {answer:?}");
        (hang_ups() > before).then_some(())
    })
    .await;
}

#[tokio::test]
async fn a_post_whose_sender_hangs_up_is_still_counted_heard_and_known_as_a_repeat() {
    let server = Server::start().await;
    let hook = Receiver::start().await;
    let tenant = server.tenant().await;
    tenant.route(hook.target(), json!([])).await;
    let mut listener = tenant.listen("cursor=now").await;
    let event = numbered(put("a"), 1);

    let held = hold_commits(&server).await;
    hang_up_on(&server, &tenant.native, &event).await;
    // This retry comes while the first commit still waits.
    let release = async {
        tokio::time::sleep(Duration::from_millis(200)).await;
        drop(held);
    };
    let (retry, ()) = tokio::join!(tenant.native.ingest(&event), release);
    assert_eq!(retry.ok(), json!({"accepted": 0, "duplicate": 1, "invalid": 0, "unclaimed": 0}));
    assert_eq!(listener.key().await, "a");
    assert_eq!(server.metric(r#"ingest_records_total{result="accepted"}"#).await, 1.0);
    assert_eq!(server.metric(r#"ingest_requests_total{status="2xx"}"#).await, 2.0);
    tenant.drained("out").await;
    assert_eq!(hook.keys(), ["photos/a"]);
}

#[tokio::test]
async fn a_full_backlog_refuses_or_sheds_as_the_source_says() {
    let server = Server::start().await;
    let mut hook = Receiver::closed();
    let tenant = server.tenant_with("acme", json!({"backlog_bytes": 3000})).await;
    tenant.route(hook.target(), json!([])).await;
    let post = async |number: u64| tenant.minio.ingest(events::minio(&format!("k{number}"), number)).await;
    post(1).await.ok();
    post(2).await.ok();
    assert!(post(3).await.headers.contains_key("retry-after"));
    post(3).await.refused(503, &["`out`", "backlog_bytes"]);

    tenant.put("/sources/minio", json!({"kind": "minio", "on_full": "shed"})).await.ok();
    assert_eq!(post(4).await.ok()["accepted"], 1);
    hook.open().await;
    tenant.drained("out").await;
    assert_eq!(post(3).await.ok()["accepted"], 1, "what was refused is no duplicate");
    assert_eq!(
        (hook.wait_for(3).await[2].key(), &tenant.status("out").await["shed"]),
        ("photos/k3".to_owned(), &json!(1))
    );
}

#[tokio::test]
async fn a_store_that_never_sends_again_sheds_unless_it_is_told_to_refuse() {
    let mut server = Server::start().await;
    let tenant = server.tenant().await;
    assert_eq!(tenant.put("/sources/new", json!({"kind": "seaweedfs"})).await.ok()["on_full"], "shed");
    // This is also what 0.1.0 stored when nothing was chosen.
    tenant.put("/sources/old", json!({"kind": "seaweedfs", "on_full": "refuse"})).await.ok();

    server.restart().await;
    for (source, on_full) in [("new", "shed"), ("old", "refuse"), ("minio", "refuse")] {
        assert_eq!(tenant.get(&format!("/sources/{source}")).await.ok()["on_full"], on_full);
    }
    let log = server.process.log();
    let warnings = Vec::from_iter(log.lines().filter(|line| line.contains("never sends a refused event again")));
    assert_eq!(warnings.len(), 1);
    assert_mentions(warnings[0], &[r#""source":"old""#]);
}

#[tokio::test]
async fn the_token_decides_the_tenant() {
    let server = Server::start().await;
    let ours = Receiver::start().await;
    let theirs = Receiver::start().await;
    let acme = server.tenant().await;
    let other = server.tenant_with("other", json!({})).await;
    acme.route(ours.target(), json!([])).await;
    other.route(theirs.target(), json!([])).await;
    acme.send([numbered(put("same"), 1), put("private")]).await;
    other.send([numbered(put("same"), 1)]).await;
    acme.drained("out").await;
    other.drained("out").await;
    assert_eq!((ours.taken().len(), theirs.keys()), (2, vec!["photos/same".to_owned()]));
    assert_eq!(other.get("/events").await.ok()["items"].as_array().unwrap().len(), 1);
}
