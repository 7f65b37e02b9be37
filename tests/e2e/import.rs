//! `import-minio` and `source setup`, without a MinIO.

use bucketsieve_tests::{ADMIN_TOKEN, Receiver, Server, Shell, assert_mentions, events::with};
use serde_json::{Value, json};

/// Every secret in it is `hunter2`.
const CONFIG: &str = include_str!("fixtures/minio-config.json");

/// A rule for created objects, for each suffix and end of an ARN.
fn rules(entries: &[(&str, &str)]) -> String {
    let entries = entries.iter().map(|(suffix, target)| {
        format!(
            "<QueueConfiguration><Event>s3:ObjectCreated:*</Event><Queue>arn:minio:sqs:us-east-1:{target}</Queue>\
             <Filter><S3Key><FilterRule><Name>suffix</Name><Value>{suffix}</Value></FilterRule></S3Key></Filter>\
             </QueueConfiguration>"
        )
    });
    format!("<NotificationConfiguration>{}</NotificationConfiguration>", entries.collect::<String>())
}

fn column(items: &Value, field: &str) -> Value {
    items.as_array().unwrap().iter().map(|item| item[field].clone()).collect()
}

async fn saved(shell: &Shell) -> [Value; 2] {
    [shell.json("target list").await["items"].take(), shell.json("rule list").await["items"].take()]
}

#[tokio::test]
async fn a_check_needs_no_server_and_shows_no_secret() {
    let shell = Shell::default();
    shell.write("config.json", CONFIG);
    shell.write("photos.xml", rules(&[(".jpg", "1:amqp"), (".png", "1:nsq"), (".gif", "2:amqp")]));
    let plan = shell.run("import-minio config.json photos.xml --check").await;
    assert_mentions(&plan, &["arn:minio:sqs:us-east-1:1:amqp", "exchange=uploads", "(disabled)", "--region us-east-1"]);
    assert_mentions(&plan, &["does not deliver to NSQ", "its target is left out", "neither the inputs nor the server"]);
    assert_mentions(&plan, &["Would write 3 targets and 1 rule; 3 left out"]);
    let as_json = shell.json("import-minio config.json photos.xml --check").await;
    assert_eq!(column(&as_json["targets"], "name"), json!(["amqp-1", "redis-1", "webhook-1"]));
    assert!(!format!("{plan}{as_json}").contains("hunter2"), "{plan}{as_json}");

    shell.write("nothing", "");
    assert_mentions(shell.run("import-minio --check logs=nothing").await, &["the file for logs is empty"]);
    shell.fails("import-minio config.json", &["set BUCKETSIEVE_TOKEN"]).await;
    shell.fails("import-minio --check Photos=photos.xml", &["`Photos` is not a bucket's name"]).await;
    shell.fails("import-minio --check photos=config.json", &["config.json: it holds targets"]).await;
    shell.fails("import-minio --check --env", &["no target and no rule"]).await;
}

#[tokio::test]
async fn an_import_adds_to_what_is_there_and_a_second_changes_nothing() {
    let server = Server::start().await;
    let shell = Shell::admin(&server);
    shell.write("config.json", CONFIG);
    shell.write("photos.xml", rules(&[(".jpg", "1:amqp")]));
    shell.run("import-minio config.json photos.xml --check").await;
    assert_eq!(saved(&shell).await, [json!([]), json!([])]);
    let done = shell.run("import-minio config.json photos.xml").await;
    assert_mentions(done, &["spells ARNs `arn:minio:sqs::…`", "Done."]);

    let [targets, first] = saved(&shell).await;
    assert_eq!(
        column(&targets, "arn"),
        json!(["arn:minio:sqs::1:amqp", "arn:minio:sqs::1:redis", "arn:minio:sqs::1:webhook"])
    );
    assert_eq!(column(&targets, "enabled"), json!([true, false, true]));
    let filtered =
        with(first[0].clone(), json!({"filters": [{"module": "builtin:sample", "params": {"fraction": 0.5}}]}));
    let path = format!("/v1/tenants/default/rules/{}", first[0]["name"].as_str().unwrap());
    let filtered = server.admin.put(&path, filtered).await.ok();

    shell.write("export/photos/notification.xml", rules(&[(".png", "1:webhook")]));
    shell.write("export/empty/notification.xml", rules(&[]));
    shell.run("import-minio export").await;
    let both = saved(&shell).await;
    assert_eq!(both[1].as_array().unwrap().len(), 2);
    assert!(both[1].as_array().unwrap().contains(&filtered), "{}", both[1]);

    let again = shell.json("import-minio config.json photos.xml export").await;
    assert_eq!(column(&again["targets"], "action"), json!(["keep", "keep", "keep"]));
    assert_eq!(column(&again["rules"], "action"), json!(["keep", "keep"]));
    assert_eq!(saved(&shell).await, both);
}

#[tokio::test]
async fn a_saved_target_is_overwritten_only_on_request() {
    let server = Server::start().await;
    let hook = Receiver::start().await;
    let mut shell = Shell::admin(&server);
    shell.run(&format!("target put mine kind=webhook arn_id=A url={} auth_token=old", hook.url())).await;
    shell.run("target put webhook-a kind=redis url=redis://127.0.0.1:1 key=k").await;
    for id in ["A", "a"] {
        shell.variables.push((format!("MINIO_NOTIFY_WEBHOOK_ENABLE_{id}"), "on".to_owned()));
        shell.variables.push((format!("MINIO_NOTIFY_WEBHOOK_ENDPOINT_{id}"), hook.url()));
    }
    let before = saved(&shell).await;
    shell.fails("import-minio --env", &["conflict  mine", "differs in `secrets`", "--existing replace"]).await;
    assert_eq!(saved(&shell).await, before);

    let kept = shell.json("import-minio --env --existing keep").await;
    assert_eq!(column(&kept["targets"], "name"), json!(["mine", "webhook-a-ca9781"]));
    shell.run("target test mine").await;
    shell.run("import-minio --env --existing replace").await;
    shell.run("target test mine").await;
    let sent = hook.wait_for(2).await;
    assert_eq!([sent[0].header("authorization"), sent[1].header("authorization")], ["Bearer old", ""]);
    assert_eq!(shell.json("target get webhook-a").await["kind"], "redis");
}

#[tokio::test]
async fn what_the_server_would_refuse_is_named_in_the_plan() {
    let server = Server::start().await;
    let mut shell = Shell::admin(&server);
    shell.export("TOKEN", &server.tenant().await.token);
    shell.export("TENANT", "acme");
    shell.write(
        "lines",
        "notify_nats address=127.0.0.1:1 subject=s\nnotify_elasticsearch url=http://127.0.0.1:1 index=UP",
    );
    assert_mentions(shell.run("import-minio lines").await, &["only a trusted tenant", "index: must be in lower case"]);
    assert_eq!(saved(&shell).await, [json!([]), json!([])]);
}

#[tokio::test]
async fn setup_makes_takes_or_rotates_the_token() {
    let server = Server::start().await;
    let shell = Shell::admin(&server);
    shell.fails("source setup store --queue-dir events", &["absolute path"]).await;
    shell.fails("source setup store --public-url sieve:9400", &["--public-url"]).await;
    let made = shell.json("source setup store").await;
    let token = made["token"].as_str().unwrap();
    assert_mentions(&made["steps"], &["Made the source", "mc event add store/BUCKET"]);

    shell.fails("source setup store", &["--source-token", "--rotate"]).await;
    shell.fails(&format!("source setup store --source-token {ADMIN_TOKEN}"), &["not a source's token"]).await;
    shell.run("target put hook kind=webhook url=http://127.0.0.1:1").await;
    shell.run("rule put one bucket=photos target=hook").await;
    shell.run("rule put many bucket=logs-* target=hook").await;
    let script =
        shell.run(&format!("source setup store --source-token {token} --public-url https://front/sieve/")).await;
    assert_mentions(
        script,
        &[
            &format!("notify_webhook:$id endpoint=https://front/sieve/v1/ingest auth_token={token} queue_dir=/"),
            "for id in sieve_store sieve_store_q2 ",
            "Each bucket needs its own entry",
            " || mc event add store/photos arn:minio:sqs::sieve_store:webhook --event put,delete,get,replica,ilm,scanner",
            "# For each bucket `logs-*`",
        ],
    );

    let rotated = shell.json("source setup store --rotate").await;
    assert_ne!(rotated["token"], token);
    let record = json!({"eventName": "s3:ObjectCreated:Put", "s3": {"bucket": {"name": "b"}, "object": {"key": "k"}}});
    let store = server.admin.with_token(rotated["token"].as_str().unwrap());
    assert_eq!(store.ingest(json!({"Records": [record]})).await.ok()["accepted"], 1);
    shell.run("source setup pool --shared").await;
    server.admin.put("/v1/sources/pool/buckets/claimed", json!({"tenant": "default"})).await.ok();
    let script = shell.run("source setup pool --shared --rotate").await;
    assert_mentions(script, &[" || mc event add store/claimed arn:minio:sqs::sieve_shared_pool:webhook"]);
    shell.run("source put script kind=native").await;
    shell.fails("source setup script --rotate", &["`native` source"]).await;
}

#[tokio::test]
async fn the_server_takes_every_kind_as_it_is_imported() {
    let server = Server::start().await;
    let shell = Shell::admin(&server);
    let config = [
        "notify_nats:1 address=127.0.0.1:1 subject=events username=ann password=pw jetstream=on",
        "notify_kafka:1 brokers=127.0.0.1:1,127.0.0.1:2 topic=events tls=on sasl=on sasl_username=ann sasl_password=pw sasl_mechanism=sha512 compression_codec=zstd",
        "notify_postgres:1 connection_string=\"host=127.0.0.1 port=1 user=ann password=pw dbname=db sslmode=disable\" table=events format=access",
        "notify_mysql:1 dsn_string=ann:pw@tcp(127.0.0.1:1)/db table=events format=namespace",
        "notify_mqtt:1 broker=tcp://127.0.0.1:1 topic=a/b qos=0 username=ann password=pw",
    ];
    shell.write("minio.conf", config.join("\n"));
    assert_eq!(shell.json("import-minio minio.conf --envelope minio-2017").await["left_out"], json!([]));
    let targets = server.admin.items("/v1/tenants/default/targets").await;
    let shown = Vec::from_iter(
        targets
            .iter()
            .map(|target| format!("{} {}", target["arn"].as_str().unwrap(), target["envelope"].as_str().unwrap())),
    );
    let expected = ["kafka minio-2017", "mqtt minio-2017", "mysql minio", "nats minio-2017", "postgresql minio"];
    assert_eq!(shown, expected.map(|rest| format!("arn:minio:sqs::1:{rest}")));
}
