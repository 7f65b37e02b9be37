# Builds the Rust filters. Pinned, so that the committed modules do not change with the developer's toolchain.
channels: [conda-forge, nodefaults]
dependencies:
  - rust=1.96.0
  - rust-std-wasm32-unknown-unknown=1.96.0
