// What the workbench has to say above the rule.

import { replayDeadLetters } from "../pages/dead-letter-actions.js";
import { problemNotice } from "../pages/rule-state.js";
import { fill, h } from "../ui/dom.js";
import { count } from "../ui/format.js";
import { button, notice } from "../ui/parts.js";
import { redraw } from "../ui/poll.js";
import { conflictText, resolveConflict } from "./conflict.js";

/** @param {import("./draft.js").Draft} draft @param {import("./conflict.js").Bench} bench @param {() => Promise<unknown>} refresh */
export function notices(draft, bench, refresh) {
  const { place } = draft;
  const live = h("div", { class: "stack" });
  const conflict = h("div");
  const told = h("div");
  const warned = h("div", { class: "stack" });

  /** The dead letters that the notice counts. A replay takes no later ones. @type {Api.DeadLetterSummary | null} */
  let shown = null;

  const resolve = () => {
    const theirs = draft.conflict?.theirs;
    if (!theirs || draft.isDirty) return resolveConflict(draft, bench);
    bench.load(structuredClone(theirs.spec), "", theirs);
  };
  const replay = async () => {
    await replayDeadLetters(place, { rule: draft.name, until_id: shown?.last_id });
    await refresh();
  };
  /** @param {number} total */
  const deadLetters = (total) => {
    const link = h("a", { href: place.link("dead-letters", { rule: draft.name }) }, count(total, "dead letter"));
    const text = h("span", {}, "This rule has ", link, ". A replay uses the saved revision.");
    return notice("warn", text, place.canWrite && button("Replay", replay));
  };

  return {
    node: h("div", { class: "stack notices" }, conflict, live, told, warned),
    /** @param {import("./watch.js").LiveState} state */
    paint({ problem, letters }) {
      const label = draft.conflict?.theirs && !draft.isDirty ? "Load it" : "Resolve…";
      redraw(conflict, draft.conflict && notice("warn", h("span", {}, conflictText(draft)), button(label, resolve)));
      redraw(
        live,
        problem && problemNotice(place, problem),
        letters !== null && letters.total > 0 && deadLetters(letters.total),
      );
      shown = letters;
    },
    /** Replaces the last such notice. Without a text it only removes that. @param {string} [text] @param {Child} [action] */
    tell: (text, action) => fill(told, text && notice("info", h("span", {}, text), action)),
    /** @param {string[]} warnings */
    warn(warnings) {
      fill(
        warned,
        warnings.map((warning) => notice("warn", warning)),
      );
    },
  };
}
