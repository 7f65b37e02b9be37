use bucketsieve_tests::{
    Receiver, Server, assert_mentions,
    events::{self, put, stores, with},
    eventually,
};
use serde_json::{Value, json};

use super::{source, sources};

#[tokio::test]
async fn one_rule_matches_the_same_upload_from_every_store() {
    let server = Server::start().await;
    let hook = Receiver::start().await;
    let tenant = server.tenant().await;
    tenant.put("/targets/out", hook.target()).await.ok();
    tenant
        .rule("all", json!({"events": "ObjectCreated:Put", "prefix": "é a+b%2F", "size": {"min": "48KB"}}))
        .await
        .ok();
    let sources = sources(&server, &tenant).await;
    for (source, body) in &sources {
        assert_eq!(source.ingest(body).await.ok()["accepted"], 1, "{body}");
    }
    for received in hook.wait_for(sources.len()).await {
        let envelope = received.json();
        let record = received.json()["Records"][0].take();
        assert_eq!(
            json!([
                envelope["Key"],
                record["eventName"],
                record["s3"]["object"]["key"],
                record["s3"]["object"]["size"]
            ]),
            json!(["photos/é a+b%2Fc", "s3:ObjectCreated:Put", "%C3%A9+a%2Bb%252Fc", 48213])
        );
    }
}

#[tokio::test]
async fn credentials_in_a_request_are_never_stored() {
    let server = Server::start().await;
    let hook = Receiver::start().await;
    let tenant = server.tenant().await;
    tenant.route(hook.target(), json!([])).await;
    let parameters = json!({"host": "kept", "Authorization": "hunter2", "x-amz-security-token": "hunter2",
        "cookie": "hunter2", "X-Amz-Signature": "hunter2", "x-amz-server-side-encryption-customer-key": "hunter2"});
    let mut body: Value = serde_json::from_str(&events::minio("a", 1)).unwrap();
    body["Records"][0]["requestParameters"] = parameters.clone();
    tenant.minio.ingest(&body).await.ok();
    source(&server, &tenant, json!({"kind": "ceph"})).await.ingest(&body).await.ok();
    tenant.send([with(put("a"), json!({"request_parameters": parameters}))]).await;
    for received in hook.wait_for(3).await {
        assert_eq!(received.json()["Records"][0]["requestParameters"]["host"], "kept");
        assert!(!received.json().to_string().contains("hunter2"));
    }
    body["Records"][0]["s3"]["bucket"] = json!({});
    assert_eq!(tenant.minio.ingest(&body).await.ok()["invalid"], 1);
    assert!(!tenant.get("/events").await.text().contains("hunter2"));
}

#[tokio::test]
async fn a_probe_and_a_test_event_are_answered_and_route_nothing() {
    let server = Server::start().await;
    let tenant = server.tenant().await;
    for path in ["/", "/v1/ingest", "/v1/ingest/any"] {
        assert_eq!(server.admin.with_token("").call("HEAD", path, "").await.status, 200, "{path}");
    }
    assert_eq!(tenant.get("/sources/minio/status").await.ok()["last_seen_at"], Value::Null);
    tenant.minio.call("HEAD", "/v1/ingest", "").await.ok();
    let aws = source(&server, &tenant, json!({"kind": "aws"})).await;
    let receipt = aws.ingest(json!({"Service": "Amazon S3", "Event": "s3:TestEvent", "Bucket": "photos"})).await.ok();
    assert_eq!(receipt, json!({"accepted": 0, "duplicate": 0, "invalid": 0, "unclaimed": 0}));
    for name in ["minio", "aws-store"] {
        let status = tenant.get(&format!("/sources/{name}/status")).await.ok();
        assert!(
            status["last_seen_at"].is_string() && status["last_event_at"].is_null() && status["last_error"].is_null()
        );
    }
    assert_eq!(tenant.items("/events").await, [Value::Null; 0]);
}

#[tokio::test]
async fn a_sources_status_has_its_last_mistake() {
    let server = Server::start().await;
    let tenant = server.tenant().await;
    let status = async || tenant.get("/sources/native/status").await.ok();
    tenant.native.ingest("<xml/>").await.refused(400, &[]);
    assert_mentions(&status().await["last_error"], &["not JSON"]);
    tenant.native.ingest(json!({"event": "put", "bucket": "photos", "kye": "a"})).await.ok();
    tenant.send([put("a")]).await;
    let now = status().await;
    assert_mentions(&now["last_error"], &["did you mean `key`"]);
    assert!(now["last_error_at"].is_string() && now["last_seen_at"].is_string());

    for number in 0..40 {
        tenant.native.ingest(with(put("a"), json!({"event": format!("wrong-{number}")}))).await.ok();
    }
    eventually("the last of a flood", async || {
        status().await["last_error"].as_str()?.contains("wrong-39").then_some(())
    })
    .await;
}

#[tokio::test]
async fn a_message_of_sns_needs_a_pinned_topic_and_a_certificate_from_sns() {
    let server = Server::start().await;
    let elsewhere = Receiver::start().await;
    let tenant = server.tenant().await;
    let aws = source(&server, &tenant, json!({"kind": "aws"})).await;
    let records = stores::aws("a", "01");
    let message = with(stores::sns(&records), json!({"SigningCertURL": format!("{}/a.pem", elsewhere.url())}));
    aws.ingest(&message).await.refused(403, &[stores::TOPIC, "topic_arn"]);

    tenant.put("/sources/aws-store", json!({"kind": "aws", "topic_arn": stores::TOPIC})).await.ok();
    aws.ingest(&message).await.refused(403, &["SigningCertURL"]);
    aws.ingest(json!([message])).await.refused(403, &["SigningCertURL"]);
    aws.ingest(json!({"Messages": [{"Body": message.to_string()}]})).await.refused(403, &["SigningCertURL"]);
    aws.ingest(json!([message, message])).await.refused(403, &["one at a time"]);
    let confirmation = with(message, json!({"Type": "SubscriptionConfirmation", "SubscribeURL": elsewhere.url()}));
    aws.ingest(confirmation).await.refused(403, &["SigningCertURL"]);
    assert_eq!((elsewhere.taken().len(), tenant.items("/events").await.len()), (0, 0));

    let raw = async |topic| {
        aws.try_call("POST", "/v1/ingest", &[("x-amz-sns-topic-arn", topic)], records.to_string()).await.unwrap()
    };
    raw("arn:aws:sns:eu-north-1:999999999999:other").await.refused(403, &["topic_arn"]);
    assert_eq!(raw(stores::TOPIC).await.ok()["accepted"], 1);
}
