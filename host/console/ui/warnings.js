// Warnings that stop a dialog's action until the user has accepted them.

import { Objection } from "./dialog.js";
import { button } from "./parts.js";

/** @typedef {{about: string, text: string}} Warning `about` identifies it, since the text may hold figures that move */

/** The result throws while any warning is new. Its button accepts them and submits the dialog again. @param {string} label */
export function warningGate(label) {
  const accepted = new Set();
  /** @param {Warning[]} warnings */
  return (warnings) => {
    if (warnings.every(({ about }) => accepted.has(about))) return;
    const accept = button(label, () => {
      for (const { about } of warnings) accepted.add(about);
      accept.form?.requestSubmit();
    });
    throw new Objection(warnings.map(({ text }) => text).join(" "), accept);
  };
}
