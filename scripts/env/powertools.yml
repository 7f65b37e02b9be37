# AWS's own model of an S3 event, which the `aws` envelope must fit. conda-forge does not have it.
channels: [conda-forge, nodefaults]
dependencies:
  - pip
  - python=3.12
  - pip:
      - aws-lambda-powertools[parser]==3.42.2
