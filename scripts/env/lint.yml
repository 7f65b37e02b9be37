channels: [conda-forge, nodefaults]
dependencies:
  - cargo-deny=0.19
  - cargo-machete=0.9
  - shellcheck
  - ruff
  - docker-py=7
  - mypy
