version: v2
clean: true
inputs:
  - directory: ../../proto
plugins:
  - local: node_modules/.bin/protoc-gen-es
    out: src/gen
    strategy: all
    opt: [target=ts, import_extension=ts, erasable_syntax=true]
