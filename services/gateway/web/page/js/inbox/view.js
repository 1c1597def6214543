// The inbox: a list beside the open request. Only the person changes which request is open; the feed never does.
import { get, path } from "../api.js";
import { fill, h } from "../dom.js";
import { announce, empty, problem } from "../parts.js";
import { address, href } from "../route.js";
import { cut } from "../text.js";
import { paced } from "../time.js";
import { verdict } from "./decide.js";
import { detailPanel } from "./detail.js";
import { bindKeys, showKeys } from "./keys.js";
import { applied, RequestList } from "./list.js";

/** @param {Visit} visit */
export function inboxView({ me, signal }) {
  const pane = h("div", "pane");
  /** @type {ReturnType<typeof detailPanel> | undefined} */
  let panel;
  let [openId, opening, firstLoad] = ["", new AbortController(), true];
  /** @type {Pending[]} The list as it was when the request was opened. */
  let seen = [];
  signal.addEventListener("abort", () => opening.abort());

  const refresh = paced(async () => {
    const [id, { signal }] = [openId, opening];
    if (!id) return;
    try {
      const pending = await get(path`/v1/pending/${id}`, signal);
      if (id === openId) display(pending);
    } catch (error) {
      if (!signal.aborted) fill(pane, h("div", "detail", h("a", { class: "back", href: href("inbox") }, "← Inbox"), problem(error)));
    }
  }, 100);

  const list = new RequestList(
    { me, signal },
    {
      event(event) {
        if (!openId || event.pendingId !== openId) return;
        panel?.show(applied(panel.current(), event));
        refresh();
      },
      loaded() {
        const newest = list.live.items[0];
        if (firstLoad && !openId && newest && matchMedia("(min-width: 800px)").matches) go(newest.id);
        else refresh();
        firstLoad = false;
      },
    },
  );
  const element = h("main", "split", list.element, pane);

  /** @param {Pending} pending */
  function display(pending) {
    if (panel) return panel.show(pending);
    panel = detailPanel(pending, { me, signal: opening.signal }, decided);
    fill(pane, panel.element);
    pane.scrollTop = 0;
    if (!list.filters.contains(document.activeElement)) panel.element.focus({ preventScroll: true });
  }

  /** @param {string} id */
  function open(id) {
    opening.abort();
    [openId, opening, panel, seen] = [id, new AbortController(), undefined, [...list.live.items]];
    element.classList.toggle("opened", id !== "");
    list.select(id);
    fill(pane, !id && empty("No request is open", "Pick one from the list."));
    const listed = seen.find((pending) => pending.id === id);
    if (listed) display(listed);
    else refresh();
  }

  /** @param {string} id */
  function go(id) {
    // The person has just followed a link, and the event that says so is still to come.
    if ((address()[0] || "inbox") !== "inbox" || (address()[1] ?? "") !== openId) return;
    history.replaceState(null, "", id ? href("inbox", id) : href("inbox"));
    open(id);
  }

  /**
   * The nearest request in a direction, which also works once the open one has left the list.
   * @param {Pending[]} order
   * @param {number} step
   */
  function neighbour(order, step) {
    const ordered = step > 0 ? order : order.toReversed();
    const listed = new Set(list.live.items.map(({ id }) => id));
    return ordered.slice(ordered.findIndex(({ id }) => id === openId) + 1).find(({ id }) => listed.has(id));
  }

  /**
   * @param {Pending} pending
   * @param {boolean} lost
   */
  function decided(pending, lost) {
    list.replace(pending);
    if (lost || !pending.resolution || signal.aborted) return;
    announce(`${cut(pending.agent, 30)}: ${verdict(pending.resolution)}`);
    const next = neighbour(seen, 1) ?? neighbour(seen, -1);
    if (pending.id !== openId) return;
    if (pending.resolution.supersededBy) go(pending.resolution.supersededBy);
    else if (next && !next.resolution) go(next.id);
  }

  const move = (/** @type {number} */ step) => () => {
    const listed = list.live.items.some(({ id }) => id === openId);
    const next = listed ? neighbour(list.live.items, step) : (neighbour(seen, step) ?? list.live.items[0]);
    if (next) go(next.id);
  };
  const press = (/** @type {KeyboardEvent} */ event) => panel?.press(event);
  const filter = () => list.filters.querySelector("input")?.focus();
  bindKeys({ j: move(1), k: move(-1), a: press, e: press, r: press, x: () => list.tick(openId), "/": filter, "?": showKeys }, signal);
  addEventListener("hashchange", () => open(address()[1] ?? ""), { signal });
  open(address()[1] ?? "");
  return element;
}
