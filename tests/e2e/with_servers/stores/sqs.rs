use bucketsieve_tests::{
    Api, Database, Server, assert_mentions,
    events::{stores, with},
    eventually,
};
use serde_json::{Value, json};

use super::{Sieve, Store, upload};

fn create(queue: &str) -> Value {
    json!(["sqs", "create_queue", {"QueueName": queue, "Attributes": {"VisibilityTimeout": "2"}}])
}

fn send(moto: &Store, body: impl ToString) -> Value {
    json!(["sqs", "send_message", {"QueueUrl": moto.queue_url("queue"), "MessageBody": body.to_string()}])
}

/// Waits until the queue holds this many messages, in flight or not.
async fn holds(moto: &Store, count: u64) {
    let ask = json!(["sqs", "get_queue_attributes", {"QueueUrl": moto.queue_url("queue"), "AttributeNames": ["All"]}]);
    eventually(&format!("{count} messages"), async || {
        let attributes = moto.call([ask.clone()]).await[0]["Attributes"].take();
        let number = |name| attributes[name].as_str().unwrap().parse::<u64>().unwrap();
        (number("ApproximateNumberOfMessages") + number("ApproximateNumberOfMessagesNotVisible") == count).then_some(())
    })
    .await;
}

async fn fails_with(sieve: &Sieve, cause: &str) {
    let status = async || sieve.server.admin.get("/v1/tenants/default/sources/queue/status").await.ok();
    eventually(cause, async || status().await["last_error"].as_str()?.contains(cause).then_some(())).await;
}

#[tokio::test]
async fn a_message_is_deleted_only_after_its_commit_and_outlives_its_poller() {
    let (mut first, second, moto) = tokio::join!(Sieve::start(), Sieve::start(), Store::start("moto", &[]));
    let full = json!({"trusted": true, "limits": {"backlog_bytes": 1}});
    first.server.admin.put("/v1/tenants/default", full).await.ok();
    first.shell.run("target pause out").await;
    moto.call([create("queue"), send(&moto, stores::aws("fills-the-backlog", "01"))]).await;
    first.add_queue(&moto, "queue").await;
    holds(&moto, 0).await;
    moto.call([send(&moto, stores::aws("a", "01")), send(&moto, stores::aws("b", "01"))]).await;
    fails_with(&first, "backlog_bytes").await;
    holds(&moto, 2).await;

    first.server.process.kill();
    second.add_queue(&moto, "queue").await;
    holds(&moto, 0).await;
    let mut keys = Vec::from_iter(second.hook.wait_for(2).await.iter().map(|received| received.key()));
    keys.sort();
    assert_eq!(keys, ["photos/a", "photos/b"]);
}

#[tokio::test]
async fn a_cluster_goes_on_polling_when_a_node_is_lost() {
    let database = Database::fresh().await;
    let (mut first, moto) = tokio::join!(Sieve::on(Server::node_of(&database)), Store::start("moto", &[]));
    let _second = Server::node_of(&database).await;
    moto.call([create("queue"), send(&moto, stores::aws("before", "01"))]).await;
    first.add_queue(&moto, "queue").await;
    first.hook.wait_for(1).await;
    first.server.process.kill();
    moto.call([send(&moto, stores::aws("after", "01"))]).await;
    holds(&moto, 0).await;
    eventually("the later event", async || first.hook.keys().contains(&"photos/after".to_owned()).then_some(())).await;
}

#[tokio::test]
async fn a_queue_takes_events_through_sns_and_eventbridge() {
    let (sieve, moto) = tokio::join!(Sieve::start(), Store::start("moto", &[]));
    let queue = "arn:aws:sqs:us-east-1:123456789012:queue";
    let topic = "arn:aws:sns:us-east-1:123456789012:topic";
    let settings = json!({"TopicConfigurations": [{"TopicArn": topic, "Events": ["s3:ObjectCreated:*"]}], "EventBridgeConfiguration": {}});
    moto.call([
        create("queue"),
        json!(["sns", "create_topic", {"Name": "topic"}]),
        json!(["sns", "subscribe", {"TopicArn": topic, "Protocol": "sqs", "Endpoint": queue}]),
        json!(["events", "put_rule", {"Name": "s3", "EventPattern": r#"{"source":["aws.s3"]}"#}]),
        json!(["events", "put_targets", {"Rule": "s3", "Targets": [{"Id": "1", "Arn": queue}]}]),
        json!(["s3", "put_bucket_notification_configuration", {"Bucket": "photos", "NotificationConfiguration": settings}]),
        upload("a b+c"),
        send(&moto, "no JSON"),
    ])
    .await;
    sieve.add_queue(&moto, "queue").await;
    holds(&moto, 0).await;
    sieve.hook.wait_for(2).await;
    assert_eq!(sieve.hook.keys(), ["photos/a b+c"; 2]);
    let status = sieve.shell.json("source status queue").await;
    assert_eq!(status["invalid"], 1);

    let path = "/v1/tenants/default/sources/queue";
    let pinned = with(sieve.server.admin.get(path).await.ok(), json!({"topic_arn": topic}));
    sieve.server.admin.put(path, pinned).await.ok();
    moto.call([send(&moto, stores::sns(&stores::aws("foreign", "01")))]).await;
    fails_with(&sieve, "is not in the source's `topic_arn`").await;
    holds(&moto, 1).await;
    assert_eq!(sieve.hook.taken().len(), 2);
}

#[tokio::test]
async fn calls_are_signed_with_the_sources_own_credentials() {
    let (sieve, moto) = tokio::join!(Sieve::start(), Store::start("moto", &[]));
    let statement = json!({"Effect": "Allow", "Action": "sqs:*", "Resource": "*"});
    let policy = json!({"Version": "2012-10-17", "Statement": [statement]}).to_string();
    let answers = moto
        .call([
            json!(["iam", "create_user", {"UserName": "poller"}]),
            json!(["iam", "create_access_key", {"UserName": "poller"}]),
            json!(["iam", "put_user_policy", {"UserName": "poller", "PolicyName": "poll", "PolicyDocument": policy}]),
            create("queue"),
            send(&moto, stores::aws("a", "01")),
        ])
        .await;
    // From here on moto checks signatures.
    Api::new(&moto.url(), "").call("POST", "/moto-api/reset-auth", "0").await.ok();
    let key = |field: &str| answers[1]["AccessKey"][field].as_str().unwrap();
    let put = format!(
        "source put queue kind=sqs queue_url={} region=us-east-1 access_key={}",
        moto.queue_url("queue"),
        key("AccessKeyId")
    );
    sieve.shell.run(&format!("{put} secret_key=wrong")).await;
    fails_with(&sieve, "SignatureDoesNotMatch").await;
    sieve.shell.run(&format!("{put} secret_key={}", key("SecretAccessKey"))).await;
    assert_eq!(sieve.hook.wait_for(1).await[0].key(), "photos/a");
}

/// Nothing is uploaded, since moto's messages name a certificate at AWS.
#[tokio::test]
async fn the_steps_for_sns_and_eventbridge_run() {
    let (sieve, moto) = tokio::join!(Sieve::start(), Store::start("moto", &[]));
    let read = json!(["s3", "get_bucket_notification_configuration", {"Bucket": "photos"}]);
    moto.sh(&sieve.shell.run("source setup bridge --kind aws").await).await;
    let made = moto.call([json!(["events", "list_targets_by_rule", {"Rule": "sieve_bridge"}])]).await;
    assert_mentions(made, &["api-destination/sieve_bridge", "role/sieve_bridge"]);

    let topic = "arn:aws:sns:us-east-1:123456789012:topic";
    let script = sieve.shell.run(&format!("source setup topic --topic-arn {topic}")).await;
    // moto sends a test event at once, so the source goes first.
    sieve.shell.run("source delete topic").await;
    moto.sh(&script).await;
    let made = moto.call([json!(["sns", "list_subscriptions", {}]), read]).await;
    assert_mentions(&made[0], &["/v1/ingest/bss_"]);
    assert_eq!(made[1]["TopicConfigurations"][0]["TopicArn"], topic);
}

#[tokio::test]
async fn a_full_backlog_stops_the_receiving_that_would_move_events_to_the_queues_dead_letters() {
    let (sieve, moto) = tokio::join!(Sieve::start(), Store::start("moto", &[]));
    sieve.server.admin.put("/v1/tenants/default", json!({"trusted": true, "limits": {"backlog_bytes": 1}})).await.ok();
    sieve.shell.run("target pause out").await;
    let redrive = json!({"deadLetterTargetArn": "arn:aws:sqs:us-east-1:123456789012:dead", "maxReceiveCount": 1});
    let attributes = json!({"VisibilityTimeout": "1", "RedrivePolicy": redrive.to_string()});
    let queue = json!(["sqs", "create_queue", {"QueueName": "queue", "Attributes": attributes}]);
    moto.call([create("dead"), queue, send(&moto, stores::aws("fills-the-backlog", "01"))]).await;
    sieve.add_queue(&moto, "queue").await;
    holds(&moto, 0).await;
    moto.call([send(&moto, stores::aws("waits", "01"))]).await;
    fails_with(&sieve, "backlog_bytes").await;
    // Long enough for the message to become visible and be received again.
    tokio::time::sleep(std::time::Duration::from_secs(4)).await;
    holds(&moto, 1).await;
    sieve.shell.run("target resume out").await;
    assert_eq!(sieve.hook.wait_for(2).await[1].key(), "photos/waits");
}
