// All of a rule's conditions, in a few words each.

import { h } from "../ui/dom.js";
import { eventName } from "../ui/format.js";
import { tag } from "../ui/parts.js";
import { exactSize } from "../ui/units.js";

/** How many values of one condition a row shows before it counts the rest. */
const SHOWN_VALUES = 4;
/** How many characters of each end of a long value a row shows. The tooltip has the rest. */
const SHOWN_END = 13;
const DEFAULT_EVENTS = "ObjectCreated:*, ObjectRemoved:*";

/** @param {string} value */
function shortened(value) {
  const letters = [...value];
  if (letters.length <= 3 * SHOWN_END) return value;
  return [...letters.slice(0, SHOWN_END), "…", ...letters.slice(-SHOWN_END)].join("");
}

/** @param {string} noun @param {Record<string, string[]>} byName @returns {[string, string[]][]} */
function pairs(noun, byName = {}) {
  return Object.entries(byName).map(([name, values]) => [`${noun} ${name} is`, values.length > 0 ? values : ["set"]]);
}

/** The conditions beside the bucket and the events, each with the values that meet it. @param {Api.Rule} rule */
function conditions(rule) {
  /** @param {number | string | null | undefined} bound */
  const size = (bound) => (bound == null ? [] : [exactSize(Number(bound))]);
  /** @type {[string, string[]][]} */
  const all = [
    ["prefix", rule.prefix],
    ["suffix", rule.suffix],
    ["glob", rule.glob],
    ["except", rule.exclude],
    ["keys", rule.ignore_case ? ["in any case"] : []],
    ["at least", size(rule.size?.min)],
    ["at most", size(rule.size?.max)],
    ["type", rule.content_type],
    ...pairs("metadata", rule.metadata),
    ...pairs("tag", rule.tags),
    ["from", rule.source],
  ];
  return all.filter(([, values]) => values.length > 0);
}

/** The words of the conditions, for the list's search. @param {Api.Rule} rule */
export const conditionsOf = (rule) => conditions(rule).flat(2);

/** @param {Api.Rule} rule */
export function matches(rule) {
  const tags = conditions(rule).map(([label, values]) => {
    const shown = values
      .slice(0, SHOWN_VALUES)
      .map((value, index) => [index > 0 && " or ", h("bdi", {}, shortened(value))]);
    const rest = values.length > SHOWN_VALUES && ` or ${values.length - SHOWN_VALUES} more`;
    return Object.assign(tag([`${label} `, shown, rest]), { title: values.join("\n") });
  });
  const events = rule.events.map(eventName).join(", ");
  return [
    h("div", { class: "row tight matches" }, h("code", {}, rule.bucket), tags),
    h("small", { class: "under" }, events === DEFAULT_EVENTS ? "created or removed" : events),
  ];
}
