use std::collections::BTreeSet;

use bucketsieve_tests::eventually;
use serde_json::{Value, json};

use super::{Sieve, Store, s3, upload};

/// None has a backslash, which SeaweedFS stores as a slash.
const KEYS: [&str; 9] =
    ["plain.txt", "a b", "a+b", "a%2Fb", "a%252Fb", "100%", "d/e f/g=h&i?j#k", "é/日本/🙂", r#"q"u'o<t>e;:,@$"#];

/// The filter decodes the record's key as a consumer would, and gives it beside the envelope's.
const FILTER: &str = "function filter(event) {
    const record = event.Records[0], object = record.s3.object;
    const key = decodeURIComponent(object.key.replaceAll('+', ' '));
    return [record.eventSource, record.eventName, event.Key, key, object.size ?? null, object.userMetadata?.['X-Amz-Meta-Color'] ?? null];
}";

#[tokio::test]
async fn awkward_keys_reach_the_filter_the_same_from_every_store() {
    let sieve = Sieve::start().await;
    let Sieve { server, hook, shell } = &sieve;
    let rule = json!({"bucket": "photos", "target": "out", "filters": [{"module": "builtin:js", "params": {"script": FILTER}}]});
    server.admin.put("/v1/tenants/default/rules/all", rule).await.ok();

    let ceph = async {
        let ceph = Store::start("ceph", &[]).await;
        ceph.sh(&shell.run("source setup gateway --kind ceph").await).await;
        ceph
    };
    let moto = async {
        let moto = Store::start("moto", &[]).await;
        sieve.add_queue(&moto, "queue").await;
        moto.sh(&shell.run("source setup queue").await).await;
        moto
    };
    let minio = async {
        let made = shell.json("source setup store").await;
        let variables = [
            ("MINIO_NOTIFY_WEBHOOK_ENABLE_1", "on"),
            ("MINIO_NOTIFY_WEBHOOK_ENDPOINT_1", made["endpoint"].as_str().unwrap()),
            ("MINIO_NOTIFY_WEBHOOK_AUTH_TOKEN_1", made["token"].as_str().unwrap()),
        ];
        let minio = Store::start("minio", &variables).await;
        let entry =
            json!({"QueueArn": "arn:minio:sqs::1:webhook", "Events": ["s3:ObjectCreated:*", "s3:ObjectRemoved:*"]});
        let settings = json!({"Bucket": "photos", "NotificationConfiguration": {"QueueConfigurations": [entry]}});
        minio.call([json!(["s3", "put_bucket_notification_configuration", settings])]).await;
        minio
    };
    let (ceph, moto, minio, weed) = tokio::join!(ceph, moto, minio, sieve.seaweedfs());

    let mut expected = BTreeSet::new();
    for (store, source) in [(&ceph, "ceph:s3"), (&moto, "aws:s3"), (&minio, "minio:s3"), (&weed, "seaweedfs:s3")] {
        store.call(KEYS.map(upload).into_iter().chain(KEYS.map(|key| s3("delete_object", key, json!({}))))).await;
        let color = if source == "aws:s3" { Value::Null } else { json!("red") };
        for key in KEYS {
            let path = format!("photos/{key}");
            expected.insert(json!([source, "s3:ObjectCreated:Put", path, key, 5, color]).to_string());
            let (size, color) = if source != "minio:s3" { (json!(5), &color) } else { (Value::Null, &Value::Null) };
            expected.insert(json!([source, "s3:ObjectRemoved:Delete", path, key, size, color]).to_string());
        }
    }
    let seen = || BTreeSet::from_iter(hook.taken().iter().map(|received| received.json().to_string()));
    eventually("every store's events", async || (seen().len() >= expected.len()).then_some(())).await;
    let seen = seen();
    assert!(seen == expected, "only one side has {:#?}", Vec::from_iter(seen.symmetric_difference(&expected)));

    let token = shell.json("source rotate gateway").await["token"].as_str().unwrap().to_owned();
    server.admin.with_token("").post(&format!("/v1/ingest/{token}"), json!({})).await.refused(400, &["`ceph` source"]);
    assert!(!server.process.log().contains("bss_"), "a token in a URL was logged");
}
