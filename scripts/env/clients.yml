# The S3 clients beside mc that the tests drive, and Prometheus.
channels: [conda-forge, nodefaults]
dependencies:
  - awscli
  - boto3
  - curl
  - minio
  - prometheus
  - python=3.12
