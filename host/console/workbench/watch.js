// Follows the live rule while its draft is edited.

import { keepCurrent } from "../ui/poll.js";
import { activity } from "./activity.js";
import { isSameRevision } from "./save.js";
import { readRule } from "./spec.js";

const EVERY_MILLISECONDS = 10_000;

/** @typedef {{problem: Api.RuleProblem | null, letters: Api.DeadLetterSummary | null}} LiveState */

/** @param {import("./draft.js").Draft} draft @param {() => void} changed */
export function watchRule(draft, changed) {
  const { place } = draft;
  const history = activity(place, () => draft.name);
  /** @type {LiveState} */
  const state = { problem: null, letters: null };

  const update = async () => {
    const { saved, name } = draft;
    const theirs = saved && (await readRule(place, name));
    /** @type {[Api.RuleStats, Api.DeadLetterSummary] | null} */
    const figures =
      theirs && (await Promise.all([history.load(), place.api.get("dead-letters/summary", { rule: name })]));
    // The answers may be older than a save of this page.
    if (draft.saved !== saved || draft.isSaving) return;
    if (saved && !draft.unanswered) draft.conflict = isSameRevision(saved, theirs) ? null : { theirs };
    state.problem = figures?.[0].problem ?? null;
    state.letters = figures?.[1] ?? null;
    history.node.hidden = !figures;
    changed();
  };
  history.node.hidden = true;
  return { state, update, activity: history.node, staleness: keepCurrent(place, EVERY_MILLISECONDS, update) };
}
