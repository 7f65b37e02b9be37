// Whether a saved rule delivers, and why not.

import { h } from "../ui/dom.js";
import { words } from "../ui/format.js";
import { badge, notice } from "../ui/parts.js";

/** @param {boolean} enabled @param {Api.RuleProblem | null | undefined} problem */
export function stateText(enabled, problem) {
  if (!enabled) return "disabled";
  return problem ? words(problem.problem) : "live";
}

/** @param {boolean} enabled @param {Api.RuleProblem | null | undefined} problem */
export function stateBadge(enabled, problem) {
  const tone = problem ? "broken" : "active";
  return badge(enabled ? tone : "", stateText(enabled, problem));
}

/** @param {Place} place @param {Api.RuleProblem} problem */
export function problemNotice(place, { problem, text }) {
  const isOnTargetsPage = problem.startsWith("target_") && problem !== "target_withdrawn";
  const link = isOnTargetsPage && h("a", { href: place.link("targets") }, "Show the targets");
  const gist = problem === "filter_fails" ? "This rule cannot deliver every event. " : "This rule cannot deliver. ";
  return notice("bad", h("span", {}, h("strong", {}, gist), text), link);
}
