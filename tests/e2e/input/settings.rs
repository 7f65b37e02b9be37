use base64::{Engine, engine::general_purpose::STANDARD};
use bucketsieve_tests::{ADMIN_TOKEN, Receiver, Server, Shell, assert_mentions, events::with, eventually};
use serde_json::{Value, json};

#[tokio::test]
async fn sizes_take_units() {
    let server = Server::start_with(tempfile::tempdir().unwrap(), "[limits]\nlog_bytes = '8 KiB'").await;
    let tenant = server.tenant_with("acme", json!({"backlog_bytes": "10MB"})).await;
    let limits = tenant.get("").await.ok()["limits_in_force"].take();
    assert_eq!([&limits["log_bytes"], &limits["backlog_bytes"]], [8192, 10_000_000]);
    server.configure("acme", json!({"limits": {"rules": "10MB"}})).await.refused(422, &["limits.rules"]);

    tenant.put("/targets/out", Receiver::closed().target()).await.ok();
    let saved = tenant.rule("all", json!({"size": {"min": "1024", "max": "4 MiB"}})).await.ok();
    assert_eq!(saved["size"], json!({"min": 1024, "max": 4 << 20}));
    tenant.rule("all", json!({"size": {"max": "10M"}})).await.refused(422, &["size.max", "MB or MiB"]);
}

#[tokio::test]
async fn a_doubtful_rule_is_saved_with_a_warning() {
    let server = Server::start().await;
    let tenant = server.tenant().await;
    tenant.put("/targets/out", Receiver::closed().target()).await.ok();
    for (field, text, advice) in [
        ("prefix", "/img/", "did you mean `img/`?"),
        ("prefix", "img/*", "did you mean `img/`?"),
        ("prefix", "img/*/raw", "`glob`"),
        ("prefix", "s3://photos/img/", "did you mean `img/`?"),
        ("prefix", "img\\raw", "did you mean `img/raw`?"),
        ("suffix", "*.jpg", "did you mean `.jpg`?"),
        ("suffix", ".jpg, .png", r#"[".jpg", ".png"]"#),
        ("exclude", "/tmp/**", "did you mean `tmp/**`?"),
    ] {
        let saved = tenant.rule("all", json!({field: text})).await.ok();
        assert_eq!(saved[field], json!([text]));
        assert_mentions(saved["warnings"][0].as_str().unwrap(), &[field, advice]);
        assert_eq!(tenant.put("/rules/all", saved.clone()).await.ok(), saved);
    }
    let sound =
        tenant.rule("all", json!({"prefix": "img/", "suffix": "/index.html", "glob": "img/*/*.html"})).await.ok();
    assert_eq!(sound["warnings"], Value::Null);
    let printed = Shell::admin(&server).run("rule put all --tenant acme bucket=photos suffix=*.jpg target=out").await;
    assert_mentions(printed, &["warnings", "did you mean `.jpg`?"]);
}

fn queue(at: &Receiver) -> Value {
    let url = format!("http://127.0.0.1:{}/111122223333/uploads", at.port);
    json!({"kind": "sqs", "queue_url": url, "region": "eu-north-1", "access_key": "ann"})
}

#[tokio::test]
async fn a_queues_secrets_are_write_only_and_follow_the_key() {
    let [old, new] = [1, 2].map(|byte| STANDARD.encode([byte; 32]));
    let mut server = Server::start_with(tempfile::tempdir().unwrap(), &format!("secret_keys = '{old}'")).await;
    let sqs = Receiver::start().await;
    let other = Receiver::closed();
    // The operator's, so that nothing else is encrypted.
    let admin = server.admin.clone();
    let path = "/v1/sources/queue";
    admin.put(path, queue(&sqs)).await.refused(422, &["secret_key", "required"]);
    let secrets = json!({"secret_key": "hunter2\r\n", "session_token": "hunter3"});
    admin.put(path, with(queue(&sqs), secrets)).await.ok();
    let shown = admin.get(path).await.ok();
    assert_eq!(shown["secrets"], json!(["secret_key", "session_token"]));
    assert_eq!(admin.put(path, shown.clone()).await.ok(), shown);
    admin.put(path, queue(&other)).await.refused(422, &["secret_key", "give this secret again"]);
    admin.post(&format!("{path}/tokens"), json!({})).await.ok();

    let keys = |keys: String| format!("admin_token = '{ADMIN_TOKEN}'\nsecret_keys = '{keys}'");
    assert_mentions(server.reload(&keys(new.clone())).await, &["a key that is in use is missing"]);
    assert_mentions(server.reload(&keys(format!("{new},{old}"))).await, &["now encrypted"]);
    assert_mentions(server.reload(&keys(new)).await, &["reloaded"]);
    assert!(!format!("{shown}{}{}", server.process.log(), server.stored().await).contains("hunter"));
    server.restart().await;
    let polled = sqs.wait_for(sqs.taken().len() + 1).await.pop().unwrap();
    assert_eq!(polled.header("x-amz-security-token"), "hunter3");
    assert_eq!(polled.json()["WaitTimeSeconds"], 20);
}

#[tokio::test]
async fn a_tenants_queue_is_behind_the_egress_guard() {
    let server = Server::start().await;
    let sqs = Receiver::start().await;
    let tenant = server.tenant().await;
    let settings = with(queue(&sqs), json!({"secret_key": "s"}));
    tenant.put("/sources/queue", settings.clone()).await.ok();
    let error = async |part: &str| {
        let status = async || tenant.get("/sources/queue/status").await.ok();
        eventually(part, async || status().await["last_error"].as_str()?.contains(part).then_some(())).await;
    };
    error("not in SQS's JSON protocol").await;
    server.admin.put("/v1/tenants/acme", json!({})).await.ok();
    error("a loopback address").await;
    tenant.put("/sources/second", settings).await.refused(422, &["queue_url", "allow_egress"]);
}

#[tokio::test]
async fn settings_of_another_kind_are_refused() {
    let server = Server::start().await;
    let tenant = server.tenant().await;
    let sqs = with(queue(&Receiver::closed()), json!({"secret_key": "s"}));
    for (settings, cause) in [
        (json!({"kind": "minio", "queue_url": "x"}), "only for the kind `sqs`"),
        (json!({"kind": "ceph", "buckets_path": "/b"}), "only for the kind `seaweedfs`"),
        (json!({"kind": "aws", "topic_arn": "uploads"}), "arn:aws:sns:REGION"),
        (with(sqs.clone(), json!({"secret_access_key": "s"})), "did you mean `"),
        (with(sqs.clone(), json!({"queue_url": "arn:aws:sqs:eu-north-1:1:q"})), "the queue's ARN"),
        (with(sqs, json!({"region": null})), "region: is required"),
    ] {
        tenant.put("/sources/new", settings).await.refused(422, &[cause]);
    }
}

#[tokio::test]
async fn setup_knows_each_store() {
    let server = Server::start().await;
    let shell = Shell::admin(&server);
    let script = shell.run("source setup rust --kind rustfs --bucket photos").await;
    assert_mentions(
        script,
        &["RUSTFS_NOTIFY_WEBHOOK_AUTH_TOKEN_SIEVE_RUST=bss_", "arn:rustfs:sqs::sieve_rust:webhook"],
    );
    assert_eq!(shell.json("source get rust").await["kind"], "minio");
    shell.fails("source setup rust --kind ceph --rotate", &["is a `minio` source"]).await;
    shell.fails("source setup queue --kind sqs", &["source put queue kind=sqs"]).await;
    assert_mentions(shell.run("source setup gateway --kind ceph").await, &["/v1/ingest/bss_", "BUCKET", "replaces"]);
}
