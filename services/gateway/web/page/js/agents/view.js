// Agents, their sessions and their live turns.
import { get, path, query } from "../api.js";
import { fill, h, mirror } from "../dom.js";
import { follow } from "../feed.js";
import { textAt } from "../json.js";
import { badge, button, empty, problem } from "../parts.js";
import { address, href } from "../route.js";
import { paced } from "../time.js";
import { sessionPanel } from "./session.js";

/**
 * A list in the order of names, a page at a time.
 * @template T
 * @param {string} route
 * @param {AbortSignal} signal
 * @param {(item: T) => Child} draw
 * @param {Child} whenEmpty
 */
function pagedRows(route, signal, draw, whenEmpty) {
  const [rows, foot] = [h("ul", "rows"), h("div", "pager")];
  const show = mirror(
    rows,
    (/** @type {T} */ item) => h("li", "", draw(item)),
    (item) => JSON.stringify(item),
  );
  let [cursor, footed] = ["", ""];
  const turnTo = (/** @type {string} */ next) => () => {
    cursor = next;
    refresh();
  };
  const refresh = () =>
    get(query(route, { cursor }), signal).then(
      (/** @type {Page<T>} */ { items, next }) => {
        show(items);
        const state = JSON.stringify([cursor, next, items.length === 0]);
        if (state !== footed)
          fill(
            foot,
            items.length === 0 && whenEmpty,
            cursor && button("First page", turnTo("")),
            next && button("Next page", turnTo(next)),
          );
        footed = state;
      },
      (error) => fill(foot, problem(error)),
    );
  return { element: h("div", "scroll", rows, foot), refresh };
}

/** @param {Agent} agent */
const describe = ({ plan }) =>
  [textAt(plan, "harness", "kind"), textAt(plan, "harness", "model", "name") || textAt(plan, "harness", "model", "provider")]
    .filter(Boolean)
    .join(" · ");

/** @param {AbortSignal} signal */
function allAgents(signal) {
  const row = (/** @type {Agent} */ agent) =>
    h(
      "a",
      { class: "row", href: href("agents", agent.name) },
      h("span", "line", h("strong", "clip", agent.name), h("span", "far", badge(agent.status))),
      h("span", "dim", describe(agent)),
    );
  const rows = pagedRows("/v1/agents", signal, row, empty("No agent has a plan", "Programs that only ask need none."));
  rows.refresh();
  return h("div", "list wide", h("header", "", h("h2", "", "Agents")), rows.element);
}

/**
 * @param {HTMLElement} main
 * @param {Agent} agent
 * @param {AbortSignal} signal
 */
function oneAgent(main, agent, signal) {
  const row = (/** @type {Session} */ { session, turn, queued }) =>
    h(
      "a",
      { class: "row", href: href("agents", agent.name, session) },
      h(
        "span",
        "line",
        h("strong", "clip", session),
        h("span", "line far", queued > 0 && badge(`${queued} held`, "warn"), turn && badge(turn.status)),
      ),
    );
  const rows = pagedRows(path`/v1/agents/${agent.name}/sessions`, signal, row, empty("No sessions", "A first turn makes one."));
  const pane = h("div", "pane");
  /** @type {ReturnType<typeof sessionPanel> | undefined} */
  let panel;
  const [refreshRows, refreshPanel] = [paced(rows.refresh, 1000), () => panel?.refresh()];
  const open = () => {
    const [, name, session, turn] = address();
    if (name !== agent.name) return;
    panel = session ? sessionPanel(agent, session, turn, signal) : undefined;
    main.classList.toggle("opened", Boolean(panel));
    fill(pane, panel?.element ?? empty("No session is open", "Pick one to watch its turn."));
    refreshPanel();
  };
  addEventListener("hashchange", open, { signal });
  open();
  const head = h(
    "header",
    "",
    h("a", { href: href("agents") }, "← Agents"),
    h("h2", "clip", agent.name),
    h("span", "dim", describe(agent)),
  );
  fill(main, h("div", "list", head, rows.element), pane);
  const changed = (/** @type {Json} */ event) => {
    refreshRows();
    if (textAt(event, "session") === address()[2]) refreshPanel();
  };
  return follow(path`/v1/agents/${agent.name}/events`, undefined, signal, changed, () => Promise.all([refreshRows(), refreshPanel()]));
}

/** @param {Visit} visit */
export function agentsView({ signal }) {
  const main = h("main", "split");
  /** @type {string | undefined} */
  let shown;
  let current = new AbortController();
  const open = () => {
    const name = address()[1] ?? "";
    if (name === shown) return;
    current.abort();
    [shown, current] = [name, new AbortController()];
    const own = AbortSignal.any([signal, current.signal]);
    main.classList.remove("opened");
    fill(main, !name && allAgents(own));
    if (!name) return;
    get(path`/v1/agents/${name}`, own)
      .then((agent) => oneAgent(main, agent, own))
      .catch((error) => {
        const planless = empty(`${name} has no plan here`, "A program that only asks has no turns to show.");
        if (!own.aborted) fill(main, h("div", "detail", error.code === "not_found" ? planless : problem(error)));
      });
  };
  addEventListener("hashchange", open, { signal });
  open();
  return main;
}
