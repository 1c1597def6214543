// The one way in which the page makes elements. Every string becomes text, with its hidden characters shown.
import { appendText, highlightLimit, spelled } from "./text.js";

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string | Record<string, string | boolean | undefined | ((event: any) => unknown)>} attributes Or just the class.
 * @param {Child[]} children
 */
export function h(tag, attributes = "", ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(typeof attributes === "string" ? { class: attributes || undefined } : attributes)) {
    if (typeof value === "function") element.addEventListener(name.slice("on".length), value);
    else if (value !== undefined && value !== false) element.setAttribute(name, value === true ? "" : spelled(value));
  }
  add(element, children);
  return element;
}

// The style of .piece has this number too.
const pieceLines = 200;

/**
 * Long text in pieces, which the browser lays out only as they come into view. All of it is there to find and to copy.
 * @param {string} text
 * @returns {Child}
 */
export function pieces(text) {
  const lines = text.split("\n");
  const limited = highlightLimit();
  const all = [];
  let from = 0;
  for (; from + pieceLines < lines.length; from += pieceLines)
    all.push(h("span", "piece", limited(`${lines.slice(from, from + pieceLines).join("\n")}\n`)));
  return [all, from ? limited(lines.slice(from).join("\n")) : text];
}

/**
 * @param {ParentNode} parent
 * @param {Child} child
 */
function add(parent, child) {
  if (Array.isArray(child)) for (const each of child) add(parent, each);
  else if (child instanceof Node) parent.append(child);
  else if (child) appendText(parent, child);
}

/**
 * @param {Element} parent
 * @param {Child[]} children
 */
export function fill(parent, ...children) {
  const content = document.createDocumentFragment();
  add(content, children);
  parent.replaceChildren(content);
}

/**
 * Returns a function that keeps a parent's children in step with a list. An item that has not changed keeps its
 * element, and so its focus and its open folds.
 * @template T
 * @param {Element} parent
 * @param {(item: T) => Element} draw
 * @param {(item: T) => unknown} identify Differs when the item must be drawn again.
 */
export function mirror(parent, draw, identify = (item) => item) {
  /** @type {Map<unknown, Element>} */
  let drawn = new Map();
  return (/** @type {T[]} */ items) => {
    const before = drawn;
    drawn = new Map(items.map((item) => [identify(item), before.get(identify(item)) ?? draw(item)]));
    for (const [key, element] of before) if (!drawn.has(key)) element.remove();
    let place = parent.firstElementChild;
    for (const element of drawn.values()) {
      if (element === place) place = place.nextElementSibling;
      else parent.insertBefore(element, place);
    }
  };
}
