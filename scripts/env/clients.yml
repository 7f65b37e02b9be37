# The S3 clients beside mc that the tests drive, Prometheus, and what the manual's examples use.
channels: [conda-forge, nodefaults]
dependencies:
  - awscli
  - boto3
  - curl
  - jq
  - minio
  - prometheus
  - python=3.12
  - unzip
