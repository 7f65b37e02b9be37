use bytes::Bytes;
use serde_json::json;

use super::*;
use crate::{
    event::{Attributes, Event},
    model::ShortId,
};

fn parse(settings: Value) -> Result<Target, Invalid> {
    Target::parse(&"acme".parse().unwrap(), "t".parse().unwrap(), settings.as_object().unwrap().clone())
}

fn encode(settings: Value, name: &str, emitted: Option<&'static str>) -> Result<Message, String> {
    let event = Event::sample(name, json!({"key": "a+b"}));
    let attributes = Attributes { route: Some("images".to_owned()), ..Attributes::default() };
    let emitted = emitted.map(Bytes::from);
    let outgoing = Outgoing {
        id: ShortId([0; 16]),
        original: &event,
        current: &event,
        emitted: emitted.as_ref(),
        attributes: &attributes,
    };
    parse(settings).unwrap().encode(&outgoing)
}

#[test]
fn wrong_settings_are_refused_by_field() {
    for (settings, expected) in [
        (json!({"kind": "webhok"}), "kind: unknown value `webhok`; did you mean `webhook`?"),
        (json!({"kind": "webhook", "ulr": "x"}), "ulr: unknown field `ulr`; did you mean `url`?"),
        (json!({"kind": "webhook"}), "url: this field is required"),
        (json!({"kind": "webhook", "url": "http://h", "headers": {"Host": "x"}}), "headers.Host: is written"),
        (json!({"kind": "webhook", "url": "https://h", "tls": {"ca": "/etc/ca.pem"}}), "tls.ca: must be the PEM"),
        (json!({"kind": "webhook", "url": "http://h", "concurrency": 0}), "concurrency: must be from 1"),
        (json!({"kind": "redis", "url": "redis+unix:///s", "key": "k"}), "url: wrong scheme"),
        (json!({"kind": "redis", "url": "redis://h", "key": "k", "format": "Namespace"}), "format: unknown value"),
        (json!({"kind": "redis", "url": "redis://h", "key": "{bucket}"}), "key: takes `{tenant}`"),
        (json!({"kind": "amqp", "url": "amqp://h", "exchange": "x".repeat(256)}), "exchange: AMQP allows"),
        (json!({"kind": "amqp", "url": "amqp://h", "routing_key": "{buckte}"}), "routing_key: unknown placeholder"),
        (json!({"kind": "elasticsearch", "url": "http://h", "index": "a/../b"}), "index: must be"),
    ] {
        let error = parse(settings).err().unwrap().to_string();
        assert!(error.starts_with(expected), "{error}");
    }
}

#[test]
fn only_a_plain_delete_removes_a_namespace_entry() {
    let operation =
        |name| encode(json!({"kind": "redis", "url": "redis://h", "key": "k"}), name, None).unwrap().operation;
    assert_eq!(operation("s3:ObjectRemoved:Delete"), Operation::Delete);
    for name in ["s3:ObjectCreated:Put", "s3:ObjectAccessed:Head", "s3:ObjectRemoved:DeleteMarkerCreated"] {
        assert_eq!(operation(name), Operation::Set);
    }
}

#[test]
fn a_routing_key_is_filled_from_the_event() {
    let settings = |key: &str| json!({"kind": "amqp", "url": "amqp://h", "routing_key": key});
    let message = encode(settings("{tenant}.{bucket}.{route}.{event}"), "s3:ObjectCreated:Put", None).unwrap();
    assert_eq!(message.routing_key.unwrap(), "acme.photos.images.s3:ObjectCreated:Put");
    assert!(encode(settings(&"{event}".repeat(20)), "s3:ObjectCreated:Put", None).unwrap_err().contains("255"));
}

#[test]
fn elasticsearch_takes_only_json_objects_on_one_line() {
    let emit = |body| {
        encode(json!({"kind": "elasticsearch", "url": "http://h", "index": "i"}), "s3:ObjectCreated:Put", Some(body))
    };
    assert_eq!(emit("{\n\"a\":1}\n").unwrap().body, "{ \"a\":1} ");
    for other in ["text", "[1]", "{}\n{\"delete\":{\"_id\":\"x\"}}"] {
        assert!(emit(other).is_err(), "{other}");
    }
}

#[test]
fn secrets_are_hidden_kept_and_never_moved_to_another_server() {
    let saved = json!({"kind": "webhook", "url": "https://u:hunter2@h/hunter2", "auth_token": "hunter2", "headers": {"X-K": "hunter2"}});
    let saved = parse(saved).unwrap();
    let view = saved.view("");
    assert!(!view.to_string().contains("hunter2"), "{view}");
    assert_eq!((&view["url_display"], &view["header_names"]), (&json!("https://h"), &json!(["X-K"])));

    let update = |settings: Value| {
        let mut settings = settings.as_object().unwrap().clone();
        carry_over_secrets(&mut settings, &saved).map(|()| parse(settings.into()).unwrap().view("")["secrets"].clone())
    };
    assert_eq!(update(json!({"kind": "webhook"})).unwrap(), json!(["url", "auth_token", "headers"]));
    assert_eq!(
        update(json!({"kind": "webhook", "url": "https://h/2", "headers": null})).unwrap(),
        json!(["url", "auth_token"])
    );
    assert_eq!(update(json!({"kind": "webhook", "url": "https://other"})).unwrap_err().field, "auth_token");
    assert_eq!(update(json!({"kind": "webhook", "url": "http://h"})).unwrap_err().field, "auth_token");
}
