// The head of the workbench: the rule's name and state, and saving.

import { stateBadge } from "../pages/rule-state.js";
import { fill, h } from "../ui/dom.js";
import { PLAIN_TEXT } from "../ui/form.js";
import { ago } from "../ui/format.js";
import { icon } from "../ui/icons.js";
import { badge, button, header } from "../ui/parts.js";
import { saveAs } from "./conflict.js";
import { showRevisions } from "./revisions.js";

/** @param {import("./draft.js").Draft} draft @param {import("./conflict.js").Bench} bench */
export function savingBar(draft, bench) {
  const { place } = draft;
  const name = h("input", { ...PLAIN_TEXT, "aria-label": "Rule name", placeholder: "name-the-rule", maxlength: 63 });
  name.addEventListener("input", () => {
    draft.name = name.value;
    // A clash with another rule's name ends with the name.
    draft.conflict = null;
    draft.changed();
  });
  const title = h("span");
  const state = h("span", { class: "row" });
  const history = button([icon("history"), "History"], () => showRevisions(draft, bench));
  const copier = button("Save as…", () => saveAs(draft, bench));
  const saver = Object.assign(button("Save", bench.save, "primary"), { title: "Ctrl+S", hidden: !place.canWrite });

  /** @param {KeyboardEvent} event */
  const shortcut = (event) => {
    if (event.key !== "s" || !(event.ctrlKey || event.metaKey) || !place.canWrite) return;
    event.preventDefault();
    if (!event.repeat && !document.querySelector("dialog[open]")) saver.click();
  };
  addEventListener("keydown", shortcut, { signal: place.signal });

  return {
    node: header(title, state, name, history, copier, saver),
    focusName: () => name.focus(),
    /** @param {Api.RuleProblem | null} problem */
    paint(problem) {
      const { saved, conflict } = draft;
      fill(title, saved?.name ?? "New rule");
      name.hidden = saved !== null || !place.canWrite;
      // A name that changes during a save would not be the saved rule's.
      name.readOnly = draft.isSaving;
      if (name.value !== draft.name) name.value = draft.name;
      history.hidden = !saved;
      copier.hidden = !saved || !place.canWrite;
      if (!saved) {
        fill(state, "Each edit is tried at once. Nothing is sent or stored until you save.");
        return;
      }
      const outdated = conflict && badge("paused", conflict.theirs ? "out of date" : "deleted");
      fill(
        state,
        h("span", {}, `Revision ${saved.number}, saved `, ago(saved.savedAt)),
        outdated || stateBadge(saved.spec.enabled, problem),
        draft.isDirty && badge("paused", "unsaved changes"),
      );
    },
  };
}
