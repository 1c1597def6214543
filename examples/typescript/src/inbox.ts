// A connection to Reins, and a retry that is safe for writes.
import { randomUUID } from "node:crypto";
import { setTimeout } from "node:timers/promises";
import { type CallOptions, Code, ConnectError, createClient } from "@connectrpc/connect";
import { createGrpcTransport } from "@connectrpc/connect-node";
import { RuntimeService } from "./gen/reins/runtime/v1/service_pb.ts";
import { SuperviseService } from "./gen/reins/supervise/v1/service_pb.ts";

const address = process.env.REINS_ADDR ?? "127.0.0.1:7421";
const transport = createGrpcTransport({
  baseUrl: address.startsWith("tls://") ? address.replace("tls", "https") : `http://${address}`,
  pingIntervalMs: 30_000,
  interceptors: [
    (next) => (request) => {
      request.header.set("authorization", `Bearer ${process.env.REINS_TOKEN?.trim() ?? ""}`);
      return next(request);
    },
  ],
});

export const runtime = createClient(RuntimeService, transport);
export const supervise = createClient(SuperviseService, transport);

/** Pauses if an error is an outage, and throws it if not. */
export async function outlast(error: unknown): Promise<void> {
  // The server's own errors carry a detail. A connection that broke has none, and any of several codes.
  const { code, details } = ConnectError.from(error);
  if (!(error instanceof ConnectError) || (details.length > 0 && code !== Code.Unavailable)) {
    throw error;
  }
  console.error(`retrying: ${error.message}`);
  await setTimeout(500);
}

/** Repeats a call through an outage. Every attempt has the same key, so a write takes effect once. */
export async function retry<T>(call: (options: CallOptions) => Promise<T>): Promise<T> {
  const headers = { "idempotency-key": randomUUID() };
  for (;;) {
    try {
      return await call({ headers });
    } catch (error) {
      await outlast(error);
    }
  }
}
