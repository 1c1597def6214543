import { h, pieces } from "./dom.js";

// Past this many stretches of one colour the rest is plain, with its signs, so that no diff can stall the page.
const mostStretches = 4000;

/**
 * @param {string} title
 * @param {string} text A unified diff.
 * @param {string} sign Given when the text is a whole file that is added or deleted.
 */
export function diffBlock(title, text, sign = "") {
  /** @type {{look: string, lines: string[]}[]} */
  const stretches = [];
  const counts = { added: 0, removed: 0, hunk: 0, "": 0 };
  const lines = text === "" ? [] : text.replace(/\n$/, "").split("\n");
  const headers = !sign && lines[0]?.startsWith("--- ") && lines[1]?.startsWith("+++ ") && lines[2]?.startsWith("@@") ? 2 : 0;
  for (const [i, written] of lines.entries()) {
    const line = sign + written;
    const kind = i < headers || line[0] === "@" ? "hunk" : line[0] === "+" ? "added" : line[0] === "-" ? "removed" : "";
    counts[kind]++;
    const look = stretches.length < mostStretches ? kind : "";
    const last = stretches.at(-1);
    if (last?.look === look) last.lines.push(line);
    else stretches.push({ look, lines: [line] });
  }
  return h(
    "figure",
    "code diff",
    h(
      "figcaption",
      "",
      h("span", "", title),
      h("span", "count", h("ins", "", `+${counts.added}`), " ", h("del", "", `−${counts.removed}`)),
    ),
    h(
      "pre",
      "",
      stretches.map(({ look, lines }) => h("span", look, pieces(`${lines.join("\n")}\n`))),
    ),
  );
}
