// Says what a replay did, or would do.

import { count, number, words } from "../ui/format.js";
import { toast } from "../ui/parts.js";

/** @type {Record<string, string>} */
const SKIPS = {
  overtaken: "whose object has had a later event",
  no_rule: "whose rule has been deleted",
  no_target: "whose target is gone",
  rule_disabled: "whose rule is disabled",
  no_match: "that the rule no longer matches",
  damaged: "damaged in storage",
  gone: "removed meanwhile",
};

/** Such as `3 whose rule is disabled`. @param {Api.Replayed} counts */
export function leftOut({ skipped_because, no_room }) {
  const skips = Object.entries(skipped_because).map(([code, each]) => `${number(each)} ${SKIPS[code] ?? words(code)}`);
  return no_room > 0 ? [...skips, `${number(no_room)} for which the backlog has no room`] : skips;
}

/** @param {Api.Replayed} counts */
export function reportReplay(counts) {
  const skips = leftOut(counts);
  const skipped = skips.length > 0 ? ` Skipped ${skips.join(", ")}.` : "";
  const isComplete = counts.replayed > 0 && skips.length === 0;
  toast(`Queued ${count(counts.replayed, "event")} again.${skipped}`, isComplete ? "good" : "bad");
}
