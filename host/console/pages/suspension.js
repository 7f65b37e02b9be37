// Suspends a tenant and resumes it, and tells the operator inside a tenant that it is suspended.

import { Client } from "../api.js";
import { ask } from "../ui/dialog.js";
import { h } from "../ui/dom.js";
import { button, notice, toast } from "../ui/parts.js";

const WHILE_SUSPENDED =
  "Its keys and its own sources are refused, and nothing is delivered. Events from shared sources wait in its backlogs.";

/** Changes nothing else of the tenant. @param {Place} place @param {Api.Tenant} tenant as the page showed it */
export function askToToggleSuspension(place, { name, suspended, tenant_id }) {
  const api = new Client(name);
  const verb = suspended ? "Resume" : "Suspend";
  const run = async () => {
    const { etag } = await api.readUnchanged("", { suspended, tenant_id });
    await api.patch("", { suspended: !suspended }, etag);
    toast(`${suspended ? "Resumed" : "Suspended"} ${name}.`);
    place.refresh();
  };
  const about = suspended ? "Its keys and sources work again, and its backlogs are delivered." : WHILE_SUSPENDED;
  const body = h("p", {}, `${about} Its other settings stay as they are.`);
  ask({ title: `${verb} ${name}?`, body, verb, danger: !suspended, run });
}

/** Shows nothing if the call fails, since the page itself reports that. @param {Place} place */
export async function suspensionNotice(place) {
  if (!place.caller.admin || !place.tenant) return null;
  /** @type {Api.Tenant | null} */
  const tenant = await place.api.get("").catch(() => null);
  // A broken tenant counts as suspended, and has a notice of its own.
  if (!tenant?.suspended || tenant.broken) return null;
  return notice(
    "warn",
    h("span", {}, h("strong", {}, `The tenant ${tenant.name} is suspended.`), ` ${WHILE_SUSPENDED}`),
    place.canWrite && button("Resume the tenant", () => askToToggleSuspension(place, tenant)),
  );
}
