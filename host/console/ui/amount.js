// A text field for a size, a duration or a count. A field of the type `number` would swallow the letters of a unit,
// and the mouse wheel would change it.

import { h, newId } from "./dom.js";
import { messageOf } from "./parts.js";
import { exactNumber, readAmount, writeAmount } from "./units.js";

/** @import { Unit } from "./units.js" */

/** @param {Unit} unit @param {number} value */
function spelledOut(unit, value) {
  const noun = { size: " byte", duration: " second", count: "", number: "" }[unit];
  return `${exactNumber(value)}${noun}${noun && value !== 1 ? "s" : ""}`;
}

/**
 * `note` belongs under `input`. It says how the text was understood, or why it was not.
 * `read` gives `undefined` for an empty field, and throws a sentence for text that it cannot read.
 * @param {Unit} unit
 * @param {unknown} value
 * @param {import("./dom.js").Attributes} attributes
 * @param {string[]} [words] are accepted in place of an amount, such as `none`
 */
export function amountInput(unit, value, attributes, words = []) {
  const note = h("small", { id: newId(), class: "reading" });
  const input = h("input", attributes);
  input.setAttribute("aria-describedby", note.id);
  if (typeof value === "number") input.value = writeAmount(unit, value);
  else if (value != null) input.value = typeof value === "string" ? value : JSON.stringify(value);

  const word = () => words.find((each) => each === input.value.trim().toLowerCase());
  const read = () => (input.value.trim() === "" || word() ? undefined : readAmount(unit, input.value));
  /** @param {boolean} complain false while the user types, when "2 Gi" is not a mistake yet */
  const explain = (complain) => {
    input.ariaInvalid = null;
    note.textContent = "";
    try {
      const amount = read();
      const text = amount === undefined ? "" : spelledOut(unit, amount);
      if (text !== input.value.trim()) note.textContent = text;
    } catch (error) {
      if (!complain) return;
      input.ariaInvalid = "true";
      note.textContent = messageOf(error);
    }
  };
  input.addEventListener("input", () => explain(false));
  // A complaint that appears between the press and the release of a button would move the button away.
  input.addEventListener("change", () => {
    if (!document.querySelector("button:active")) explain(true);
  });
  return { input, note, read, word };
}
