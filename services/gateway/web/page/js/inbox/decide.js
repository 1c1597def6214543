import { passing, path, post, Refusal } from "../api.js";
import { pause } from "../time.js";

const attempts = 5;

/**
 * Sends a decision, and repeats it under one key while its fate is unknown. A lost race is an outcome, not a failure.
 * @param {Pending} pending
 * @param {Decision} decision
 * @returns {Promise<{pending: Pending, lost: boolean}>}
 */
export async function decide(pending, decision) {
  const headers = { "Idempotency-Key": crypto.getRandomValues(new Uint32Array(4)).join("-") };
  for (let attempt = 1; ; attempt++) {
    try {
      return { pending: await post(path`/v1/pending/${pending.id}/decision`, decision, headers), lost: false };
    } catch (error) {
      if (error instanceof Refusal && error.resolution) return { pending: { ...pending, resolution: error.resolution }, lost: true };
      if (!passing(error)) throw error;
      if (attempt === attempts) throw new Error("The server did not answer, so your decision may not have arrived. Try again.");
    }
    await pause(400 * attempt);
  }
}

/** @param {Pending} pending */
export const isQuestion = (pending) => !pending.action || pending.action.tool === "ask_user";

/** @param {Resolution} resolution */
export function verdict({ decision, by, reason, input, forSession }) {
  const what = decision === "approve" ? "Approved" : decision === "reject" ? "Rejected" : "Retired";
  const how = forSession ? " for the session" : input !== undefined ? " with an input" : "";
  return `${what}${how}${by ? ` by ${by}` : ""}${reason ? ` (${reason})` : ""}`;
}

/** How long a request must have been on the screen before it takes a decision. */
export const lookFirst = 500;
