// Modal dialogs. The browser keeps the focus inside, closes on Escape, and gives the focus back.

import { ApiError } from "../api.js";
import { h, newId } from "./dom.js";
import { button, messageOf, toast } from "./parts.js";

/** @param {string} title @param {(close: () => void) => Child} body */
function open(title, body) {
  const id = newId();
  const dialog = h("dialog", { "aria-labelledby": id }, h("h2", { id }, title));
  dialog.addEventListener("close", () => dialog.remove());
  dialog.append(
    h(
      "div",
      { class: "stack" },
      body(() => dialog.close()),
    ),
  );
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

/** @param {string} title @param {...Child} body */
export function tell(title, ...body) {
  const dialog = open(title, (close) => [body, h("div", { class: "row end" }, button("Close", close))]);
  dialog.classList.add("wide");
  return dialog;
}

/** Stays open, with the reason, if `run` fails.
 * @param {{title: string, body: Child, verb: string, danger?: boolean, run: () => Promise<unknown>}} question
 */
export function ask({ title, body, verb, danger, run }) {
  return open(title, (close) => {
    const problem = h("p", { class: "notice bad", role: "alert" });
    const submit = h("button", { type: "submit", class: danger ? "primary danger" : "primary" }, verb);
    const form = h(
      "form",
      { class: "stack" },
      body,
      problem,
      h("div", { class: "row end" }, button("Cancel", close), submit),
    );
    form.addEventListener("submit", async (event) => {
      event.preventDefault();
      if (submit.ariaDisabled) return;
      submit.ariaDisabled = "true";
      for (const marked of form.querySelectorAll("[aria-invalid]")) marked.ariaInvalid = null;
      try {
        await run();
        close();
      } catch (error) {
        problem.textContent = messageOf(error);
        if (error instanceof ApiError && error.field) point(form, error.field);
        problem.scrollIntoView({ block: "nearest" });
      }
      submit.ariaDisabled = null;
    });
    // A field that is folded away could not show the browser's complaint.
    form.addEventListener("invalid", ({ target }) => target instanceof Element && unfold(target), true);
    return form;
  });
}

/** @param {Element} control */
const unfold = (control) => control.closest("details")?.setAttribute("open", "");

/** @param {HTMLFormElement} form @param {string} field */
function point(form, field) {
  const control = form.elements.namedItem(field.replace(/\[.*/, ""));
  if (!(control instanceof HTMLElement)) return;
  unfold(control);
  control.ariaInvalid = "true";
  control.focus();
}

/** Asks, and deletes. @param {Place} place @param {string} what @param {string} path @param {string} consequence */
export function askToDelete(place, what, path, consequence) {
  const run = async () => {
    await place.api.call("DELETE", path);
    toast(`Deleted ${what}.`);
    place.refresh();
  };
  ask({ title: `Delete ${what}?`, body: h("p", {}, consequence), verb: "Delete", danger: true, run });
}
