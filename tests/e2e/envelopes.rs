//! The shapes that `envelope` gives an event.

use aws_lambda_events::s3::S3Event;
use bucketsieve_tests::{
    Received, Receiver, Server,
    events::{self, delete, numbered, put, with},
    guests,
};
use serde_json::{Value, json};

/// What a webhook gets for each event, which must also be what a dry run shows.
async fn delivered(envelope: &str, filters: Value, events: &[Value]) -> Vec<Received> {
    let server = Server::start().await;
    let hook = Receiver::start().await;
    let tenant = server.tenant().await;
    tenant.upload("emit", guests::emitting("as it is")).await.ok();
    tenant.route(with(hook.target(), json!({"envelope": envelope})), filters).await;
    for (number, event) in (0..).zip(events) {
        let event = numbered(event.clone(), number);
        tenant.send([event.clone()]).await;
        let shown = tenant.dry_run(event).await["message"]["body"].take();
        assert_eq!(hook.wait_for(number as usize + 1).await.last().unwrap().body, shown.as_str().unwrap());
    }
    hook.taken()
}

#[tokio::test]
async fn minio_2017_renames_one_field_and_leaves_entries_alone() {
    let server = Server::start().await;
    let tenant = server.tenant().await;
    let body = events::minio("a.jpg", 1);
    let redis = json!({"kind": "redis", "url": "redis://127.0.0.1:1", "key": "k", "envelope": "minio-2017"});
    let renamed = body.replacen("EventName", "EventType", 1);
    for (target, expected) in [
        (json!({"kind": "webhook", "url": "http://127.0.0.1:1", "envelope": "minio-2017"}), renamed.clone()),
        (with(redis.clone(), json!({"format": "stream"})), renamed),
        (redis, format!(r#"{{"Records":[{}]}}"#, events::record_of(&body))),
    ] {
        tenant.route(target, json!([])).await;
        let report = tenant.post("/dry-run", json!({"body": body, "source_kind": "minio"})).await.ok();
        assert_eq!(report["results"][0]["rules"][0]["message"]["body"], expected);
    }
}

#[tokio::test]
async fn aws_is_what_a_lambda_function_parses() {
    let tagging = with(put("tagged"), json!({"event": "ObjectCreated:PutTagging"}));
    let events = [put("dir/a b+é%2F.jpg"), with(put("empty"), json!({"size": 0})), delete("gone"), tagging];
    let redact = json!({"module": "builtin:redact", "params": {"remove": ["userIdentity", "requestParameters"]}});
    for filters in [json!([]), json!([redact])] {
        let summary = |got: &Received| {
            assert_eq!(got.json().as_object().unwrap().len(), 1);
            let [record] = &serde_json::from_slice::<S3Event>(&got.body).unwrap().records[..] else { panic!() };
            assert_eq!(
                json!([record.event_source, record.event_version, record.s3.bucket.name]),
                json!(["aws:s3", "2.1", "photos"])
            );
            assert_eq!(record.event_time.timestamp_millis(), 1_778_051_289_010);
            json!([record.event_name, record.s3.object.key, record.s3.object.size])
        };
        assert_eq!(
            delivered("aws", filters, &events).await.iter().map(summary).collect::<Value>(),
            json!([
                ["ObjectCreated:Put", "dir/a+b%2B%C3%A9%252F.jpg", 5],
                ["ObjectCreated:Put", "empty", 0],
                ["ObjectRemoved:Delete", "gone", null],
                ["ObjectTagging:Put", "tagged", 5],
            ])
        );
    }
}

#[tokio::test]
async fn cloudevents_has_the_record_as_its_data() {
    let events = [put("dir/a b.jpg"), put("line\nbreak")];
    let got = delivered("cloudevents", json!([]), &events).await;
    let plain = delivered("minio", json!([]), &events).await;
    let [first, second] = [got[0].json(), got[1].json()];
    assert_eq!(got[0].header("content-type"), "application/cloudevents+json");
    assert_eq!(
        first,
        json!({
            "specversion": "1.0",
            "id": first["id"].as_str().unwrap(),
            "source": "arn:aws:s3:::photos",
            "type": "com.amazonaws.s3.ObjectCreated:Put",
            "subject": "dir/a b.jpg",
            "time": "2026-05-06T07:08:09.01Z",
            "datacontenttype": "application/json",
            "data": plain[0].json()["Records"][0],
        })
    );
    assert!(first["id"] != second["id"] && second.get("subject").is_none(), "{second}");
}

#[tokio::test]
async fn what_a_filter_emits_gets_no_envelope() {
    let got = delivered("cloudevents", json!([{"module": "emit"}]), &[put("a")]).await;
    assert_eq!((&*got[0].body, got[0].header("content-type")), (&b"as it is"[..], "application/json"));
}
