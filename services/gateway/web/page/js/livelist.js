// One page of a list that is newest first, kept current by its feed. It holds a bounded number of items, so it costs
// the same however long the list is and however fast it changes.
import { getExact, query, Refusal } from "./api.js";
import { fill, h } from "./dom.js";
import { follow } from "./feed.js";
import { listAt, textAt } from "./json.js";
import { button, problem } from "./parts.js";
import { paced, pause } from "./time.js";

const [pageSize, mostItems] = [50, 100];

/**
 * @template T
 * @typedef {object} Source
 * @property {(filter: Record<string, string>) => string} feed
 * @property {string} list
 * @property {(item: Json) => T} read
 * @property {(event: Json) => void} handle
 * @property {() => void} draw
 * @property {() => void} [loaded]
 */

/** @template T */
export class LiveList {
  /** @type {T[]} */
  items = [];
  /** @type {Record<string, string>} */
  filter = {};
  /** How many newer items there was no room for. */
  unlisted = 0;
  next = "";
  ready = false;
  /** Elements for above and below the items. */
  head = h("div", "pager");
  foot = h("div", "pager");
  #cursor = "";
  #current = new AbortController();
  #newest = button("", () => this.load());
  #source;
  #signal;

  /**
   * @param {AbortSignal} signal
   * @param {Source<T>} source
   */
  constructor(signal, source) {
    this.#source = source;
    this.#signal = signal;
    signal.addEventListener("abort", () => this.#current.abort());
  }

  changed = paced(() => {
    if (this.#signal.aborted) return;
    if (this.ready && this.items.length < pageSize / 5 && (this.#cursor ? !this.items.length : this.next || this.unlisted)) this.load();
    this.#newest.textContent = this.unlisted ? `Show ${this.unlisted.toLocaleString()} newer` : "Back to the newest";
    this.#newest.hidden = !this.unlisted && !this.#cursor;
    this.#source.draw();
  }, 150);

  /** @param {T} item */
  add(item) {
    if (this.#cursor || this.unlisted || this.items.length >= mostItems) this.unlisted++;
    else this.items.unshift(item);
  }

  async load(filter = this.filter, cursor = "") {
    this.#current.abort();
    this.#current = new AbortController();
    const signal = this.#current.signal;
    if (this.#signal.aborted) return;
    [this.filter, this.#cursor, this.ready] = [filter, cursor, false];
    try {
      const page = await getExact(query(this.#source.list, { ...filter, cursor, limit: String(pageSize) }), signal);
      [this.items, this.next, this.unlisted] = [listAt(page, "items").map(this.#source.read), textAt(page, "next"), 0];
      this.ready = true;
      fill(this.head, this.#newest);
      fill(this.foot, this.next && button("Show older", () => this.load(filter, this.next)));
      this.#source.loaded?.();
      this.changed();
      await follow(this.#source.feed(filter), textAt(page, "feedCursor"), signal, (event) => {
        this.#source.handle(event);
        this.changed();
      });
    } catch (error) {
      if (signal.aborted) return;
      // After a restore, the feed refuses a cursor that is newer than the backup.
      if (this.ready && error instanceof Refusal && error.code === "invalid") {
        await pause(1000);
        if (!signal.aborted) this.load();
        return;
      }
      [this.items, this.ready] = [[], false];
      fill(this.head, problem(error));
      fill(this.foot);
      this.changed();
    }
  }
}
