// Which tenants may use one of the operator's targets.

import { linkTo } from "../address.js";
import { fill, h } from "../ui/dom.js";
import { FieldError, VALID_NAME } from "../ui/form.js";
import { count } from "../ui/format.js";
import { someOf } from "../ui/parts.js";

const MOST_NAMED = 10;
const CALLS_AT_ONCE = 20;

/** @type {import("../ui/form.js").Field} */
export const TENANTS = {
  name: "tenants",
  label: "Tenants",
  type: "list",
  placeholder: "acme, globex",
  hint: "Who may use it, or * for all.",
};

/** @param {unknown} value @returns {string[]} */
const namesIn = (value) => (Array.isArray(value) ? value : []);

/** @template T @param {string[]} tenants @param {(tenant: string) => Promise<T>} ask @returns {Promise<T[]>} */
async function askAbout(tenants, ask) {
  const answers = [];
  for (let start = 0; start < tenants.length; start += CALLS_AT_ONCE) {
    answers.push(...(await Promise.all(tenants.slice(start, start + CALLS_AT_ONCE).map(ask))));
  }
  return answers;
}

/** @param {Place} place @param {string[]} names */
async function unknownTenants(place, names) {
  const named = names.filter((name) => name !== "*");
  const found = await askAbout(named, async (name) => VALID_NAME.test(name) && place.api.find(`tenants/${name}`));
  return named.filter((_, index) => !found[index]);
}

/** @param {Place} place @param {string} path of a target */
async function backlogOf(place, path) {
  /** @type {Api.TargetStatus | null} */
  const status = await place.api.find(`${path}/status`);
  return status?.backlog ?? 0;
}

/** @param {Place} place @param {string} target @param {string[]} before @param {string[]} after */
async function withdrawal(place, target, before, after) {
  const lost = before.filter((name) => !after.includes(name));
  if (lost.length === 0 || after.includes("*")) return [];
  /** @param {string[]} tenants */
  const waitingFor = async (tenants) => {
    const backlogs = await askAbout(tenants, (tenant) =>
      backlogOf(place, `tenants/${tenant}/targets/shared:${target}`),
    );
    return backlogs.reduce((sum, backlog) => sum + backlog, 0);
  };
  const wasOpen = lost.includes("*");
  const waiting = wasOpen
    ? (await backlogOf(place, `targets/${target}`)) - (await waitingFor(after))
    : await waitingFor(lost);
  const who = wasOpen ? "every tenant that is not listed" : someOf(lost, MOST_NAMED).join("");
  const text =
    `This takes ${target} away from ${who}. Their rules for it stop delivering, and their backlog becomes dead letters. ` +
    `That backlog now has ${count(Math.max(waiting, 0), "event")}.`;
  return [{ about: `withdraw ${lost}`, text }];
}

/** Refuses a new grant to a name that no tenant has, since a later tenant of that name would get the target.
 * @param {Place} place @param {string | null} target @param {JsonObject} changes @param {JsonObject} [saved]
 */
export async function reviewGrants(place, target, changes, saved) {
  if (changes.tenants === undefined) return [];
  const before = namesIn(saved?.tenants);
  const after = namesIn(changes.tenants);
  const added = after.filter((name) => !before.includes(name));
  const unknown = await unknownTenants(place, added);
  if (unknown.length > 0)
    throw new FieldError(TENANTS, `There is no tenant named ${someOf(unknown, MOST_NAMED).join("")}.`);
  return target ? withdrawal(place, target, before, after) : [];
}

/** For a target's card. @param {Place} place @param {string[]} tenants */
export function grantsLine(place, tenants) {
  if (tenants.includes("*")) return h("small", {}, "Shared with every tenant.");
  if (tenants.length === 0) return h("small", {}, "Shared with no tenant.");
  const links = tenants.map((name) => h("a", { href: linkTo(name, "targets") }, name));
  const warning = h("small", { class: "under warning" });
  /** @param {string[]} unknown */
  const warn = (unknown) =>
    fill(
      warning,
      unknown.length > 0 && [
        "There is no tenant named ",
        someOf(unknown, MOST_NAMED),
        ". A new tenant of such a name would get this target.",
      ],
    );
  // The warning is only a help, and the page reports a server that cannot be reached.
  unknownTenants(place, tenants.slice(0, CALLS_AT_ONCE)).then(warn, () => null);
  return h("div", {}, h("small", {}, "Shared with ", someOf(links, MOST_NAMED), "."), warning);
}
