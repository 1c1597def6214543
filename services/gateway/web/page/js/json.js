// JSON that keeps the digits of numbers and the order of keys, both of which JSON.parse changes.

export class Digits {
  /** @param {string} text */
  constructor(text) {
    this.text = text;
  }
}

/**
 * @param {string} text
 * @returns {Json}
 */
export function parse(text) {
  JSON.parse(text); // It judges the syntax, so what follows only has to find the pieces.
  const start = /["[\]{}]|[^\s,:[\]{}]+/g;
  const next = () => /** @type {RegExpExecArray} */ (start.exec(text))[0];
  const string = () => {
    const from = start.lastIndex - 1;
    let end = from + 1;
    while (text[end] !== '"') end += text[end] === "\\" ? 2 : 1;
    start.lastIndex = end + 1;
    return JSON.parse(text.slice(from, end + 1));
  };
  /** @type {(token: string) => Json} */
  const value = (token) => {
    if (token === '"') return string();
    if (token === "[") {
      const items = [];
      for (let first = next(); first !== "]"; first = next()) items.push(value(first));
      return items;
    }
    if (token === "{") {
      const members = new Map();
      while (next() !== "}") {
        const key = string();
        if (members.has(key)) throw new SyntaxError(`the key ${JSON.stringify(key)} appears twice`);
        members.set(key, value(next()));
      }
      return members;
    }
    return /^[tfn]/.test(token) ? JSON.parse(token) : new Digits(token);
  };
  return value(next());
}

// Past this depth, indentation would make a small value into a huge text.
const deepestIndent = 10;

/**
 * @param {Json} value
 * @param {number} depth How far it is indented. By default it is all on one line.
 * @returns {string}
 */
export function stringify(value, depth = deepestIndent) {
  if (value instanceof Digits) return value.text;
  if (value === null || typeof value !== "object") return JSON.stringify(value);
  const flat = depth >= deepestIndent;
  const [open, close] = value instanceof Map ? "{}" : "[]";
  const parts =
    value instanceof Map
      ? Array.from(value, ([key, member]) => `${JSON.stringify(key)}:${flat ? "" : " "}${stringify(member, depth + 1)}`)
      : value.map((item) => stringify(item, depth + 1));
  if (flat || parts.length === 0) return open + parts.join(",") + close;
  const margin = `\n${"  ".repeat(depth)}`;
  return `${open}${margin}  ${parts.join(`,${margin}  `)}${margin}${close}`;
}

/** @param {Json} value */
export const pretty = (value) => stringify(value, 0);

const verbatim = new Set(["input", "schema", "result", "scope", "plan"]);

/**
 * Turns a reply into ordinary objects, except for the fields that hold someone else's JSON.
 * @param {Json} value
 * @returns {any}
 */
export function plain(value) {
  if (value instanceof Digits) return Number(value.text);
  if (Array.isArray(value)) return value.map(plain);
  if (!(value instanceof Map)) return value;
  return Object.fromEntries(Array.from(value, ([key, member]) => [key, verbatim.has(key) ? member : plain(member)]));
}

/**
 * @param {Json | undefined} value
 * @param {string[]} path
 * @returns {Json | undefined}
 */
export const at = (value, ...path) => path.reduce((inner, key) => (inner instanceof Map ? inner.get(key) : undefined), value);

/**
 * The string or the digits at a path, or "".
 * @param {Json | undefined} value
 * @param {string[]} path
 */
export function textAt(value, ...path) {
  const found = at(value, ...path);
  return found instanceof Digits ? found.text : typeof found === "string" ? found : "";
}

/**
 * @param {Json | undefined} value
 * @param {string[]} path
 */
export function listAt(value, ...path) {
  const found = at(value, ...path);
  return Array.isArray(found) ? found : [];
}
