// The events of the last dry run, with what saving would change for each.

import { fill, h, newId } from "../ui/dom.js";
import { count, eventName, number, objectName, words } from "../ui/format.js";
import { badge } from "../ui/parts.js";

/** @import { Trial } from "./trial.js" */

/** @param {string} change */
export const changeTag = (change, text = words(change)) => h("span", { class: `tag change ${change}` }, text);

/** @param {Trial} trial */
function summary({ results, changes }) {
  if (results.length === 0) return "No events have come yet. Try a sample.";
  if (changes.length === 0) return `Saving changes nothing for ${count(results.length, "event")}.`;
  const kinds = [...new Set(changes.map(({ change }) => change))].sort();
  const tags = kinds.map((kind) =>
    changeTag(kind, `${number(changes.filter(({ change }) => change === kind).length)} ${words(kind)}`),
  );
  return [`Against what is saved, of ${count(results.length, "event")}:`, tags];
}

/** @param {(result: Api.EventResult | undefined, changes: Api.EventChange[]) => void} chosen */
export function recentList(chosen) {
  const group = newId();
  const note = h("div", { class: "row tight comparison" });
  const list = h("div", { class: "picks", role: "radiogroup", "aria-label": "Recent events" });
  /** The envelope, since new events move the others down. @type {string | null | undefined} */
  let kept;
  const node = h("div", { class: "stack" }, list, note);
  return {
    node,
    /** What it shows is of an earlier draft, so none of it can be chosen. */
    outdate() {
      node.inert = true;
    },
    /** @param {Trial} trial */
    show(trial) {
      const { results, changes } = trial;
      node.inert = false;
      /** @param {number} at */
      const changesOf = (at) => changes.filter(({ index }) => index === at);
      /** @param {number} index */
      const choose = (index) => {
        kept = results[index]?.input;
        chosen(results[index], changesOf(index));
      };
      const candidates = [
        results.findIndex(({ input }) => kept && input === kept),
        results.findIndex(({ rules }) => rules[0]?.message),
      ];
      const current = candidates.find((index) => index >= 0) ?? 0;
      const rows = results.map(({ event, rules: [own] }, index) =>
        h(
          "label",
          {},
          h("input", { type: "radio", name: group, checked: index === current, onchange: () => choose(index) }),
          badge(own?.outcome ?? "invalid"),
          event && objectName(event),
          changesOf(index).map(({ change }) => changeTag(change)),
          event && h("small", {}, eventName(event.name).replace("Object", "")),
        ),
      );
      const [hadFocus, top] = [list.contains(document.activeElement), list.scrollTop];
      fill(list, rows).scrollTop = top;
      if (hadFocus) rows[current]?.control?.focus();
      fill(note, summary(trial));
      choose(current);
    },
  };
}
