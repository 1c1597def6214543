# build and test need only Go. generate needs buf too, and lint needs buf, golangci-lint, shellcheck, tsc and biome.
# `.ci/run install` puts pinned versions of those, and of the programs that some tests use, in .tools/bin.
TOOLS ?= $(CURDIR)/.tools
export PATH := $(TOOLS)/bin:$(PATH)

MODULES = $(shell go list -m -f '{{.Dir}}')

.PHONY: build test generate generators check-generated check-tidy lint

# The tag leaves out gRPC's debug pages, whose templates make the linker keep 20 MB of unused methods.
build:
	CGO_ENABLED=0 go build -trimpath -tags grpcnotrace -o bin/ ./cmd/reins

# Many tests wait on a server, so more run at once than there are cores. For example: GOFLAGS=-race make test
test:
	go test -parallel 4 work

generate: generators
	buf format --write
	buf generate

generators:
	GOWORK=off GOBIN="$(TOOLS)/bin" go -C tools install tool

check-generated: generators
	fresh=$$(mktemp -d) && trap 'rm -rf "$$fresh"' EXIT && buf generate --output "$$fresh" && diff -r "$$fresh/gen" gen

check-tidy:
	for module in $(MODULES) bench/peers tools; do GOWORK=off go -C "$$module" mod tidy -diff || exit; done

.PHONY: check-systems
check-systems:
	GOWORK=off go -C tools run ./crosscheck .. darwin/arm64 windows/amd64 linux/arm64

.PHONY: lint-web
lint-web:
	cd services/gateway/web && tsc --project . && biome ci --error-on-warnings .

.PHONY: lint-peers
lint-peers:
	cd bench/peers && npm install && tsc --project . && biome ci --error-on-warnings . && GOWORK=off golangci-lint run .

lint: lint-web lint-peers
	buf lint
	buf format --diff --exit-code
	golangci-lint run $(addsuffix /...,$(MODULES))
	cd tools && GOWORK=off golangci-lint run
	go vet work
	shellcheck --external-sources --source-path=SCRIPTDIR .ci/run $$(git ls-files '*.sh')

.PHONY: cluster
cluster:
	go run ./internal/testenv/deployment/cluster

# For example: make bench BENCH="-modes embedded -for 3s"
.PHONY: bench
bench:
	go run ./bench $(BENCH)

# The fault tests, SOAK times as long and from a new seed. They end with a table of totals.
# No scenario begins a round after FOR seconds. For example: make soak SOAK=5 SEED=42 ONLY=cluster/redis
SOAK ?= 30
SEED ?= $(shell date +%s)
.PHONY: soak
soak:
	REINS_SOAK=$(SOAK) REINS_SEED=$(SEED) REINS_SECONDS=$(FOR) go test -count=1 -timeout=0 -v -run '/$(ONLY)' ./internal/robustness

.PHONY: bench-scale bench-overload bench-peers
bench-scale:
	go run ./bench/scale $(BENCH)

bench-overload:
	go run ./bench/overload $(BENCH)

# The peers are a module outside the workspace, so that they cannot change the product's versions.
bench-peers: bench/peers/node_modules/better-sqlite3/build
	GOWORK=off go -C bench/peers run . $(BENCH)

bench/peers/node_modules/better-sqlite3/build: bench/peers/package.json
	npm --prefix bench/peers install
	npm --prefix bench/peers explore better-sqlite3 -- node-gyp rebuild --release --nodedir="$$(node -p 'path.resolve(process.execPath, "../..")')"

# Each fuzz test in turn, for FUZZ each. A finding is saved under its package's testdata/fuzz, where `make test` runs it.
# For example: make fuzz FUZZ=5m ONLY=Receipt
FUZZ ?= 30s
.PHONY: fuzz
fuzz:
	@git grep --untracked -o '^func Fuzz\w*$(ONLY)\w*' -- '*_test.go' | { failed=0; while IFS=': ' read -r file _ name; do \
		echo "$$name"; go test "./$${file%/*}" -run '^$$' -fuzz "^$$name$$" -fuzztime $(FUZZ) -fuzzminimizetime 20x $(FUZZFLAGS) || failed=1; \
	done; exit $$failed; }

# For example: make bench-wide BENCH="-only 'steps|held' -cpu"
.PHONY: bench-wide
bench-wide:
	go run ./bench/wide $(BENCH)

# Rewrites the data that this version must go on opening. See docs/architecture/contributing.md.
.PHONY: stored-data
stored-data:
	REINS_WRITE_STORED=1 CI=true go test -count=1 -run '^TestWriteStoredData$$' ./internal/e2e

# The baseline is a file, so that the check needs no git history.
BASELINE = proto/baseline.binpb
.PHONY: check-breaking baseline
check-breaking:
	buf breaking --against $(BASELINE) || { echo 'If this is meant, run "make baseline", as docs/architecture/contributing.md says.'; exit 1; }

baseline:
	buf build --exclude-source-info --as-file-descriptor-set --output $(BASELINE)
