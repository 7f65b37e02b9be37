// One field of a form: how it shows a value, and how it reads what was typed.

import { amountInput } from "./amount.js";
import { checkbox, labelled, PLAIN_TEXT, select } from "./controls.js";
import { h } from "./dom.js";
import { localTime } from "./format.js";
import { messageOf } from "./parts.js";

/** @import { Field } from "./form.js" */

/** What was typed cannot be used. A dialog shows the message, and moves the focus to the field. */
export class FieldError extends Error {
  /** @param {{name: string, label: string}} field @param {string} reason */
  constructor({ name, label }, reason) {
    super(`${label}: ${reason}`);
    this.field = name;
  }
}

/**
 * @typedef {object} Control
 * @property {Child} node
 * @property {HTMLInputElement | HTMLSelectElement | HTMLTextAreaElement} input
 * @property {() => boolean} isChanged
 * @property {() => unknown} value `undefined` if the field is empty
 */

/** @param {Field} field @param {unknown} value */
function write({ type }, value) {
  if (type === "time") return localTime(String(value));
  return [value].flat().join(", ");
}

/** @param {Field} field @param {string} text */
function parse({ type }, text) {
  if (text.trim() === "") return undefined;
  if (type === "list") return text.split(/[\s,]+/).filter(Boolean);
  if (type === "time") return new Date(text).toISOString();
  return text;
}

/** @param {Field} field @param {unknown} value */
function inputFor(field, value) {
  const { type, options, pattern, placeholder, required } = field;
  const attributes = { ...PLAIN_TEXT, placeholder, required };
  if (type === "size" || type === "duration" || type === "count" || type === "number") {
    const { input, note, read, word } = amountInput(type, value, attributes, field.words);
    return { input, note, read: () => word() ?? read() };
  }
  /** @type {Control["input"]} */
  let input;
  if (options) {
    // A saved value that the form does not know is offered too, or saving would replace it.
    const known = value == null || options.some((option) => [option].flat()[0] === value);
    input = select(known ? options : [...options, String(value)], "");
  } else if (type === "area") input = h("textarea", { ...attributes, rows: 3 });
  else input = h("input", { ...attributes, type: type === "time" ? "datetime-local" : "text", pattern });
  if (value != null) input.value = write(field, value);
  if (type === "time") input.setAttribute("step", input.value.length > "2030-01-01T00:00".length ? "1" : "60");
  const read = () => {
    if (input.validity.badInput) throw new Error("Give both the date and the time.");
    return parse(field, input.value);
  };
  return { input, note: null, read };
}

/** @param {Field} field @param {unknown} value @returns {Control} */
function checkControl({ name, label, hint }, value) {
  const { input, node } = checkbox(label, value === true);
  input.name = name;
  return {
    node: h("div", { class: "field" }, node, hint && h("small", {}, hint)),
    input,
    isChanged: () => input.checked !== (value === true),
    value: () => input.checked,
  };
}

/** @param {Field} field @param {unknown} value @returns {Control} */
export function control(field, value) {
  if (field.type === "check") return checkControl(field, value);
  const { input, note, read } = inputFor(field, value);
  input.name = field.name;
  const shown = input.value;
  const node = labelled(field.label, input, field.hint);
  if (note) input.after(note);

  const isChanged = () => input.value !== shown || input.validity.badInput;
  const current = () => {
    // A value that was not touched goes back as it came. Text from an address still has to be read.
    const isText = typeof value === "string" && field.type !== "time";
    return value == null || isText || isChanged() ? read() : value;
  };
  return {
    node,
    input,
    isChanged,
    value() {
      try {
        return current();
      } catch (error) {
        throw new FieldError(field, messageOf(error));
      }
    },
  };
}
