# Runs the AssemblyScript compiler on machines without Node.js.
channels: [conda-forge, nodefaults]
dependencies:
  - nodejs=22
