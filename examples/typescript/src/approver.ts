// Approves small refunds and rejects large ones, as they arrive. It needs a token with the decide scope.
import { create } from "@bufbuild/protobuf";
import { Code, ConnectError } from "@connectrpc/connect";
import { DecisionSchema, type PendingAction } from "./gen/reins/supervise/v1/contract_pb.ts";
import { outlast, retry, supervise } from "./inbox.ts";

const limit = 5000;

/** Yields what is pending, and then what arrives, with no gap. */
async function* requests(agent: string): AsyncGenerator<PendingAction> {
  let cursor = "";
  let next = "";
  do {
    const page = await retry((options) => supervise.listPending({ agent, cursor: next }, options));
    cursor ||= page.feedCursor;
    yield* page.items;
    next = page.next;
  } while (next);

  for (;;) {
    try {
      for await (const { event } of supervise.watchInbox({ agent, cursor })) {
        if (event?.change.case === "pendingCreated" && event.change.value.pending) {
          yield event.change.value.pending;
        }
        cursor = event?.cursor ?? cursor;
      }
    } catch (error) {
      await outlast(error);
    }
  }
}

for await (const { id, action } of requests("billing")) {
  if (action?.tool !== "refund") {
    continue;
  }
  const cents = (JSON.parse(action.inputJson) as { cents?: unknown } | null)?.cents;
  const small = typeof cents === "number" && cents > 0 && cents <= limit;
  const decision = create(DecisionSchema, {
    kind: small ? { case: "approve", value: {} } : { case: "reject", value: { note: `The limit is ${limit}` } },
  });
  try {
    await retry((options) => supervise.decide({ id, decision }, options));
  } catch (error) {
    // Someone else decided first, or it is for someone else to decide.
    if (![Code.AlreadyExists, Code.PermissionDenied].includes(ConnectError.from(error).code)) {
      throw error;
    }
  }
}
