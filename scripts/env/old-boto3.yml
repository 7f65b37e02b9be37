# A boto3 that still speaks the query protocol of SQS.
channels: [conda-forge, nodefaults]
dependencies:
  - boto3=1.26.99
  - botocore=1.29.99
  - python=3.11
