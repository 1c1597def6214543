// One request in full. It never turns into another: a different request gets a new panel.
import { get, may, path } from "../api.js";
import { receiptButton } from "../audit/receipt.js";
import { callBlocks, fieldsBlock } from "../call.js";
import { fill, h } from "../dom.js";
import { problem, section } from "../parts.js";
import { href } from "../route.js";
import { clock } from "../time.js";
import { traceView } from "../trace.js";
import { controls } from "./controls.js";
import { decide, isQuestion, verdict } from "./decide.js";
import { requestBody, requestFacts, toolBadge } from "./request.js";

/**
 * @param {Pending} pending
 * @param {Resolution} resolution
 * @param {boolean} lost
 */
function outcome(pending, resolution, lost) {
  const { decision, input, note, supersededBy, editedBy } = resolution;
  const tone = lost ? "warn" : decision === "approve" ? "good" : decision === "reject" ? "bad" : "";
  const edited = !isQuestion(pending) && pending.action;
  return h(
    "div",
    `notice ${tone}`,
    h("p", "", lost && "Too late: your decision was not used. ", h("strong", "", verdict(resolution)), " · ", clock(resolution.at)),
    supersededBy && h("a", { href: href("inbox", supersededBy) }, "Open the edit that took its place"),
    editedBy && h("p", "", `The edit is by ${editedBy}.`),
    note && h("p", "prose", note),
    input !== undefined &&
      (edited ? [h("span", "label", "What was approved in its place"), callBlocks(edited.tool, input)] : fieldsBlock("Answer", input)),
  );
}

/**
 * @param {Pending} first
 * @param {Visit} visit
 * @param {(pending: Pending, lost: boolean) => void} decided
 */
export function detailPanel(first, { me, signal }, decided) {
  let [pending, lost] = [first, false];
  const [result, about, trace, history] = [h("div", { role: "status" }), h("div", "stack"), traceView(), h("div")];
  const send = async (/** @type {Decision} */ decision) => {
    const reply = await decide(pending, decision);
    lost = reply.lost;
    show(reply.pending);
    decided(reply.pending, lost);
  };
  const buttons = may(me, "decide") && !first.resolution ? controls(first, send) : undefined;
  const title = [h("bdi", "", first.agent), isQuestion(first) ? " asks" : " wants to use"];
  const element = h(
    "article",
    { class: "detail", tabindex: "-1", "aria-label": `Request from ${first.agent}`, "data-id": first.id },
    h("a", { class: "back", href: href("inbox") }, "← Inbox"),
    h("header", "line wrap", h("h2", "", title), !isQuestion(first) && toolBadge(first), h("code", "far dim", first.id)),
    result,
    requestBody(first),
    buttons?.element,
    about,
    history,
  );

  /** @param {Pending} next */
  const show = (next) => {
    // A slow read must not bring an ended request back.
    if (pending.resolution && !next.resolution) return;
    pending = next;
    fill(about, requestFacts(pending));
    const voted = pending.votes?.some((vote) => vote.by === me.name);
    fill(
      result,
      pending.resolution
        ? [outcome(pending, pending.resolution, lost), may(me, "audit") && receiptButton(pending.id, signal)]
        : voted && h("p", "notice good", "Your approval is counted. It waits for others."),
    );
    if (pending.resolution && buttons?.element.isConnected) {
      if (buttons.element.contains(document.activeElement)) element.focus();
      buttons.element.remove();
      result.scrollIntoView({ block: "nearest" });
    }
  };
  show(first);
  get(path`/v1/pending/${first.id}/trace`, signal).then(
    (/** @type {Trace} */ turn) => {
      // An ask's trace has only the ask.
      if (turn.prompt === first.prompt && turn.steps.length <= 1) return;
      trace.show(turn);
      fill(history, section("How it got here", trace.element));
    },
    (error) => fill(history, section("How it got here", problem(error))),
  );
  return {
    element,
    show,
    current: () => pending,
    press: (/** @type {KeyboardEvent} */ event) => pending.resolution || buttons?.press(event),
  };
}
