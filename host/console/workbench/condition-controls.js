// The controls that edit a rule's conditions.

import { amountInput } from "../ui/amount.js";
import { chips } from "../ui/chips.js";
import { h } from "../ui/dom.js";
import { PLAIN_TEXT } from "../ui/form.js";

/** @import { Draft } from "./draft.js" */
/** @typedef {{input: HTMLElement, node: HTMLElement}} Control */
/** @typedef {ListCondition | "bucket" | "size" | "metadata" | "tags"} Name */
/** @typedef {{placeholder: string, suggestions?: string[]}} Help */

/** Text that is no size stays in the draft, which then cannot be run or saved. @param {Draft} draft @returns {Control} */
function sizeControl(draft) {
  /** @param {"min" | "max"} end @param {string} label */
  const bound = (end, label) => {
    const attributes = { ...PLAIN_TEXT, placeholder: label, "aria-label": `Size, ${label}` };
    const { input, read } = amountInput("size", draft.rule.size?.[end], attributes);
    const value = () => {
      try {
        return read();
      } catch {
        return input.value;
      }
    };
    input.addEventListener("input", () => {
      const size = { ...draft.rule.size, [end]: value() };
      draft.rule.size = size.min === undefined && size.max === undefined ? null : size;
      draft.changed();
    });
    return input;
  };
  const input = bound("min", "at least");
  return { input, node: h("div", { class: "range" }, input, "to", bound("max", "at most")) };
}

/** `color=red` asks for that value, and `color` alone for any.
 * @param {Draft} draft @param {"metadata" | "tags"} name @param {Help} help @returns {Control}
 */
function pairsControl(draft, name, help) {
  /** A name may hold `=`, so an item that was not typed here is never split. @type {Map<string, string[]>} */
  const given = new Map();
  for (const [key, values] of Object.entries(draft.rule[name] ?? {})) {
    if (values.length === 0) given.set(key, [key]);
    for (const value of values) given.set(`${key}=${value}`, [key, value]);
  }
  return chips([...given.keys()], help, (texts) => {
    /** @type {Map<string, string[]>} */
    const byName = new Map();
    for (const [key = "", ...value] of texts.map((text) => given.get(text) ?? text.split("="))) {
      byName.set(key, [...(byName.get(key) ?? []), ...(value.length > 0 ? [value.join("=")] : [])]);
    }
    draft.rule[name] = Object.fromEntries(byName);
    draft.changed();
  });
}

/** @param {Draft} draft @param {Name} name @param {Help} help @returns {Control} */
export function control(draft, name, help) {
  if (name === "size") return sizeControl(draft);
  if (name === "metadata" || name === "tags") return pairsControl(draft, name, help);
  if (name !== "bucket") {
    return chips(draft.rule[name], help, (values) => {
      draft.rule[name] = values;
      draft.changed();
    });
  }
  const input = h("input", { ...PLAIN_TEXT, value: draft.rule.bucket, placeholder: help.placeholder });
  input.addEventListener("input", () => {
    draft.rule.bucket = input.value;
    draft.changed();
  });
  return { input, node: input };
}
