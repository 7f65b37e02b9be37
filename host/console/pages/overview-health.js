// What the Overview shows of a tenant's health: every trouble, and the state of the targets.

import { h } from "../ui/dom.js";
import { count, number } from "../ui/format.js";
import { badge, notice, someOf } from "../ui/parts.js";
import { holdText, stateBadge, stateText, troubleText } from "./target-state.js";

const MOST_TARGETS = 12;
const MOST_RULES_NAMED = 5;

/** @param {Place} place @param {string} name */
const targetLink = (place, name) => h("a", { href: place.link("targets", { q: name }) }, name);

/** Trouble comes first, then targets that are held, and within each the longest backlog. @param {Api.TargetHealth[]} targets */
function worstFirst(targets) {
  /** @param {Api.TargetHealth} target */
  const rank = ({ state, trouble, held_by }) => [state === "down", trouble, held_by, true].findIndex(Boolean);
  return targets.toSorted((one, other) => rank(one) - rank(other) || other.backlog - one.backlog);
}

/** @param {Place} place @param {Api.TargetHealth} target */
function targetTrouble(place, target) {
  const { name, trouble, backlog, held_by } = target;
  // A hold matters once events wait behind it. A suspension is told once, for all targets.
  const hold = backlog > 0 && held_by !== "suspension" && holdText(target);
  if (!trouble && !hold) return [];
  const text = [hold, trouble && troubleText(target)].filter(Boolean).join(" ");
  const waiting = hold && h("small", {}, `${number(backlog)} waiting`);
  return [notice(trouble ? "bad" : "warn", h("span", {}, "Target ", targetLink(place, name), `: ${text}`), waiting)];
}

/** Rules with the same problem share a notice. @param {Place} place @param {Api.RuleProblem[]} problems */
function ruleTroubles(place, problems) {
  return [...Map.groupBy(problems, ({ text }) => text)].map(([text, rules]) => {
    const links = rules.map(({ name }) => h("a", { href: place.link(`workbench/${name}`) }, name));
    return notice(
      "bad",
      h("span", {}, rules.length === 1 ? "Rule " : "Rules ", someOf(links, MOST_RULES_NAMED), `: ${text}`),
    );
  });
}

/** A notice for each problem of the tenant. @param {Place} place @param {Api.TenantHealth} health */
export function troubles(place, { suspended, targets, rules, dead_letters, dead_letters_last_hour }) {
  const letters = h("a", { href: place.link("dead-letters") }, count(dead_letters, "dead letter"));
  const recent = dead_letters_last_hour > 0 && h("small", {}, `${number(dead_letters_last_hour)} in the last hour`);
  return [
    ...(suspended ? [notice("bad", "The tenant is suspended, so nothing is delivered.")] : []),
    ...(dead_letters > 0 ? [notice("warn", h("span", {}, letters, " to replay or purge."), recent)] : []),
    ...worstFirst(targets).flatMap((target) => targetTrouble(place, target)),
    ...ruleTroubles(place, rules),
  ];
}

/** @param {Place} place @param {Api.TargetHealth[]} targets @param {boolean} isCurrent */
export function targetStates(place, targets, isCurrent) {
  const sorted = worstFirst(targets);
  const rows = sorted
    .slice(0, MOST_TARGETS)
    .map((target) =>
      h(
        "li",
        {},
        h("a", { class: "name", href: place.link("targets", { q: target.name }) }, target.name),
        h("small", {}, target.kind),
        h(
          "span",
          { class: "row tight end" },
          target.backlog > 0 && h("small", {}, `${number(target.backlog)} waiting`),
          isCurrent ? stateBadge(target) : badge("unknown"),
        ),
      ),
    );
  const rest = sorted.slice(MOST_TARGETS);
  const states = [...Map.groupBy(rest, stateText)].map(([state, group]) => `${number(group.length)} ${state}`);
  const more = h("li", {}, h("small", {}, count(rest.length, "more target"), isCurrent && `: ${states.join(", ")}`));
  return h("ul", { class: "list" }, rows, rest.length > 0 && more);
}
