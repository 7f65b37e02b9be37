# The real servers and clients that the tests run against.
channels: [conda-forge, nodefaults]
dependencies:
  - kafkacat=1.7.1
  - minio-server
  - minio-client
  - mosquitto=2.0.20
  - mysql-server=9.6
  - nginx
  - opensearch=3.5.0
  - openssl
  - postgresql=18
  - rabbitmq-server=4.2.5
  - valkey-server=9.1.0
