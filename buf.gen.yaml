version: v2
plugins:
  - local: protoc-gen-go
    out: gen
    opt: paths=source_relative
  - local: protoc-gen-go-grpc
    out: gen
    opt: paths=source_relative
  - local: [go, run, ./internal/restjson/protoc-gen-rest]
    out: gen
    strategy: all
