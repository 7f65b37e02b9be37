mod stores;

use serde_json::{Value, json};

use super::*;
use crate::api::KeyEncoding;

fn decode(spec: &SourceSpec, body: impl Into<Bytes>) -> Result<Vec<Result<Event, Invalid>>, Invalid> {
    let defaults = Defaults { region: "eu-1", stamp: &|| Timestamp::from_second(1_700_000_000).unwrap() };
    let results = spec.decode(&body.into(), &defaults)?.into_iter().map(|decoded| match decoded {
        Decoded::Event { event, .. } => Ok(event),
        Decoded::Invalid { reason, .. } => Err(reason),
    });
    Ok(results.collect())
}

fn native(body: impl Into<Bytes>) -> Result<Vec<Result<Event, Invalid>>, Invalid> {
    decode(&SourceSpec::of_kind(SourceKind::Native), body)
}

fn native_record(event: Value) -> Value {
    serde_json::from_slice(native(event.to_string()).unwrap().remove(0).unwrap().record()).unwrap()
}

fn full(event: &str) -> Value {
    json!({"event": event, "bucket": "photos", "key": "red/a&b c.jpg", "size": 5, "etag": "\"e1\"",
        "content_type": "image/jpeg", "metadata": {"dominant-color": "red", "Cache-Control": "no-cache"},
        "version_id": "v1", "time": "2026-03-04T06:06:07.5+01:00", "sequencer": "0A", "principal": "ann",
        "request_parameters": {"x": "y"}, "host": "192.0.2.1", "port": 4711, "user_agent": "curl"})
}

#[test]
fn a_native_event_becomes_a_full_record() {
    let event = native(full("put").to_string()).unwrap().remove(0).unwrap();
    let expected = concat!(
        r#"{"EventName":"s3:ObjectCreated:Put","Key":"photos/red/a\u0026b c.jpg","Records":[{"eventVersion":"2.0","#,
        r#""eventSource":"minio:s3","awsRegion":"eu-1","eventTime":"2026-03-04T05:06:07.500Z","#,
        r#""eventName":"s3:ObjectCreated:Put","userIdentity":{"principalId":"ann"},"#,
        r#""requestParameters":{"principalId":"ann","region":"eu-1","sourceIPAddress":"192.0.2.1","x":"y"},"#,
        r#""responseElements":{"x-amz-request-id":"0A"},"s3":{"s3SchemaVersion":"1.0","configurationId":"Config","#,
        r#""bucket":{"name":"photos","ownerIdentity":{"principalId":"ann"},"arn":"arn:aws:s3:::photos"},"#,
        r#""object":{"key":"red%2Fa%26b+c.jpg","size":5,"eTag":"e1","contentType":"image/jpeg","userMetadata":{"#,
        r#""X-Amz-Meta-Dominant-Color":"red","cache-control":"no-cache","content-type":"image/jpeg"},"#,
        r#""versionId":"v1","sequencer":"0A"}},"source":{"host":"192.0.2.1","port":"4711","userAgent":"curl"}}]}"#,
    );
    assert_eq!(event.envelope(), expected);
}

#[test]
fn a_removal_has_no_size_or_etag() {
    let object = &native_record(full("delete"))["s3"]["object"];
    assert_eq!(object, &json!({"key": "red%2Fa%26b+c.jpg", "versionId": "v1", "sequencer": "0A"}));
}

#[test]
fn a_size_may_be_text_or_a_whole_float() {
    let size = |size: Value| {
        native(json!({"event": "put", "bucket": "b", "key": "k", "size": size}).to_string()).unwrap().remove(0)
    };
    for given in [json!(4096), json!("4096"), json!(4096.0)] {
        assert_eq!(size(given).unwrap().size(), Some(4096));
    }
    for wrong in [json!(-1), json!(1.5), json!("4 KB"), json!("1.000")] {
        assert_eq!(size(wrong).unwrap_err().field, "size");
    }
}

#[test]
fn a_bare_event_is_stamped() {
    let record = native_record(json!({"event": "put", "bucket": "b", "key": "k"}));
    assert_eq!(record["eventTime"], "2023-11-14T22:13:20.000Z");
    assert_eq!(record["s3"]["object"]["sequencer"], "17979CFE362A0000");
}

#[test]
fn native_events_come_as_an_array_as_lines_or_pretty_printed() {
    let one = json!({"event": "put", "bucket": "b", "key": "k"});
    for body in [format!("[{one},{one}]"), format!("\u{feff}{one}\r\n\r\n{one}\r\n"), format!("{one:#}\n{one:#}")] {
        let events = native(body).unwrap();
        assert_eq!(events.iter().flatten().count(), 2);
    }
}

#[test]
fn a_bad_native_event_costs_only_itself() {
    let good = json!({"event": "put", "bucket": "b", "key": "k"});
    let body = format!("{good}\n{{\"event\":\n{}\n{good}", json!({"event": "put", "bucket": "b", "kye": "k"}));
    let events = native(body).unwrap();
    assert_eq!(events.iter().map(Result::is_ok).collect::<Vec<_>>(), [true, false, false, true]);
    assert!(events[2].as_ref().unwrap_err().message.ends_with("did you mean `key`?"));
}

#[test]
fn a_body_without_any_record_is_refused() {
    for (body, cause) in
        [(&b"hello"[..], "not JSON"), (b" \n", "empty"), (b"[{}", "not JSON"), (b"\xff\xfe{", "UTF-16")]
    {
        assert!(native(body).unwrap_err().message.contains(cause));
    }
    let error = decode(&SourceSpec::of_kind(SourceKind::Minio), r#"{"event":"put"}"#).unwrap_err();
    assert!(error.message.contains("Records"), "{error}");
}

#[test]
fn a_minio_body_is_split_into_one_envelope_for_each_record() {
    let record = |key: &str| json!({"eventName": "s3:ObjectCreated:Put", "s3": {"bucket": {"name": "b"}, "object": {"key": key}}});
    let body = json!({"Records": [record("a%252Fb"), {"eventName": 7}, record("c+d")]}).to_string();
    let events = decode(&SourceSpec::of_kind(SourceKind::Minio), body.clone()).unwrap();
    assert_eq!(events.iter().flatten().map(Event::path).collect::<Vec<_>>(), ["b/a%2Fb", "b/c d"]);
    assert_eq!(events[1].as_ref().unwrap_err().field, "eventName");

    let raw = SourceSpec { key_encoding: Some(KeyEncoding::Raw), ..SourceSpec::of_kind(SourceKind::Minio) };
    let events = decode(&raw, body).unwrap();
    assert_eq!(events.iter().flatten().map(Event::path).collect::<Vec<_>>(), ["b/a%252Fb", "b/c+d"]);
}
