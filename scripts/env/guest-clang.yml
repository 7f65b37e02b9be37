# Compiles QuickJS and the C example. Pinned, so that the committed `js` module does not change with it.
channels: [conda-forge, nodefaults]
dependencies:
  - clang=22.1.0
  - clang-format=22.1.0
  - lld=22.1.0
  - llvm-tools=22.1.0
