// The operator's tenants, found by a part of the name or by a bucket.

import { linkTo } from "../address.js";
import { hasStatus } from "../api.js";
import { askToDelete } from "../ui/dialog.js";
import { h } from "../ui/dom.js";
import { fields, VALID_NAME } from "../ui/form.js";
import { paged } from "../ui/paged.js";
import { adder, badge, button, empty, header, iconButton, notice, tag } from "../ui/parts.js";
import { searchForm } from "../ui/search.js";
import { bucketIn } from "./claims.js";
import { limit } from "./limits.js";
import { askToToggleSuspension } from "./suspension.js";
import { editTenant, newTenant } from "./tenant-form.js";

/** @type {import("../ui/form.js").Field} */
export const FIND = { name: "q", label: "Tenant or bucket", placeholder: "part of a name, or a bucket" };

/** The next list starts with this tenant, because its place in the alphabet may be far down. */
let justMade = "";

/** @param {Place} place @param {Api.Tenant} tenant */
function deleteTenant(place, { name, tenant_id }) {
  const proof = fields([{ name: "name", label: `Type ${name} to confirm`, required: true, pattern: name }]);
  const about = "Its keys, claims, rules, backlog and dead letters go for good. Its usage and audit log stay.";
  askToDelete(place, `the tenant ${name}`, `tenants/${name}`, [h("p", {}, about), proof.node], { tenant_id });
}

/** @param {Place} place @param {Api.Tenant} tenant */
function actions(place, tenant) {
  const { name, suspended, broken } = tenant;
  return [
    !broken && button(suspended ? "Resume" : "Suspend", () => askToToggleSuspension(place, tenant)),
    button("Settings and limits", () => editTenant(place, name)),
    name === "default"
      ? h("span", { class: "square" })
      : iconButton("trash", `Delete ${name}`, () => deleteTenant(place, tenant)),
  ];
}

/** @param {Place} place @param {Api.Tenant} tenant */
function line(place, tenant) {
  const { name, trusted, suspended, limits, filters, broken } = tenant;
  const link = h("a", { class: "name", href: linkTo(name, "overview") }, name);
  const state = broken ? badge("broken") : badge(suspended ? "suspended" : "active");
  const settings = [
    trusted && tag("trusted"),
    filters.length > 0 && tag("filtered"),
    Object.entries(limits).map(([key, value]) => tag(`${key} ${limit(key, value)}`)),
  ];
  const keys = h("a", { class: "button", href: linkTo(name, "keys") }, "Keys");
  return h(
    "div",
    { class: "entry tenant", role: "group", "aria-label": name },
    h("div", {}, h("div", { class: "row" }, link, state), h("div", { class: "row tight settings" }, settings)),
    h("div", { class: "row tight buttons" }, keys, place.canWrite && actions(place, tenant)),
  );
}

/** Text that cannot be a name finds nothing. @param {unknown} error */
function nothingFound(error) {
  if (hasStatus(error, 400, 404, 422)) return null;
  throw error;
}

/** @param {Place} place @param {string} search */
async function owners({ api, link }, search) {
  const bucket = bucketIn(search);
  // A URL would read a name of dots as a step in the path.
  if (!/[^.]/.test(bucket)) return [];
  /** @type {Page<Api.Claim> | null} */
  const claims = await api.get(`buckets/${encodeURIComponent(bucket)}`).catch(nothingFound);
  return (claims?.items ?? []).map((claim) => {
    const tenant = h("a", { href: linkTo(claim.tenant, "overview") }, claim.tenant);
    const source = h("a", { href: link("claims", { q: bucket }) }, `the claim ${claim.bucket} on ${claim.source}`);
    return notice("info", h("span", {}, `The bucket ${bucket} belongs to `, tenant, ", by ", source, "."));
  });
}

/** @param {Place} place @param {string} name @returns {Promise<Api.Tenant | null>} */
async function named({ api }, name) {
  return VALID_NAME.test(name) ? api.get(`tenants/${name}`).catch(nothingFound) : null;
}

/** @param {Place} place */
export async function tenantsPage(place) {
  const search = searchForm(place, [FIND]);
  const typed = search.query.q?.trim() ?? "";
  const contains = typed.toLowerCase();
  const [first, owned] = await Promise.all([named(place, justMade || contains), owners(place, typed)]);
  justMade = "";
  let others = 0;
  /** @param {Api.Tenant} tenant */
  const otherLine = (tenant) => {
    if (tenant.name === first?.name) return h("div", { hidden: true });
    others += 1;
    return line(place, tenant);
  };
  const found = await paged(place, "tenants", { contains }, otherLine);
  const add = adder(place, "New tenant", () =>
    newTenant((name) => {
      justMade = name;
      scrollTo(0, 0);
      place.refresh();
    }),
  );
  const isBlank = found.isEmpty && !first && owned.length === 0;
  return [
    header("Tenants", "Open one to work on its rules. The tenant default is your own.", add),
    search.node,
    owned,
    first && h("div", { class: "entries revealed" }, line(place, first)),
    others > 0 && found.node,
    isBlank && empty("search", "Nothing matches", "No tenant has this in its name, and no claim covers such a bucket."),
  ];
}
