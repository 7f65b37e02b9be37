// Takes a module's file that is dropped on an element, or chosen.

import { h } from "./dom.js";
import { messageOf, toast } from "./parts.js";

/** @param {HTMLElement} zone @param {(file: File) => Promise<unknown>} take @returns {() => void} opens the file chooser */
export function dropZone(zone, take) {
  /** @param {File | undefined} file */
  const taken = (file) => file && take(file).catch((error) => toast(messageOf(error), "bad"));
  const input = h("input", { type: "file", accept: ".wasm,.js,.mjs", hidden: true });
  input.addEventListener("change", async () => {
    await taken(input.files?.[0]);
    input.value = "";
  });
  zone.append(input);
  zone.addEventListener("dragover", (event) => {
    if (!event.dataTransfer?.types.includes("Files")) return;
    event.preventDefault();
    zone.classList.add("dropping");
  });
  zone.addEventListener("dragleave", () => zone.classList.remove("dropping"));
  zone.addEventListener("drop", (event) => {
    zone.classList.remove("dropping");
    const file = event.dataTransfer?.files[0];
    if (file) event.preventDefault();
    taken(file);
  });
  return () => input.click();
}
