"""Drives boto3 and minio-py for the end-to-end tests: `s3.py ACTION JSON_FILE`. It prints JSON Lines.

The endpoint and the credential are in AWS_ENDPOINT_URL, AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY. With HTTP_PROXY,
buckets go into the host's name, and the proxy is the server itself, so that no name has to resolve.
"""

import datetime
import hashlib
import http.client
import json
import os
import sys
from unittest import mock
from urllib.parse import urlsplit

import boto3
import urllib3
from botocore import auth, awsrequest, config, credentials, exceptions
from minio import Minio, datatypes, notificationconfig

URL = os.environ["AWS_ENDPOINT_URL"]
ACCESS, SECRET = os.environ["AWS_ACCESS_KEY_ID"], os.environ["AWS_SECRET_ACCESS_KEY"]
PROXY = os.environ.get("HTTP_PROXY")


def with_boto3(calls):
    """Each call is a method's name and its arguments. An error gives its code."""
    client = boto3.client("s3", config=config.Config(s3={"addressing_style": "virtual" if PROXY else "path"}))
    for method, arguments in calls:
        try:
            answer = getattr(client, method)(**arguments)
            yield {name: value for name, value in answer.items() if name != "ResponseMetadata"}
        except exceptions.ClientError as error:
            yield error.response["Error"]["Code"]


def minio():
    proxy = urllib3.ProxyManager(PROXY) if PROXY else None
    client = Minio(urlsplit(URL).netloc, ACCESS, SECRET, secure=False, http_client=proxy)
    if PROXY:
        client.enable_virtual_style_endpoint()
    return client


def minio_configure(arn):
    client, prefix = minio(), notificationconfig.PrefixFilterRule("é &/")
    queue = notificationconfig.QueueConfig(
        queue=arn, events=["s3:ObjectRemoved:*"], config_id="py", prefix_filter_rule=prefix
    )
    client.set_bucket_notification("photos", notificationconfig.NotificationConfig(queue_config_list=[queue]))
    for found in client.get_bucket_notification("photos").queue_config_list:
        yield [found.config_id, found.queue, found.events, found.prefix_filter_rule.value]
    client.delete_bucket_notification("photos")
    yield client.get_bucket_notification("photos").queue_config_list


def minio_listen(bucket):
    """The public call insists on a bucket, so for all of them its reader gets the request from here."""
    client, query = minio(), {"prefix": "img/", "events": ["s3:ObjectCreated:*"]}
    everywhere = datatypes.EventIterable(lambda: client._execute("GET", query_params=query, preload_content=False))
    with client.listen_bucket_notification(bucket, **query) if bucket else everywhere as events:
        for event in events:
            yield event["Records"][0]["s3"]["object"]["key"]


def send(method, path, body="", access=ACCESS, secret=SECRET, age=0, signed=None, sent_to=None, headers=None):
    """Signs with botocore, but `age` seconds ago and for the body `signed`. `headers` are changed afterwards."""
    digest = hashlib.sha256((body if signed is None else signed).encode()).hexdigest()
    request = awsrequest.AWSRequest(method, URL + path, {"X-Amz-Content-SHA256": digest})
    then = datetime.datetime.now(datetime.UTC) - datetime.timedelta(seconds=age)
    if access:
        with mock.patch.object(auth, "get_current_datetime", return_value=then):
            auth.SigV4Auth(credentials.Credentials(access, secret), "s3", "any-region").add_auth(request)
    connection = http.client.HTTPConnection(urlsplit(URL).netloc)
    connection.request(method, sent_to or path, body.encode(), {**request.headers, **(headers or {})})
    answer = connection.getresponse()
    if answer.status == 200:
        return "200"
    code = answer.read().decode().partition("<Code>")[2].partition("</Code>")[0]
    return f"{answer.status} {code}".strip()


def raw(requests):
    return (send(**request) for request in requests)


if __name__ == "__main__":
    actions = {"boto3": with_boto3, "minio-configure": minio_configure, "minio-listen": minio_listen, "raw": raw}
    with open(sys.argv[2], encoding="utf-8") as argument:
        for result in actions[sys.argv[1]](json.load(argument)):
            print(json.dumps(result, ensure_ascii=False), flush=True)
