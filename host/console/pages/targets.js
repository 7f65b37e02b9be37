// Targets, with their state as it changes.

import { usable } from "../api.js";
import { liveCards } from "../ui/cards.js";
import { adder, empty, header } from "../ui/parts.js";
import { targetCard } from "./target-card.js";
import { editTarget } from "./target-form.js";
import { stateText } from "./target-state.js";

/** @import { Watched } from "./target-card.js" */

/** @param {Place} place @returns {Promise<Watched[]>} */
async function tenantTargets(place) {
  const askedAt = performance.now();
  /** @type {[Api.Target[], Api.TenantHealth]} */
  const [targets, health] = await Promise.all([usable(place, "targets"), place.api.get("health")]);
  const statuses = new Map(health.targets.map((status) => [status.name, status]));
  return targets.flatMap((target) => {
    const status = statuses.get(target.name);
    return status ? [{ name: target.name, target, status, askedAt }] : [];
  });
}

/** @param {Place} place @returns {Promise<Watched[]>} */
async function sharedTargets(place) {
  const askedAt = performance.now();
  const watched = (await usable(place, "targets")).map(async (target) => {
    /** @type {Api.TargetStatus} */
    const status = await place.api.get(`targets/${target.name}/status`);
    return { name: target.name, target, status, askedAt };
  });
  return Promise.all(watched);
}

/** @param {Watched} watched */
const searchText = ({ name, target, status }) =>
  [name, target.kind, target.url_display, stateText(status), ...(target.tenants ?? [])].join(" ");

/** @param {Place} place */
export async function targetsPage(place) {
  const cards = await liveCards(place, {
    noun: "target",
    load: () => (place.tenant ? tenantTargets(place) : sharedTargets(place)),
    card: (watched) => targetCard(place, watched),
    text: searchText,
    pace: (count) => (place.tenant ? 2000 : Math.max(2000, count * 100)),
  });
  const add = adder(place, "New target", () => editTarget(place, null, place.refresh));
  const about = place.tenant
    ? "Where messages go. Each has its own backlog, so one that is down holds up no other."
    : "Targets of yours that tenants may deliver to, as shared:NAME.";
  const advice = "Add the webhook, queue or database that should get events. A rule then delivers to it.";
  return [
    header(place.tenant ? "Targets" : "Shared targets", about, !cards.isEmpty && add),
    cards.node,
    cards.isEmpty && empty("send", "No targets yet", advice, add),
  ];
}
