// The notices about what the server cannot load. Lists leave those resources out, so every page shows the notices.

import { askToDelete } from "./dialog.js";
import { h } from "./dom.js";
import { button, notice } from "./parts.js";

const MOST_SHOWN = 5;

/** What each kind does while it is broken, and how it is fixed. @type {Record<string, string>} */
const ADVICE = {
  rule: "It matches no event. Create it again under the same name, and replay what it missed.",
  target: "Its backlog waits. Create it again under the same name.",
  source: "Its token is refused. Create it again under the same name, and give the store the new token.",
  module: "Saved rules keep running it. Upload it again.",
  key: "It is refused. Delete it, and make a new one.",
  claim: "Its buckets' events reach no tenant. Make the claim again.",
  tenant: "It is suspended, and its events wait. Save its settings, limits and filters again under Tenants.",
};

/** The route that deletes it, if the console offers that. @param {Place} place @param {Api.Broken} broken */
function pathOf(place, { tenant, kind, name }) {
  if (kind === "tenant" || !Object.hasOwn(ADVICE, kind)) return null;
  const [first, ...rest] = name.split("/").map(encodeURIComponent);
  if (rest.length !== (kind === "claim" ? 1 : 0)) return null;
  if (kind === "claim") return `sources/${first}/buckets/${rest[0]}`;
  return `${tenant && !place.tenant ? `tenants/${tenant}/` : ""}${kind}s/${first}`;
}

/** @param {Place} place @param {Api.Broken} broken */
function brokenNotice(place, broken) {
  const { tenant, kind, name, error } = broken;
  const owner = tenant && !place.tenant && kind !== "tenant" ? ` of ${tenant}` : "";
  const what = `the ${kind} ${name}${owner}`;
  const advice = Object.hasOwn(ADVICE, kind) ? ADVICE[kind] : "The command check --repair removes it.";
  const path = place.canWrite && pathOf(place, broken);
  return notice(
    "bad",
    h("span", {}, h("strong", {}, `The ${kind} ${name}${owner} is broken`), `: ${error}. ${advice}`),
    path && button(`Delete ${name}`, () => askToDelete(place, what, path, "Its settings cannot be recovered.")),
  );
}

/** Shows nothing if the call fails, since the page itself reports that. @param {Place} place */
export async function brokenNotices(place) {
  if (place.caller.role === "test") return null;
  /** @type {Page<Api.Broken> | null} */
  const page = await place.api.get("broken", { limit: MOST_SHOWN }).catch(() => null);
  if (!page?.items.length) return null;
  return h(
    "section",
    { class: "stack", "aria-label": "Broken settings" },
    page.items.map((broken) => brokenNotice(place, broken)),
    page.next && notice("bad", "More are broken. The command bucketsieve broken lists them all."),
  );
}
