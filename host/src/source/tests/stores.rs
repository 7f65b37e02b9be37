use serde_json::json;

use super::*;

/// Also checks that each event is what its bytes say.
fn events(kind: SourceKind, body: &Value) -> Vec<Event> {
    let events = decode(&SourceSpec::of_kind(kind), body.to_string()).unwrap();
    let events: Vec<_> = events.into_iter().map(Result::unwrap).collect();
    for event in &events {
        assert_eq!(format!("{event:?}"), format!("{:?}", Event::from_envelope(event.envelope()).unwrap()));
    }
    events
}

fn object(event: &Event) -> Value {
    serde_json::from_slice::<Value>(event.record()).unwrap()["s3"]["object"].take()
}

fn record(name: &str, object: Value) -> Value {
    json!({"eventName": name, "s3": {"bucket": {"name": "b"}, "object": object}})
}

fn told(kind: SourceKind, body: &Value) -> Vec<String> {
    events(kind, body).iter().map(|event| format!("{} {}", &event.name()["s3:".len()..], event.path())).collect()
}

#[test]
fn ceph_gets_minios_spelling_and_keeps_the_rest() {
    let metadata =
        json!([{"key": "x-amz-meta-my-token", "val": "1"}, {"key": "x-amz-security-token", "val": "hunter2"}]);
    let given = json!({"size": "7", "key": "a+b c/%2F", "metadata": metadata, "tags": [{"key": "t", "val": "u"}]});
    let body = json!({"Records": [record("ObjectCreated:Put", given.clone()), record("ObjectLifecycle:Expiration:Current", given)]});
    let [put, expired] = &events(SourceKind::Ceph, &body)[..] else { panic!() };
    let expected = json!({"size": 7, "key": "a%2Bb+c%2F%252F", "userMetadata": {"X-Amz-Meta-My-Token": "1"},
        "metadata": [metadata[0]], "tags": [{"key": "t", "val": "u"}]});
    assert_eq!((put.key(), object(put), &*put.metadata()["my-token"]), ("a+b c/%2F", expected, "1"));
    assert_eq!((expired.name(), expired.size()), ("s3:LifecycleExpiration:Delete", Some(7)));
}

#[test]
fn one_objects_records_are_put_in_the_order_of_their_sequencers() {
    let body = |sequencers: [&str; 2]| {
        let at = |name, key, sequencer| record(name, json!({"key": key, "sequencer": sequencer}));
        json!({"Records": [at("ObjectRemoved:Delete", "a", sequencers[1]), at("ObjectCreated:Put", "z", "0"), at("ObjectCreated:Put", "a", sequencers[0])]})
    };
    let expected = ["ObjectCreated:Put b/a", "ObjectCreated:Put b/z", "ObjectRemoved:Delete b/a"];
    assert_eq!(told(SourceKind::Ceph, &body(["FF942E6B00000000", "00952E6B00000000"])), expected);
    assert_eq!(told(SourceKind::Aws, &body(["6B2E9475000000FF", "006B2E947500000100"])), expected);
}

#[test]
fn a_record_without_a_sequencer_keeps_its_place() {
    let at = |name, sequencer: Option<&str>| {
        let mut record = record(name, json!({"key": "a", "sequencer": sequencer}));
        record["eventTime"] = "2026-05-06T07:08:09.010Z".into();
        record
    };
    let put = at("ObjectCreated:Put", Some("0069FAE8D90A1B2C3D"));
    let tagged = at("ObjectTagging:Put", None);
    let removed = at("ObjectRemoved:Delete", Some("0069FAE8D90A1B2C3E"));
    for records in [[&put, &tagged, &removed], [&removed, &tagged, &put]] {
        let expected = ["ObjectCreated:Put b/a", "ObjectTagging:Put b/a", "ObjectRemoved:Delete b/a"];
        assert_eq!(told(SourceKind::Aws, &json!({"Records": records})), expected);
    }
}

#[test]
fn aws_is_read_in_every_wrapping() {
    let records = json!({"Records": [record("ObjectCreated:Put", json!({"key": "a/b+c%2B"}))]});
    let bridged =
        json!({"detail-type": "Object Created", "detail": {"bucket": {"name": "b"}, "object": {"key": "a/b c+"}}});
    let test = json!({"Service": "Amazon S3", "Event": "s3:TestEvent", "Bucket": "b"});
    let sns = |inner: &Value| json!({"Type": "Notification", "Message": inner.to_string()});
    let sqs = |inner: &Value| json!({"Messages": [{"Body": inner.to_string()}]});
    for (inner, count) in [(records, 1), (bridged, 1), (test, 0)] {
        for body in [sns(&inner), sqs(&inner), sqs(&sns(&inner)), inner] {
            assert_eq!(told(SourceKind::Aws, &body), vec!["ObjectCreated:Put b/a/b c+"; count], "{body}");
        }
    }
    let nested = decode(&SourceSpec::of_kind(SourceKind::Aws), sns(&sns(&json!({}))).to_string()).unwrap();
    assert_eq!(nested[0].as_ref().unwrap_err().field, "Message");
}

#[test]
fn eventbridge_names_follow_the_reason() {
    for (kind, reason, deletion, name) in [
        ("Object Created", "CopyObject", "", "ObjectCreated:Copy"),
        ("Object Deleted", "DeleteObject", "Permanently Deleted", "ObjectRemoved:Delete"),
        ("Object Deleted", "DeleteObject", "Delete Marker Created", "ObjectRemoved:DeleteMarkerCreated"),
        ("object deleted", "Lifecycle Expiration", "Permanently Deleted", "LifecycleExpiration:Delete"),
        ("Object Tags Added", "", "", "ObjectTagging:Put"),
        ("Object Annotation Created", "PutObjectAnnotation", "", "ObjectAnnotation:Put"),
        ("Object Annotation Removed", "DeleteObjectAnnotation", "", "ObjectAnnotation:Delete"),
        ("Object Retention Updated", "", "", "ObjectRetention:Put"),
    ] {
        let detail =
            json!({"bucket": {"name": "b"}, "object": {"key": "k"}, "reason": reason, "deletion-type": deletion});
        assert_eq!(told(SourceKind::Aws, &json!({"detail-type": kind, "detail": detail})), [format!("{name} b/k")]);
        assert!(crate::event::names::for_rule(name).is_ok(), "a rule cannot list {name}");
    }
}

#[test]
fn eventbridge_keeps_what_a_record_has_no_place_for() {
    let annotation = json!({"name": "caption", "size": 24});
    let retention = json!({"event-hold": "ON"});
    let detail = json!({"bucket": {"name": "b"}, "object": {"key": "k"},
        "object-annotation": annotation, "object-retention-event-data": retention});
    let event =
        events(SourceKind::Aws, &json!({"detail-type": "Object Annotation Created", "detail": detail})).remove(0);
    let expected = json!({"detail-type": "Object Annotation Created",
        "object-annotation": annotation, "object-retention-event-data": retention});
    assert_eq!(serde_json::from_slice::<Value>(event.record()).unwrap()["eventBridge"], expected);
}

#[test]
fn seaweedfs_tells_only_of_objects() {
    let file = json!({"name": "new", "content": "aHVudGVyMg==", "attributes": {"file_size": 7}});
    let posted = |kind: &str, path: &str, parent: &str, entry: &Value| json!({"event_type": kind, "key": path, "message": {"old_entry": entry, "new_entry": entry, "new_parent_path": parent}});
    for (body, expected) in [
        (posted("update", "/buckets/b/a+b", "", &file), &["ObjectCreated:Put b/a+b"][..]),
        (
            posted("rename", "/buckets/b/old", "/buckets/c/d", &file),
            &["ObjectRemoved:Delete b/old", "ObjectCreated:Put c/d/new"],
        ),
        (posted("rename", "/buckets/b/new", "/buckets/b", &file), &["ObjectCreated:Put b/new"]),
        (posted("rename", "/tmp/old", "/buckets/c", &file), &["ObjectCreated:Put c/new"]),
        (posted("create", "/buckets/b/x.versions/v_1", "", &file), &["ObjectCreated:Put b/x.versions/v_1"]),
        (posted("create", "/buckets/b/.uploads/1/0001.part", "", &file), &[]),
        (posted("create", "/buckets-old/b/k", "", &file), &[]),
        (posted("delete", "/buckets/b/d", "", &json!({"is_directory": true})), &[]),
    ] {
        assert_eq!(told(SourceKind::Seaweedfs, &body), expected);
        assert!(!format!("{:?}", events(SourceKind::Seaweedfs, &body)).contains("aHVudGVyMg"));
    }
}

#[test]
fn an_invalid_record_is_kept_without_credentials_or_content() {
    for raw in
        [r#"{"a":1,"Authorization":"hunter2"}"#, r#"{"a":1,"api_key":"hunter2"}"#, r#"{"a":1,"content":"hunter2"}"#]
    {
        let Decoded::Invalid { raw, .. } = Decoded::invalid(raw.as_bytes(), Invalid::whole("")) else { panic!() };
        assert!(raw.starts_with(br#"{"a":1,"#) && raw.len() < 10);
    }
}
