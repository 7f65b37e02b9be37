//! The steps for stores that `aws` sets up: Ceph, and S3 through SNS, EventBridge or SQS.

use serde_json::{Value, json};

use super::{Setup, Step, quoted};
use crate::cli::output::text;

const EVENTS: [&str; 3] = ["s3:ObjectCreated:*", "s3:ObjectRemoved:*", "s3:LifecycleExpiration:*"];
const REPLACES: &str = "This replaces the bucket's notification settings; if it has any, merge them in first.";

fn word(json: Value) -> String {
    quoted(&json.to_string()).into_owned()
}

/// One word in which the shell fills in `$NAME`.
fn word_with(json: Value, name: &str) -> String {
    word(json).replace(&format!("${name}"), &format!("'\"${name}\"'"))
}

fn policy(statement: Value) -> Value {
    json!({"Version": "2012-10-17", "Statement": [statement]})
}

/// Lets the buckets of the resource's own account use it.
fn open_to_s3(action: &str, arn: &str) -> String {
    let condition = json!({"StringEquals": {"aws:SourceAccount": arn.split(':').nth(4)}});
    let principal = json!({"Service": "s3.amazonaws.com"});
    policy(
        json!({"Effect": "Allow", "Principal": principal, "Action": action, "Resource": arn, "Condition": condition}),
    )
    .to_string()
}

fn notify(setup: &Setup<'_>, configuration: &str) -> Vec<Step> {
    setup.for_each_bucket(&format!("Send each bucket's events. {REPLACES}"), |bucket| {
        let command = "aws s3api put-bucket-notification-configuration";
        format!("{command} --bucket {} --notification-configuration {configuration}", quoted(bucket))
    })
}

pub fn ceph(setup: &Setup<'_>) -> Vec<Step> {
    let id = setup.id();
    let attributes = word(json!({"push-endpoint": setup.endpoint_with_token(), "persistent": "true"}));
    let topic = Step::new(
        "With `aws` pointed at the gateway (AWS_ENDPOINT_URL; the region is the zonegroup's name), make a topic. \
         A persistent one keeps events while bucketsieve is away.",
        [format!("topic=$(aws sns create-topic --name {id} --attributes {attributes} --query TopicArn --output text)")],
    );
    let configuration = json!({"TopicConfigurations": [{"Id": id, "TopicArn": "$topic", "Events": EVENTS[..2]}]});
    let subscriptions =
        if setup.notify.is_empty() { notify(setup, &word_with(configuration, "topic")) } else { Vec::new() };
    let connect = setup.connect(&[format!("arn:aws:sns:ZONEGROUP::{id}")]);
    std::iter::once(topic).chain(subscriptions).chain([connect]).collect()
}

/// Through SNS if the source has a topic, and otherwise through EventBridge.
pub fn aws(setup: &Setup<'_>) -> Vec<Step> {
    let Some(arn) = setup.source.topic_arn.first().map(text) else { return eventbridge(setup) };
    let part = |index| quoted(arn.split(':').nth(index).unwrap_or_default());
    let sns = format!("aws --region {} sns", part(3));
    let topic = format!("--topic-arn {}", quoted(&arn));
    let url = setup.endpoint_with_token();
    let protocol = setup.endpoint.split(':').next().unwrap_or_default();
    let retries = json!({"healthyRetryPolicy": {"numRetries": 50, "minDelayTarget": 5, "maxDelayTarget": 60, "backoffFunction": "exponential"}});
    let steps = [
        Step::new(
            "Make the topic and let S3 publish to it. This replaces its policy, so skip it for a topic in use.",
            [
                format!("{sns} create-topic --name {}", part(5)),
                format!(
                    "{sns} set-topic-attributes {topic} --attribute-name Policy --attribute-value {}",
                    quoted(&open_to_s3("sns:Publish", &arn))
                ),
            ],
        ),
        Step::new(
            "Subscribe; bucketsieve confirms it. SNS retries for under an hour, so use SQS if no event may be lost.",
            [format!(
                "{sns} subscribe {topic} --protocol {protocol} --notification-endpoint {} --attributes {}",
                quoted(&url),
                word(json!({"DeliveryPolicy": retries.to_string()}))
            )],
        ),
    ];
    let configuration = json!({"TopicConfigurations": [{"Id": setup.id(), "TopicArn": arn, "Events": EVENTS}]});
    steps.into_iter().chain(notify(setup, &word(configuration))).collect()
}

fn eventbridge(setup: &Setup<'_>) -> Vec<Step> {
    let id = setup.id();
    let key = json!({"ApiKeyAuthParameters": {"ApiKeyName": "Authorization", "ApiKeyValue": format!("Bearer {}", setup.token)}});
    let trust =
        json!({"Effect": "Allow", "Principal": {"Service": "events.amazonaws.com"}, "Action": "sts:AssumeRole"});
    let invoke = json!({"Effect": "Allow", "Action": "events:InvokeApiDestination", "Resource": "$destination"});
    let capture =
        |name: &str, command: String, field: &str| format!("{name}=$(aws {command} --query {field} --output text)");
    let steps = [
        Step::new(
            "In the buckets' region, make an API destination, which must be https. For SNS, give the source a `topic_arn`.",
            [
                capture(
                    "connection",
                    format!(
                        "events create-connection --name {id} --authorization-type API_KEY --auth-parameters {}",
                        word(key)
                    ),
                    "ConnectionArn",
                ),
                capture(
                    "destination",
                    format!(
                        "events create-api-destination --name {id} --connection-arn \"$connection\" --http-method POST --invocation-endpoint {}",
                        quoted(&setup.endpoint)
                    ),
                    "ApiDestinationArn",
                ),
            ],
        ),
        Step::new(
            "Let EventBridge call it, for every event of S3.",
            [
                capture(
                    "role",
                    format!("iam create-role --role-name {id} --assume-role-policy-document {}", word(policy(trust))),
                    "Role.Arn",
                ),
                format!(
                    "aws iam put-role-policy --role-name {id} --policy-name invoke --policy-document {}",
                    word_with(policy(invoke), "destination")
                ),
                format!("aws events put-rule --name {id} --event-pattern {}", word(json!({"source": ["aws.s3"]}))),
                format!(
                    "aws events put-targets --rule {id} --targets \"Id=bucketsieve,Arn=$destination,RoleArn=$role\""
                ),
            ],
        ),
    ];
    steps.into_iter().chain(notify(setup, &word(json!({"EventBridgeConfiguration": {}})))).collect()
}

pub fn sqs(setup: &Setup<'_>) -> Vec<Step> {
    let url = text(&setup.queue.map(|queue| &queue.queue_url));
    let mut path = url.trim_end_matches('/').rsplit('/');
    let name = path.next().unwrap_or_default();
    let account = path.next().unwrap_or_default();
    let region = setup
        .queue
        .and_then(|queue| queue.region.as_deref())
        .or_else(|| url.split('.').find(|label| crate::aws::is_region(label)));
    let region = region.unwrap_or_default();
    let partition =
        [("cn-", "aws-cn"), ("us-gov-", "aws-us-gov")].into_iter().find(|(start, _)| region.starts_with(start));
    let arn = format!("arn:{}:sqs:{region}:{account}:{name}", partition.map_or("aws", |(_, partition)| partition));
    let sqs = format!("aws --region {} sqs", quoted(region));
    let attributes = word(json!({"Policy": open_to_s3("sqs:SendMessage", &arn), "MessageRetentionPeriod": "1209600"}));
    let steps = [
        Step::new(
            "Make the queue, keep its messages for 14 days, and let S3 send to it. This replaces its policy.",
            [
                format!("{sqs} create-queue --queue-name {}", quoted(name)),
                format!("{sqs} set-queue-attributes --queue-url {} --attributes {attributes}", quoted(&url)),
            ],
        ),
        Step::new(format!("The source's access key needs sqs:ReceiveMessage and sqs:DeleteMessage on {arn}."), []),
    ];
    let configuration = json!({"QueueConfigurations": [{"Id": setup.id(), "QueueArn": arn, "Events": EVENTS}]});
    steps.into_iter().chain(notify(setup, &word(configuration))).collect()
}
