# Each role in a container of its own, with PostgreSQL and Redis. In this folder:
#   (umask 077 && set -C && ./secrets.sh >.env)
#   docker compose up --build
# There is no TLS: the roles talk on Compose's own network, and only loopback reaches the gateway.
name: reins

x-role: &role
  image: reins:dev
  restart: unless-stopped
  user: "65532:65532"
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  stop_grace_period: 30s
  depends_on:
    postgres: {condition: service_healthy}
    redis: {condition: service_started}

x-stores: &stores
  REINS_POSTGRES: ${REINS_POSTGRES:?run ./secrets.sh >.env}
  REINS_REDIS: ${REINS_REDIS:?run ./secrets.sh >.env}

services:
  gateway:
    <<: *role
    build: {context: ..}
    command:
      - serve
      - gateway
      - --http=:7420
      - --grpc=:7421
      - --plaintext
      - --runtime-addr=runtime:7421
      - --supervise-addr=supervise:7421
      - --audit-addr=audit:7421
    ports: ["127.0.0.1:7420:7420", "127.0.0.1:7421:7421"]

  supervise:
    <<: *role
    command: [serve, supervise, "--http=:7420", "--grpc=:7421", --plaintext, "--runtime-addr=runtime:7421"]
    environment:
      <<: *stores
      REINS_SUPERVISE_SECRET: ${REINS_SUPERVISE_SECRET:?run ./secrets.sh >.env}

  audit:
    <<: *role
    command: [serve, audit, "--http=:7420", "--grpc=:7421", --plaintext, "--runtime-addr=runtime:7421"]
    environment:
      <<: *stores
      REINS_AUDIT_SECRET: ${REINS_AUDIT_SECRET:?run ./secrets.sh >.env}
      REINS_AUDIT_KEY: ${REINS_AUDIT_KEY:?run ./secrets.sh >.env}

  runtime:
    <<: *role
    image: reins-runtime:dev
    build: {context: .., target: runtime}
    command: [serve, runtime, "--http=:7420", "--grpc=:7421", --plaintext, --data=/data/reins]
    environment:
      <<: *stores
      REINS_ADMIN_TOKEN: ${REINS_ADMIN_TOKEN:?run ./secrets.sh >.env}
      REINS_SUPERVISE_SECRET: ${REINS_SUPERVISE_SECRET:?run ./secrets.sh >.env}
      REINS_AUDIT_SECRET: ${REINS_AUDIT_SECRET:?run ./secrets.sh >.env}
      OPENAI_API_KEY: ${OPENAI_API_KEY:-}
    volumes: ["runtime:/data"]
    stop_grace_period: 45s

  postgres:
    image: postgres:18
    restart: unless-stopped
    environment:
      POSTGRES_USER: reins
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?run ./secrets.sh >.env}
    volumes: ["postgres:/var/lib/postgresql"]
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=reins]
      interval: 2s
      retries: 30

  redis:
    image: redis:8
    restart: unless-stopped
    command: [redis-server, --save, "", --requirepass, "${REDIS_PASSWORD:?run ./secrets.sh >.env}"]

volumes:
  runtime:
  postgres:
