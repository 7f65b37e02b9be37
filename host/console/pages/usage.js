// Usage over time: a tenant's with its limits, or everyone's for the operator.

import { linkTo } from "../address.js";
import { bars } from "../ui/chart.js";
import { h } from "../ui/dom.js";
import { segments } from "../ui/form.js";
import { bytes, compact, number } from "../ui/format.js";
import { button, empty, header, table } from "../ui/parts.js";
import { limitsCard } from "./limits.js";

const HOUR = 3_600_000;

/** @type {["events" | "deliveries" | "bytes" | "fuel", string, (value: number) => string][]} */
const MEASURES = [
  ["events", "Events", number],
  ["deliveries", "Deliveries", number],
  ["bytes", "Bytes sent", bytes],
  ["fuel", "Fuel", compact],
];

/** The start of the first of so many hours, of which the last is this one. @param {number} hours */
const startOf = (hours) => (Math.floor(Date.now() / HOUR) - hours + 1) * HOUR;
/** @param {number} hours */
const since = (hours) => ({ from: new Date(startOf(hours)).toISOString() });
/** @param {Api.Usage[]} rows @param {(typeof MEASURES)[number][0]} measure */
const sum = (rows, measure) => rows.reduce((total, row) => total + row[measure], 0);

/** @param {Place} place @param {number} hours @returns {Promise<Api.Usage[]>} */
export const usageSince = ({ api }, hours) => api.all("usage", since(hours));

/** @param {Api.Usage[]} rows @param {number} hours */
export function usageCharts(rows, hours) {
  const [start, step] = [startOf(hours), hours > 168 ? 24 : hours > 24 ? 6 : 1];
  const groups = Map.groupBy(rows, ({ hour }) => Math.floor((Date.parse(hour) - start) / HOUR / step));
  /** @param {number} index */
  const nameOf = (index) =>
    new Date(start + index * step * HOUR).toLocaleString(
      "en-GB",
      step > 1 ? { day: "numeric", month: "short" } : { weekday: "short", hour: "2-digit", minute: "2-digit" },
    );
  const tiles = MEASURES.map(([measure, label, format]) => {
    const points = Array.from({ length: hours / step }, (_, index) => ({
      name: nameOf(index),
      value: sum(groups.get(index) ?? [], measure),
    }));
    const chart = bars(step === 1 ? "by the hour" : `by ${step} hours`, points, format);
    return h(
      "section",
      { class: "card tile", "aria-label": label },
      h("h2", {}, label),
      h("strong", {}, format(sum(rows, measure))),
      chart,
    );
  });
  return h("div", { class: "tiles" }, tiles);
}

/** @param {Api.Usage[]} rows */
function byTenant(rows) {
  const groups = [...Map.groupBy(rows, ({ tenant }) => tenant)].sort(
    ([, a], [, b]) => sum(b, "events") - sum(a, "events"),
  );
  return table(
    ["Tenant", ...MEASURES.map(([, label]) => label)],
    groups.map(([tenant, own]) => [
      h("a", { class: "name", href: linkTo(tenant, "usage") }, tenant),
      ...MEASURES.map(([measure, , format]) => format(sum(own, measure))),
    ]),
  );
}

/** @param {Place} place @param {number} hours */
async function download({ api }, hours) {
  const response = await api.call("GET", "usage", { query: { ...since(hours), format: "csv", columns: "all" } });
  const href = URL.createObjectURL(await response.blob());
  h("a", { href, download: "usage.csv" }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** @param {Place} place */
export async function usagePage(place) {
  const hours = [168, 720].find((each) => String(each) === place.query.get("hours")) ?? 24;
  /** @type {[Api.Usage[], Api.Tenant | null]} */
  const [rows, tenant] = await Promise.all([usageSince(place, hours), place.tenant ? place.api.get("") : null]);
  const span = segments(
    "Period",
    [
      ["24", "24 hours"],
      ["168", "7 days"],
      ["720", "30 days"],
    ],
    String(hours),
    (chosen) => {
      history.replaceState(null, "", place.link("usage", { hours: chosen }));
      place.refresh();
    },
  );
  return [
    header(
      tenant ? "Usage and limits" : "Usage",
      "Accepted events, confirmed deliveries, and the work of filters.",
      span,
      button("Download CSV", () => download(place, hours)),
    ),
    rows.length
      ? [usageCharts(rows, hours), !tenant && byTenant(rows)]
      : empty(
          "chart",
          "No usage in this period",
          "Set up a source. Counting starts with the first event that it posts.",
        ),
    tenant && limitsCard(tenant),
  ];
}
