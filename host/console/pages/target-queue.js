// How to consume a target of the kind `queue`.

import { copyable } from "../ui/code.js";
import { h } from "../ui/dom.js";

/** `bucketsieve target get` shows the same program. @param {string} url */
const consumer = (url) => `import boto3

url = ${JSON.stringify(url)}
sqs = boto3.client("sqs", endpoint_url=${JSON.stringify(new URL(url).origin)}, region_name="us-east-1")
while True:
    answer = sqs.receive_message(QueueUrl=url, MaxNumberOfMessages=10, WaitTimeSeconds=20)
    for message in answer.get("Messages", []):
        print(message["Body"])
        sqs.delete_message(QueueUrl=url, ReceiptHandle=message["ReceiptHandle"])`;

/** @param {string} url */
export const queueHelp = (url) => [
  copyable(url, "the queue’s URL"),
  h(
    "details",
    {},
    h("summary", {}, "A consumer in Python"),
    h(
      "div",
      { class: "stack tight" },
      h(
        "small",
        {},
        "Make a key with the role consume. Put its two S3 keys into AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.",
      ),
      copyable(consumer(url), "the consumer"),
    ),
  ),
];
