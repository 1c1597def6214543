# What the Python and LangGraph examples need, and what checks them.
name: reins-examples
channels: [conda-forge]
dependencies:
  - python=3.12.15
  - grpcio=1.80.0
  - protobuf=6.33.5
  - langgraph=1.1.3
  - mypy=1.20.0
  - mypy-protobuf=3.5.0
  - types-protobuf=7.34.1.20260518
  - ruff=0.16.9
