use bytes::Bytes;
use serde_json::json;

use super::*;
use crate::{
    api::Operation,
    digest::ShortId,
    event::{Attributes, Event},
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
    let oauth2 = |url: &str| json!({"token_url": url, "client_id": "c", "client_secret": "s"});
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
        (json!({"kind": "webhook", "url": "http://h", "envelope": "minio2017"}), "envelope: unknown value"),
        (json!({"kind": "nats", "url": "nats://h", "subject": "a.>"}), "subject: must be words"),
        (json!({"kind": "nats", "url": "nats://h", "subject": "a 1\r\nPUB b"}), "subject: must be words"),
        (json!({"kind": "nats", "url": "nats://h/a", "subject": "a"}), "url: takes no path; use `subject`"),
        (json!({"kind": "nats", "url": "nats://h", "subject": "a", "tls_first": true}), "tls_first: has no effect"),
        (json!({"kind": "nats", "url": "nats://h", "subject": "a", "nkey_seed": "SUé"}), "nkey_seed: must be"),
        (json!({"kind": "nats", "url": "nats://h", "subject": "a", "credentials": "/a.creds"}), "credentials: must be"),
        (json!({"kind": "kafka", "topic": "t"}), "brokers: this field is required"),
        (json!({"kind": "kafka", "topic": "t", "brokers": "a:1,"}), "brokers: each must be HOST:PORT"),
        (json!({"kind": "kafka", "topic": "t", "brokers": ["u:p@a:1"]}), "brokers: each must be HOST:PORT"),
        (json!({"kind": "kafka", "topic": "t", "brokers": "a:1", "url": "kafka://a"}), "brokers: cannot be used"),
        (json!({"kind": "kafka", "topic": "t", "brokers": "a:1", "tls": {"ca": "x"}}), "tls: has no effect"),
        (json!({"kind": "kafka", "topic": "t", "url": "kafka://u:p@a"}), "url: takes no user"),
        (json!({"kind": "kafka", "topic": "a/b", "url": "kafka://a"}), "topic: must be"),
        (json!({"kind": "kafka", "topic": "t", "url": "kafka://a", "sasl": {"username": "u"}}), "sasl.password: this"),
        (json!({"kind": "postgresql", "url": "postgres://h/d", "table": "t"}), "url: needs a user"),
        (json!({"kind": "postgresql", "url": "postgres://u@h/d?host=/run", "table": "t"}), "url: its only option"),
        (json!({"kind": "postgresql", "url": "postgres://u@h", "table": "t", "format": "stream"}), "format: `stream`"),
        (json!({"kind": "mysql", "url": "mysql://u@h/d?socket=/s", "table": "t"}), "url: takes no options"),
        (json!({"kind": "mysql", "url": "mysql://u@h/d", "table": "t; DROP TABLE u"}), "table: must be"),
        (json!({"kind": "mqtt", "url": "mqtt://h", "topic": "a/#"}), "topic: must be"),
        (
            json!({"kind": "mqtt", "url": "mqtt://h", "topic": "a", "client_id": "c", "concurrency": 2}),
            "concurrency: must be 1",
        ),
        (json!({"kind": "mqtt", "url": "mqtt://h", "topic": "a", "hosts": "u:p@a:1"}), "hosts: each must be HOST:PORT"),
        (
            json!({"kind": "nats", "url": "nats://h", "subject": "a", "inbox_prefix": "in"}),
            "inbox_prefix: has no effect",
        ),
        (json!({"kind": "redis", "url": "redis://h", "key": "k", "hosts": "a:1"}), "hosts: needs `cluster`"),
        (json!({"kind": "redis", "url": "redis://h/1", "key": "k", "cluster": true}), "url: a Redis Cluster has only"),
        (
            json!({"kind": "redis", "url": "redis://h", "key": "k", "cluster": true, "sentinel_master": "m"}),
            "sentinel_master: cannot",
        ),
        (
            json!({"kind": "redis", "url": "redis://h", "key": "a{}", "cluster": true, "format": "mirror"}),
            "key: in a cluster",
        ),
        (
            json!({"kind": "elasticsearch", "url": "http://h", "index": "i", "data_stream": true}),
            "format: must be `access`",
        ),
        (
            json!({"kind": "postgresql", "url": "postgres://u@h?sslmode=require", "table": "t", "tls": {"verify": "ca"}}),
            "tls.verify: cannot",
        ),
        (json!({"kind": "webhook", "url": "https://h", "tls": {"server_name": "a b"}}), "tls.server_name: must be"),
        (json!({"kind": "webhook", "url": "https://h", "tls": {"verify": "none", "ca": "x"}}), "tls.ca: has no effect"),
        (json!({"kind": "webhook", "url": "http://h", "method": "GET"}), "method: unknown value"),
        (json!({"kind": "webhook", "url": "http://{bucket}.h"}), "url: takes placeholders only"),
        (json!({"kind": "webhook", "url": "http://h", "batch": {"max_events": 0}}), "batch.max_events: must be from 1"),
        (json!({"kind": "webhook", "url": "http://h/{key}", "batch": {}}), "batch: cannot be used"),
        (json!({"kind": "webhook", "url": "http://u:p@h", "oauth2": oauth2("http://t")}), "oauth2: cannot be used"),
        (json!({"kind": "webhook", "url": "http://h", "oauth2": oauth2("ftp://t")}), "oauth2.token_url: wrong scheme"),
        (json!({"kind": "mqtt", "url": "mqtt://h", "topic": "a", "qos": 0}), "qos: must be 1 or 2: at 0 the broker"),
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
    let view = json!(saved.view(""));
    assert!(!view.to_string().contains("hunter2"), "{view}");
    assert_eq!((&view["url_display"], &view["header_names"]), (&json!("https://h"), &json!(["X-K"])));

    let update = |settings: Value| {
        let mut settings = settings.as_object().unwrap().clone();
        carry_over_secrets(&mut settings, &saved, false)
            .map(|()| json!(parse(settings.into()).unwrap().view(""))["secrets"].clone())
    };
    assert_eq!(update(json!({"kind": "webhook"})).unwrap(), json!(["url", "auth_token", "headers"]));
    assert_eq!(
        update(json!({"kind": "webhook", "url": "https://h/2", "headers": null})).unwrap(),
        json!(["url", "auth_token"])
    );
    assert_eq!(update(json!({"kind": "webhook", "url": "https://other"})).unwrap_err().field, "auth_token");
    assert_eq!(update(json!({"kind": "webhook", "url": "http://h"})).unwrap_err().field, "auth_token");
}

#[test]
fn the_secrets_of_brokers_are_hidden_and_stay_with_the_same_brokers() {
    let seed = nkeys::KeyPair::new_user().seed().unwrap();
    let credentials = format!("-----BEGIN NATS USER JWT-----\nhunter2\n------END NATS USER JWT------\n{seed}\n");
    for (field, secret) in [("credentials", &credentials), ("nkey_seed", &seed)] {
        let view =
            json!(parse(json!({"kind": "nats", "url": "nats://h", "subject": "s", field: secret})).unwrap().view(""));
        assert!(!view.to_string().contains(&seed), "{view}");
        assert_eq!(view["secrets"], json!(["url", field]));
    }

    let kafka = json!({"kind": "kafka", "topic": "t", "brokers": "a:1,b:1", "secure": true, "sasl": {"username": "u"}});
    let mut saved = kafka.clone();
    saved["sasl"]["password"] = "hunter2".into();
    let saved = parse(saved).unwrap();
    assert!(!json!(saved.view("")).to_string().contains("hunter2"));
    let update = |changes: Value| {
        let mut settings = fields_of(&kafka);
        settings.extend(fields_of(&changes));
        carry_over_secrets(&mut settings, &saved, false).map(|()| settings["sasl"]["password"].clone())
    };
    assert_eq!(update(json!({"brokers": ["b:1", "a:1"]})).unwrap(), "hunter2");
    for moved in
        [json!({"brokers": "a:1,b:1,c:1"}), json!({"secure": false}), json!({"brokers": [], "url": "kafkas://c"})]
    {
        assert_eq!(update(moved).unwrap_err().field, "sasl.password");
    }
}

#[test]
fn what_an_event_brings_to_a_subject_or_topic_is_made_fit_for_it() {
    let s3 = json!({"bucket": {"name": "$a+#>..\u{ffff}"}, "object": {"key": ""}});
    let event = Event::from_record(&json!({"eventName": "s3:BucketCreated:*", "s3": s3}).to_string()).unwrap();
    let attributes = Attributes::default();
    let outgoing =
        Outgoing { id: ShortId([0; 16]), original: &event, current: &event, emitted: None, attributes: &attributes };
    let name = |kind: &str, field: &str, template: &str| {
        let target = parse(json!({"kind": kind, "url": format!("{kind}://h"), field: template})).unwrap();
        target.encode(&outgoing).map(|message| message.routing_key.unwrap())
    };
    let all = "{bucket}.{event}.{route}";
    assert_eq!(name("nats", "subject", all).unwrap(), "_a+#_._.\u{ffff}.s3:BucketCreated:_._");
    assert_eq!(name("mqtt", "topic", all).unwrap(), "_a__>.._.s3:BucketCreated:*.");
    assert_eq!(name("kafka", "topic", all).unwrap(), "_a___.._.s3_BucketCreated__.");
    for (kind, field) in [("nats", "subject"), ("mqtt", "topic"), ("kafka", "topic")] {
        assert!(name(kind, field, &"{event}".repeat(99)).is_err(), "{kind}");
    }
    assert!(name("mqtt", "topic", "{route}").is_err() && name("kafka", "topic", ".{route}").is_err());
}

#[tokio::test]
async fn a_link_does_not_connect_for_a_tenant_who_has_lost_its_trust() {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("mqtt://{}", listener.local_addr().unwrap());
    let target = parse(json!({"kind": "mqtt", "url": url, "topic": "t", "timeout_seconds": 1})).unwrap();
    let egress = Egress::Public(["127.0.0.0/8".parse().unwrap()].into_iter().collect(), Default::default());
    let answer = Link::new(target.into(), Dialer { egress, ..Dialer::unguarded() }).test(ShortId([0; 16])).await;
    assert!(matches!(&answer, Answer::Down(reason) if reason.contains("only for trusted tenants")), "{answer:?}");
}

#[tokio::test]
async fn what_a_server_says_is_cut_and_kept_to_one_line() {
    use tokio::io::{AsyncReadExt, AsyncWriteExt};
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("redis://{}", listener.local_addr().unwrap());
    tokio::spawn(async move {
        let mut client = listener.accept().await?.0;
        client.read_u8().await?;
        client.write_all(format!("-ERR \x1b{}\r\n", "x".repeat(2000)).as_bytes()).await?;
        client.read_to_end(&mut Vec::new()).await
    });
    let target = parse(json!({"kind": "redis", "url": url, "key": "k"})).unwrap();
    let link = Link::new(target.into(), Dialer::unguarded());
    let Answer::Down(reason) = link.test(ShortId([0; 16])).await else { panic!("expected down") };
    assert!(reason.contains("ERR \\u{1b}xx") && reason.ends_with("x…") && reason.len() < 600, "{reason}");
}

#[test]
fn each_kind_has_the_secrets_that_its_types_declare() {
    let secrets = |kind: KindName| json!(kind.profile().secrets);
    assert_eq!(
        secrets(KindName::Webhook),
        json!(["url", "auth_token", "headers", "signing_secrets", "oauth2.client_secret", "tls.key"])
    );
    assert_eq!(secrets(KindName::Nats), json!(["url", "auth_token", "credentials", "nkey_seed", "tls.key"]));
    assert_eq!(secrets(KindName::Kafka), json!(["url", "sasl.password", "tls.key"]));
}
