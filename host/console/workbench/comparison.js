// Sorts the events of a trial by what is notable about them: a failure, or a change against what is saved.

import { h } from "../ui/dom.js";
import { count, number, words } from "../ui/format.js";

/** @import { Trial } from "./trial.js" */

/** With `on_error` set to `keep` or `drop`, only the filter's own run shows a failure. @param {Api.EventResult} result */
function fails({ rules: [own] }) {
  return own !== undefined && (own.outcome === "error" || own.filters.some(({ error }) => error != null));
}

/** The marks of each event. A delivery that is lost to a failure counts as failing only. @param {Trial} trial */
export function marksOf({ results, changes }) {
  const marks = results.map((result) => new Set(fails(result) ? ["failing"] : []));
  for (const { index, change } of changes) {
    const own = marks[index];
    if (change === "newly_failing") own?.add("failing");
    else if (change !== "no_longer_delivered" || !own?.has("failing")) own?.add(change);
  }
  return marks.map((own) => [...own]);
}

/** @param {string} mark */
const tagClass = (mark) => `tag change ${mark === "failing" ? "bad" : mark}`;

/** @param {string} mark */
export const markTag = (mark) => h("span", { class: tagClass(mark) }, words(mark));

/** Each count is a button that shows only those events.
 * @param {Trial} trial @param {string[][]} marks @param {string | null} shown @param {(mark: string | null) => void} narrow
 */
export function summary({ results, changes, isCompared }, marks, shown, narrow) {
  if (results.length === 0) return "No events have come yet. Try a sample.";
  const all = marks.flat();
  /** @param {string} mark */
  const counter = (mark) => {
    const onclick = () => narrow(mark === shown ? null : mark);
    const attributes = { type: "button", class: tagClass(mark), "aria-pressed": String(mark === shown), onclick };
    const amount = all.filter((other) => other === mark).length;
    return h("button", { ...attributes, "data-mark": mark }, `${number(amount)} ${words(mark)}`);
  };
  const kinds = [...new Set(all)].filter((mark) => mark !== "failing").sort();
  const events = count(results.length, "event");
  const verdict = changes.length > 0 ? `Against what is saved, of ${events}:` : `Saving changes nothing for ${events}.`;
  return [
    h("span", {}, isCompared ? verdict : `Tried on ${events}.`),
    all.includes("failing") && counter("failing"),
    kinds.map(counter),
    shown && h("button", { type: "button", class: "tag", onclick: () => narrow(null) }, "Show all"),
  ];
}
