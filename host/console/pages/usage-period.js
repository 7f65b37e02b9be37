// The period of the usage page: a calendar month, the last days or any range, in a time zone.

import { h } from "../ui/dom.js";
import { labelled, select } from "../ui/form.js";
import { localZone } from "../ui/format.js";
import { searchFor } from "../ui/search.js";

export const HOUR = 3_600_000;
export const DAY = 24 * HOUR;
/** The server keeps usage for 400 days. */
const MONTHS_KEPT = 14;

/** @type {[string, string][]} */
const RECENT = [
  ["24h", "Last 24 hours"],
  ["7d", "Last 7 days"],
  ["30d", "Last 30 days"],
];

/** The calendar day of an instant, such as `2026-11-30`. @param {number} time @param {string} timeZone */
export const dayOf = (time, timeZone) => new Date(time).toLocaleDateString("sv", { timeZone });

/** @param {string} day @param {number} days */
export const daysAfter = (day, days) => new Date(Date.parse(day) + days * DAY).toISOString().slice(0, 10);

/** The current hour is the last of the 24. */
export const startOfLast24Hours = () => (Math.floor(Date.now() / HOUR) - 23) * HOUR;

/** An unknown zone counts as UTC here. The page then shows the server's refusal of that zone. @param {string} zone */
function today(zone) {
  try {
    return dayOf(Date.now(), zone);
  } catch {
    return dayOf(Date.now(), "UTC");
  }
}

/**
 * @typedef {object} Period
 * @property {string} choice a month, one of `RECENT`, or `range`
 * @property {string} zone
 * @property {{month?: string, from?: string, to?: string}} span as the API takes it
 */

/** The address has `month`, or `from` and `to`, as the API does, or else `last`. @param {URLSearchParams} query @returns {Period} */
export function periodOf(query) {
  const zone = query.get("zone") || "UTC";
  const from = query.get("from") ?? "";
  const to = query.get("to") ?? "";
  const last = query.get("last");
  if (from || to) return { choice: "range", zone, span: { from, to } };
  if (last === "24h") return { choice: last, zone, span: { from: new Date(startOfLast24Hours()).toISOString() } };
  if (last === "7d" || last === "30d") {
    return { choice: last, zone, span: { from: daysAfter(today(zone), 1 - Number.parseInt(last, 10)) } };
  }
  const month = query.get("month") || today(zone).slice(0, 7);
  return { choice: month, zone, span: { month } };
}

/** @param {Period} period @returns {[string, string][]} */
function choices({ zone, span }) {
  const now = new Date(today(zone));
  /** @type {[string, string][]} */
  const months = Array.from({ length: MONTHS_KEPT }, (_, back) => {
    const first = new Date(Date.UTC(now.getUTCFullYear(), now.getUTCMonth() - back));
    const name = first.toLocaleDateString("en-GB", { month: "long", year: "numeric", timeZone: "UTC" });
    return [first.toISOString().slice(0, 7), name];
  });
  if (span.month && !months.some(([month]) => month === span.month)) months.push([span.month, span.month]);
  return [...RECENT, ["range", "Other dates"], ...months];
}

/** A field for a date would drop the time of day that an address may give. @param {string} value */
const dateInput = (value) => h("input", { type: /^(\d{4}-\d\d-\d\d)?$/.test(value) ? "date" : "text", value });

/** @param {Place} place @param {Period} period */
export function periodForm(place, period) {
  const shown = period.choice === "range" ? period.span : {};
  const from = dateInput(shown.from ?? "");
  const to = dateInput(shown.to ?? "");
  const choice = select(choices(period), period.choice);
  const zones = new Set(["UTC", localZone(), period.zone, ...Intl.supportedValuesOf("timeZone")]);
  const zone = select([...zones], period.zone);
  const dates = [labelled("From", from), labelled("Until, not included", to)];
  const showDates = () => {
    const isRange = choice.value === "range";
    for (const field of dates) field.hidden = !isRange;
    from.disabled = !isRange;
    to.disabled = !isRange;
    from.required = to.value === "";
  };
  const chosen = () => {
    if (choice.value === "range") return { from: from.value.trim(), to: to.value.trim() };
    return RECENT.some(([each]) => each === choice.value) ? { last: choice.value } : { month: choice.value };
  };
  /** @param {Event} event */
  const onsubmit = (event) => {
    event.preventDefault();
    searchFor(place, { last: null, month: null, from: null, to: null, ...chosen(), zone: zone.value });
  };
  showDates();
  return h(
    "form",
    { class: "toolbar period", "aria-label": "What to show", onsubmit, onchange: showDates },
    labelled("Period", choice),
    dates,
    labelled("Time zone", zone),
    h("button", { type: "submit" }, "Show"),
  );
}
