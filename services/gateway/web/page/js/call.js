// Shows a tool call: its command or diff first, and then every other field of its input.
import { diffBlock } from "./diff.js";
import { h, pieces } from "./dom.js";
import { at, listAt, pretty, stringify, textAt } from "./json.js";
import { counted } from "./parts.js";
import { cut } from "./text.js";

/** @param {string} word */
const quoted = (word) => (/^[\w@%+:,./-][\w@%+=:,./-]*$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`);

/**
 * @param {string} tool
 * @param {Json} input
 * @returns {[key: string, command: string] | undefined}
 */
function commandIn(tool, input) {
  const [command, argv] = [at(input, "command"), listAt(input, "argv")];
  if (tool === "shell" && typeof command === "string") return ["command", command];
  if (tool === "exec" && argv.length && argv.every((word) => typeof word === "string")) return ["argv", argv.map(quoted).join(" ")];
  return undefined;
}

/**
 * Changes that hold anything more do not count as such, so that they are shown as the JSON that they are.
 * @param {string} tool
 * @param {Json} input
 */
function changesIn(tool, input) {
  const changes = tool === "apply_patch" ? listAt(input, "changes") : [];
  const known = (/** @type {[string, Json]} */ [key, value]) =>
    ["path", "kind", "moveTo", "diff"].includes(key) && typeof value === "string";
  if (!changes.every((change) => change instanceof Map && [...change].every(known))) return [];
  return changes.map((change) => {
    const [kind, moveTo] = [textAt(change, "kind"), textAt(change, "moveTo")];
    const title = `${kind} ${quoted(textAt(change, "path"))}${moveTo && ` and move it to ${quoted(moveTo)}`}`;
    return { title, diff: textAt(change, "diff"), sign: kind === "add" ? "+" : kind === "delete" ? "-" : "" };
  });
}

/**
 * @param {string} tool
 * @param {Json} input
 */
export function callSummary(tool, input) {
  const titles = changesIn(tool, input).map(({ title }) => title);
  const file = /^(read|write|edit)_file$/.test(tool) && textAt(input, "path");
  return cut(commandIn(tool, input)?.[1] ?? (titles.join(", ") || file || stringify(input)));
}

/**
 * Its caption counts the lines, so that blank ones cannot push the end out of sight unnoticed.
 * @param {string} title
 * @param {string} text
 * @param {string} look
 */
export function codeBlock(title, text, look = "") {
  const lines = text.split("\n").length;
  const size = lines > 1 ? counted(lines, "line") : text.length > 200 && counted(text.length, "character");
  return h("figure", `code ${look}`, h("figcaption", "", h("span", "", title), h("span", "count", size)), h("pre", "", pieces(text)));
}

/**
 * A string of one line keeps its quotes, which tell "1" from 1.
 * @param {Json} value
 */
const valueBlock = (value) =>
  typeof value === "string" && value.includes("\n") ? h("pre", "lines", pieces(value)) : h("pre", "", pieces(pretty(value)));

const mostRows = 200;

/**
 * @param {string} title
 * @param {Json} value
 */
export function fieldsBlock(title, value) {
  if (!(value instanceof Map) || value.size === 0 || value.size > mostRows) return codeBlock(title, pretty(value));
  const row = (/** @type {[string, Json]} */ [key, member]) =>
    h("div", "", h("dt", "", /^[\w.-]+$/.test(key) ? key : JSON.stringify(key)), h("dd", "", valueBlock(member)));
  return h("dl", { class: "fields", "aria-label": title }, [...value].map(row));
}

/**
 * @param {string} tool
 * @param {Json} input
 * @param {string} [diff] What Reins worked out that the call would change.
 * @returns {Child}
 */
export function callBlocks(tool, input, diff) {
  const [command, changes] = [commandIn(tool, input), changesIn(tool, input)];
  const shown = command?.[0] ?? (changes.length ? "changes" : undefined);
  const rest = input instanceof Map ? new Map([...input].filter(([key]) => key !== shown)) : input;
  return [
    command && codeBlock("Command", command[1], "command"),
    changes.map(({ title, diff, sign }) => diffBlock(title, diff, sign)),
    diff && diffBlock(textAt(input, "path") || "Change", diff),
    !(shown && rest instanceof Map && rest.size === 0) && fieldsBlock("Input", rest),
  ];
}
