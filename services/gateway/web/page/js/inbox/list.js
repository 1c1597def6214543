// The live list of requests, its filters and its tick boxes.
import { may } from "../api.js";
import { fill, h, mirror } from "../dom.js";
import { plain } from "../json.js";
import { LiveList } from "../livelist.js";
import { button, empty, filters } from "../parts.js";
import { href } from "../route.js";
import { showKeys } from "./keys.js";
import { requestRow } from "./request.js";
import { decideSeveral } from "./several.js";

/**
 * @param {Pending} pending
 * @param {InboxEvent} event
 * @returns {Pending}
 */
export function applied(pending, { kind, queued = 0, resolution, votes, escalatedTo }) {
  if (kind === "pending.voted") return { ...pending, votes };
  if (kind === "pending.escalated") return { ...pending, escalatedTo };
  if (kind === "pending.resolved") return { ...pending, resolution };
  return kind === "pending.updated" ? { ...pending, queued } : pending;
}

export class RequestList {
  /** @type {Set<string>} */
  #ticked = new Set();
  #selected = "";
  #rows = h("ul", { class: "rows", "aria-label": "Requests" });
  #heading = h("h2");
  #nothing = h("div");
  #several = h("div", "several line");
  #canDecide;

  /**
   * @param {Visit} visit
   * @param {{event: (event: InboxEvent) => void, loaded: () => void}} listener
   */
  constructor({ me, signal }, listener) {
    this.#canDecide = may(me, "decide");
    /** @type {LiveList<Pending>} */
    this.live = new LiveList(signal, {
      list: "/v1/pending",
      feed: () => "/v1/events",
      read: plain,
      handle: (json) => {
        const event = plain(json);
        this.#handle(event);
        listener.event(event);
      },
      draw: () => this.#draw(),
      loaded: listener.loaded,
    });
    const statuses = Object.entries({ "": "Waiting", answered: "Answered", retired: "Retired", all: "All" });
    const status = h(
      "select",
      { name: "status", "aria-label": "Status" },
      statuses.map(([value, label]) => h("option", { value }, label)),
    );
    this.filters = filters({ agent: "Agent", session: "Session", source: "Source" }, (filter) => this.live.load(filter), status);
    const head = h("header", "", h("div", "line", this.#heading, button("Shortcuts", showKeys, "quiet far keys", "?")), this.filters);
    this.element = h("div", "list", head, this.#several, h("div", "scroll", this.live.head, this.#rows, this.#nothing, this.live.foot));
    this.live.load();
  }

  /** @param {Pending} pending */
  #matches({ agent, session, origin, resolution }) {
    const { status, ...wanted } = this.live.filter;
    /** @type {Record<string, string | undefined>} */
    const has = { agent, session, source: origin?.source };
    return (
      (status === "all" || (status || undefined) === resolution?.outcome) &&
      Object.entries(wanted).every(([name, value]) => !value || has[name] === value)
    );
  }

  /** @param {InboxEvent} event */
  #handle(event) {
    const known = this.live.items.find(({ id }) => id === (event.pendingId ?? event.pending?.id));
    if (known) this.replace(applied(known, event));
    else if (event.kind === "pending.created" && event.pending && this.#matches(event.pending)) this.live.add(event.pending);
    else if (event.resolution && event.resolution.outcome === this.live.filter.status) this.live.unlisted++;
  }

  /** @param {Pending} pending */
  replace(pending) {
    const i = this.live.items.findIndex(({ id }) => id === pending.id);
    if (i >= 0) this.live.items.splice(i, 1, ...(this.#matches(pending) ? [pending] : []));
    this.live.changed();
  }

  /** @param {string} id */
  select(id) {
    this.#selected = id;
    this.#draw();
    this.#rows.querySelector("[aria-current]")?.scrollIntoView({ block: "nearest" });
  }

  /** @param {string} id */
  tick(id) {
    if (!this.#ticked.delete(id) && this.#canDecide) this.#ticked.add(id);
    this.#draw();
  }

  #showRows = mirror(this.#rows, (/** @type {Pending} */ pending) => {
    const label = `Tick the request ${pending.id} from ${pending.agent}`;
    const box = h("input", { type: "checkbox", "aria-label": label, onchange: () => this.tick(pending.id) });
    const tickable = this.#canDecide && !pending.resolution;
    return h(
      "li",
      { "data-id": pending.id },
      tickable && h("label", "tick", box),
      h("a", { class: "row", href: href("inbox", pending.id) }, requestRow(pending)),
    );
  });

  #draw() {
    const { items, next, unlisted, filter, ready } = this.live;
    const waiting = items.filter((pending) => !pending.resolution);
    this.#ticked = new Set(waiting.map(({ id }) => id).filter((id) => this.#ticked.has(id)));
    this.#showRows(items);
    for (const [i, row] of [...this.#rows.children].entries()) {
      const [box, link] = [row.querySelector("input"), row.querySelector("a")];
      if (box) box.checked = this.#ticked.has(items[i].id);
      if (link) link.ariaCurrent = items[i].id === this.#selected ? "true" : null;
    }
    const count = `${items.length}${next || unlisted ? "+" : ""}`;
    fill(this.#heading, "Requests ", h("span", "badge", count));
    document.title = `${items.length && !filter.status ? `(${count}) ` : ""}Inbox · Reins`;
    const filtered = Object.values(filter).some(Boolean);
    const hint = filtered
      ? empty("No request matches", "Filters match whole names.")
      : empty("Nothing is waiting", "Requests show up here as agents ask.");
    fill(this.#nothing, ready && items.length === 0 && hint);
    this.#drawSeveral();
  }

  #drawSeveral() {
    if (this.#several.dataset.count === String(this.#ticked.size)) return;
    this.#several.dataset.count = String(this.#ticked.size);
    const open = (/** @type {"approve" | "reject"} */ kind) => () =>
      decideSeveral(
        this.live.items.filter(({ id }) => this.#ticked.has(id)),
        kind,
        (pending) => this.replace(pending),
      );
    const tickAll = (/** @type {Pending[]} */ items) => {
      this.#ticked = new Set(items.map(({ id }) => id));
      this.#draw();
    };
    fill(
      this.#several,
      this.#ticked.size > 0 && [
        h("strong", "", `${this.#ticked.size} ticked`),
        button("All", () => tickAll(this.live.items), "link"),
        button("None", () => tickAll([]), "link"),
        button("Approve…", open("approve"), "far"),
        button("Reject…", open("reject"), "danger"),
      ],
    );
  }
}
