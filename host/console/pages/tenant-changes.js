// Says in words how two states of a tenant differ.

import { limit } from "./limits.js";

/** Each setting as text. @param {Api.Tenant} tenant @returns {Record<string, string>} */
function settingsOf({ allow_egress, trusted, suspended, filters, limits }) {
  return {
    "private networks": allow_egress.join(", ") || "none",
    trusted: String(trusted),
    suspended: String(suspended),
    filters: JSON.stringify(filters),
    ...Object.fromEntries(Object.entries(limits).map(([name, value]) => [name, limit(name, value)])),
  };
}

/** @param {Api.Tenant} before @param {Api.Tenant} after */
export function changesBetween(before, after) {
  const earlier = settingsOf(before);
  const later = settingsOf(after);
  return Object.keys({ ...earlier, ...later })
    .filter((name) => earlier[name] !== later[name])
    .map((name) => (name === "filters" ? "the filters" : `${name} to ${later[name] ?? "the default"}`))
    .join(", ");
}
