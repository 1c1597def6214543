// Decides several requests at once, after showing each of them in full.
import { fill, h } from "../dom.js";
import { button, counted, dialog, problem } from "../parts.js";
import { decide, lookFirst, verdict } from "./decide.js";
import { requestBody, toolBadge } from "./request.js";

/**
 * @param {Pending[]} requests Nothing that arrives later joins them.
 * @param {"approve" | "reject"} kind
 * @param {(pending: Pending) => void} decided
 */
export function decideSeveral(requests, kind, decided) {
  const title = `${kind === "approve" ? "Approve" : "Reject"} ${counted(requests.length, "request")}`;
  const outcomes = requests.map(() => h("div"));
  const note = h("textarea", { name: "note", rows: "2" });
  const summary = h("p", { role: "status" });
  const run = async () => {
    confirm.remove();
    let done = 0;
    for (const [i, request] of requests.entries()) {
      if (!box.open) return;
      try {
        const { pending, lost } = await decide(request, kind === "approve" ? { kind } : { kind, note: note.value || undefined });
        const text = pending.resolution ? verdict(pending.resolution) : "Your approval is counted.";
        fill(outcomes[i], h("p", `notice ${lost ? "warn" : "good"}`, lost && "Too late: ", text));
        done += lost ? 0 : 1;
        decided(pending);
      } catch (error) {
        fill(outcomes[i], problem(error));
      }
      fill(summary, `Your decision was taken for ${done} of ${requests.length}.`);
    }
    close.textContent = "Close";
    close.focus();
  };
  const [confirm, close] = [
    button(title, run, kind === "approve" ? "primary" : "danger solid"),
    button("Cancel", () => box.close(), "quiet"),
  ];
  confirm.disabled = true;
  setTimeout(() => confirm.removeAttribute("disabled"), lookFirst);
  const box = dialog(
    `${title}?`,
    requests.map((request, i) =>
      h("section", "stack", h("h3", "line", request.agent, toolBadge(request)), outcomes[i], requestBody(request)),
    ),
    kind === "reject" && h("label", "field", h("span", "label", "Note for the agents"), note),
    h("div", "buttons", confirm, close, summary),
  );
}
