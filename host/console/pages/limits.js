// A tenant's limits, for people.

import { h } from "../ui/dom.js";
import { bytes, duration, number } from "../ui/format.js";
import { card, tag } from "../ui/parts.js";

/** The limits that the word `none` lifts. */
export const NULLABLE = new Set([
  "stored_bytes",
  "total_backlog_bytes",
  "writes_per_minute",
  "match_cost",
  "events_per_second",
  "deliveries_per_second",
]);

/** @param {string} name @param {number | null} value */
export function limit(name, value) {
  if (value === null) return "none";
  if (name.endsWith("_bytes")) return bytes(value);
  return name.endsWith("_seconds") ? duration(value) : number(value);
}

/** @param {Api.Tenant} tenant */
export function limitsCard({ limits, limits_in_force }) {
  const items = Object.entries(limits_in_force).map(([name, value]) =>
    h("div", {}, h("dt", {}, h("code", {}, name)), h("dd", {}, name in limits && tag("custom"), limit(name, value))),
  );
  return card("Limits", h("small", {}, "The operator sets these."), h("dl", { class: "limits" }, items));
}
