//! What each kind of source makes of the records that stores really send.

use bucketsieve_tests::{
    Receiver, Server, Tenant,
    events::{self, stores, with},
    outside::programs,
    repository,
};
use serde_json::{Value, json};
use tokio::process::Command;

use super::output;

async fn tenant(server: &Server, envelope: &str) -> Tenant {
    let tenant = server.tenant().await;
    tenant.put("/targets/out", with(Receiver::closed().target(), json!({"envelope": envelope}))).await.ok();
    tenant.rule("all", json!({"events": ["put", "delete", "get", "ObjectTagging:*"]})).await.ok();
    tenant
}

async fn delivered(tenant: &Tenant, kind: &str, body: impl ToString) -> String {
    let report = tenant.post("/dry-run", json!({"body": body.to_string(), "source_kind": kind})).await.ok();
    report["results"][0]["rules"][0]["message"]["body"].as_str().unwrap_or_else(|| panic!("{report}")).to_owned()
}

fn changed(mut body: Value, name: &str, object: Value) -> Value {
    let record = &mut body["Records"][0];
    record["eventName"] = name.into();
    record["eventVersion"] = "2.3".into();
    record["s3"]["object"] = object;
    body
}

#[tokio::test]
async fn the_aws_envelope_of_every_kind_of_source_fits_the_model_of_powertools() {
    let server = Server::start().await;
    let tenant = tenant(&server, "aws").await;
    let native = |fields: Value| with(json!({"event": "put", "bucket": "photos", "key": "a"}), fields).to_string();
    let tagging = changed(stores::aws("a", "01"), "ObjectTagging:Put", json!({"key": "a", "eTag": "e"}));
    let bodies = [
        ("aws", tagging.to_string()),
        ("aws", stores::eventbridge("a").to_string()),
        ("ceph", changed(stores::ceph("a", "01"), "ObjectRemoved:Delete", json!({"key": "a"})).to_string()),
        ("ceph", stores::ceph("a", "01").to_string()),
        ("seaweedfs", stores::seaweedfs("a").to_string()),
        ("minio", events::minio("a", 1)),
        ("minio", events::minio("a", 1).replace("192.0.2.17", "[2001:db8::1]:443")),
        ("minio", json!({"Records": [{"eventName": "s3:ObjectCreated:Put", "eventTime": "2026-05-06T07:08:09Z", "s3": {"bucket": {"name": "photos"}, "object": {"key": "a"}}}]}).to_string()),
        ("native", native(json!({}))),
        ("native", native(json!({"event": "get", "host": "client.example.com"}))),
        ("native", native(json!({"event": "delete"}))),
    ];
    let mut python = Command::new(programs("powertools").join("python"));
    python.arg(repository().join("tests/clients/powertools.py"));
    for (kind, body) in &bodies {
        python.arg(delivered(&tenant, kind, body).await);
    }
    let versions = String::from_utf8(output(&mut python).await).unwrap();
    assert_eq!(versions, format!("2.3\n{}", "2.1\n".repeat(bodies.len() - 1)));
}

#[tokio::test]
async fn a_removal_keeps_what_the_store_says_of_the_object() {
    let server = Server::start().await;
    let object = json!({"key": "a", "size": 700, "metadata": [{"key": "x-amz-meta-owner", "val": "kim"}]});
    let body = changed(stores::ceph("a", "01"), "ObjectRemoved:Delete", object);
    let message: Value = delivered(&tenant(&server, "minio").await, "ceph", body).await.parse().unwrap();
    let object = &message["Records"][0]["s3"]["object"];
    assert_eq!((&object["size"], &object["userMetadata"]), (&json!(700), &json!({"X-Amz-Meta-Owner": "kim"})));
}

#[tokio::test]
async fn an_event_without_a_key_or_in_an_early_spelling_is_acknowledged_as_invalid() {
    let server = Server::start().await;
    let tenant = server.tenant().await;
    let early = json!({"event_name": "ObjectCreatedPut", "key": "photos/", "records": [{}]}).to_string();
    for (body, cause) in [(events::minio("", 1), "needs its key"), (early, "early RustFS")] {
        let receipt = tenant.minio.ingest(body).await.ok();
        assert_eq!((&receipt["accepted"], &receipt["invalid"]), (&json!(0), &json!(1)));
        bucketsieve_tests::assert_mentions(&receipt["errors"], &[cause]);
    }
}
