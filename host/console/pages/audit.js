// Who changed what.

import { hasStatus } from "../api.js";
import { h } from "../ui/dom.js";
import { dateTime, sentence } from "../ui/format.js";
import { paged } from "../ui/paged.js";
import { empty, header, messageOf, tag } from "../ui/parts.js";
import { addressWith, searchForm } from "../ui/search.js";

/** @type {import("../ui/form.js").Field[]} */
const FILTERS = [
  // The address has this filter as `q`, and the API takes it as `contains`.
  { name: "q", label: "Resource or detail" },
  { name: "actor", label: "Actor", placeholder: "a key’s name or id" },
  { name: "action", label: "Action", placeholder: "such as delete" },
  { name: "since", label: "Since", type: "time" },
  { name: "until", label: "Until", type: "time" },
];

/** @param {Place} place @param {Api.AuditEntry} entry */
function line(place, { at, tenant, actor, actor_name, action, resource, detail }) {
  const owner = !place.tenant && tenant && [h("a", { href: addressWith({ tenant }) }, tenant), ": "];
  const change = h("div", { class: "row" }, tag(action), h("div", { class: "object" }, owner, resource));
  return h(
    "div",
    { class: "entry audited" },
    h("div", {}, change, detail && h("bdi", { class: "detail" }, detail)),
    h(
      "small",
      {},
      h("div", {}, dateTime(at)),
      "by ",
      h("a", { href: addressWith({ actor }) }, actor_name ?? actor),
      actor_name && ` (${actor})`,
    ),
  );
}

/** @param {Place} place */
export async function auditPage(place) {
  const search = searchForm(place, place.tenant ? FILTERS : [{ name: "tenant", label: "Tenant" }, ...FILTERS]);
  const { q, ...others } = Object.fromEntries(Object.entries(search.query).map(([name, text]) => [name, text.trim()]));
  const query = { ...others, contains: q };
  const heading = [header("Audit log", "Who changed what, newest first."), search.node];
  try {
    const found = await paged(place, "audit", query, (/** @type {Api.AuditEntry} */ entry) => line(place, entry));
    if (!found.isEmpty) return [heading, found.node];
  } catch (error) {
    // The form stays, so that the filter can be corrected.
    if (!hasStatus(error, 400, 404, 422)) throw error;
    return [heading, empty("alert", "This search is not valid", sentence(messageOf(error)))];
  }
  if (search.isNarrowed) return [heading, empty("search", "No change matches", "Try fewer filters.")];
  return [heading, empty("history", "No changes yet", "Save a source, a target or a rule, and it is listed here.")];
}
