# The stores beside MinIO and Ceph that send events in the tests. moto stands in for AWS.
channels: [conda-forge, nodefaults]
dependencies:
  - moto=5.1.22
  - python=3.12
  - seaweedfs=4.18
