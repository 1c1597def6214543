// Asks before it refunds: ask.js CENTS. It needs a token with the ask scope.
import { DecisionKind, type Resolution } from "./gen/reins/supervise/v1/contract_pb.ts";
import { retry, runtime, supervise } from "./inbox.ts";

// JSON.parse would round a larger number, so the schema refuses an edit that has one.
const cents = { type: "integer", minimum: 1, maximum: Number.MAX_SAFE_INTEGER };
const request = {
  agent: "billing",
  prompt: "Refund it?",
  action: { tool: "refund", inputJson: JSON.stringify({ cents: Number(process.argv[2]) }) },
  schemaJson: JSON.stringify({ type: "object", required: ["cents"], properties: { cents } }),
};
let id = (await retry((options) => runtime.createAsk(request, options))).pending?.id ?? "";
process.once("SIGINT", () => runtime.withdrawAsk({ id }, { timeoutMs: 5000 }).finally(() => process.exit(130)));

let resolution: Resolution | undefined;
while (!resolution || resolution.supersededBy) {
  // Under a quorum, an edit takes a request's place.
  id = resolution?.supersededBy ?? id;
  const { pending } = await retry((options) => supervise.getPending({ id, wait: { seconds: 50n } }, options));
  resolution = pending?.resolution;
}
if (resolution.decision !== DecisionKind.APPROVE) {
  console.error(`not approved: ${JSON.stringify(resolution.note)}`);
  process.exit(1);
}

// A claim succeeds once, and returns the approver's edit if there was one.
const claim = await retry((options) => runtime.claimAsk({ id }, options));
const approved = JSON.parse(claim.inputJson) as { cents: number };
console.log(`refunded ${approved.cents}`);
await retry((options) => runtime.reportAsk({ id, resultJson: JSON.stringify({ refunded: true }) }, options));
