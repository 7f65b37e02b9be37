"""Makes calls of any AWS service with boto3: `stores.py JSON`, a list of `[service, method, arguments]`.

It prints the list of their answers. The endpoint and the credential are in the environment.
"""

import functools
import json
import os
import sys

import boto3


@functools.cache
def client(service):
    return boto3.client(service, endpoint_url=os.environ["AWS_ENDPOINT_URL"])


answers = [getattr(client(service), method)(**arguments) for service, method, arguments in json.loads(sys.argv[1])]
print(json.dumps(answers, default=str))
