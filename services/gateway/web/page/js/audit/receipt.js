import { path, send } from "../api.js";
import { codeBlock } from "../call.js";
import { fill, h } from "../dom.js";
import { listAt, parse, textAt } from "../json.js";
import { button, counted, dialog, facts, problem } from "../parts.js";

/**
 * Shows what a receipt says, and saves it byte for byte. It does not check it: code from the server proves nothing about the server.
 * @param {string} id
 * @param {AbortSignal} signal
 */
async function showReceipt(id, signal) {
  const [body, buttons] = [
    h("div", "stack"),
    h(
      "div",
      "buttons",
      button("Close", () => box.close(), "quiet"),
    ),
  ];
  const box = dialog("Receipt", body, buttons);
  try {
    const file = await (await send(path`/v1/audit/receipts/${id}`, { signal })).blob();
    const [receipt, name, url] = [parse(await file.text()), `receipt-${id}.json`, URL.createObjectURL(file)];
    box.addEventListener("close", () => URL.revokeObjectURL(url));
    const said = (/** @type {string} */ field) => textAt(receipt, "summary", field);
    fill(
      body,
      facts([
        ["Agent", said("agent")],
        ["Tool", said("tool")],
        ["Decision", said("decision")],
        ["By", said("decidedBy")],
        ["Approvals", listAt(receipt, "summary", "approvers").join(", ")],
        ["At", said("decidedAt")],
        ["Run by", said("executor")],
        ["Outcome", said("outcome")],
        ["Proves", counted(listAt(receipt, "entries").length, "record")],
      ]),
      said("approvedSha256") && codeBlock("SHA-256 of the input that was approved", said("approvedSha256")),
      said("executedSha256") && codeBlock("SHA-256 of the input that ran", said("executedSha256")),
      codeBlock("Signed checkpoint", textAt(receipt, "checkpoint").trimEnd()),
      h("p", "dim", "This page has not checked it. Download it, and check it offline with ", h("code", "", "reins audit verify"), "."),
    );
    buttons.prepend(h("a", { class: "button primary", href: url, download: name }, "Download"));
  } catch (error) {
    fill(body, problem(error));
  }
}

/**
 * @param {string} id
 * @param {AbortSignal} signal
 */
export const receiptButton = (id, signal) => button("Show the receipt", () => showReceipt(id, signal), "link");
