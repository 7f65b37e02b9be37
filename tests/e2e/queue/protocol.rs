//! The limits and errors of SQS that a client library would not let through. The real clients try the rest.

use bucketsieve_tests::{Server, assert_mentions, events::put, sqs::entries, sum_of};
use serde_json::json;

use super::queue;

#[tokio::test]
async fn a_wrong_request_gets_its_code_and_its_cause() {
    let server = Server::start().await;
    let (tenant, sqs) = queue(&server).await;
    tenant.send([put("a")]).await;
    let message = sqs.receive_one().await;
    let handle = &message["ReceiptHandle"];
    let wrong = [
        ("ReceiveMessage", json!({"MaxNumberOfMessages": "many"}), "InvalidParameterValue", "MaxNumberOfMessages"),
        ("ReceiveMessage", json!({"WaitTimeSeconds": u64::MAX}), "InvalidParameterValue", "WaitTimeSeconds"),
        ("ReceiveMessage", json!({"AttributeNames": "All"}), "InvalidParameterValue", "AttributeNames"),
        ("ReceiveMessage", json!({"QueueUrl": null}), "MissingParameter", "QueueUrl"),
        ("ReceiveMessage", json!({"QueueUrl": ""}), "QueueDoesNotExist", "no target"),
        ("DeleteMessage", json!({}), "MissingParameter", "ReceiptHandle"),
        ("ChangeMessageVisibility", json!({"ReceiptHandle": handle}), "MissingParameter", "VisibilityTimeout"),
        ("DeleteMessageBatch", json!({}), "EmptyBatchRequest", "no entries"),
        ("DeleteMessageBatch", json!({"Entries": [{"ReceiptHandle": handle}]}), "InvalidBatchEntryId", "Id"),
        ("GetQueueUrl", json!({}), "MissingParameter", "QueueName"),
        ("ListQueues", json!({"MaxResults": 1001}), "InvalidParameterValue", "1 to 1000"),
        ("ReceiveMessage", json!({"Padding": "x".repeat(40_000)}), "InvalidParameterValue", "too large"),
        ("Nonsense", json!({}), "UnsupportedOperation", "ReceiveMessage"),
    ];
    for (action, arguments, shape, cause) in wrong {
        sqs.call(action, arguments).await.sqs_error(shape, &[cause]);
    }
    for body in ["[1]", "{", "7", &"[".repeat(5000)] {
        assert_eq!(sqs.send("ReceiveMessage", body.to_owned()).await.unwrap().status, 400, "{body}");
    }
    let missing = sqs.on("nothing").call("PurgeQueue", json!({})).await;
    assert_eq!(missing.headers["x-amzn-query-error"], "AWS.SimpleQueueService.NonExistentQueue;Sender");
    assert!(missing.headers.contains_key("x-amzn-requestid"));

    let form = [("content-type", "application/x-www-form-urlencoded")];
    let unsigned = sqs.server.try_call("POST", "/", &form, "Action=ListQueues").await.unwrap();
    assert_mentions(unsigned.text(), &["<ErrorResponse", "<Code>MissingAuthenticationToken</Code>"]);

    // The twelve hours count from the receipt.
    tokio::time::sleep(std::time::Duration::from_secs(1)).await;
    sqs.hide(&message, 43_200).await.sqs_error("InvalidParameterValue", &["in all"]);
    sqs.hide(&message, 43_000).await.ok();
    let twice = sqs.call("DeleteMessageBatch", entries(&[message.clone(), json!({}), message])).await.ok();
    assert_eq!(twice["Successful"], json!([{"Id": "0"}, {"Id": "2"}]));
    assert_eq!(twice["Failed"][0]["Code"], "MissingParameter");
    assert_eq!(sum_of(&tenant.items("/usage").await, "deliveries"), 1);
}
