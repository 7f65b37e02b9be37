# Redis itself. It has an environment of its own, since Valkey installs programs of the same names.
channels: [conda-forge, nodefaults]
dependencies:
  - redis-server=8
