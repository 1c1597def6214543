// Makes a form from a JSON Schema and a starting value. The server judges the result against the schema.
import { fill, h } from "../dom.js";
import { at, Digits, listAt, parse, pretty, stringify, textAt } from "../json.js";
import { button } from "../parts.js";
import { escaped, hasHidden } from "../text.js";

/**
 * @typedef {object} Control
 * @property {Child} node
 * @property {() => Json | undefined} read Gives undefined for a field that is left out, and throws for a wrong one.
 *
 * @typedef {object} Field
 * @property {string} name
 * @property {Json | undefined} schema
 * @property {Json | undefined} value
 * @property {boolean} required
 */

const mostControls = 100;

/**
 * A form that can be switched to JSON, for what its controls cannot say.
 * @param {Field} field
 */
export function editor(field) {
  const body = h("div");
  let [raw, current] = [false, control(field)];
  const toggle = button(
    "Edit as JSON",
    () => {
      let value = field.value;
      try {
        value = current.read();
      } catch (error) {
        body.querySelector("[role=alert]")?.remove();
        body.append(h("p", { class: "notice bad", role: "alert" }, String(error instanceof Error && error.message)));
        return;
      }
      raw = !raw;
      current = (raw ? jsonControl : control)({ ...field, value });
      toggle.textContent = raw ? "Edit as a form" : "Edit as JSON";
      fill(body, current.node);
    },
    "link",
  );
  fill(body, current.node);
  return { node: [body, toggle], read: () => current.read() };
}

/**
 * @param {Field} field
 * @returns {Control}
 */
function control(field) {
  const { schema, value } = field;
  const choices = choicesOf(schema, value);
  if (choices.length) return choiceControl(field, choices);
  const type = value === undefined ? textAt(schema, "type") || (at(schema, "properties") && "object") : typeOf(value);
  if (type === "object" && keysOf(field).length > 0 && keysOf(field).length <= mostControls) return objectControl(field);
  if (type === "number" || type === "integer") return numberControl(field);
  // A text box would hide such characters, and would change a carriage return.
  if (type === "string" && !hasHidden(textAt(value))) return stringControl(field);
  return jsonControl(field);
}

/** @param {Json} value */
const typeOf = (value) => (value instanceof Map ? "object" : value instanceof Digits ? "number" : typeof value);

/** @param {Field} field */
const keysOf = ({ schema, value }) => [
  ...new Set([value, at(schema, "properties")].flatMap((map) => (map instanceof Map ? [...map.keys()] : []))),
];

/**
 * @param {Json | undefined} schema
 * @param {Json | undefined} value
 * @returns {[label: string, value: Json][]}
 */
function choicesOf(schema, value) {
  const variants = [...listAt(schema, "oneOf"), ...listAt(schema, "anyOf")];
  const constants = variants.map((variant) => at(variant, "const"));
  const listed = constants.length && constants.every((each) => each !== undefined) ? constants : listAt(schema, "enum");
  const options = listed.length || (textAt(schema, "type") !== "boolean" && typeof value !== "boolean") ? listed : [true, false];
  if (options.length > mostControls || (value !== undefined && !options.some((option) => stringify(option) === stringify(value))))
    return [];
  return options.map((option, i) => {
    const own = typeof option === "boolean" ? (option ? "Yes" : "No") : typeof option === "string" ? option : stringify(option);
    const title = options === constants && textAt(variants[i], "title");
    return [title && title !== own ? `${title} (${own})` : own, option];
  });
}

/**
 * The key is shown beside a title, since the title is the agent's word for it.
 * @param {Field} field
 */
function caption({ name, schema, required }) {
  const [title, description] = [textAt(schema, "title"), textAt(schema, "description")];
  const notes = [title && title !== name && name, required && "required"].filter(Boolean).join(" · ");
  return [h("span", "label", title || name, notes && h("span", "dim", ` ${notes}`)), description && h("span", "dim", description)];
}

/**
 * @param {Field} field
 * @returns {Control}
 */
function objectControl(field) {
  const members = keysOf(field).map((name) => {
    const required = listAt(field.schema, "required").includes(name);
    return { name, ...control({ name, schema: at(field.schema, "properties", name), value: at(field.value, name), required }) };
  });
  const read = () => {
    const given = new Map();
    for (const member of members) {
      const value = member.read();
      if (value !== undefined) given.set(member.name, value);
    }
    return given.size || field.required || field.value !== undefined ? given : undefined;
  };
  return {
    node: h(
      "fieldset",
      "group",
      h("legend", "", caption(field)),
      members.map(({ node }) => node),
    ),
    read,
  };
}

/**
 * @param {Field} field
 * @param {[string, Json][]} choices
 * @returns {Control}
 */
function choiceControl(field, choices) {
  /** @type {[string, Json | undefined][]} */
  const all = field.required ? choices : [...choices, ["Leave out", undefined]];
  const name = `choice-${Math.random()}`;
  const same = (/** @type {Json | undefined} */ a, /** @type {Json | undefined} */ b) =>
    a === undefined || b === undefined ? a === b : stringify(a) === stringify(b);
  const radios = all.map(([, value]) => h("input", { type: "radio", name, checked: same(value, field.value) }));
  const labels = all.map(([label], i) => h("label", "choice", radios[i], label));
  return {
    node: h("fieldset", "field", h("legend", "", caption(field)), h("div", "choices", labels)),
    read: () => all[radios.findIndex((radio) => radio.checked)]?.[1],
  };
}

/**
 * @param {Field} field
 * @param {string} text
 */
function textBox(field, text) {
  const rows = String(Math.min(16, text.split("\n").length + Math.floor(text.length / 100)));
  const box = h("textarea", { name: field.name, rows, spellcheck: "false", autocapitalize: "off", autocorrect: "off" });
  box.value = text;
  return { box, node: h("label", "field", caption(field), box) };
}

/**
 * @param {Field} field
 * @returns {Control}
 */
function stringControl(field) {
  const { box, node } = textBox(field, textAt(field.value));
  const examples = listAt(field.schema, "examples").filter((example) => typeof example === "string" && !hasHidden(example));
  const offer = (/** @type {Json} */ example) => button(String(example), () => Object.assign(box, { value: example }));
  return {
    node: [node, examples.length > 0 && h("div", "choices examples", examples.slice(0, mostControls).map(offer))],
    read: () => (box.value === "" && field.value === undefined ? undefined : box.value),
  };
}

/**
 * An input of type "number" would round.
 * @param {Field} field
 * @returns {Control}
 */
function numberControl(field) {
  const box = h("input", { name: field.name, value: textAt(field.value), autocomplete: "off", class: "number" });
  const read = () => {
    const text = box.value.trim();
    if (text && !/^-?(0|[1-9]\d*)(\.\d+)?([eE][+-]?\d+)?$/.test(text))
      throw new Error(`${field.name}: must be a number, such as 12 or -0.5`);
    return text ? new Digits(text) : undefined;
  };
  return { node: h("label", "field", caption(field), box), read };
}

/**
 * @param {Field} field
 * @returns {Control}
 */
function jsonControl(field) {
  const { box, node } = textBox(field, field.value === undefined ? "" : escaped(pretty(field.value)));
  box.placeholder = "JSON";
  const read = () => {
    try {
      return box.value.trim() ? parse(box.value) : undefined;
    } catch (error) {
      throw new Error(`${field.name}: is not JSON: ${error instanceof Error && error.message}`);
    }
  };
  return { node, read };
}
