// The audit log, newest first and live.
import { may, query } from "../api.js";
import { callSummary, codeBlock } from "../call.js";
import { fill, h, mirror } from "../dom.js";
import { at, pretty, textAt } from "../json.js";
import { LiveList } from "../livelist.js";
import { badge, empty, filters, fold } from "../parts.js";
import { href } from "../route.js";
import { cut } from "../text.js";
import { clock } from "../time.js";
import { receiptButton } from "./receipt.js";

/** @param {Json} entry */
function gist(entry) {
  const [tool, input, result] = [textAt(entry, "tool"), at(entry, "input", "value"), textAt(entry, "decision") || textAt(entry, "outcome")];
  const words =
    ["prompt", "note", "reason", "message"].map((field) => textAt(entry, field)).find(Boolean) ?? textAt(entry, "token", "name");
  return [
    textAt(entry, "kind") === "decision.refused" ? badge("refused", "warn") : result && badge(result),
    tool && h("span", "tool", tool),
    input === undefined ? h("span", "clip", cut(words)) : h("code", "clip", callSummary(tool, input)),
  ];
}

/**
 * @param {Json} entry
 * @param {Visit} visit
 */
function entryRow(entry, { me, signal }) {
  const pending = textAt(entry, "pendingId");
  const summary = [
    h("span", "seq dim", textAt(entry, "seq")),
    h("span", "when dim", clock(textAt(entry, "at"))),
    h("strong", "kind clip", textAt(entry, "kind")),
    h("span", "who clip", textAt(entry, "actor") || h("span", "dim", textAt(entry, "agent"))),
    h("span", "gist line", textAt(entry, "source") === "recorded" && badge("recorded by a program", "warn"), gist(entry)),
  ];
  const links = () =>
    h("p", "line", receiptButton(pending, signal), may(me, "read") && h("a", { href: href("inbox", pending) }, "Open the request"));
  return h(
    "li",
    "",
    fold(summary, () => [pending && links(), codeBlock("Entry", pretty(entry))]),
  );
}

/** @param {Visit} visit */
export function auditView(visit) {
  const [rows, nothing] = [h("ol", { class: "entries", "aria-label": "Entries" }), h("div")];
  const show = mirror(rows, (/** @type {Json} */ entry) => entryRow(entry, visit));
  /** @type {LiveList<Json>} */
  const live = new LiveList(visit.signal, {
    list: "/v1/audit/entries",
    feed: (filter) => query("/v1/audit/events", { ...filter, newestFirst: undefined }),
    read: (entry) => entry,
    handle: (entry) => live.add(entry),
    draw: () => {
      show(live.items);
      fill(nothing, live.ready && live.items.length === 0 && empty("No entry matches", "Filters match whole names."));
    },
  });
  const load = (/** @type {Record<string, string>} */ filter) => live.load({ ...filter, newestFirst: "true" });
  load({});
  const head = h(
    "header",
    "",
    h("h2", "", "Audit log"),
    filters({ kind: "Kind", actor: "Actor", agent: "Agent", session: "Session", pendingId: "Request id" }, load),
  );
  return h("main", "split", h("div", "list wide", head, h("div", "scroll", live.head, rows, nothing, live.foot)));
}
