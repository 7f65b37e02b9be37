// Consumes a queue with sqs-consumer: `consumer.js QUEUE_URL COUNT`. It prints the keys in the order of their deletion.
//
// It fails each message once, and takes long enough for a heartbeat. The SDK checks the MD5 of every body.

import assert from "node:assert/strict";
import { GetQueueUrlCommand, QueueDoesNotExist, SQSClient } from "@aws-sdk/client-sqs";
import { Consumer } from "sqs-consumer";

const [queueUrl, count] = process.argv.slice(2);
const sqs = new SQSClient({ endpoint: process.env.AWS_ENDPOINT_URL, region: process.env.AWS_DEFAULT_REGION });
await assert.rejects(sqs.send(new GetQueueUrlCommand({ QueueName: "nothing" })), QueueDoesNotExist);

const keyOf = (message) => JSON.parse(message.Body).Records[0].s3.object.key;
const deleted = [];
const consumer = Consumer.create({
  sqs,
  queueUrl,
  batchSize: 10,
  waitTimeSeconds: 1,
  visibilityTimeout: 600,
  heartbeatInterval: 1,
  terminateVisibilityTimeout: true,
  messageSystemAttributeNames: ["ApproximateReceiveCount"],
  async handleMessage(message) {
    if (message.Attributes.ApproximateReceiveCount === "1") throw new Error("not yet");
    if (keyOf(message) === "slow") await new Promise((resolve) => setTimeout(resolve, 1500));
    return message;
  },
});
consumer.on("processing_error", () => {});
// A heartbeat can cross the deletion of its message.
consumer.on("error", (error) => assert.equal(error.code, "MessageNotInflight", error));
consumer.on("message_processed", (message) => {
  if (deleted.push(keyOf(message)) < Number(count)) return;
  console.log(JSON.stringify(deleted));
  consumer.stop({ abort: true });
});
consumer.start();
