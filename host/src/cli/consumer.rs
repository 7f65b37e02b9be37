//! How to consume a target of the kind `queue`.

use anyhow::Result;
use serde_json::json;
use url::Url;

use super::output::print;

/// The console shows the same program.
pub fn explain(queue_url: &str) -> Result<()> {
    let url = Url::parse(queue_url)?;
    // A string in JSON is one in Python too.
    let [url, endpoint] = [url.to_string(), url.origin().ascii_serialization()].map(|text| json!(text));
    print(format_args!(
        r#"
Any client of Amazon SQS can consume it. Make a key with `bucketsieve key create --role consume`, put its
access_key and secret_key into AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, and run this in Python:

import boto3

url = {url}
sqs = boto3.client("sqs", endpoint_url={endpoint}, region_name="us-east-1")
while True:
    answer = sqs.receive_message(QueueUrl=url, MaxNumberOfMessages=10, WaitTimeSeconds=20)
    for message in answer.get("Messages", []):
        print(message["Body"])
        sqs.delete_message(QueueUrl=url, ReceiptHandle=message["ReceiptHandle"])"#
    ))
}
