// A code editor: a transparent text area over a coloured copy of its text. Tab leaves it, as in any other field.

import { coloured, MAX_COLOURED } from "./code.js";
import { fill, h } from "./dom.js";
import { PLAIN_TEXT } from "./form.js";

/** @param {string} label @param {import("./code.js").Language} language @param {string} text @param {(text: string) => void} changed */
export function editor(label, language, text, changed) {
  const copy = h("div", { class: "lines", "aria-hidden": "true" });
  const area = h("textarea", { ...PLAIN_TEXT, "aria-label": label, rows: 1 });
  area.value = text;
  const paint = () => {
    const plain = area.value.length > MAX_COLOURED;
    fill(
      copy,
      area.value.split("\n").map((line) => h("div", {}, plain ? line : coloured(line, language))),
    );
  };
  area.addEventListener("input", () => {
    paint();
    changed(area.value);
  });
  area.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || event.isComposing) return;
    const line = area.value.slice(0, area.selectionStart).split("\n").at(-1) ?? "";
    const indent = (/^ */.exec(line)?.[0] ?? "") + (/[{[(]$/.test(line) ? "  " : "");
    // The only way to insert text that Undo knows of.
    if (document.execCommand("insertText", false, `\n${indent}`)) event.preventDefault();
  });
  paint();
  return {
    node: h("div", { class: "editor" }, h("div", {}, copy, area)),
    /** Marks the lines that an error comes from. @param {[number, number] | null} lines the first and the last */
    blame(lines) {
      const [first, last] = lines ?? [0, 0];
      for (const [index, each] of [...copy.children].entries()) {
        each.classList.toggle("blamed", first <= index + 1 && index + 1 <= last);
      }
    },
  };
}
