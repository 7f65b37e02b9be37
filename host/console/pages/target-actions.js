// What can be done with a target and its backlog.

import { askToDelete } from "../ui/dialog.js";
import { fill, h } from "../ui/dom.js";
import { count } from "../ui/format.js";
import { button, iconButton, notice } from "../ui/parts.js";
import { askToSync } from "./sync-form.js";
import { askToPurge, askToReplay, askToRequeue, backlogOf } from "./target-backlog.js";
import { editTarget } from "./target-form.js";
import { targetTest } from "./target-test.js";

/** @import { Watched } from "./target-card.js" */

/** @param {Place} place @param {Api.Target} target */
async function remove(place, { name, saved_at }) {
  const waiting = count(await backlogOf(place, name), "event");
  const whose = place.tenant ? "Its rules" : "The tenants’ rules for it";
  const consequence = `${whose} stop delivering, and its backlog of ${waiting} becomes dead letters.`;
  askToDelete(place, `the target ${name}`, `targets/${name}`, consequence, { saved_at });
}

/**
 * @param {Place} place @param {Watched} first @param {() => Promise<Watched>} update reads the target again, and shows it
 * @param {(sync: Api.SyncStatus) => void} showSync
 */
export function targetActions(place, first, update, showSync) {
  const { api, tenant } = place;
  const { name } = first;
  const path = `targets/${name}`;
  const isOwn = !name.startsWith("shared:");
  const test = targetTest(place, name, update);
  const enabled = h("div", { role: "status" });
  let { target, status } = first;

  const toggle = button("Pause", () =>
    api.post(`${path}/${status.held_by === "pause" ? "resume" : "pause"}`).finally(update),
  );
  const enable = button("Enable", async () => {
    const since = target.saved_at;
    const { etag } = await api.readUnchanged(path, { saved_at: since });
    /** @type {import("../api.js").Tagged<Api.Target>} */
    const { value } = await api.patch(path, { enabled: true }, etag);
    const replay =
      tenant && button("Replay missed events", () => askToReplay(place, name, { since, until: value.saved_at }));
    await update();
    fill(
      enabled,
      notice("info", h("span", {}, "It is enabled. Events that came while it was disabled were not queued."), replay),
    );
  });
  const backlog = tenant && [
    button("Replay", () => askToReplay(place, name)),
    button("Sync", () => askToSync(place, target, showSync)),
    button("Requeue", () => askToRequeue(place, name, update)),
    button("Purge", () => askToPurge(place, name, update)),
  ];
  const own = isOwn && [
    button("Edit", () => editTarget(place, name, place.refresh)),
    iconButton("trash", `Delete ${name}`, () => remove(place, target)),
  ];
  const buttons = h("div", { class: "row tight" }, button("Test", test.run), toggle, enable, backlog, own);
  return {
    node: place.canWrite && [test.node, enabled, buttons],
    /** @param {Watched} now */
    show(now) {
      ({ target, status } = now);
      test.check(now);
      toggle.textContent = status.held_by === "pause" ? "Resume" : "Pause";
      // Resume cannot lift any other hold.
      toggle.hidden = status.held_by !== null && status.held_by !== "pause";
      enable.hidden = target.enabled || !isOwn;
      if (!target.enabled) fill(enabled);
    },
  };
}
