#!/usr/bin/env bash
# Lints and type-checks the Python, TypeScript and LangGraph examples, and runs them against a real server.
# It needs buf, jq, npm and the programs of python/environment.yml on PATH. Usage: examples/check.sh PATH/TO/reins
set -euo pipefail
reins=$(realpath -e "$1")
cd "$(dirname "$0")"

(cd python && buf generate && ruff check --config pyproject.toml . ../langgraph &&
  ruff format --config pyproject.toml --diff . ../langgraph && mypy ./*.py ../langgraph/*.py)
(cd typescript && { npm ls >/dev/null 2>&1 || npm ci --no-audit --no-fund --ignore-scripts; } &&
  buf generate && node_modules/.bin/biome ci --error-on-warnings && node_modules/.bin/tsc)

scratch=$(mktemp -d)
# shellcheck disable=SC2046 # One word for each job.
trap 'kill -KILL $(jobs -p) 2>/dev/null; wait 2>/dev/null; rm -rf "$scratch"' EXIT
unset REINS_ADDR REINS_TOKEN
export HOME=$scratch XDG_CONFIG_HOME=$scratch REINS_DATA=$scratch/data PYTHONPATH=$PWD/python:$PWD/python/gen
export LANGSMITH_TRACING=false LANGSMITH_TRACING_V2=false LANGCHAIN_TRACING_V2=false

eventually() {
  for _ in {1..600}; do
    if "$@" 2>/dev/null; then return; fi
    sleep 0.1
  done
  echo "gave up on: $*" >&2
  return 1
}
serve() {
  "$reins" serve --http 127.0.0.1:0 --grpc "$1" >>"$scratch/server.log" 2>&1 &
  server=$!
  eventually "$reins" inbox pending >/dev/null
}
crash() {
  kill -KILL "$server"
  wait "$server" 2>/dev/null || true
  serve "$address"
}
pending() { "$reins" inbox pending --json | jq -er '.items[0].id // empty'; }
ask() {
  REINS_ADDR=$address REINS_TOKEN=$bot timeout --foreground 60 "$@" >"$scratch/said" 2>&1 &
  asker=$!
}
says() {
  wait "$asker" || true
  grep -Fx "$1" "$scratch/said" || { echo "expected $1 in: $(<"$scratch/said")" >&2 && exit 1; }
}

serve 127.0.0.1:0
address=$(jq -r .grpc "$REINS_DATA/server.json")
bot=$("$reins" token create bot --scope ask)
ana=$("$reins" token create ana --scope decide)

# An ask outlasts a crash, the edit is what runs, and the result is recorded.
check_asker() {
  ask "$@" 4900
  id=$(eventually pending)
  crash
  "$reins" inbox approve "$id" --input '{"cents": 2000}' >/dev/null
  says "refunded 2000"
  "$reins" inbox show "$id" --trace --json | jq -e '.steps[0].status == "done"' >/dev/null
}

# An approver decides what was pending when it started, and what arrived while it was cut off.
check_approver() {
  ask python python/ask.py 4900
  eventually pending >/dev/null
  REINS_ADDR=$address REINS_TOKEN=$ana "$@" &
  approver=$!
  says "refunded 4900"
  kill -STOP "$approver"
  crash
  ask python langgraph/refund.py 9900
  eventually pending >/dev/null
  kill -CONT "$approver"
  says 'not approved: "The limit is 5000"'
  kill "$approver"
  wait "$approver" || true
}

check_asker python python/ask.py
check_asker python langgraph/refund.py
check_asker node typescript/src/ask.ts
check_approver python python/approver.py
check_approver node typescript/src/approver.ts
