//! The rules behind a bucket's notification XML.

use bucketsieve_tests::{
    Answer, Api, Server, Tenant, assert_mentions,
    events::{bucket_removed, with},
    eventually,
};
use serde_json::{Value, json};

/// An entry for the target `out`, with an Id and a prefix.
pub fn entry(id: &str, prefix: &str) -> String {
    format!(
        "<QueueConfiguration><Id>{id}</Id><Filter><S3Key><FilterRule><Name>prefix</Name><Value>{prefix}</Value></FilterRule>\
         </S3Key></Filter><Event>s3:ObjectCreated:*</Event><Queue>arn:minio:sqs::out:webhook</Queue></QueueConfiguration>"
    )
}

pub fn xml(entries: &str) -> String {
    format!("<NotificationConfiguration>{entries}</NotificationConfiguration>")
}

async fn put(tenant: &Api, bucket: &str, entries: &[String]) -> Answer {
    tenant.call("PUT", &format!("/notifications/{bucket}"), xml(&entries.concat())).await
}

async fn with_target(server: &Server, limits: Value) -> Tenant {
    let tenant = server.tenant_with("acme", limits).await;
    tenant.route(json!({"kind": "webhook", "url": "http://127.0.0.1:1"}), json!([])).await;
    tenant.act("pause", json!({})).await;
    tenant
}

/// Lays `fields` over the only rule of the XML that has this prefix, through our own API.
pub async fn amend(tenant: &Api, prefix: &str, fields: Value) -> String {
    let mut rules = tenant.items("/rules").await.into_iter();
    let rule = rules.find(|rule| rule["s3"].is_object() && rule["prefix"] == json!([prefix])).unwrap();
    let path = format!("/rules/{}", rule["name"].as_str().unwrap());
    tenant.put(&path, with(rule, fields)).await.ok();
    path
}

#[tokio::test]
async fn an_entry_that_survives_keeps_what_the_xml_cannot_say() {
    let mut server = Server::start().await;
    let tenant = with_target(&server, json!({})).await;
    put(&tenant, "photos", &[entry("named", "a/"), entry("", "b/"), entry("", "c/")]).await.ok();
    let more = json!({"filters": [{"module": "builtin:sample", "params": {"fraction": 1}}], "size": {"min": 3}, "suffix": [".x", ".y"]});
    let by_id = amend(&tenant, "a/", more.clone()).await;
    let by_content = amend(&tenant, "b/", more.clone()).await;
    server.restart().await;

    let saved = put(&tenant, "photos", &[entry("now-named", "b/"), entry("named", "z?/"), entry("", "d/")]).await.ok();
    assert_mentions(&saved["xml"], &["<Id>named</Id>", "<Value>z?/</Value>", "<Id>now-named</Id>", "d/"]);
    for path in [by_id, by_content] {
        let rule = tenant.get(&path).await.ok();
        assert_eq!(with(rule.clone(), more.clone()), rule);
    }
    assert_eq!(tenant.items("/rules").await.len(), 4);
    let matched = async |key: &str| {
        let report = tenant.post("/dry-run", json!({"event": bucketsieve_tests::events::put(key)})).await.ok();
        report["results"][0]["rules"].as_array().unwrap().iter().filter(|rule| rule["outcome"] != "no_match").count()
            - 1
    };
    assert_eq!([matched("z1/k.x").await, matched("z1/k.z").await, matched("a/k.x").await], [1, 0, 0]);

    put(&tenant, "photos", &[]).await.ok();
    assert_eq!(tenant.items("/rules").await.iter().map(|rule| &rule["name"]).collect::<Vec<_>>(), ["all"]);
}

#[tokio::test]
async fn a_refused_configuration_changes_nothing() {
    let server = Server::start().await;
    let tenant = with_target(&server, json!({"rules": 3})).await;
    let before = put(&tenant, "photos", &[entry("", "a/")]).await.ok();
    put(&tenant, "photos", &["b", "c", "d"].map(|prefix| entry("", prefix)))
        .await
        .refused(409, &["limit `rules` is 3"]);
    put(&tenant, "photos", &[entry("", "b"), entry("", "b")]).await.refused(422, &["overlapping"]);
    put(&tenant, "photos", &[entry("", "b"), entry("", "c").replace(":out:", ":oot:")])
        .await
        .refused(422, &["did you mean"]);
    put(&tenant, "pho*", &[]).await.refused(422, &["bucket"]);
    assert_eq!(tenant.get("/notifications/photos").await.ok(), before);
    let twin = json!({"kind": "webhook", "url": "http://127.0.0.1:1", "arn_id": "out"});
    tenant.put("/targets/twin", twin).await.refused(409, &["same ARN"]);
}

#[tokio::test]
async fn its_rules_go_with_the_bucket_or_the_claim() {
    let server = Server::start().await;
    let tenant = with_target(&server, json!({})).await;
    server.shared_source("one").await;
    let two = server.shared_source("two").await;
    for (source, bucket) in [("one", "logs-*"), ("two", "logs-2")] {
        server.claim(source, bucket, "acme").await.ok();
    }
    for bucket in ["photos", "logs-1", "logs-2", "again"] {
        put(&tenant, bucket, &[entry("", "a/")]).await.ok();
    }
    let left = async || {
        let mut buckets: Vec<_> =
            tenant.items("/rules").await.iter().map(|rule| rule["bucket"].as_str().unwrap().to_owned()).collect();
        buckets.sort();
        buckets
    };

    // The first is late: that bucket has been made again since. The second leaves a namesake on the other store.
    tenant.send([with(bucket_removed("again"), json!({"time": "2020-01-01T00:00:00Z"}))]).await;
    two.ingest(bucket_removed("logs-2")).await.ok();
    tenant.send([bucket_removed("photos")]).await;
    eventually("its rule to go", async || (left().await == ["again", "logs-1", "logs-2", "photos"]).then_some(()))
        .await;
    tenant.get("/rules/all").await.ok();
    server.admin.delete("/v1/sources/one/buckets/logs-*").await.ok();
    assert_eq!(left().await, ["again", "logs-2", "photos"]);
}
