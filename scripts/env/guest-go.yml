# Builds the Go example.
channels: [conda-forge, nodefaults]
dependencies:
  - go-nocgo=1.26
