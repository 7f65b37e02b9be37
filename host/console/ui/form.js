// Forms that are described by a list of fields, and edit a JSON document.

import { isObject } from "../json.js";
import { h } from "./dom.js";
import { control } from "./field.js";

export { checkbox, labelled, PLAIN_TEXT, segments, select } from "./controls.js";
export { FieldError } from "./field.js";

/**
 * @typedef {object} Field
 * @property {string} name its place in the document; a dot nests
 * @property {string} label
 * @property {import("./units.js").Unit | "check" | "area" | "list" | "time"} [type] text, if it has neither this nor `options`
 * @property {(string | [string, string])[]} [options] values, or values with labels; an empty value leaves the field out
 * @property {string[]} [words] what a field with a unit accepts in place of an amount, such as `none`
 * @property {string} [hint]
 * @property {string} [placeholder]
 * @property {string} [pattern]
 * @property {boolean} [required]
 */

/** The name of a tenant or a resource. */
export const VALID_NAME = /^[a-z0-9-]{1,63}$/;

/** @type {Field} */
export const NAME = {
  name: "name",
  label: "Name",
  required: true,
  pattern: "[a-z0-9\\-]{1,63}",
  hint: "Lower-case letters, digits and hyphens.",
};

/** @param {JsonObject} document @param {string[]} path @param {unknown} value @param {boolean} isPatch */
function put(document, [name = "", ...rest], value, isPatch) {
  if (rest.length === 0) {
    document[name] = value;
    return;
  }
  const inner = isObject(document[name]) ? { ...document[name] } : {};
  put(inner, rest, value, isPatch);
  document[name] = isPatch || Object.values(inner).some((each) => each != null) ? inner : undefined;
}

/** `into` and `patch` throw a `FieldError` for text that they cannot read.
 * @param {Field[]} list @param {JsonObject} values
 */
export function fields(list, values = {}) {
  const controls = list.map((field) => {
    const path = field.name.split(".");
    const before = path.reduce((/** @type {unknown} */ at, name) => (isObject(at) ? at[name] : undefined), values);
    return { name: field.name, path, ...control(field, before) };
  });
  const changed = () => controls.filter(({ isChanged }) => isChanged());
  return {
    node: h(
      "div",
      { class: "fields" },
      controls.map(({ node }) => node),
    ),
    /** Lays the form's values over a document, so that what the form does not know of stays. @param {JsonObject} base */
    into(base = {}) {
      const document = { ...base };
      for (const { path, value } of controls) put(document, path, value(), false);
      return document;
    },
    /** Adds what the user changed to a JSON merge patch. An emptied field becomes `null`. @param {JsonObject} base */
    patch(base = {}) {
      const document = { ...base };
      for (const { path, value } of changed()) put(document, path, value() ?? null, true);
      return document;
    },
    /** The names of the fields that the user changed. */
    changed: () => changed().map(({ name }) => name),
    /** @param {string} name */
    input: (name) => controls.find((each) => each.name === name)?.input,
  };
}
