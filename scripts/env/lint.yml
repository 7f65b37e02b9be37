channels: [conda-forge, nodefaults]
dependencies:
  - shellcheck
  - ruff
