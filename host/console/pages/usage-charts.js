// Tiles with the sums of usage, and their bars by the hour or by the calendar day.

import { bars } from "../ui/chart.js";
import { h } from "../ui/dom.js";
import { bytes, compact, number } from "../ui/format.js";
import { DAY, dayOf, daysAfter, HOUR, startOfLast24Hours } from "./usage-period.js";

/** @typedef {"events" | "deliveries" | "bytes" | "fuel"} Measure */
/** @typedef {Record<Measure, number>} Amounts */

/** @type {[Measure, string, (value: number) => string][]} */
export const MEASURES = [
  ["events", "Events", number],
  ["deliveries", "Deliveries", number],
  ["bytes", "Bytes sent", bytes],
  ["fuel", "Fuel", compact],
];

const MOST_DAYS = 400;

/** @param {Amounts[]} rows @param {Measure} measure */
const sum = (rows, measure) => rows.reduce((total, row) => total + row[measure], 0);

/** @param {string} label @param {{name: string, rows: Amounts[]}[]} steps @param {Amounts[]} all */
function tiles(label, steps, all) {
  const each = MEASURES.map(([measure, title, format]) => {
    const points = steps.map(({ name, rows }) => ({ name, value: sum(rows, measure) }));
    return h(
      "section",
      { class: "card tile", "aria-label": title },
      h("h2", {}, title),
      h("strong", {}, format(sum(all, measure))),
      bars(label, points, format),
    );
  });
  return h("div", { class: "tiles" }, each);
}

/** @param {Place} place @returns {Promise<Api.Usage[]>} */
export const usageOfLast24Hours = ({ api }) => api.all("usage", { from: new Date(startOfLast24Hours()).toISOString() });

/** The last 24 hours. @param {Api.Usage[]} rows @param {string} [timeZone] the browser's by default */
export function hourCharts(rows, timeZone) {
  const start = startOfLast24Hours();
  const byHour = Map.groupBy(rows, ({ hour }) => Date.parse(hour));
  const steps = Array.from({ length: 24 }, (_, index) => {
    const hour = new Date(start + index * HOUR);
    const name = hour.toLocaleString("en-GB", { timeZone, weekday: "short", hour: "2-digit", minute: "2-digit" });
    return { name, rows: byHour.get(hour.getTime()) ?? [] };
  });
  return tiles("by the hour", steps, rows);
}

/** Every day of the period, also those without usage. @param {Api.UsageTotals} totals */
function calendar({ from, to, zone, days }) {
  const known = days.map(({ day }) => day);
  // The period lies on whole hours of UTC, so in some zones its ends reach half an hour into other days.
  const ends = [Date.parse(from) + HOUR - 1, Date.parse(to) - HOUR];
  const isEndless = Date.parse(to) - Date.parse(from) > MOST_DAYS * DAY;
  const sorted = [...known, ...(isEndless ? [] : ends.map((end) => dayOf(end, zone)))].sort();
  const first = sorted[0] ?? "";
  const length = (Date.parse(sorted.at(-1) ?? "") - Date.parse(first)) / DAY + 1;
  return Array.from({ length }, (_, index) => daysAfter(first, index));
}

/** @param {Api.UsageTotals} totals */
export function dayCharts(totals) {
  const byDay = Map.groupBy(totals.days, ({ day }) => day);
  const steps = calendar(totals).map((day) => ({
    name: new Date(day).toLocaleDateString("en-GB", { day: "numeric", month: "short", timeZone: "UTC" }),
    rows: byDay.get(day) ?? [],
  }));
  return tiles("by the day", steps, [totals.total]);
}
