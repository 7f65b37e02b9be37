// A field for a list of texts, which may hold commas and spaces. What is being typed already counts as an item.

import { fill, h, newId } from "./dom.js";
import { PLAIN_TEXT } from "./form.js";
import { iconButton } from "./parts.js";

/** @param {string[]} values @param {{placeholder: string, suggestions?: string[]}} help @param {(values: string[]) => void} changed */
export function chips(values, { placeholder, suggestions = [] }, changed) {
  const items = [...values];
  const shown = h("span", { class: "items" });
  const options = h(
    "datalist",
    { id: newId() },
    suggestions.map((value) => h("option", { value })),
  );
  const input = h("input", { ...PLAIN_TEXT, list: suggestions.length > 0 && options.id });
  const report = () => changed(input.value ? [...items, input.value] : [...items]);
  /** @param {number} index */
  const remove = (index) => {
    items.splice(index, 1);
    paint();
    report();
    input.focus();
  };
  const paint = () => {
    input.placeholder = items.length ? "or…" : placeholder;
    fill(
      shown,
      items.map((item, index) =>
        h(
          "span",
          { class: "chip" },
          item,
          iconButton("cross", `Remove ${item}`, () => remove(index)),
        ),
      ),
    );
  };
  input.addEventListener("input", report);
  input.addEventListener("keydown", (event) => {
    // Backspace opens the last item for editing. A key that is held down stops at the start of an item.
    if (event.key === "Backspace" && !input.value && items.length && !event.repeat) {
      event.preventDefault();
      input.value = items.pop() ?? "";
      paint();
    }
    if (event.key !== "Enter" || !input.value) return;
    items.push(input.value);
    input.value = "";
    paint();
  });
  paint();
  return { input, node: h("div", { class: "chips" }, shown, input, options) };
}
