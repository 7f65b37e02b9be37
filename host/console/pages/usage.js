// Usage in a period, summed by the server: a tenant's with its limits, or everyone's for the operator.

import { linkTo } from "../address.js";
import { hasStatus } from "../api.js";
import { h } from "../ui/dom.js";
import { dateText, sentence } from "../ui/format.js";
import { icon } from "../ui/icons.js";
import { list } from "../ui/list.js";
import { button, empty, header, messageOf, tag } from "../ui/parts.js";
import { limitsCard } from "./limits.js";
import { editTenant } from "./tenant-form.js";
import { dayCharts, hourCharts, MEASURES, usageOfLast24Hours } from "./usage-charts.js";
import { HOUR, periodForm, periodOf } from "./usage-period.js";

/** @import { Period } from "./usage-period.js" */

/** The hours of all tenants may be hundreds of megabytes. */
const DOWNLOAD_SECONDS = 600;

/** @param {string} time */
const hourAfter = (time) => new Date(Date.parse(time) + HOUR).toISOString();

/** @param {Place} place @param {Api.UsageTotals} totals */
function byTenant(place, { tenants, zone }) {
  const period = { ...Object.fromEntries(place.query), q: null, sort: null };
  const namesakes = Map.groupBy(tenants, ({ tenant }) => tenant);
  /** @param {Api.TenantUsage} row */
  const who = ({ tenant, tenant_id, deleted, first_hour, last_hour }) => [
    deleted
      ? [h("strong", {}, tenant), " ", tag("deleted")]
      : h("a", { class: "name", href: linkTo(tenant, "usage", period) }, tenant),
    (deleted || namesakes.get(tenant)?.length !== 1) &&
      h(
        "small",
        { class: "under" },
        `${tenant_id}, used from ${dateText(first_hour, zone)} until ${dateText(hourAfter(last_hour), zone)}`,
      ),
  ];
  /** @type {import("../ui/list.js").Column<Api.TenantUsage>[]} */
  const measures = MEASURES.map(([measure, title, format]) => ({
    title,
    cell: (row) => format(row[measure]),
    sort: (row) => row[measure],
  }));
  return list(place, {
    items: tenants.toSorted((one, other) => other.events - one.events),
    noun: "tenant",
    text: ({ tenant, deleted }) => (deleted ? `${tenant} deleted` : tenant),
    columns: [{ title: "Tenant", cell: who, sort: ({ tenant }) => tenant }, ...measures],
  }).node;
}

/** States the period, beside the buttons that download exactly that period.
 * @param {Place} place @param {Period} period @param {Api.UsageTotals} totals
 */
function periodBar({ api, tenant }, { span }, { from, to, zone }) {
  /** @param {string} time */
  const stamp = (time) => new Date(time).toLocaleString("sv", { timeZone: zone }).replace(/( 00:00)?:00$/, "");
  const name = [tenant, span.month ?? `${stamp(from)}-to-${stamp(to)}`, zone].filter(Boolean).join("-");
  /** @param {string} prefix @param {string} path @param {Query} query */
  const download = async (prefix, path, query) => {
    const options = { query: { ...query, from, to, format: "csv" }, timeout: DOWNLOAD_SECONDS };
    const href = URL.createObjectURL(await (await api.call("GET", path, options)).blob());
    h("a", { href, download: `${prefix}-${name.replace(/[^\w+-]/g, "_")}.csv` }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  };
  const unfinished = Date.parse(to) > Date.now() && " The period is not over, so these figures may still grow.";
  return h(
    "div",
    { class: "row" },
    h(
      "p",
      { class: "stated" },
      `From ${dateText(from, zone)} until ${dateText(to, zone)}. Days are in ${zone}.`,
      unfinished,
    ),
    button([icon("download"), "Totals as CSV"], () => download("usage", "usage/totals", { zone })),
    button([icon("download"), "Hours as CSV"], () => download("usage-hours", "usage", { columns: "all" })),
  );
}

/** @param {Place} place @param {Period} period */
async function figures(place, period) {
  /** @type {Api.UsageTotals} */
  const totals = await place.api.get("usage/totals", { ...period.span, zone: period.zone });
  const bar = periodBar(place, period, totals);
  if (totals.tenants.length === 0) {
    return [
      bar,
      empty("chart", "No usage in this period", "Counting starts with the first event that a source posts."),
    ];
  }
  if (!place.tenant) return [bar, dayCharts(totals), byTenant(place, totals)];
  return [bar, period.choice === "24h" ? hourCharts(await usageOfLast24Hours(place), period.zone) : dayCharts(totals)];
}

/** The form stays on the page, so that the period can be corrected. @param {unknown} error */
function refusedPeriod(error) {
  if (!hasStatus(error, 400, 422)) throw error;
  return empty("alert", "This period is not valid", sentence(messageOf(error)));
}

/** @param {Place} place */
async function limits(place) {
  if (!place.tenant) return null;
  /** @type {Api.Tenant} */
  const tenant = await place.api.get("");
  const mayChange = place.caller.admin && place.canWrite;
  const change = button("Change the limits", () => editTenant(place, tenant.name));
  return limitsCard(tenant, mayChange ? change : h("small", {}, "The operator sets these."));
}

/** @param {Place} place */
export async function usagePage(place) {
  const period = periodOf(place.query);
  const title = place.tenant ? "Usage and limits" : "Usage";
  return [
    header(title, "Accepted events, confirmed deliveries, and the work of filters."),
    periodForm(place, period),
    await Promise.all([figures(place, period).catch(refusedPeriod), limits(place)]),
  ];
}
