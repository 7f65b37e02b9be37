"""Makes the same calls of SQS against any server, and prints what came of each: `sqs.py [--fill JSON]`.

The queue `out` must have two messages, which `--fill` sends first. `empty` and `empty-too` must exist as well. The
endpoint and the credential are in the environment.
"""

import hashlib
import json
import os
import sys

import boto3
from botocore.config import Config
from botocore.exceptions import ClientError

config = Config(parameter_validation=False, retries={"max_attempts": 0})
sqs = boto3.client("sqs", endpoint_url=os.environ["AWS_ENDPOINT_URL"], config=config)
outcomes = {"protocol": sqs.meta.service_model.protocol}


def note(step, method, show=lambda answer: answer, **arguments):
    """Records an error by its code and by the class that the client raises."""
    try:
        answer = getattr(sqs, method)(**arguments)
    except ClientError as error:
        outcomes[step] = f"{error.response['Error']['Code']} as {type(error).__name__}"
        return
    del answer["ResponseMetadata"]
    outcomes[step] = show(answer)


def names(answer):
    return [[url.rsplit("/", 1)[1] for url in answer.get("QueueUrls", [])], "NextToken" in answer]


def batch(answer):
    failed = [[entry["Id"], entry["Code"], entry["SenderFault"]] for entry in answer.get("Failed", [])]
    return [[entry["Id"] for entry in answer.get("Successful", [])], failed]


def receive(count, **arguments):
    messages = []
    for _ in range(20):
        wanted = {"MaxNumberOfMessages": count - len(messages), "WaitTimeSeconds": 5, "VisibilityTimeout": 600}
        messages += sqs.receive_message(QueueUrl=url, **wanted, **arguments).get("Messages", [])
        if len(messages) == count:
            return sorted(messages, key=lambda message: message["Body"])
    sys.exit(f"only {len(messages)} of {count} messages came")


def content(message):
    assert message["MD5OfBody"] == hashlib.md5(message["Body"].encode()).hexdigest()
    return {name: message.get(name) for name in ["Body", "MessageAttributes", "MD5OfMessageAttributes"]}


def release(messages):
    for message in messages:
        sqs.change_message_visibility(QueueUrl=url, ReceiptHandle=message["ReceiptHandle"], VisibilityTimeout=0)


def counts(step):
    wanted = ["ApproximateNumberOfMessages", "ApproximateNumberOfMessagesNotVisible"]
    note(step, "get_queue_attributes", QueueUrl=url, AttributeNames=wanted)


if sys.argv[1:2] == ["--fill"]:
    for name in ["empty", "empty-too", "out"]:
        url = sqs.create_queue(QueueName=name)["QueueUrl"]
    for message in json.loads(sys.argv[2]):
        sqs.send_message(QueueUrl=url, **message)
url = sqs.get_queue_url(QueueName="out")["QueueUrl"]
empty = sqs.get_queue_url(QueueName="empty")["QueueUrl"]

note("list", "list_queues", lambda answer: sorted(names(answer)[0]))
note("list by prefix", "list_queues", names, QueueNamePrefix="o")
note("list nothing", "list_queues", QueueNamePrefix="z")
pages = sqs.get_paginator("list_queues").paginate(PaginationConfig={"PageSize": 2})
outcomes["list in pages"] = [names(page) for page in pages]
note("no such name", "get_queue_url", QueueName="nothing")
note("no such url", "receive_message", QueueUrl=url + "x")
note(
    "attribute names", "get_queue_attributes", lambda it: sorted(it["Attributes"]), QueueUrl=url, AttributeNames=["All"]
)
note("one attribute", "get_queue_attributes", QueueUrl=url, AttributeNames=["VisibilityTimeout"])
note("no attribute", "get_queue_attributes", QueueUrl=url)
note("unknown attribute", "get_queue_attributes", QueueUrl=url, AttributeNames=["Colour"])
note("empty poll", "receive_message", QueueUrl=empty)
note("empty long poll", "receive_message", QueueUrl=empty, WaitTimeSeconds=1)
for name, values in {"MaxNumberOfMessages": [0, 11], "WaitTimeSeconds": [-1, 21], "VisibilityTimeout": [43201]}.items():
    for value in values:
        note(f"{name} {value}", "receive_message", QueueUrl=empty, **{name: value})

first = receive(2, AttributeNames=["All"], MessageAttributeNames=["All"])
outcomes["messages"] = [content(message) for message in first]
outcomes["system attributes"] = sorted(first[0]["Attributes"])
counts("counts in flight")
release(first)
for step, wanted in {"by name": ["route"], "by prefix": ["x-.*"], "by .*": [".*"], "not asked for": []}.items():
    latest = receive(2, AttributeNames=["ApproximateReceiveCount"], MessageAttributeNames=wanted)
    outcomes[f"message attributes {step}"] = content(latest[0])
    release(latest)
latest = receive(2, AttributeNames=["ApproximateReceiveCount"])
outcomes["receive count"] = latest[0]["Attributes"]
outcomes["same ids"] = [it["MessageId"] for it in first] == [it["MessageId"] for it in latest]

stale = first[0]["ReceiptHandle"]
one, two = (message["ReceiptHandle"] for message in latest)
note("hide with nonsense", "change_message_visibility", QueueUrl=url, ReceiptHandle="x", VisibilityTimeout=5)
note("hide for too long", "change_message_visibility", QueueUrl=url, ReceiptHandle=one, VisibilityTimeout=43201)
note("hide with a stale handle", "change_message_visibility", QueueUrl=url, ReceiptHandle=stale, VisibilityTimeout=600)
entries = [{"Id": "a", "ReceiptHandle": one}, {"Id": "b", "ReceiptHandle": "x"}]
hidden = [{**entry, "VisibilityTimeout": 600} for entry in entries]
note("hide a batch", "change_message_visibility_batch", batch, QueueUrl=url, Entries=hidden)
for step, ids in {"none": [], "eleven": list("abcdefghijk"), "twins": ["a", "a"], "a wrong id": ["a b"]}.items():
    wrong = [{"Id": name, "ReceiptHandle": name} for name in ids]
    note(f"delete a batch of {step}", "delete_message_batch", batch, QueueUrl=url, Entries=wrong)
note("delete with nonsense", "delete_message", QueueUrl=url, ReceiptHandle="x")
note("delete with a stale handle", "delete_message", QueueUrl=url, ReceiptHandle=stale)
counts("counts after a stale deletion")
note("delete a batch", "delete_message_batch", batch, QueueUrl=url, Entries=entries)
note("delete", "delete_message", QueueUrl=url, ReceiptHandle=two)
note("delete again", "delete_message", QueueUrl=url, ReceiptHandle=two)
counts("counts at the end")
note("purge", "purge_queue", QueueUrl=url)
note("purge again", "purge_queue", QueueUrl=url)
note("send", "send_message", lambda _: "sent", QueueUrl=url, MessageBody="x")
print(json.dumps(outcomes))
