"""Parses each argument with the `S3Model` of AWS's Powertools, and prints the event's version."""

import sys

from aws_lambda_powertools.utilities.parser.models import S3Model

for body in sys.argv[1:]:
    print(S3Model.model_validate_json(body).Records[0].eventVersion)
