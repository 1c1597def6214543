#!/bin/sh
# Prints fresh secrets for Kubernetes or Compose, one NAME=value a line. Set REINS_POSTGRES and REINS_REDIS to
# use servers of your own; without them, the URLs lead to those of the development overlay and the Compose file.
set -eu

random() { od -An -N24 -tx1 /dev/urandom | tr -d ' \n'; }

for name in REINS_ADMIN_TOKEN REINS_SUPERVISE_SECRET REINS_AUDIT_SECRET REINS_AUDIT_KEY; do
  printf '%s=%s\n' "$name" "$(random)"
done
if [ -z "${REINS_POSTGRES:-}" ]; then
  password=$(random)
  printf 'POSTGRES_PASSWORD=%s\n' "$password"
  REINS_POSTGRES="postgres://reins:$password@postgres:5432/reins?pool_max_conns=8&sslmode=disable"
fi
if [ -z "${REINS_REDIS:-}" ]; then
  password=$(random)
  printf 'REDIS_PASSWORD=%s\n' "$password"
  REINS_REDIS="redis://:$password@redis:6379"
fi
printf 'REINS_POSTGRES=%s\nREINS_REDIS=%s\n' "$REINS_POSTGRES" "$REINS_REDIS"
