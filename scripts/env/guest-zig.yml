# Builds the Zig example. Pinned, since Zig's standard library changes with each release.
channels: [conda-forge, nodefaults]
dependencies:
  - zig=0.15.2
