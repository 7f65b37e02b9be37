// Takes a module's file that is dropped on an element, or chosen.

import { h } from "./dom.js";
import { messageOf, toast } from "./parts.js";

/** @typedef {(file: File) => Promise<unknown>} Take */

/** @param {Take} take @param {File | undefined} file */
const hand = (take, file) => file && take(file).catch((error) => toast(messageOf(error), "bad"));

/** @param {Take} take @returns {() => void} opens the file chooser */
export function fileChooser(take) {
  const input = h("input", { type: "file", accept: ".wasm,.js,.mjs" });
  input.addEventListener("change", async () => {
    await hand(take, input.files?.[0]);
    input.value = "";
  });
  return () => input.click();
}

/** @param {HTMLElement} zone @param {Take} take @returns {() => void} opens the file chooser */
export function dropZone(zone, take) {
  zone.addEventListener("dragover", (event) => {
    if (!event.dataTransfer?.types.includes("Files")) return;
    event.preventDefault();
    zone.classList.add("dropping");
  });
  zone.addEventListener("dragleave", () => zone.classList.remove("dropping"));
  zone.addEventListener("drop", (event) => {
    zone.classList.remove("dropping");
    const files = event.dataTransfer?.files ?? [];
    if (files.length > 0) event.preventDefault();
    if (files.length > 1) toast("Drop one file at a time.", "bad");
    else hand(take, files[0]);
  });
  return fileChooser(take);
}
