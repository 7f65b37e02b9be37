// The plain controls that forms are made of.

import { h, newId } from "./dom.js";

export const PLAIN_TEXT = { autocomplete: "off", autocapitalize: "off", spellcheck: "false" };

/** @param {string} label @param {HTMLElement} control @param {Child} [hint] */
export function labelled(label, control, hint) {
  control.id = newId();
  const small = hint ? h("small", { id: newId() }, hint) : null;
  const described = [control.getAttribute("aria-describedby"), small?.id].filter(Boolean);
  if (described.length) control.setAttribute("aria-describedby", described.join(" "));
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
