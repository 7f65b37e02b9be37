// Makes or edits a target.

import { editByKind } from "./kind-form.js";
import { COMMON, DEFAULTS, KINDS } from "./target-kinds.js";

/** @type {import("../ui/form.js").Field} */
const TENANTS = {
  name: "tenants",
  label: "Tenants",
  type: "list",
  placeholder: "acme, globex",
  hint: "Who may use it, or * for all.",
};

/** @param {Place} place @param {string | null} name @param {(target: Api.Target) => unknown} done */
export function editTarget(place, name, done) {
  const shared = Object.fromEntries(Object.entries(KINDS).map(([kind, list]) => [kind, [...list, TENANTS]]));
  return editByKind(
    place,
    name,
    { noun: "target", kinds: place.tenant ? KINDS : shared, more: COMMON, defaults: DEFAULTS },
    done,
  );
}
