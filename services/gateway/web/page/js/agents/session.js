// One session: its latest turns, and one of them in full.
import { get, path } from "../api.js";
import { fill, h } from "../dom.js";
import { badge, counted, problem, section } from "../parts.js";
import { href } from "../route.js";
import { paced } from "../time.js";
import { traceView } from "../trace.js";
import { budgetPicture, contextPicture } from "./meters.js";

/**
 * @param {Agent} agent
 * @param {string} session
 * @param {string | undefined} turnId By default, whichever turn is the session's current one.
 * @param {AbortSignal} signal
 */
export function sessionPanel(agent, session, turnId, signal) {
  const [state, turns, budget, context, trace] = [
    h("div", "stack"),
    h("nav", { class: "choices", "aria-label": "Turns" }),
    h("div"),
    h("div"),
    traceView(),
  ];
  const base = path`/v1/agents/${agent.name}/sessions/${session}`;
  /** @type {Map<Element, string>} */
  const shown = new Map();
  /** @type {(part: Element, data: unknown, draw: () => Child) => void} */
  const update = (part, data, draw) => {
    if (shown.get(part) !== JSON.stringify(data)) fill(part, draw());
    shown.set(part, JSON.stringify(data));
  };

  const read = async () => {
    /** @type {[Session, Page<Turn>]} */
    const [current, page] = await Promise.all([get(base, signal), get(`${base}/turns?limit=12`, signal)]);
    const id = turnId ?? current.turn?.turnId;
    if (!id) return update(state, "none", () => h("p", "dim", "It has had no turn yet."));
    const at = base + path`/turns/${id}`;
    /** @type {[Turn, Trace]} */
    const [turn, steps] = await Promise.all([get(at, signal), get(`${at}/trace`, signal)]);
    const link = (/** @type {Turn} */ each) =>
      h(
        "a",
        { class: "choice", href: href("agents", agent.name, session, each.turnId), "aria-current": each.turnId === id && "true" },
        h("code", "", `…${each.turnId.slice(-6)}`),
        badge(each.status),
      );
    update(turns, [page, id], () => page.items.length > 1 && page.items.map(link));
    update(state, [turn, current.queued], () => [
      h(
        "p",
        "line wrap",
        badge(turn.status),
        h("code", "dim", id),
        current.queued > 0 && badge(`${counted(current.queued, "message")} held`, "warn"),
      ),
      turn.pendingIds?.map((pending) =>
        h("p", "notice warn", "It waits for a person. ", h("a", { href: href("inbox", pending) }, "Open the request")),
      ),
      turn.waitingForReplica && h("p", "notice warn", `It waits for the replica ${turn.waitingForReplica}, which holds its files.`),
      turn.error && h("p", "notice bad prose", turn.error),
    ]);
    update(budget, [turn.usage, turn.breach], () => budgetPicture(turn, agent.plan));
    trace.show(steps);
    // Only a harness whose conversation Reins keeps has a context to report.
    const report = await get(`${base}/context`, signal).catch(() => null);
    update(context, report, () => report && contextPicture(report));
  };

  const back = h("a", { class: "back", href: href("agents", agent.name) }, "← Sessions");
  const element = h("article", "detail", back, h("h2", "", session), turns, state, budget, context, section("Steps", trace.element));
  return {
    element,
    refresh: paced(() => element.isConnected && read().catch((error) => update(state, String(error), () => problem(error))), 500),
  };
}
