//! Queues with the clients that users have. Each knows of no endpoint or credential but ours, or moto's.

use std::{path::PathBuf, process::Stdio};

use bucketsieve_tests::{
    Receiver, Server, Shell, assert_mentions,
    events::{delete, put},
    outside::{Own, programs},
    repository,
    sqs::Sqs,
};
use serde_json::{Value, json};
use tokio::process::Command;

use crate::queue::{making_messages, queue};

/// It has all that XML or a form could get wrong.
const AWKWARD: &str = " a & <b> \"c\" +%20\r\n\té 😀 ]]> ";

/// Our answer to each step that moto 5.1.22 answers otherwise. `all` is our message with all of its attributes.
fn differences(all: &Value) -> Value {
    let error = |name: &str| format!("AWS.SimpleQueueService.{name} as {name}");
    let mut by_prefix = all.clone();
    by_prefix["MessageAttributes"].as_object_mut().unwrap().shift_remove("route");
    by_prefix["MD5OfMessageAttributes"] = "9bb9a271de20fe6e626d24fc09020db5".into();
    json!({
        // moto ignores `MaxResults`.
        "list in pages": [[["empty", "empty-too"], true], [["out"], false]],
        // The service model describes both patterns, and moto finds no attribute with them.
        "message attributes by prefix": by_prefix,
        "message attributes by .*": all,
        // In moto every handle of a message stays valid. SQS promises that only for the latest.
        "hide with a stale handle": error("MessageNotInflight"),
        "counts after a stale deletion": {"Attributes": {"ApproximateNumberOfMessages": "0", "ApproximateNumberOfMessagesNotVisible": "2"}},
        // The service model has these errors for these calls, and moto does not check for them.
        "delete a batch of eleven": error("TooManyEntriesInBatchRequest"),
        "delete a batch of a wrong id": error("InvalidBatchEntryId"),
        "purge again": error("PurgeQueueInProgress"),
        // Only rules fill a queue.
        "send": error("UnsupportedOperation"),
    })
}

fn client(environment: &str, program: &str, sqs: &Sqs) -> Command {
    let mut command = Command::new(programs(environment).join(program));
    command.env_clear().kill_on_drop(true).envs([
        ("AWS_ENDPOINT_URL", &*sqs.server.url),
        ("AWS_ACCESS_KEY_ID", &sqs.access_key),
        ("AWS_SECRET_ACCESS_KEY", &sqs.secret_key),
        ("AWS_DEFAULT_REGION", "us-east-1"),
        ("AWS_EC2_METADATA_DISABLED", "true"),
        ("AWS_CONFIG_FILE", "/dev/null"),
        ("AWS_SHARED_CREDENTIALS_FILE", "/dev/null"),
        ("LC_ALL", "C.UTF-8"),
    ]);
    command
}

fn driver(name: &str) -> PathBuf {
    repository().join("tests/clients").join(name)
}

async fn printed(command: &mut Command) -> Value {
    let output = command.output().await.unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    if output.stdout.is_empty() { Value::Null } else { serde_json::from_slice(&output.stdout).unwrap() }
}

/// What `sqs.py` makes of a new tenant's queues.
async fn conversation(server: &Server, environment: &str) -> Value {
    let tenant = server.tenant_with(environment, json!({})).await;
    let messages = json!({"a": {"body": AWKWARD, "route": "images", "headers": {"x-size": "5", "x-kind": "<&>"}}, "b": {"body": "b"}});
    tenant.route(json!({"kind": "queue"}), making_messages(&format!("{messages}[.Records[0].s3.object.key]"))).await;
    for name in ["empty", "empty-too"] {
        tenant.put(&format!("/targets/{name}"), json!({"kind": "queue"})).await.ok();
    }
    tenant.put("/targets/hook", Receiver::closed().target()).await.ok();
    tenant.send([put("a"), put("b")]).await;
    printed(client(environment, "python", &Sqs::of(&tenant).await).arg(driver("sqs.py"))).await
}

async fn conversation_with_moto() -> Value {
    let moto = Own::start("moto", &[]).await;
    let server = bucketsieve_tests::Api::new(&format!("http://127.0.0.1:{}", moto.address.port), "");
    let [access_key, secret_key, key_id, queue_url] = ["tester", "tester-secret", "", ""].map(str::to_owned);
    let text = |value: &str| json!({"StringValue": value, "DataType": "String"});
    let attributes = json!({"route": text("images"), "x-size": text("5"), "x-kind": text("<&>")});
    let fill = json!([{"MessageBody": AWKWARD, "MessageAttributes": attributes}, {"MessageBody": "b"}]);
    let mut python = client("clients", "python", &Sqs { server, access_key, secret_key, key_id, queue_url });
    printed(python.arg(driver("sqs.py")).args(["--fill", &fill.to_string()])).await
}

#[tokio::test]
async fn boto3_gets_the_same_in_both_protocols_and_from_moto_but_for_known_differences() {
    let server = Server::start().await;
    let (mut new, mut old, mut moto) =
        tokio::join!(conversation(&server, "clients"), conversation(&server, "old-boto3"), conversation_with_moto());
    assert_eq!([&mut new, &mut old, &mut moto].map(|outcomes| outcomes["protocol"].take()), ["json", "query", "json"]);
    assert_eq!(new["messages"][0]["Body"], AWKWARD);

    let differing =
        Value::from_iter(new.as_object().unwrap().clone().into_iter().filter(|(step, ours)| *ours != moto[step]));
    assert_eq!(differing, differences(&new["messages"][0]));
    assert_eq!(old, new);
}

#[tokio::test]
async fn aws_cli_receives_and_deletes() {
    let server = Server::start().await;
    let (tenant, sqs) = queue(&server).await;
    tenant.send([put("a")]).await;
    let aws = async |line: &str| {
        let mut command = client("clients", "aws", &sqs);
        printed(command.args(["--endpoint-url", &sqs.server.url, "--output", "json", "sqs"]).args(line.split(' ')))
            .await
    };
    let url = aws("get-queue-url --queue-name out").await["QueueUrl"].as_str().unwrap().to_owned();
    let received =
        aws(&format!("receive-message --queue-url {url} --wait-time-seconds 20 --visibility-timeout 600")).await;
    let handle = received["Messages"][0]["ReceiptHandle"].as_str().unwrap();
    aws(&format!("delete-message --queue-url {url} --receipt-handle {handle}")).await;
    assert_eq!(tenant.trace("a").await["rules"][0]["outcome"], "delivered");
}

#[tokio::test]
async fn sqs_consumer_retries_extends_and_deletes() {
    let server = Server::start().await;
    let (tenant, sqs) = queue(&server).await;
    let keys = Vec::from_iter((0..25).map(|number| format!("k{number}")).chain(["slow".to_owned()]));
    tenant.send(keys.iter().map(|key| put(key)).chain([delete("k0")])).await;
    printed(Command::new(repository().join("scripts/install-npm")).arg(driver(""))).await;
    let deleted =
        printed(client("guest-node", "node", &sqs).arg(driver("consumer.js")).args([&sqs.queue_url, "27"])).await;
    assert!(keys.iter().all(|key| deleted.as_array().unwrap().contains(&json!(key))), "{deleted}");
    assert_eq!((sqs.counts().await, tenant.dead_letters().await.len()), ([0, 0], 0));
}

#[tokio::test]
async fn the_consumers_that_target_get_and_the_manual_show_work() {
    let server = Server::start().await;
    let (tenant, sqs) = queue(&server).await;
    let shown = Shell::signed_in(&server, "acme", &tenant).run("target get out").await;
    let page = bucketsieve_tests::manual::Page::named("queues");
    let of_manual = &page.blocks.iter().find(|block| block.language == "python").unwrap().text;
    let of_manual = of_manual.replace("http://127.0.0.1:9400", &sqs.server.url).replace("default/uploads", "acme/out");
    for (key, program) in [("shown", &shown[shown.find("import boto3").unwrap()..]), ("manual", &of_manual)] {
        assert_eq!(program.matches("://").count(), program.matches(&sqs.server.url).count());
        tenant.send([put(key)]).await;
        let mut python = client("clients", "python", &sqs);
        let mut consumer = python.args(["-u", "-c", program]).stdout(Stdio::piped()).spawn().unwrap();
        tenant.drained("out").await;
        consumer.start_kill().unwrap();
        assert_mentions(String::from_utf8(consumer.wait_with_output().await.unwrap().stdout).unwrap(), &[key]);
    }
}

#[tokio::test]
async fn our_own_sqs_source_takes_a_queues_events() {
    let (upstream, downstream, hook) = tokio::join!(Server::start(), Server::start(), Receiver::start());
    let (sender, sqs) = queue(&upstream).await;
    let taker = downstream.tenant().await;
    taker.route(hook.target(), json!([])).await;
    let Sqs { queue_url, access_key, secret_key, .. } = &sqs;
    let source = json!({"kind": "sqs", "queue_url": queue_url, "region": "us-east-1", "access_key": access_key, "secret_key": secret_key});
    taker.put("/sources/upstream", source).await.ok();
    sender.act("test", json!({})).await;
    sender.send([put("red flower+1.jpg"), delete("red flower+1.jpg")]).await;
    let names = Vec::from_iter(
        hook.wait_for(2).await.iter().map(|got| [got.json()["EventName"].clone(), got.json()["Key"].clone()]),
    );
    assert_eq!(
        names,
        ["s3:ObjectCreated:Put", "s3:ObjectRemoved:Delete"].map(|name| [name, "photos/red flower+1.jpg"])
    );
    sender.drained("out").await;
    assert_eq!(taker.get("/sources/upstream/status").await.ok()["invalid"], 0);
}
