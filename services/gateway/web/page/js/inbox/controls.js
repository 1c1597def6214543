// The buttons and forms that decide one request.
import { fill, h } from "../dom.js";
import { at } from "../json.js";
import { button, problem } from "../parts.js";
import { isQuestion, lookFirst } from "./decide.js";
import { editor } from "./form.js";

/**
 * @param {Pending} pending
 * @param {(decision: Decision) => Promise<void>} send
 */
export function controls(pending, send) {
  const [fields, outcome, buttons] = [h("div", "entry"), h("div"), h("div", "buttons")];
  const all = h("fieldset", { disabled: true }, fields, outcome, buttons);
  const form = h("form", { class: "controls", "aria-label": "Decision", novalidate: true }, all);
  const question = isQuestion(pending);
  // A question that took another's place shows an answer, and a bare approval agrees with it.
  const needsAnswer = question && pending.schema !== undefined && !pending.supersedes;

  // A press that was meant for whatever was here before must not land on this request.
  let armedAt = Number.POSITIVE_INFINITY;
  requestAnimationFrame(() =>
    setTimeout(() => {
      [armedAt, all.disabled] = [performance.now(), false];
    }, lookFirst),
  );

  /** @param {() => Decision} make */
  const submit = async (make) => {
    const focused = document.activeElement;
    fill(outcome);
    all.disabled = true;
    try {
      await send(make());
    } catch (error) {
      fill(outcome, problem(error));
      outcome.scrollIntoView({ block: "nearest" });
    }
    all.disabled = false;
    if (focused instanceof HTMLElement && all.contains(focused)) focused.focus();
  };

  /** @type {(() => Decision) | undefined} */
  let onSubmit;
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    if (onSubmit && !all.disabled) submit(onSubmit);
  });
  form.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && event.repeat && !(event.target instanceof HTMLTextAreaElement)) event.preventDefault();
    else if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) form.requestSubmit();
    else if (event.key === "Escape") back();
  });

  /**
   * @param {Child} content
   * @param {Child} actions
   * @param {() => Decision} [make]
   */
  const show = (content, actions, make) => {
    fill(fields, content);
    fill(outcome);
    fill(buttons, actions);
    form.classList.toggle("open", Boolean(content));
    onSubmit = make;
    if (form.isConnected) /** @type {HTMLElement | null} */ (fields.querySelector("textarea, input"))?.focus();
  };
  const back = () => {
    choose();
    form.closest("article")?.focus();
  };
  const [cancelButton, rejectButton] = [button("Cancel", back, "quiet"), button("Reject…", () => reject(), "danger", "r")];

  const reject = () => {
    const [note, cancel] = [h("textarea", { name: "note", rows: "2" }), h("input", { type: "checkbox", name: "cancel" })];
    show(
      [
        h("label", "field", h("span", "label", "Note for the agent", h("span", "dim", " optional")), note),
        h("label", "choice", cancel, "End the turn too"),
      ],
      [h("button", "danger solid", "Reject"), cancelButton],
      () => ({ kind: "reject", note: note.value || undefined, cancel: cancel.checked || undefined }),
    );
  };

  const edit = () => {
    const value = question ? undefined : pending.action?.input;
    const schema = pending.schema ?? (question ? new Map([["type", "string"]]) : undefined);
    const name = question ? "Answer" : "Input";
    const { node, read } = editor({ name, schema, value: value === undefined ? at(schema, "default") : value, required: true });
    const actions = [
      h("button", "primary", question ? "Send answer" : pending.quorum ? "Propose the edit" : "Approve the edit"),
      needsAnswer ? rejectButton : cancelButton,
    ];
    show(node, actions, () => {
      const input = read();
      // An approval with no input would run the request as it was made.
      if (input === undefined) throw new Error(`${name}: is required`);
      return { kind: "approve", input };
    });
  };

  const choose = () => {
    if (needsAnswer && pending.editable) return edit();
    show(undefined, [
      button("Approve", () => submit(() => ({ kind: "approve" })), "primary", "a"),
      pending.editable && button(question ? "Answer…" : "Edit…", edit, "", "e"),
      rejectButton,
      !question &&
        !pending.quorum &&
        button("Approve for the session", () => submit(() => ({ kind: "approve", forSession: true })), "quiet far"),
    ]);
  };
  choose();

  return {
    element: form,
    /** @param {KeyboardEvent} event */
    press(event) {
      if (event.repeat || event.timeStamp < armedAt || all.disabled) return;
      for (const each of buttons.querySelectorAll("button")) if (each.getAttribute("aria-keyshortcuts") === event.key) each.click();
    },
  };
}
