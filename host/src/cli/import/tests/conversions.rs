//! What each kind of target becomes.

use serde_json::json;

use super::*;

/// The settings beyond those that every target gets, and the notes.
fn own(text: &str) -> (Value, String) {
    let (mut target, notes) = only(text);
    target.as_object_mut().unwrap().retain(|field, _| !["kind", "arn_id", "enabled"].contains(&field.as_str()));
    (target, notes)
}

#[test]
fn logins_go_into_urls() {
    let url = |text: &str| only(text).0["url"].take();
    assert_eq!(url("notify_redis address=[::1]:6379 key=k password=p@%41/"), "redis://:p%40%2541%2F@[::1]:6379");
    assert_eq!(url("notify_redis address=h:1 key=k user=u password=p"), "redis://u:p@h:1");
    assert_eq!(url("notify_redis address=h:1 key=k user=u"), "redis://h:1");
    assert_eq!(
        url("notify_elasticsearch url=https://h/es?sniff=false index=i username=u password=p"),
        "https://u:p@h/es"
    );
}

#[test]
fn kafka_keeps_its_brokers_and_its_login() {
    let expected = json!({
        "brokers": ["a:9092", "b:9092"], "topic": "t", "secure": true, "compression": "zstd",
        "tls": {"verify": "none"}, "sasl": {"mechanism": "scram-sha-512", "username": "u", "password": SECRET},
    });
    let old = r#""kafka": {"1": {"enable": true, "brokers": ["a:9092", "b:9092"], "topic": "t", "compressionCodec": "zstd",
        "tls": {"enable": true, "skipVerify": true, "clientAuth": 0},
        "sasl": {"enable": true, "username": "u", "password": "hunter2", "mechanism": "sha512"}}}"#;
    let new = "notify_kafka brokers=a:9092,b:9092 topic=t tls=on tls_skip_verify=on sasl=on sasl_username=u \
               sasl_password=hunter2 sasl_mechanism=sha512 compression_codec=ZSTD";
    for (target, notes) in [old, new].map(own) {
        assert_eq!(target, expected);
        assert_has(&notes, "`tls_skip_verify` becomes `tls.verify=none`");
    }
}

#[test]
fn nats_and_mqtt_get_our_schemes() {
    let old = r#""nats": {"1": {"enable": true, "address": "h:4222", "subject": "s", "username": "u", "password": "p",
        "token": "t", "secure": true, "streaming": {"enable": false, "clusterID": "", "async": false}}}"#;
    let nats = json!({"url": "tls://u:p@h:4222", "subject": "s", "jetstream": false, "auth_token": "t"});
    assert_eq!(own(old), (nats, String::new()));

    let (mqtt, notes) = own("notify_mqtt broker=ssl://h:8883 topic=a/b qos=0 username=u password=p");
    assert_eq!(mqtt, json!({"url": "mqtts://u:p@h:8883", "topic": "a/b", "qos": 1}));
    assert_has(&notes, "`qos` 0 becomes 1");
    assert_eq!(own("notify_mqtt broker=tcp://h topic=t qos=2").0, json!({"url": "mqtt://h", "topic": "t", "qos": 2}));
}

#[test]
fn files_become_text() {
    let dir = tempfile::tempdir().unwrap();
    for (name, text) in [("ca", "CA"), ("cert", "CERT"), ("key", "KEY"), ("creds", "CREDS"), ("seed", "---\nSUABC\n")] {
        std::fs::write(dir.path().join(name), text).unwrap();
    }
    let with_files = |line: &str| own(&line.replace("DIR", dir.path().to_str().unwrap())).0;
    let tls = json!({"ca": "CA", "cert": "CERT", "key": "KEY"});
    assert_eq!(
        with_files(
            "notify_nats address=h subject=s jetstream=on cert_authority=DIR/ca client_cert=DIR/cert client_key=DIR/key \
             user_credentials=DIR/creds nkey_seed=DIR/seed tls_handshake_first=on"
        ),
        json!({"url": "tls://h", "subject": "s", "jetstream": true, "credentials": "CREDS", "nkey_seed": "SUABC", "tls_first": true, "tls": tls}),
    );
    assert_eq!(
        with_files(
            r#"notify_postgres table=t connection_string="host=h sslrootcert=DIR/ca sslcert=DIR/cert sslkey=DIR/key""#
        ),
        json!({"url": "postgres://h?sslmode=verify-ca", "table": "t", "format": "namespace", "tls": tls}),
    );
    let webhook = with_files("notify_webhook endpoint=https://h/ client_cert=DIR/cert client_key=DIR/key");
    assert_eq!(webhook["tls"], json!({"cert": "CERT", "key": "KEY"}));
}

#[test]
fn connection_strings_become_urls() {
    let url = |kind: &str, mut settings: Value| {
        settings["enable"] = true.into();
        settings["table"] = "t".into();
        only(&json!({kind: {"1": settings}}).to_string()).0["url"].take()
    };
    for (given, expected) in [
        (
            r"host=h port = 6432 user=u password='a \'b/' dbname=d sslmode=disable",
            "u:a%20%27b%2F@h:6432/d?sslmode=disable",
        ),
        ("host=::1 user=u password=a hunter2=b", "u:a@[::1]/u?sslmode=require"),
        (
            "postgresql://u:a%40b@h:1/d%20b?sslmode=verify-full&connect_timeout=5",
            "u:a%40b@h:1/d%20b?sslmode=verify-full",
        ),
    ] {
        assert_eq!(url("postgresql", json!({"connectionString": given})), format!("postgres://{expected}"));
    }
    for (given, expected) in [
        ("u:p@ss/w:rd@tcp(h:3307)/d?tls=true&parseTime=true", "mysqls://u:p%40ss%2Fw%3Ard@h:3307/d"),
        ("root@/d", "mysql://root@127.0.0.1/d"),
        ("tcp([::1]:1)/d", "mysql://[::1]:1/d"),
    ] {
        assert_eq!(url("mysql", json!({"dsnString": given})), expected);
    }
    let mut fields = json!({"host": "h", "port": "1", "user": "u", "password": "p", "database": "d"});
    assert_eq!(url("mysql", fields.clone()), "mysql://u:p@h:1/d");
    fields["connectionString"] = "sslmode=disable".into();
    assert_eq!(url("postgresql", fields), "postgres://u:p@h:1/d?sslmode=disable");
}

#[test]
fn what_will_differ_is_noted() {
    for (text, note) in [
        ("notify_amqp url=amqp://h exchange=e durable=true", "`durable` is `true`, which MinIO reads as off"),
        ("notify_amqp url=amqp://h exchange=e immediate=on queue_dir=/q", "not carried over: `immediate`, `queue_dir`"),
        ("notify_amqp url=amqp://h?heartbeat=hunter2 exchange=e", "options after `?`"),
        ("notify_redis address=h key=k format=Namespace", "imported as `namespace`"),
        ("notify_redis address=h key=k pasword=hunter2", "`pasword` is ignored; did you mean `password`?"),
        ("notify_webhook endpoint=http://h/v1/ingest auth_token='a b hunter2'", "more than two words"),
        ("notify_mysql dsn_string=u:hunter2@/d?tls=skip-verify table=t", "`tls=skip-verify` becomes `tls.verify=none`"),
    ] {
        assert_has(&only(text).1, note);
    }
}

#[test]
fn what_cannot_be_carried_over_has_a_reason() {
    for (text, reason) in [
        ("notify_nsq nsqd_address=h:4150 topic=t", "NSQ"),
        ("notify_nats address=h subject=s streaming=on", "NATS Streaming"),
        ("notify_nats address=u:hunter2@h subject=s", "`address` must be HOST:PORT"),
        ("notify_mqtt broker=wss://u:hunter2@h topic=t", "WebSockets"),
        ("notify_mqtt broker=tcp://h topic={bucket}", "placeholder"),
        ("notify_webhook endpoint=http://127.0.0.1:9400/v1/ingest", "feeds bucketsieve"),
        ("notify_webhook endpoint=https://other/v1/ingest auth_token=bss_hunter2", "feeds bucketsieve"),
        ("notify_webhook endpoint=https://other/x/v1/ingest/bss_hunter2", "feeds bucketsieve"),
        ("notify_webhook endpoint=https://h client_cert=/no/such.pem", "cannot read /no/such.pem"),
        ("notify_webhook endpoint=https://h client_key='-----BEGIN hunter2'", "must name a file"),
        ("notify_webhook endpoint=hunter2", "`endpoint` is not a URL"),
        ("notify_webhook endpoint=http://h enable=hunter2", "`enable` must be `on` or `off`"),
        ("notify_redis adress=h key=k", "`address` is not set, and `adress`"),
        ("notify_redis address=h key=k format=stream", "`namespace` or `access`"),
        ("notify_mysql dsn_string=u:hunter2@unix(/run/s)/d table=t", "Unix socket"),
        ("notify_mysql dsn_string=mysql://u:hunter2@h:1/d table=t", "USER:PASSWORD@tcp"),
        ("notify_postgres connection_string='host=/run password=hunter2' table=t", "Unix socket"),
        ("notify_postgres connection_string='password=a hunter2' table=t", "KEY=VALUE pairs"),
        ("notify_postgres connection_string='search_path=s' table=t", "another table"),
        ("notify_postgres connection_string='password=hunter2' password=b table=t", "disagree"),
    ] {
        assert_has(&converted(&[text]).remove(0).expect_err(text), reason);
    }
}

#[test]
fn postgresql_keeps_its_hosts_and_channel_binding() {
    let (target, _) =
        own("notify_postgres connection_string='host=a,b port=1,2 user=u channel_binding=require' table=t");
    assert_eq!(target["url"], "postgres://u@a:1/u?sslmode=require&channel_binding=require");
    assert_eq!(target["hosts"], json!(["b:2"]));
}
