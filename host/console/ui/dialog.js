// Modal dialogs. The browser keeps the focus inside, closes on Escape, and gives the focus back.

import { ApiError, hasStatus } from "../api.js";
import { whileBusy } from "./busy.js";
import { fill, h, newId } from "./dom.js";
import { FieldError } from "./field.js";
import { button, messageOf, toast } from "./parts.js";

/** @param {string} title @param {(dialog: HTMLDialogElement) => Child} body */
function open(title, body) {
  const id = newId();
  const dialog = h("dialog", { "aria-labelledby": id }, h("h2", { id }, title));
  dialog.addEventListener("close", () => dialog.remove());
  dialog.append(h("div", { class: "stack" }, body(dialog)));
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

/** @param {string} title @param {...Child} body */
export function tell(title, ...body) {
  const dialog = open(title, (self) => [
    body,
    h(
      "div",
      { class: "row end" },
      button("Close", () => self.close()),
    ),
  ]);
  dialog.classList.add("wide");
  return dialog;
}

/** A refusal that offers a way to continue, such as a button that saves anyway. */
export class Objection extends Error {
  /** @param {string} message @param {...Child} more shown under the message */
  constructor(message, ...more) {
    super(message);
    this.more = more;
  }
}

/** @param {Element} control */
const unfold = (control) => control.closest("details")?.setAttribute("open", "");

/** Marks the fields that an error names, and moves the focus to the first. @param {HTMLFormElement} form @param {unknown} error */
function point(form, error) {
  if (!(error instanceof ApiError || error instanceof FieldError)) return;
  const several = error instanceof ApiError ? error.fields : [];
  for (const name of [error.field ?? "", ...several].reverse()) {
    const control = form.elements.namedItem(name) ?? form.elements.namedItem(name.replace(/\[.*/, ""));
    if (!(control instanceof HTMLElement)) continue;
    unfold(control);
    control.ariaInvalid = "true";
    control.focus();
  }
}

/** A call that was sent cannot be taken back, so Cancel and Escape do nothing until it ends.
 * @param {HTMLDialogElement} dialog @param {HTMLButtonElement} cancel @param {() => Promise<unknown>} run
 */
async function holdingOpen(dialog, cancel, run) {
  const held = new AbortController();
  const options = { signal: held.signal };
  dialog.addEventListener("cancel", (event) => event.preventDefault(), options);
  // A browser lets a page refuse only the first `cancel`.
  dialog.addEventListener("keydown", (event) => event.key === "Escape" && event.preventDefault(), options);
  cancel.disabled = true;
  dialog.ariaBusy = "true";
  try {
    await run();
  } finally {
    held.abort();
    cancel.disabled = false;
    dialog.ariaBusy = null;
  }
}

/** Stays open, with the reason, if `run` fails. If the page was left meanwhile, a toast gives the reason.
 * @param {{title: string, body: Child, verb: string, danger?: boolean, run: () => Promise<unknown>}} question
 */
export function ask({ title, body, verb, danger, run }) {
  return open(title, (dialog) => {
    const problem = h("div", { class: "notice bad", role: "alert" });
    const cancel = button("Cancel", () => dialog.close());
    const submit = h("button", { type: "submit", class: danger ? "primary danger" : "primary" }, verb);
    const waiting = h("small", { class: "waiting" }, "Waiting for the server. This cannot be cancelled.");
    const buttons = h("div", { class: "row end" }, waiting, cancel, submit);
    const form = h("form", { class: "stack" }, body, h("div", { class: "stack dialog-foot" }, problem, buttons));
    const attempt = async () => {
      fill(problem);
      for (const marked of form.querySelectorAll("[aria-invalid]")) marked.ariaInvalid = null;
      try {
        await holdingOpen(dialog, cancel, run);
        dialog.close();
      } catch (error) {
        if (!dialog.open) return toast(`“${title}” failed: ${messageOf(error)}`, "bad");
        fill(problem, h("span", {}, messageOf(error)), error instanceof Objection && error.more);
        point(form, error);
      }
    };
    form.addEventListener("submit", (event) => {
      event.preventDefault();
      whileBusy(submit, attempt);
    });
    form.addEventListener("input", () => dialog.classList.add("edited"));
    // A field that is folded away could not show the browser's complaint.
    form.addEventListener("invalid", ({ target }) => target instanceof Element && unfold(target), true);
    return form;
  });
}

/** Asks, and deletes. With `shown`, it refuses if any of those fields has changed since the page showed it.
 * @param {Place} place @param {string} what @param {string} path @param {Child} consequence @param {object} [shown]
 */
export function askToDelete(place, what, path, consequence, shown) {
  const run = async () => {
    const deleting = shown ? place.api.removeUnchanged(path, shown) : place.api.call("DELETE", path);
    await deleting.catch((error) => {
      // The page behind the dialog is out of date.
      if (hasStatus(error, 404, 412)) place.refresh();
      throw error;
    });
    toast(`Deleted ${what}.`);
    place.refresh();
  };
  const body = typeof consequence === "string" ? h("p", {}, consequence) : consequence;
  return ask({ title: `Delete ${what}?`, body, verb: "Delete", danger: true, run });
}
