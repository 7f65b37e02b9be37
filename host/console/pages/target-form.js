// Makes or edits a target.

import { editByKind } from "./kind-form.js";
import { reviewGrants, TENANTS } from "./target-grants.js";
import { COMMON, DEFAULTS, KINDS, TRUSTED_KINDS } from "./target-kinds.js";

/** The server does not tell whether the stored URL has a password, so the warning goes by what is usual for the kind.
 * @param {JsonObject} changes @param {JsonObject} saved
 */
function passwordWarnings({ url }, { kind, secrets }) {
  if (typeof url !== "string" || /^[^/]*\/\/.*@/.test(url)) return [];
  const hasOtherLogin = Array.isArray(secrets) && secrets.some((name) => name !== "url" && name !== "tls.key");
  if (kind === "webhook" || hasOtherLogin) return [];
  return [{ about: `url ${url}`, text: "The new URL has no password. If the stored URL has one, saving drops it." }];
}

/** @param {Place} place @param {string | null} name @param {(target: Api.Target) => unknown} done */
export async function editTarget(place, name, done) {
  /** @type {Api.Tenant | null} */
  const tenant = place.tenant && !name ? await place.api.get("") : null;
  const shared = Object.fromEntries(Object.entries(KINDS).map(([kind, list]) => [kind, [...list, TENANTS]]));
  /** @type {import("./kind-form.js").Shape} */
  const shape = {
    noun: "target",
    kinds: place.tenant ? KINDS : shared,
    more: COMMON,
    defaults: DEFAULTS,
    forbidden: tenant?.trusted === false ? TRUSTED_KINDS : [],
    review: async (changes, saved) => [
      ...(saved ? passwordWarnings(changes, saved) : []),
      ...(place.tenant ? [] : await reviewGrants(place, name, changes, saved)),
    ],
  };
  return editByKind(place, name, shape, done);
}
