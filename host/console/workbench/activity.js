// What a saved rule has done: its counts, failures and filter time over time, and its filters' latest logs.

import { HOUR, startOfLast24Hours } from "../pages/usage-period.js";
import { bars } from "../ui/chart.js";
import { logs } from "../ui/code.js";
import { h } from "../ui/dom.js";
import { segments } from "../ui/form.js";
import { compact, dateTime, localZone, number } from "../ui/format.js";
import { card, facts, messageOf, notice, tag } from "../ui/parts.js";
import { redraw } from "../ui/poll.js";

/** @typedef {Exclude<keyof Api.RuleHour, "hour">} Figure */

/** By their number of days. @type {[string, string][]} */
const PERIODS = [
  ["1", "24 hours"],
  ["7", "7 days"],
  ["30", "30 days"],
];

/** @param {Api.RuleHour[]} hours @param {Figure} figure */
export const total = (hours, figure) => hours.reduce((sum, hour) => sum + hour[figure], 0);

/** @param {number} micros */
export function filterTime(micros) {
  if (micros < 1000) return `${number(micros)} µs`;
  return micros < 1_000_000 ? `${number(micros / 1000)} ms` : `${number(micros / 1_000_000)} s`;
}

/** The start of each bar, oldest first: 24 hours, or calendar days in the browser's zone. @param {number} days */
function barStarts(days) {
  if (days === 1) {
    const start = startOfLast24Hours();
    return Array.from({ length: 24 }, (_, index) => new Date(start + index * HOUR));
  }
  const now = new Date();
  const first = now.getDate() - days + 1;
  return Array.from({ length: days }, (_, index) => new Date(now.getFullYear(), now.getMonth(), first + index));
}

/** @param {Api.RuleHour[]} hours @param {Date[]} starts @param {boolean} isHourly */
function charts(hours, starts, isHourly) {
  /** @type {Intl.DateTimeFormatOptions} */
  const style = isHourly
    ? { weekday: "short", hour: "2-digit", minute: "2-digit" }
    : { day: "numeric", month: "short" };
  /** @param {Api.RuleHour} hour */
  const barOf = ({ hour }) =>
    Math.max(
      starts.findLastIndex((start) => start.getTime() <= Date.parse(hour)),
      0,
    );
  const grouped = Map.groupBy(hours, barOf);
  /** @param {string} label @param {Figure} figure @param {(value: number) => string} format */
  const chart = (label, figure, format) => {
    const points = starts.map((start, index) => ({
      name: start.toLocaleString("en-GB", style),
      value: total(grouped.get(index) ?? [], figure),
    }));
    return h("div", { "data-figure": figure }, bars(label, points, format));
  };
  return h(
    "div",
    { class: "rule-charts" },
    chart("Matched", "matched", number),
    chart("Delivered", "delivered", number),
    chart("Filter failures", "failed", number),
    chart("Dead letters", "dead_letters", number),
    chart("Filter time", "filter_micros", filterTime),
  );
}

/** @param {Api.RuleHour[]} hours */
function totals(hours) {
  return facts([
    ["Matched", number(total(hours, "matched"))],
    ["Delivered", number(total(hours, "delivered"))],
    ["Dropped", number(total(hours, "dropped"))],
    ["Filter failures", number(total(hours, "failed"))],
    ["Dead letters", number(total(hours, "dead_letters"))],
    ["Filter time", filterTime(total(hours, "filter_micros"))],
    ["Fuel", compact(total(hours, "fuel"))],
  ]);
}

/** @param {Api.RuleLog} entry */
function logEntry({ at, module, error, logs: lines }) {
  const head = h("div", { class: "row" }, h("small", {}, dateTime(at)), tag(module));
  return h("div", { class: "stack tight" }, head, error && notice("bad", error), logs(lines));
}

/** `load` fetches and shows the chosen period. @param {Place} place @param {() => string} name */
export function activity(place, name) {
  let days = 1;
  const figures = h("div", { class: "stack" });
  const latest = h("div", { class: "stack rule-logs", role: "group", "aria-label": "Latest logs", tabindex: 0 });
  const load = async () => {
    const asked = days;
    const starts = barStarts(days);
    /** @type {Api.RuleStats} */
    const stats = await place.api.get(`rules/${name()}/stats`, { from: starts[0]?.toISOString() });
    if (asked !== days) return stats;
    const zone = h("small", {}, `Each bar is ${days === 1 ? "an hour" : "a day"}. Times are in ${localZone()}.`);
    redraw(figures, totals(stats.items), charts(stats.items, starts, days === 1), zone);
    const none = h("p", { class: "muted" }, "No filter of this rule has failed or written a log.");
    redraw(latest, stats.logs.length > 0 ? stats.logs.map(logEntry) : none);
    return stats;
  };
  const period = segments("Period", PERIODS, "1", (chosen) => {
    days = Number(chosen);
    redraw(figures, h("p", { class: "muted" }, "Loading…"));
    load().catch((error) => redraw(figures, notice("bad", messageOf(error))));
  });
  const node = card("Activity", period, figures, h("h3", {}, "Latest logs and failures"), latest);
  node.classList.add("activity");
  return { node, load };
}
