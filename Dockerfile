# docker build -t reins:dev .                            the gateway, supervise, audit and the CLI
# docker build -t reins-runtime:dev --target runtime .   the runtime, or all roles in one process

FROM --platform=$BUILDPLATFORM golang:1.27 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETARCH
RUN CGO_ENABLED=0 GOARCH=$TARGETARCH go build -trimpath -tags grpcnotrace -ldflags=-s -o /out/ ./cmd/reins

# The package holds a static program, so Node stays behind.
FROM node:26-bookworm-slim AS codex
RUN npm install --prefix /npm --no-audit --no-fund --ignore-scripts @openai/codex@0.182.0 \
 && mv /npm/node_modules/@openai/codex-*/vendor/* /codex

FROM debian:bookworm-slim AS runtime
RUN apt-get update \
 && apt-get install --yes --no-install-recommends ca-certificates curl git \
 && rm -rf /var/lib/apt/lists/* \
 && groupadd --gid 65532 reins \
 && useradd --uid 65532 --gid 65532 --create-home reins \
 && install -d -o reins -g reins -m 0700 /data
COPY --from=codex /codex /usr/local/lib/codex
RUN ln -s /usr/local/lib/codex/bin/codex /usr/local/bin/codex
COPY --from=build /out/reins /usr/local/bin/reins
ENV REINS_DATA=/data/reins
VOLUME /data
USER 65532:65532
EXPOSE 7420 7421
ENTRYPOINT ["reins"]
# On the container's own loopback. A published port needs --http, --grpc, and TLS or --plaintext.
CMD ["serve"]

FROM scratch AS reins
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /out/reins /usr/local/bin/reins
ENV PATH=/usr/local/bin
USER 65532:65532
EXPOSE 7420 7421
ENTRYPOINT ["reins"]
