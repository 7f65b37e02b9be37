//! Every format says the same, and what cannot be read for certain is refused.

use serde_json::json;

use super::*;
use crate::rule::notification::Entry;

#[test]
fn each_way_to_write_a_target_gives_the_same() {
    let expected = json!({
        "kind": "amqp", "arn_id": "Main_1", "enabled": true, "url": "amqp://u:p@broker:5672", "exchange": "events",
        "exchange_type": "fanout", "routing_key": "a b", "delivery_mode": 2,
        "durable": true, "internal": false, "auto_deleted": false, "no_wait": false, "mandatory": false,
    });
    let block = r#""amqp": {"Main_1": {"enable": true, "url": "amqp://u:p@broker:5672", "exchange": "events",
        "exchangeType": "fanout", "routingKey": "a b", "deliveryMode": 2, "durable": true, "noWait": false}}"#;
    let texts = [
        format!(r#"{{"version": "19", "logger": {{"amqp": {{}}}}, "notify": {{{block}, "redis": {{"1": {{"enable": false, "address": ""}}}}}}}}"#),
        format!("// pasted\n\"notify\": {{ /* here */ {block}, }},"),
        format!("```json\n{block}\n```"),
        "# MINIO_NOTIFY_AMQP_INTERNAL_Main_1=on\r\nMINIO_OPTS=\"$A\"\r\nexport MINIO_NOTIFY_AMQP_ENABLE_Main_1=on # why\r\n\
         MINIO_NOTIFY_AMQP_URL_Main_1='amqp://u:p@broker:5672'\r\nMINIO_NOTIFY_AMQP_EXCHANGE_Main_1=old\r\n\
         MINIO_NOTIFY_AMQP_EXCHANGE_Main_1 = \"events\"\r\nMINIO_NOTIFY_AMQP_EXCHANGE_TYPE_Main_1=fanout\r\n\
         MINIO_NOTIFY_AMQP_ROUTING_KEY_Main_1=a b\r\nMINIO_NOTIFY_AMQP_DELIVERY_MODE_Main_1=2\r\n\
         MINIO_NOTIFY_AMQP_DURABLE_Main_1=on\r\nMINIO_NOTIFY_AMQP_PUBLISHING_CONFIRMS_Main_1=on"
            .to_owned(),
        "api requests_max=0\n# notify_amqp enable=off url= durable=off\n# MINIO_NOTIFY_AMQP_ROUTING_KEY_Main_1=a b\n\
         notify_amqp:Main_1 url=amqp://u:p@broker:5672 exchange=\"events\" exchange_type=fanout routing_key=stored \
         mandatory=off durable=on delivery_mode=2 queue_limit=0 queue_dir= \n"
            .to_owned(),
    ];
    for text in texts {
        assert_eq!(only(&text), (expected.clone(), String::new()), "{text}");
    }
}

#[test]
fn variables_win_over_stored_settings_in_any_order() {
    let stored = "notify_webhook endpoint=http://a/";
    let variable = "MINIO_NOTIFY_WEBHOOK_ENDPOINT=http://b/";
    for texts in [[stored, variable], [variable, stored]] {
        let (target, _) = converted(&texts).remove(0).unwrap();
        assert_eq!((&target["url"], &target["arn_id"]), (&json!("http://b/"), &json!("_")));
    }
    assert_has(&format!("{:#}", find(&[stored, "notify_webhook endpoint=http://c/"]).err().unwrap()), "given before");
}

#[test]
fn quotes_are_read_as_their_writer_meant_them() {
    let token = |text: &str| only(text).0["auth_token"].take();
    assert_eq!(token(r#"notify_webhook auth_token="Basic x"y" endpoint=http://a/?b=c"#), r#"Basic x"y"#);
    let webhook =
        "MINIO_NOTIFY_WEBHOOK_ENABLE=on\nMINIO_NOTIFY_WEBHOOK_ENDPOINT=http://a/\nMINIO_NOTIFY_WEBHOOK_AUTH_TOKEN=";
    for (written, meant) in [(r#""a\"\$b\n #""#, r#"a"$b\n #"#), (r"'$a\'", r"$a\"), ("a#b=$", "a#b=$")] {
        assert_eq!(token(&format!("{webhook}{written}")), meant);
    }
}

#[test]
fn a_variable_that_minio_ignores_is_named() {
    let text = "MINIO_NOTIFY_KAFKA_ENABLE_a=on\nMINIO_NOTIFY_KAFKA_TOPIK_a=t\nMINIO_NOTIFY_KAFKA_TLS_SKIP_VERIFY_A=on\n\
                MINIO_NOTIFY_POSTGRESQL_ENABLE=on";
    let found = find(&[text]).unwrap();
    let reasons: Vec<_> = found.left_out.iter().map(|item| &*item.reason).collect();
    assert_eq!((found.targets.len(), reasons.len()), (1, 3));
    assert_has(reasons[0], "MINIO_NOTIFY_KAFKA_ENABLE_A is not set");
    assert_has(reasons[1], "did you mean `TOPIC`?");
    assert_has(reasons[2], "did you mean `MINIO_NOTIFY_POSTGRES_`?");
}

#[test]
fn a_secret_that_config_get_hides_is_missed() {
    let printed = "notify_webhook:1 endpoint=http://a/ queue_limit=0 queue_dir= client_cert= client_key=";
    assert_has(&converted(&[printed]).remove(0).unwrap_err(), "does not show its `auth_token`");
    assert!(converted(&[printed, "MINIO_NOTIFY_WEBHOOK_AUTH_TOKEN_1=t"])[0].is_ok());
    assert_eq!(only(&format!("{printed} auth_token=")).0.get("auth_token"), None);
}

#[test]
fn each_way_to_list_rules_gives_the_same() {
    let arn = "arn:minio:sqs::1:amqp";
    let event = "s3:ObjectCreated:*";
    let expected = [Entry { events: vec![event.into()], prefix: "a&/".into(), arn: arn.into(), ..Entry::default() }];
    let filter = json!({"Key": {"FilterRules": [{"Name": "Prefix", "Value": "a&/"}]}});
    let texts = [
        crate::rule::notification::render(&expected),
        json!({"QueueConfigurations": [{"QueueArn": arn, "Events": [event], "Filter": filter}]}).to_string(),
        json!({"status": "success", "id": "", "event": [event], "prefix": "a&/", "suffix": "", "arn": arn}).to_string(),
    ];
    for text in texts {
        assert_eq!(find(&[&text]).unwrap().buckets["photos"], expected, "{text}");
    }
    assert_eq!(find(&[r#"{"TopicConfigurations": [{}]}"#]).unwrap().left_out[0].what, "TopicConfigurations");
}

#[test]
fn doubtful_input_is_refused_without_quoting_it() {
    let deep = format!("{{a: {}", "[".repeat(100_000));
    let cases = [
        ("", "it is empty"),
        ("hunter2", "it holds no `notify` block"),
        ("PK\x03\x04", "unpack it"),
        ("{\n\"notify\": hunter2}", "not JSON: line 2"),
        (r#""notify": {"redis": {"1": {"password": "hunter2"}, "1": {}}}"#, "`1` is given twice"),
        (r#""notify": {"redis": {"password": "hunter2"}}"#, "`notify.redis.password` must be a target"),
        (r#""redis": {"1": {"password": ["hunter2"]}}"#, "`password` takes one value"),
        (r#""redis": {"1": {"password": "hunter2", "Password": "b"}}"#, "two different values"),
        (r#"{"status": "success", "value": "hunter2"}"#, "without --json"),
        (&deep, "levels of nesting"),
        ("A=1\nMINIO_NOTIFY_REDIS_PASSWORD=\"hunter2", "line 2: MINIO_NOTIFY_REDIS_PASSWORD: the quote is not closed"),
        ("MINIO_NOTIFY_REDIS_PASSWORD=a$hunter2", "may stand for another variable"),
        ("MINIO_NOTIFY_REDIS_PASSWORD='a'hunter2", "after the closing quote"),
        ("export MINIO_NOTIFY_REDIS_KEY=a MINIO_NOTIFY_REDIS_PASSWORD=hunter2", "a line of its own"),
        ("  - MINIO_NOTIFY_REDIS_PASSWORD=hunter2", "expected NAME=VALUE"),
        ("MINIO_NOTIFY_REDIS_PASSWORD: hunter2==", "expected NAME=VALUE"),
        ("notify_redis password=a hunter2", "after `password`"),
        ("notify_redis password=\"hunter2 key=a", "the quote of `password` is not closed"),
        ("notify_redis key=a\npassword=hunter2", "line 2: settings must be on their target's line"),
        ("notify_redis key=a\nMINIO_NOTIFY_REDIS_PASSWORD=hunter2", "two files"),
        (r#"{"QueueConfigurations": [{"QueueArn": "a", "Events": [], "Fliter": {}}]}"#, "did you mean `Filter`?"),
        ("<NotificationConfiguration>", "XML"),
    ];
    for (text, cause) in cases {
        assert_has(&discreet(format!("{:#}", find(&[text]).err().expect(cause))), cause);
    }
}
