// Sends a target its test message, and shows the answer for as long as it holds.

import { fill, h } from "../ui/dom.js";
import { clock, words } from "../ui/format.js";
import { notice } from "../ui/parts.js";

/** @import { Watched } from "./target-card.js" */

/** @param {Place} place @param {string} name @param {() => Promise<Watched>} update */
export function targetTest({ api }, name, update) {
  const node = h("div", { role: "status" });
  /** The answer that is shown, and how the target stood just after it. @type {{ok: boolean, at: Watched} | null} */
  let shown = null;
  return {
    node,
    async run() {
      shown = null;
      fill(node, notice("info", "Sending a test message…"));
      /** @type {Api.TestResult} */
      const { ok, result, reason } = await api.post(`targets/${name}/test`).finally(() => fill(node));
      const text = ok ? "The target took the test message." : `The test failed (${words(result)}): ${reason}`;
      fill(node, notice(ok ? "good" : "bad", h("span", {}, text), h("small", {}, clock(new Date().toISOString()))));
      shown = { ok, at: await update() };
    },
    /** Takes the answer away when the settings change, or when a later send has ended otherwise. @param {Watched} now */
    check({ target, status }) {
      if (!shown) return;
      const before = shown.at;
      const hasFailed = status.last_error !== null && status.last_error_at !== before.status.last_error_at;
      const hasDelivered = status.delivered > before.status.delivered;
      if (target.saved_at === before.target.saved_at && !(shown.ok ? hasFailed : hasDelivered)) return;
      shown = null;
      fill(node);
    },
  };
}
