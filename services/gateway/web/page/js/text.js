// Finds the characters that would reorder what is shown or pass unseen, as internal/safetext does for terminals.

const hidden =
  /(?![ \n\t]|(?<=\p{So})\uFE0F)(?:[^\p{L}\p{M}\p{N}\p{P}\p{S}]|[\p{Default_Ignorable_Code_Point}\p{Variation_Selector}\u2800])/gu;

// Past this many, marks are spelled out but not highlighted, which would take an element each.
const mostHighlights = 500;

const names = new Map([
  ["\n", "LF"],
  ["\r", "CR"],
  ["\x1b", "ESC"],
]);

/** @param {string} character */
function spell(character) {
  const code = (character.codePointAt(0) ?? 0).toString(16).toUpperCase().padStart(4, "0");
  return `⟨${names.get(character) ?? `U+${code}`}⟩`;
}

/** @param {string} text */
export const hasHidden = (text) => text.search(hidden) >= 0;

/** @param {string} text */
export const spelled = (text) => text.replace(hidden, spell);

/** Returns a function that holds the parts of one text to the limit on highlights together. */
export function highlightLimit() {
  let marks = 0;
  return (/** @type {string} */ part) => {
    if (marks >= mostHighlights) return spelled(part);
    marks += part.match(hidden)?.length ?? 0;
    return part;
  };
}

/**
 * JSON text with the same value, and escapes in the place of hidden characters.
 * @param {string} json
 */
export const escaped = (json) =>
  json.replace(hidden, (found) => found.replace(/[\s\S]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`));

/**
 * One short line, which says how much it leaves out.
 * @param {string} text
 * @param {number} most
 */
export function cut(text, most = 160) {
  const line = text.slice(0, most).replaceAll("\n", spell);
  return text.length > most ? `${line}… (${text.length - most} more characters)` : line;
}

/**
 * @param {ParentNode} parent
 * @param {string} text
 */
export function appendText(parent, text) {
  let [done, marks] = [0, 0];
  for (const found of text.matchAll(hidden)) {
    if (marks++ === mostHighlights) break;
    const mark = document.createElement("mark");
    mark.textContent = spell(found[0]);
    parent.append(text.slice(done, found.index), mark);
    done = found.index + found[0].length;
  }
  parent.append(marks > mostHighlights ? spelled(text.slice(done)) : text.slice(done));
}
