// Small pieces that several views share.
import { fill, h } from "./dom.js";

/** @type {Record<string, string>} */
const tones = {
  approve: "good",
  completed: "good",
  done: "good",
  started: "good",
  reject: "bad",
  failed: "bad",
  error: "bad",
  parked: "warn",
  pending: "warn",
  running: "info",
};

/**
 * @param {string} label
 * @param {string} tone
 */
export const badge = (label, tone = tones[label] ?? "") => h("span", `badge ${tone}`, label);

/**
 * @param {string} label
 * @param {(event: MouseEvent) => unknown} onclick
 * @param {string} look
 * @param {string} [key] The shortcut that presses it.
 */
export const button = (label, onclick, look = "", key) =>
  h("button", { type: "button", class: look, onclick, "aria-keyshortcuts": key }, label, key && h("kbd", { "aria-hidden": "true" }, key));

/** @param {[Child, Child][]} rows Those with no value are left out. */
export const facts = (rows) =>
  h(
    "dl",
    "facts",
    rows.map(([name, value]) => Boolean(value) && h("div", "", h("dt", "", name), h("dd", "", value))),
  );

/**
 * @param {string} title
 * @param {Child[]} content
 */
export const section = (title, ...content) => h("section", "", h("h3", "", title), content);

/**
 * @param {string} title
 * @param {string} hint
 */
export const empty = (title, hint) => h("div", "empty", h("strong", "", title), h("p", "", hint));

/** @param {unknown} error */
export const problem = (error) => h("p", { class: "notice bad", role: "alert" }, error instanceof Error ? error.message : String(error));

/**
 * A fold whose content is made when it is first opened.
 * @param {Child} summary
 * @param {() => Child} content
 */
export function fold(summary, content) {
  const [details, body] = [h("details"), h("div", "unfolded")];
  details.append(h("summary", "", summary), body);
  details.addEventListener("toggle", () => fill(body, content()), { once: true });
  return details;
}

/**
 * @param {Record<string, string>} labels By the name of the query parameter.
 * @param {(values: Record<string, string>) => unknown} apply
 * @param {Child} [first] A control to put before the others.
 */
export function filters(labels, apply, first) {
  const inputs = Object.entries(labels).map(([name, label]) =>
    h("input", {
      type: "search",
      name,
      placeholder: label,
      "aria-label": `Filter by ${label}`,
      autocomplete: "off",
      autocapitalize: "off",
    }),
  );
  const form = h("form", { class: "filters", role: "search", onsubmit: (event) => event.preventDefault() }, first, inputs);
  let timer = 0;
  form.addEventListener("input", () => {
    clearTimeout(timer);
    timer = setTimeout(
      () => apply(Object.fromEntries(Array.from(new FormData(form), ([name, value]) => [name, String(value).trim()]))),
      200,
    );
  });
  return form;
}

/**
 * @param {string} title
 * @param {Child[]} content
 */
export function dialog(title, ...content) {
  /** @type {HTMLDialogElement} */
  const box = h(
    "dialog",
    { "aria-label": title, onclose: () => box.remove() },
    h("h2", { tabindex: "-1", autofocus: true }, title),
    content,
  );
  document.getElementById("app")?.append(box);
  box.showModal();
  return box;
}

/**
 * Tells everyone, screen readers too, what just happened.
 * @param {string} text
 */
export function announce(text) {
  const note = h("p", "toast", text);
  document.getElementById("announcer")?.replaceChildren(note);
  setTimeout(() => note.remove(), 4000);
}

/**
 * @param {number} count
 * @param {string} noun
 */
export const counted = (count, noun) => `${count.toLocaleString()} ${noun}${count === 1 ? "" : "s"}`;
