// The rules and the operator's filters that use a module.

import { linkTo } from "../address.js";
import { h } from "../ui/dom.js";
import { number } from "../ui/format.js";

/** How many users of one version a row names before it counts the rest. */
const SHOWN_USERS = 4;

/** By the module's name. A tenant's rules tell all of its uses, also those of shared modules.
 * @param {Place} place @param {Api.Module[]} modules @returns {Promise<Map<string, Api.ModuleUse[]>>}
 */
export async function usesOf({ api, tenant }, modules) {
  /** @type {Map<string, Api.ModuleUse[]>} */
  const uses = new Map(modules.map(({ name }) => [name, []]));
  if (!tenant) {
    await Promise.all(modules.map(async ({ name }) => uses.set(name, await api.all(`modules/${name}/uses`))));
    return uses;
  }
  for (const rule of /** @type {Api.Rule[]} */ (await api.all("rules"))) {
    for (const pinned of new Set(rule.filters.map(({ module }) => module))) {
      const [name = "", version] = pinned.split("@");
      uses.get(name)?.push({ tenant, rule: rule.name, version: Number(version) });
    }
  }
  return uses;
}

/** @param {Place} place @param {Api.ModuleUse} use */
function userLink(place, { tenant, rule }) {
  if (!rule) return h("a", { href: linkTo(null, "tenants", { q: tenant }) }, `your filter on ${tenant}`);
  return h("a", { href: linkTo(tenant, `workbench/${rule}`) }, place.tenant ? rule : `${tenant}/${rule}`);
}

/** @param {Place} place @param {Api.ModuleUse[]} uses @param {number} most */
export function userLinks(place, uses, most = uses.length) {
  const links = uses.slice(0, most).map((use) => userLink(place, use));
  const rest = uses.length > most && h("span", { class: "muted" }, `and ${number(uses.length - most)} more`);
  return h("div", { class: "row users" }, uses.length > 0 ? [links, rest] : h("span", { class: "muted" }, "nothing"));
}

/** A line for each version that is in use, newest first. @param {Place} place @param {Api.ModuleUse[]} uses */
export function usersByVersion(place, uses) {
  if (uses.length === 0) return userLinks(place, uses);
  const versions = [...Map.groupBy(uses, ({ version }) => version)].sort(([one], [other]) => other - one);
  return h(
    "dl",
    { class: "uses" },
    versions.map(([version, users]) => [
      h("dt", {}, `version ${version}`),
      h("dd", {}, userLinks(place, users, SHOWN_USERS)),
    ]),
  );
}
