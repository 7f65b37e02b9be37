# Holds the API to its OpenAPI file. Pinned, so that a seed gives the same requests. conda-forge does not have it.
channels: [conda-forge, nodefaults]
dependencies:
  - pip
  - python=3.12
  - pip:
      - hypothesis==6.177.3
      - schemathesis==4.32.5
