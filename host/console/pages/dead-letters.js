// Events that could not be delivered, to replay or to purge.

import { jsonBlock, logs } from "../ui/code.js";
import { ask } from "../ui/dialog.js";
import { h } from "../ui/dom.js";
import { fields } from "../ui/form.js";
import { ago, count, objectName, words } from "../ui/format.js";
import { icon } from "../ui/icons.js";
import { paged } from "../ui/paged.js";
import { badge, button, empty, header, notice, opening, toast } from "../ui/parts.js";
import { tryInWorkbench } from "../workbench/input.js";

/** @type {Record<string, string>} */
const SKIPS = {
  overtaken: "whose object has had a later event",
  no_rule: "whose rule is gone",
  no_target: "whose target is gone",
  damaged: "damaged in storage",
  gone: "removed meanwhile",
};

/** @param {Api.Replayed} counts */
export function describeReplay({ replayed, skipped_because, no_room }) {
  const parts = [
    `Queued ${count(replayed, "event")} again`,
    ...Object.entries(skipped_because).map(([reason, number]) => `skipped ${number} ${SKIPS[reason] ?? words(reason)}`),
    no_room && `had no room for ${no_room}`,
  ];
  return `${parts.filter(Boolean).join(", ")}.`;
}

/** @param {Place} place @param {JsonObject} selection */
export async function replayDeadLetters(place, selection) {
  /** @type {Api.Replayed} */
  const counts = await place.api.post("dead-letters/replay", selection);
  toast(describeReplay(counts), counts.replayed > 0 ? "good" : "bad");
}

/** @param {Place} place @param {JsonObject} selection @param {string} which @param {string} suffix of the labels */
function actions(place, selection, which, suffix = "") {
  const replay = async () => {
    await replayDeadLetters(place, selection);
    place.refresh();
  };
  const run = async () => {
    /** @type {{purged: number}} */
    const { purged } = await place.api.post("dead-letters/purge", selection);
    toast(`Purged ${count(purged, "dead letter")}.`);
    place.refresh();
  };
  const purge = () =>
    ask({
      title: `Purge ${which}?`,
      body: h("p", {}, "What is purged is never delivered."),
      verb: "Purge",
      danger: true,
      run,
    });
  return place.canWrite && [button(`Replay${suffix}`, replay, suffix && "primary"), button(`Purge${suffix}`, purge)];
}

/** @param {Place} place @param {Api.DeadLetter} letter @param {number} index */
function entry(place, letter, index) {
  const { id, event, rule, target, body } = letter;
  const isLost = letter.reason_code === "damaged" && !rule;
  const summary = [
    event ? objectName(event) : h("span", { class: "object muted" }, isLost ? "unreadable" : "withheld"),
    h("small", { class: "kind" }, `${rule ?? "an unknown rule"} → ${target}`),
    badge("dead_letter", words(letter.reason_code)),
    h("small", { class: "when" }, ago(letter.failed_at)),
  ];
  const details = () => [
    notice("bad", letter.reason),
    letter.superseded && notice("info", "The object has had a later event, so a replay skips this one."),
    logs(letter.logs),
    body && h("details", {}, h("summary", {}, "Envelope"), jsonBlock(body)),
    h(
      "div",
      { class: "row tight" },
      rule && body && button([icon("flask"), "Mend in the workbench"], () => tryInWorkbench(place, rule, body)),
      actions(place, { ids: [id] }, "this dead letter"),
    ),
  ];
  return opening(summary, details, index === 0);
}

/** @param {Place} place */
export async function deadLettersPage(place) {
  const query = { rule: place.query.get("rule"), target: place.query.get("target") };
  const narrowed = Boolean(query.rule || query.target);
  const found = await paged(place, "dead-letters", query, (/** @type {Api.DeadLetter} */ letter, index) =>
    entry(place, letter, index),
  );
  const pattern = "(shared:)?[a-z0-9\\-]{1,63}";
  const form = fields(
    [
      { name: "rule", label: "Rule", placeholder: "any", pattern },
      { name: "target", label: "Target", placeholder: "any", pattern },
    ],
    query,
  );
  /** @param {Event} event */
  const onsubmit = (event) => {
    event.preventDefault();
    location.hash = place.link("dead-letters", /** @type {Query} */ (form.into()));
  };
  return [
    header(
      "Dead letters",
      "Events that a filter failed on, or that a target refused. Mend the cause, then replay them.",
      !found.isEmpty &&
        actions(place, query, narrowed ? "all dead letters that fit the search" : "all dead letters", " all"),
    ),
    found.evicted > 0 &&
      notice("warn", `${count(found.evicted, "dead letter")} had to go, to stay within dead_letter_bytes.`),
    (narrowed || !found.isEmpty) &&
      h(
        "form",
        { class: "toolbar", role: "search", onsubmit },
        form.node,
        h("button", { type: "submit" }, icon("search"), "Search"),
      ),
    found.isEmpty
      ? empty(
          "check",
          "No dead letters",
          "There is nothing to do. An event that cannot be delivered waits here, with the reason.",
        )
      : found.node,
  ];
}
