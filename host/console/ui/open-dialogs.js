// What becomes of open dialogs when the page behind them goes away.

import { fill } from "./dom.js";

/** A dialog that is waiting for the server has sent what was typed. */
export const hasEditedDialog = () => document.querySelector("dialog.edited[open]:not([aria-busy])") !== null;

export function closeDialogs() {
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
}

/** Hides the dialogs that the user has typed in, and returns a function that shows them again. They stay in memory
 * only, because they may hold secrets.
 */
export function setDialogsAside() {
  const edited = [...document.querySelectorAll(/** @type {"dialog"} */ ("dialog.edited[open]"))];
  for (const dialog of edited) dialog.remove();
  closeDialogs();
  return () => {
    for (const dialog of edited.filter(({ open }) => open)) {
      for (const problem of dialog.querySelectorAll(".dialog-foot [role=alert]")) fill(problem);
      dialog.removeAttribute("open");
      document.body.append(dialog);
      dialog.showModal();
    }
  };
}

/** A modal dialog covers everything but what enters the browser's top layer after it. */
export function keepToastsOnTop() {
  const toasts = /** @type {HTMLElement} */ (document.getElementById("toasts"));
  const raise = () => {
    toasts.hidePopover();
    toasts.showPopover();
  };
  toasts.showPopover();
  const observer = new MutationObserver(() => document.querySelector("dialog[open]") && raise());
  observer.observe(toasts, { childList: true });
  observer.observe(document.body, { childList: true });
}
