version: v2
plugins:
  - local: protoc-gen-go
    out: gen
    opt: paths=source_relative
  - local: protoc-gen-go-grpc
    out: gen
    opt: paths=source_relative
  - local: [go, run, ./services/gateway/protoc-gen-rest]
    out: gen
    strategy: all
  # Standalone, so that a gRPC client does not link grpc-gateway.
  - local: protoc-gen-grpc-gateway
    out: gen/gateway
    strategy: all
    opt:
      - paths=source_relative
      - standalone=true
      - grpc_api_configuration=services/gateway/routes/routes.yaml
