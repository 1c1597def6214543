version: v2
clean: true
inputs:
  - directory: ../../proto
plugins:
  - protoc_builtin: python
    out: gen
  - local: grpc_python_plugin
    out: gen
  - local: protoc-gen-mypy
    out: gen
    opt: quiet
  - local: protoc-gen-mypy_grpc
    out: gen
    opt: quiet
