//! Shared sources, and who owns their buckets.

use bucketsieve_tests::{
    ADMIN_TOKEN, Api, Receiver, Server, Shell, Tenant,
    events::{in_bucket, put, with},
};
use serde_json::{Value, json};

/// A tenant that sends everything to a receiver of its own.
async fn customer(server: &Server, name: &str, limits: Value) -> (Tenant, Receiver) {
    let tenant = server.tenant_with(name, limits).await;
    let hook = Receiver::start().await;
    tenant.put("/targets/out", hook.target()).await.ok();
    tenant.rule("all", json!({"bucket": "*"})).await.ok();
    (tenant, hook)
}

async fn got((tenant, hook): &(Tenant, Receiver)) -> Vec<String> {
    tenant.drained("out").await;
    let mut keys = hook.keys();
    keys.sort();
    keys
}

/// Whether anybody got it.
async fn post(store: &Api, key: &str, time: Option<jiff::Timestamp>) -> bool {
    store.ingest(with(in_bucket("logs", put(key)), json!({"time": time}))).await.ok()["accepted"] == 1
}

#[tokio::test]
async fn the_claim_decides_the_tenant() {
    let mut server = Server::start().await;
    let acme = customer(&server, "acme", json!({})).await;
    let other = customer(&server, "other", json!({})).await;
    let east = server.shared_source("east").await;
    let west = server.shared_source("west").await;
    for (source, bucket, tenant) in [("east", "logs", "acme"), ("west", "logs", "other"), ("east", "other-*", "other")]
    {
        assert_eq!(server.claim(source, bucket, tenant).await.status, 201);
    }
    for overlapping in ["other-1", "oth*", "other-a*", "*", "logs*"] {
        server.claim("east", overlapping, "acme").await.refused(409, &["overlaps"]);
    }
    server.claim("east", "a*b", "acme").await.refused(422, &["bucket"]);
    server.claim("east", "free", "nobody").await.refused(422, &["unknown tenant"]);
    server.claim("north", "free", "acme").await.refused(404, &["unknown source"]);
    server.restart().await;

    let batch = ["logs", "other-1", "logs2", "other"].map(|bucket| in_bucket(bucket, put("east")));
    let receipt = east.ingest(json!([&batch[..], &[json!({"event": "put"})]].concat())).await.ok();
    assert_eq!((&receipt["accepted"], &receipt["unclaimed"], &receipt["invalid"]), (&json!(2), &json!(2), &json!(1)));
    assert!(post(&west, "west", None).await);
    // A tenant's own source can name any bucket, and still speaks only to that tenant.
    acme.0.send([in_bucket("other-1", put("forged"))]).await;
    assert_eq!(got(&acme).await, ["logs/east", "other-1/forged"]);
    assert_eq!(got(&other).await, ["logs/west", "other-1/east"]);

    let status = server.admin.get("/v1/sources/east/status").await.ok();
    assert_eq!([&status["accepted"], &status["unclaimed"], &status["invalid"]], [2, 2, 1]);
    assert_eq!(server.admin.items("/v1/events").await.len(), 1, "the invalid record is the operator's");
    assert_eq!(other.0.items("/events").await[0]["source"], "shared:west");
    assert_eq!(
        acme.0.get("/shared").await.ok()["buckets"],
        json!([{"source": "shared:east", "bucket": "logs", "tenant": "acme", "since": null}])
    );

    other.0.rule("all", json!({"bucket": "*", "source": "shared:west"})).await.ok();
    east.ingest(in_bucket("other-1", put("skipped"))).await.ok();
    assert_eq!(got(&other).await.len(), 2);
    server.admin.delete("/v1/sources/west").await.refused(409, &["has claims"]);
    server.admin.delete("/v1/sources/west/buckets/logs").await.ok();
    server.admin.delete("/v1/sources/west").await.refused(409, &["`all` of `other`"]);
}

#[tokio::test]
async fn a_new_owner_gets_none_of_the_late_events() {
    let mut server = Server::start().await;
    let acme = customer(&server, "acme", json!({})).await;
    let other = customer(&server, "other", json!({})).await;
    let store = server.shared_source("store").await;
    let before = Some(jiff::Timestamp::now() - jiff::SignedDuration::from_secs(5));
    server.claim("store", "logs", "acme").await.ok();
    assert!(post(&store, "first", before).await, "a first claim reaches back");

    server.claim("store", "logs", "other").await.ok();
    server.claim("store", "logs", "other").await.ok();
    assert!(!post(&store, "late", before).await && post(&store, "second", None).await);
    assert_eq!((got(&acme).await, got(&other).await), (vec!["logs/first".to_owned()], vec!["logs/second".to_owned()]));

    // Also by way of no owner, a wider pattern, a restart and a namesake.
    server.admin.delete("/v1/tenants/other").await.ok();
    assert!(!post(&store, "nobody's", None).await);
    server.restart().await;
    let namesake = customer(&server, "other", json!({})).await;
    server.claim("store", "lo*", "other").await.ok();
    assert!(!post(&store, "later", before).await && post(&store, "third", None).await);
    server.admin.put("/v1/sources/store/buckets/lo*", json!({"tenant": "other", "since": before})).await.ok();
    assert!(post(&store, "wanted", before).await);
    assert_eq!(got(&namesake).await, ["logs/third", "logs/wanted"]);
}

#[tokio::test]
async fn a_full_or_suspended_tenant_does_not_stall_the_store() {
    let server = Server::start().await;
    let full = customer(&server, "full", json!({})).await;
    let quiet = customer(&server, "quiet", json!({})).await;
    let store = server.shared_source("store").await;
    server.claim("store", "logs", "full").await.ok();
    server.claim("store", "photos", "quiet").await.ok();
    server.configure("full", json!({"suspended": true, "limits": {"backlog_bytes": 1}})).await.ok();
    for key in ["1", "2", "3"] {
        assert_eq!(store.ingest(json!([in_bucket("logs", put(key)), put(key)])).await.ok()["accepted"], 2);
    }
    assert_eq!((got(&quiet).await.len(), full.1.keys().len()), (3, 0));
    server.configure("full", json!({})).await.ok();
    assert_eq!((got(&full).await, &full.0.status("out").await["shed"]), (vec!["logs/1".to_owned()], &json!(2)));
}

#[tokio::test]
async fn an_operator_does_it_all_from_the_command_line() {
    let server = Server::start().await;
    let hook = Receiver::start().await;
    let mut shell = Shell::default();
    shell.export("URL", &server.admin.url);
    shell.export("ADMIN_TOKEN", &format!("{ADMIN_TOKEN},the-one-before"));
    shell.export("TENANT", "acme");
    shell.run("tenant put acme").await;
    let source = shell.json("source put store kind=native --shared").await;
    shell.export("SOURCE_TOKEN", source["token"].as_str().unwrap());
    shell.run("claim put store acme-*").await;
    shell.run(&format!("target put bus --shared kind=webhook url={} tenants=acme", hook.url())).await;
    shell.run("rule put all bucket=* target=shared:bus").await;
    shell.run("send event=put bucket=acme-1 key=a").await;
    hook.wait_for(1).await;
    for (line, expected) in [
        ("send event=put bucket=free key=a", "1 unclaimed"),
        ("claim list store", "acme-*"),
        ("claim get store acme-*", "tenant"),
        ("target get shared:bus", "webhook"),
        ("shared", "arn:minio:sqs::bus:webhook"),
        ("target pause shared:bus", "paused"),
        ("status", "shared:bus"),
        ("dry-run --recent 5", "deliver to shared:bus"),
        ("usage --from 2020-01-01", "acme"),
        ("usage --csv --all-tenants", ",acme,1,"),
        ("audit", "rule/all"),
        ("claim delete store acme-*", "deleted"),
    ] {
        bucketsieve_tests::assert_mentions(shell.run(line).await, &[expected]);
    }
}
