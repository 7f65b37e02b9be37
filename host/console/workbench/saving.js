// The head of the workbench: the rule's name and state, saving, and what to see to after that.

import { ApiError } from "../api.js";
import { replayDeadLetters } from "../pages/dead-letters.js";
import { fill, h } from "../ui/dom.js";
import { PLAIN_TEXT } from "../ui/form.js";
import { ago, count } from "../ui/format.js";
import { icon } from "../ui/icons.js";
import { badge, button, header, notice, toast } from "../ui/parts.js";
import { showRevisions } from "./revisions.js";

/** @param {import("./draft.js").Draft} draft @param {{replaced(): void, pinned(): void}} view */
export function savingBar(draft, view) {
  const { place } = draft;
  const name = h("input", {
    ...PLAIN_TEXT,
    "aria-label": "Rule name",
    placeholder: "name-the-rule",
    maxlength: 63,
    hidden: !place.canWrite,
  });
  name.addEventListener("input", () => {
    draft.name = name.value;
  });
  const [title, state, notices] = [h("span"), h("span", { class: "row" }), h("div", { class: "stack notices" })];

  const paint = () => {
    const live = draft.saved?.value;
    fill(title, live?.name ?? "New rule");
    if (live) name.remove();
    history.hidden = !live;
    const about = live
      ? h("span", {}, `Revision ${live.revision}, saved `, ago(live.saved_at))
      : "Each edit is tried at once. Nothing is sent or stored until you save.";
    fill(
      state,
      about,
      live &&
        (draft.isDirty
          ? badge("paused", "unsaved changes")
          : live.enabled
            ? badge("active", "live")
            : badge("", "disabled")),
    );
  };

  const advise = async () => {
    const live = draft.saved?.value;
    if (!live) return;
    /** @type {Page<Api.DeadLetter>} */
    const { items, next } = await place.api.get("dead-letters", { rule: live.name, limit: 20 });
    const replay = async () => {
      await replayDeadLetters(place, { rule: live.name });
      await advise();
    };
    const letters = h(
      "a",
      { href: place.link("dead-letters", { rule: live.name }) },
      next && "more than ",
      count(items.length, "dead letter"),
    );
    const text = h("span", {}, "This rule has ", letters, ". A replay uses the saved revision.");
    fill(
      notices,
      live.warnings?.map((warning) => notice("warn", warning)),
      items.length > 0 && notice("warn", text, place.canWrite && button("Replay", replay)),
    );
  };

  const save = async () => {
    try {
      if (await draft.save()) view.pinned();
    } catch (error) {
      if (error instanceof ApiError && error.field === "name") name.focus();
      if (!(error instanceof ApiError && error.status === 412)) throw error;
      throw new Error(
        draft.saved
          ? "Someone has changed this rule since you opened it. Copy your edits, and reload the page."
          : "There is a rule of that name already.",
      );
    }
    if (place.signal.aborted) return;
    window.history.replaceState(null, "", place.link(`workbench/${draft.name}`));
    toast(`Revision ${draft.saved?.value.revision} of ${draft.name} is saved.`);
    draft.changed();
    await advise();
  };
  const saver = Object.assign(button("Save", save, "primary"), { title: "Ctrl+S", hidden: !place.canWrite });
  /** @param {KeyboardEvent} event */
  const shortcut = (event) => {
    if (event.key !== "s" || !(event.ctrlKey || event.metaKey) || !place.canWrite) return;
    event.preventDefault();
    saver.click();
  };
  addEventListener("keydown", shortcut, { signal: place.signal });

  /** @param {RuleSettings} rule @param {boolean} andSave */
  const load = async (rule, andSave) => {
    draft.rule = rule;
    view.replaced();
    if (andSave) await save();
  };
  const history = button(
    [icon("history"), "History"],
    () => draft.saved && showRevisions(place, draft.saved.value, load),
  );
  paint();
  return { node: [header(title, state, name, history, saver), notices], paint, advise };
}
