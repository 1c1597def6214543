// Pictures of what a turn has spent and of what its model is sent.
import { h } from "../dom.js";
import { textAt } from "../json.js";
import { counted, facts, fold, section } from "../parts.js";

const axes = {
  requests: "Model calls",
  toolCalls: "Tool calls",
  inputTokens: "Input tokens",
  outputTokens: "Output tokens",
  totalTokens: "All tokens",
  costUsd: "Cost in USD",
};

/**
 * @param {string} label
 * @param {string} reading
 * @param {number} [share] From 0 to 1.
 */
function meter(label, reading, share, look = "") {
  const bar = h("span", look);
  bar.style.width = `${Math.min(1, share ?? 0) * 100}%`;
  return h("div", "meter", h("span", "label", label), h("span", "", reading), share !== undefined && h("span", "bar", bar));
}

/** @param {number | string} amount A string is an exact decimal. */
const exact = (amount) => String(amount).replace(/^\d+/, (whole) => BigInt(whole).toLocaleString("en"));

/**
 * @param {Turn} turn
 * @param {Json} plan
 */
export function budgetPicture({ usage, breach }, plan) {
  if (!usage) return undefined;
  const meters = Object.entries(axes).map(([axis, label]) => {
    const [used, limit] = [usage[axis] ?? 0, textAt(plan, "budget", axis)];
    if (limit)
      return meter(
        label,
        `${exact(used)} of ${exact(limit)}`,
        Number(used) / Number(limit),
        Number(used) >= 0.9 * Number(limit) ? "full" : "",
      );
    return Number(used) > 0 && meter(label, exact(used));
  });
  const ending =
    breach &&
    h("p", "notice bad", `It ended at its limit on ${breach.axis.replaceAll("_", " ")}: ${breach.observed} against ${breach.limit}.`);
  return section("Budget", ending, h("div", "meters", meters));
}

const blocksListed = 100;

/** @param {SessionContext} context */
export function contextPicture({ policy, blocks, wholeTokens, liveTokens, savedTokens, foldedBlocks, folded }) {
  if (blocks === 0) return undefined;
  const latest = folded.slice(-blocksListed);
  const largest = Math.max(1, ...latest.map(({ tokens }) => tokens));
  const block = (/** @type {SessionContext["folded"][number]} */ { code, content, tool, state, tokens, liveTokens }) =>
    meter(`${code} · ${tool ?? content} · ${state}`, `${exact(tokens)} → ${exact(liveTokens)} tokens`, tokens / largest);
  return section(
    "Context",
    meter(
      "Sent to the model now",
      `about ${exact(liveTokens)} of the conversation's ${exact(wholeTokens)} tokens`,
      liveTokens / (wholeTokens || 1),
    ),
    facts([
      ["Fold policy", policy],
      ["Folded", `${exact(foldedBlocks)} of ${counted(blocks, "block")}`],
      ["Saved so far", counted(savedTokens, "token")],
    ]),
    latest.length > 0 && fold(`The latest ${counted(latest.length, "folded block")}`, () => h("div", "meters", latest.map(block))),
  );
}
