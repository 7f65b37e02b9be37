// Forms that are described by a list of fields, and edit a JSON document.

import { isObject, parseExactly } from "../json.js";
import { h, newId } from "./dom.js";
import { messageOf } from "./parts.js";

/**
 * @typedef {object} Field
 * @property {string} name its place in the document; a dot nests
 * @property {string} label
 * @property {"number" | "check" | "area" | "json" | "list" | "time"} [type] text, if it has neither this nor `options`
 * @property {string[]} [options] an empty one leaves the field out
 * @property {string} [hint]
 * @property {string} [placeholder]
 * @property {string} [pattern]
 * @property {boolean} [required]
 * @property {boolean} [secret] the server never shows it, and keeps it if it is left out
 */

/** @type {Field} */
export const NAME = {
  name: "name",
  label: "Name",
  required: true,
  pattern: "[a-z0-9\\-]{1,63}",
  hint: "Lower-case letters, digits and hyphens.",
};

export const PLAIN_TEXT = { autocomplete: "off", autocapitalize: "off", spellcheck: "false" };

/** @param {string} label @param {HTMLElement} control @param {Child} [hint] */
export function labelled(label, control, hint) {
  control.id = newId();
  const small = hint && h("small", { id: newId() }, hint);
  if (small) control.setAttribute("aria-describedby", small.id);
  return h("div", { class: "field" }, h("label", { for: control.id }, label), control, small);
}

/** @param {string} label @param {boolean} checked @param {(checked: boolean) => void} [changed] */
export function checkbox(label, checked, changed) {
  const input = h("input", { type: "checkbox", checked });
  input.addEventListener("change", () => changed?.(input.checked));
  return { input, node: h("label", { class: "check" }, input, label) };
}

/** @param {(string | [string, string])[]} options values, or values with labels @param {string} value @param {(value: string) => void} [changed] */
export function select(options, value, changed) {
  const pairs = options.map((option) => (Array.isArray(option) ? option : [option, option || "default"]));
  const items = pairs.map(([each, label]) => h("option", { value: each, selected: each === value }, label));
  const element = h("select", {}, items);
  element.addEventListener("change", () => changed?.(element.value));
  return element;
}

/** Radio buttons that look like tabs. @param {string} label @param {[string, string][]} options @param {string} value @param {(value: string) => void} changed */
export function segments(label, options, value, changed) {
  const name = newId();
  const radios = options.map(([each, text]) =>
    h("label", {}, h("input", { type: "radio", name, checked: each === value, onchange: () => changed(each) }), text),
  );
  return h("div", { class: "segments", role: "radiogroup", "aria-label": label }, radios);
}

/** @param {Field} field @param {unknown} value */
function write({ type }, value) {
  if (value == null) return "";
  if (type === "json" || type === "number") return JSON.stringify(value, null, 2);
  return [value].flat().join(", ");
}

/** @param {Field} field @param {string} text */
function read({ type, label }, text) {
  if (text.trim() === "") return undefined;
  if (type === "list") return text.split(/[\s,]+/).filter(Boolean);
  if (type === "time") return new Date(text).toISOString();
  if (type !== "json" && type !== "number") return text;
  try {
    return parseExactly(text);
  } catch (error) {
    throw new Error(`${label}: ${type === "number" ? "this is not a number" : messageOf(error)}`);
  }
}

/** @param {Field} field @param {unknown} value @param {boolean} stored @returns {{node: Child, value(): unknown}} */
function control(field, value, stored) {
  const { name, label, type, options, hint, pattern } = field;
  if (type === "check") {
    const { input, node } = checkbox(label, value === true);
    return { node: h("div", { class: "field" }, node, hint && h("small", {}, hint)), value: () => input.checked };
  }
  const placeholder = stored ? "Stored. Leave empty to keep it." : field.placeholder;
  const attributes = { ...PLAIN_TEXT, placeholder, required: field.required && !stored };
  const kind = type === "number" ? "number" : type === "time" ? "datetime-local" : "text";
  const input = options
    ? select(options, "")
    : type === "area" || type === "json"
      ? h("textarea", { ...attributes, rows: 3 })
      : h("input", { ...attributes, type: kind, pattern, step: type === "number" && "any" });
  input.name = name;
  if (value != null) input.value = write(field, value);
  const remove = stored && !field.required ? checkbox(`Remove the stored ${label.toLowerCase()}`, false) : null;
  const node = labelled(label, input, hint);
  if (remove) node.append(remove.node);
  return { node, value: () => (remove?.input.checked ? null : read(field, input.value)) };
}

/** @param {JsonObject} document @param {string[]} path @param {unknown} value */
function put(document, [name = "", ...rest], value) {
  if (rest.length === 0) {
    document[name] = value;
    return;
  }
  const inner = isObject(document[name]) ? { ...document[name] } : {};
  put(inner, rest, value);
  document[name] = Object.values(inner).some((each) => each != null) ? inner : undefined;
}

/** `into` lays the form's values over a document, so that what the form does not know of stays.
 * @param {Field[]} list @param {JsonObject} values
 */
export function fields(list, values = {}) {
  const stored = Array.isArray(values.secrets) ? values.secrets : [];
  const controls = list.map((field) => {
    const path = field.name.split(".");
    const value = path.reduce((/** @type {unknown} */ at, name) => (isObject(at) ? at[name] : undefined), values);
    return { path, ...control(field, value, field.secret === true && stored.includes(field.name)) };
  });
  return {
    node: h(
      "div",
      { class: "fields" },
      controls.map(({ node }) => node),
    ),
    /** @param {JsonObject} base */
    into(base = {}) {
      const document = { ...base };
      for (const { path, value } of controls) put(document, path, value());
      return document;
    },
  };
}
