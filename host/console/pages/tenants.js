// The operator's tenants and their limits.

import { linkTo } from "../address.js";
import { isObject } from "../json.js";
import { ask } from "../ui/dialog.js";
import { h } from "../ui/dom.js";
import { fields, NAME } from "../ui/form.js";
import { paged } from "../ui/paged.js";
import { adder, badge, button, empty, header, iconButton, tag, toast } from "../ui/parts.js";
import { limit, NULLABLE } from "./limits.js";

/** @import { Field } from "../ui/form.js" */

/** @type {Field[]} */
const SETTINGS = [
  {
    name: "allow_egress",
    label: "Private networks",
    type: "list",
    placeholder: "10.1.0.0/16",
    hint: "Its targets may reach these, besides public addresses.",
  },
  { name: "trusted", label: "Trusted", type: "check", hint: "Any kind of target, at any address." },
  { name: "suspended", label: "Suspended", type: "check", hint: "Its keys are refused and its backlog is held." },
];
/** @type {Field} */
const FILTERS = {
  name: "filters",
  label: "Your filters on all its events",
  type: "json",
  placeholder: '[{"module": "builtin:redact", "params": {"remove": "source"}}]',
};

/** @param {Place} place @param {string | null} name */
async function editTenant(place, name) {
  /** @type {import("../api.js").Tagged<Api.Tenant> | null} */
  const saved = name ? await place.api.read(`tenants/${name}`) : null;
  const { limits = {}, limits_in_force = {}, filters = [] } = saved?.value ?? {};
  const values = { ...saved?.value, filters: filters.length ? filters : undefined };
  const main = fields(saved ? [...SETTINGS, FILTERS] : [NAME, ...SETTINGS], values);
  /** @type {Field[]} */
  const each = Object.entries(limits_in_force).map(([key, value]) => ({
    name: `limits.${key}`,
    label: key,
    type: NULLABLE.has(key) ? undefined : "number",
    placeholder: key in limits ? "the default" : limit(key, value),
  }));
  const asText = Object.entries(limits).map(([key, value]) => [key, NULLABLE.has(key) ? `${value ?? "none"}` : value]);
  const bounds = fields(each, { limits: Object.fromEntries(asText) });
  const run = async () => {
    const body = bounds.into(main.into(values));
    const given = isObject(body.limits) ? body.limits : {};
    for (const key of NULLABLE) {
      if (/^\d+$/.test(String(given[key]))) given[key] = Number(given[key]);
    }
    await place.api.save(`tenants/${body.name}`, body, saved?.etag);
    toast(`Saved ${body.name}.`);
    place.refresh();
  };
  const more = saved && h("details", { open: Object.keys(limits).length > 0 }, h("summary", {}, "Limits"), bounds.node);
  ask({ title: name ? `Edit ${name}` : "New tenant", body: [main.node, more], verb: "Save tenant", run });
}

/** @param {Place} place @param {string} name */
function deleteTenant(place, name) {
  const proof = fields([{ name: "name", label: `Type ${name} to confirm`, required: true, pattern: name }]);
  const run = async () => {
    await place.api.call("DELETE", `tenants/${name}`);
    toast(`Deleted ${name}.`);
    place.refresh();
  };
  const about = h(
    "p",
    {},
    "Its keys, claims, rules, backlog and dead letters go for good. Its usage and audit log stay.",
  );
  ask({ title: `Delete the tenant ${name}?`, body: [about, proof.node], verb: "Delete", danger: true, run });
}

/** @param {Place} place */
export async function tenantsPage(place) {
  /** @param {Api.Tenant} tenant */
  const line = ({ name, trusted, suspended, limits, filters, broken }) =>
    h(
      "div",
      { class: "entry line", role: "group", "aria-label": name },
      h("a", { class: "name", href: linkTo(name, "overview") }, name),
      broken ? badge("broken") : badge(suspended ? "suspended" : "active"),
      h(
        "div",
        { class: "row tight grow" },
        trusted && tag("trusted"),
        filters.length > 0 && tag("filtered"),
        Object.entries(limits).map(([key, value]) => tag(`${key} ${limit(key, value)}`)),
      ),
      h("a", { class: "button", href: linkTo(name, "keys") }, "Keys"),
      button("Settings and limits", () => editTenant(place, name)),
      iconButton("trash", `Delete ${name}`, () => deleteTenant(place, name)),
    );
  const found = await paged(place, "tenants", {}, line);
  const add = adder(place, "New tenant", () => editTenant(place, null));
  return [
    header("Tenants", "Open one to work on its rules. The tenant default is your own.", !found.isEmpty && add),
    found.isEmpty ? empty("people", "No tenants", "Make one, and then a key for it.", add) : found.node,
  ];
}
