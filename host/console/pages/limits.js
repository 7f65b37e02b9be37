// A tenant's limits, for people.

import { h } from "../ui/dom.js";
import { card, tag } from "../ui/parts.js";
import { writeAmount } from "../ui/units.js";

/** The limits that the word `none` lifts. */
const NULLABLE = new Set([
  "stored_bytes",
  "total_backlog_bytes",
  "writes_per_minute",
  "match_cost",
  "events_per_second",
  "deliveries_per_second",
]);

/** @param {string} name @returns {import("../ui/units.js").Unit} */
function unitOf(name) {
  if (name.endsWith("_bytes")) return "size";
  return name.endsWith("_seconds") ? "duration" : "count";
}

/** @param {string} name @param {unknown} value */
export function limit(name, value) {
  if (value === null || value === "none") return "none";
  // An integer beyond 2^53 comes as raw JSON.
  return typeof value === "number" ? writeAmount(unitOf(name), value) : JSON.stringify(value);
}

/** The fields that edit a tenant's limits, and their values. @param {Api.Tenant} tenant */
export function limitFields({ limits, limits_in_force }) {
  /** @type {import("../ui/form.js").Field[]} */
  const list = Object.entries(limits_in_force).map(([name, value]) => ({
    name: `limits.${name}`,
    label: name,
    type: unitOf(name),
    words: NULLABLE.has(name) ? ["none"] : [],
    placeholder: name in limits ? "the default" : limit(name, value),
    hint: NULLABLE.has(name) ? "The word none lifts it." : undefined,
  }));
  // In a merge patch `null` would bring the default back, so a lifted limit is written as the word.
  const own = Object.entries(limits).map(([name, value]) => [name, value ?? "none"]);
  return { list, values: { limits: Object.fromEntries(own) } };
}

/** @param {Api.Tenant} tenant @param {Child} aside */
export function limitsCard({ limits, limits_in_force }, aside) {
  const items = Object.entries(limits_in_force).map(([name, value]) =>
    h("div", {}, h("dt", {}, h("code", {}, name)), h("dd", {}, name in limits && tag("custom"), limit(name, value))),
  );
  return card("Limits", aside, h("dl", { class: "limits" }, items));
}
