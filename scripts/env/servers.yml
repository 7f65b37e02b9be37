# The real servers and clients that the tests run against.
channels: [conda-forge, nodefaults]
dependencies:
  - minio-server
  - minio-client
  - nginx
  - opensearch=3.5.0
  - openssl
  - rabbitmq-server=4.2.5
  - valkey-server=9.1.0
