import { h } from "../dom.js";
import { button, dialog } from "../parts.js";

const switchItem = "reins-no-shortcuts";

const meanings = [
  ["j", "Next request"],
  ["k", "Previous request"],
  ["a", "Approve"],
  ["e", "Edit, or answer"],
  ["r", "Reject, with a note"],
  ["x", "Tick, to decide several at once"],
  ["/", "Filter"],
  ["Ctrl+Enter", "Send the open form"],
  ["Esc", "Close the open form"],
];

/** Speech input and some screen readers send single letters, so they can be turned off. */
export function showKeys() {
  const onchange = () => (use.checked ? localStorage.removeItem(switchItem) : localStorage.setItem(switchItem, "yes"));
  const use = h("input", { type: "checkbox", checked: !localStorage.getItem(switchItem), onchange });
  const box = dialog(
    "Keyboard shortcuts",
    h(
      "dl",
      "fields",
      meanings.map(([key, meaning]) => h("div", "", h("dt", "", h("kbd", "", key)), h("dd", "", meaning))),
    ),
    h(
      "div",
      "buttons",
      h("label", "choice", use, "Use single-key shortcuts"),
      button("Close", () => box.close(), "far"),
    ),
  );
}

/**
 * @param {Record<string, (event: KeyboardEvent) => unknown>} actions
 * @param {AbortSignal} signal
 */
export function bindKeys(actions, signal) {
  const onKey = (/** @type {KeyboardEvent} */ event) => {
    const typing = event.target instanceof Element && event.target.matches("textarea, select, input:not([type=checkbox])");
    const elsewhere = typing || event.ctrlKey || event.metaKey || event.altKey || document.querySelector("dialog[open]");
    if (elsewhere || localStorage.getItem(switchItem) || !Object.hasOwn(actions, event.key)) return;
    event.preventDefault();
    actions[event.key](event);
  };
  addEventListener("keydown", onKey, { signal });
}
