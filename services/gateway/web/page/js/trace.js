import { callBlocks, callSummary, codeBlock, fieldsBlock } from "./call.js";
import { fill, h, mirror } from "./dom.js";
import { badge, button, counted, fold } from "./parts.js";

const stepsAtOnce = 30;

/**
 * @param {string} who
 * @param {string | undefined} text
 */
const words = (who, text) => text && h("blockquote", "", h("span", "label", who), h("p", "prose", text));

/** @param {Trace["steps"][number]} step */
function drawStep({ tool, input, status, result }) {
  const summary = [badge(status), h("span", "tool", tool), h("code", "clip", callSummary(tool, input))];
  const outcome = () =>
    typeof result === "string"
      ? codeBlock("Result", result)
      : result !== undefined && [h("span", "label", "Result"), fieldsBlock("Result", result)];
  return h(
    "li",
    "",
    fold(summary, () => [callBlocks(tool, input), outcome()]),
  );
}

/** A turn's prompt, steps and last words. Showing a later state of the turn leaves open what was open. */
export function traceView() {
  const [start, earlier, steps, end] = [h("div"), h("div", "pager"), h("ol", "steps"), h("div")];
  const showSteps = mirror(steps, drawStep, (step) => `${step.callId} ${step.status}`);
  let most = stepsAtOnce;
  /** @param {Trace} trace */
  const show = (trace) => {
    const more = () => {
      most += 10 * stepsAtOnce;
      show(trace);
    };
    fill(start, words(trace.by ? `Seeded by ${trace.by}` : "Asked", trace.prompt));
    fill(earlier, trace.steps.length > most && button(`Show more of the ${counted(trace.steps.length - most, "earlier step")}`, more));
    showSteps(trace.steps.slice(-most));
    fill(end, words("The agent's last words", trace.text));
  };
  return { element: h("div", "trace", start, earlier, steps, end), show };
}
