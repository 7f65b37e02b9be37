// The operator's first page: the tenants that are in trouble now, worst first.

import { linkTo } from "../address.js";
import { fill, h } from "../ui/dom.js";
import { fields } from "../ui/form.js";
import { count, duration, number } from "../ui/format.js";
import { icon } from "../ui/icons.js";
import { list } from "../ui/list.js";
import { badge, empty, header, notice } from "../ui/parts.js";
import { keepCurrent, keepingFocus } from "../ui/poll.js";
import { FIND } from "./tenants.js";

const UPDATE_MILLISECONDS = 5000;
const MOST_TENANTS = 1000;
const MOST_TARGETS = 5;

/** @param {Api.TenantTrouble} row @returns {[string, string][]} a state, which gives the colour, and a text */
function troubles({ targets_down, failing, full, broken, dead_letters_last_hour }) {
  /** @type {[unknown, string, string][]} */
  const all = [
    [targets_down, "down", `${count(targets_down, "target")} down`],
    [full, "down", "backlog full"],
    [failing, "retry", `${count(failing, "message")} failing`],
    [dead_letters_last_hour, "dead_letter", "dead letters"],
    [broken, "broken", `${count(broken, "broken setting")}`],
  ];
  return all.filter(([applies]) => applies).map(([, state, text]) => [state, text]);
}

/** @param {Api.TenantTrouble} row */
function targetLinks({ tenant, targets }) {
  const links = targets
    .slice(0, MOST_TARGETS)
    .map((name) => h("a", { href: linkTo(tenant, "targets", { q: name }) }, name));
  const rest = targets.length - links.length;
  return h("div", { class: "row" }, links, rest > 0 && `and ${number(rest)} more`, targets.length === 0 && "–");
}

/** @type {import("../ui/list.js").Column<Api.TenantTrouble>[]} */
const COLUMNS = [
  {
    title: "Tenant",
    cell: ({ tenant }) => h("a", { class: "name", href: linkTo(tenant, "overview") }, tenant),
    sort: ({ tenant }) => tenant,
  },
  {
    title: "Trouble",
    cell: (row) =>
      h(
        "div",
        { class: "troubles" },
        troubles(row).map(([state, text]) => badge(state, text)),
      ),
  },
  { title: "Targets", cell: targetLinks },
  { title: "Waiting", cell: ({ backlog }) => number(backlog), sort: ({ backlog }) => backlog },
  {
    title: "Oldest",
    cell: ({ oldest_age_seconds: age }) => (age == null ? "–" : duration(age)),
    sort: ({ oldest_age_seconds: age }) => age ?? 0,
  },
  {
    title: "Dead letters, last hour",
    cell: ({ tenant, dead_letters_last_hour: letters }) =>
      letters > 0 ? h("a", { href: linkTo(tenant, "dead-letters") }, number(letters)) : "0",
    sort: ({ dead_letters_last_hour }) => dead_letters_last_hour,
  },
];

/** Searches all tenants, also those that are well. @param {Place} place */
function finder(place) {
  const form = fields([FIND]);
  /** @param {Event} event */
  const onsubmit = (event) => {
    event.preventDefault();
    location.hash = place.link("tenants", { q: String(form.into().q ?? "") });
  };
  const find = h("button", { type: "submit" }, icon("search"), "Find");
  return h("form", { class: "toolbar finder", role: "search", "aria-label": "All tenants", onsubmit }, form.node, find);
}

/** @param {Place} place */
export async function healthPage(place) {
  /** @returns {Promise<Page<Api.TenantTrouble>>} */
  const ask = () => place.api.get("health", { limit: MOST_TENANTS });
  const first = await ask();
  const rows = list(place, {
    items: first.items,
    noun: "troubled tenant",
    text: (row) => [row.tenant, ...row.targets, ...troubles(row).map(([, text]) => text)].join(" "),
    columns: COLUMNS,
  });
  const summary = h("div");
  const table = h("div", { class: "stack" }, rows.node);
  /** @param {Page<Api.TenantTrouble>} page */
  const paint = ({ items, next }) => {
    const well = "No target is down or failing, no backlog is full, and the last hour brought no dead letters.";
    const more = `More tenants are in trouble than these ${number(items.length)}, which are the worst.`;
    fill(summary, items.length === 0 && empty("check", "No tenant is in trouble", well), next && notice("warn", more));
    summary.hidden = !summary.hasChildNodes();
    table.hidden = items.length === 0;
  };
  paint(first);
  const update = async () => {
    const page = await ask();
    keepingFocus(table, () => rows.update(page.items));
    paint(page);
  };
  // While updates fail, the page must not go on saying that no tenant is in trouble.
  const currency = keepCurrent(place, UPDATE_MILLISECONDS, update, () => {
    summary.hidden = true;
  });
  return [
    header("Health", "The tenants that are in trouble now, worst first.", finder(place)),
    currency,
    summary,
    table,
  ];
}
