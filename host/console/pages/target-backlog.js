// The dialogs that act on a target's backlog. Each says first how many events it is about.

import { ask } from "../ui/dialog.js";
import { h } from "../ui/dom.js";
import { FieldError, fields } from "../ui/form.js";
import { count, dateText, localZone } from "../ui/format.js";
import { notice, toast } from "../ui/parts.js";
import { warningGate } from "../ui/warnings.js";
import { leftOut, reportReplay } from "./replayed.js";

/** @type {import("../ui/form.js").Field} */
const UNTIL = { name: "until", label: "Until", type: "time" };

/** @param {Place} place @param {string} name */
export async function backlogOf({ api }, name) {
  /** @type {Api.TargetStatus} */
  const { backlog } = await api.get(`targets/${name}/status`);
  return backlog;
}

/** @param {Place} place @param {string} name @param {() => Promise<unknown>} done */
export async function askToPurge(place, name, done) {
  const shown = await backlogOf(place, name);
  if (shown === 0) return toast(`Nothing waits for ${name}.`);
  const stopFor = warningGate("Purge them all");
  const run = async () => {
    const now = await backlogOf(place, name);
    const text = `The backlog has grown to ${count(now, "event")} since this dialog opened, so nothing was purged.`;
    stopFor(now > shown ? [{ about: "growth", text }] : []);
    /** @type {Api.Purged} */
    const { purged } = await place.api.post(`targets/${name}/purge`);
    toast(`Purged ${count(purged, "event")}.`);
    await done();
  };
  const body = h("p", {}, "What waits is dropped for good, and never delivered.");
  ask({ title: `Purge ${count(shown, "event")} waiting for ${name}?`, body, verb: "Purge", danger: true, run });
}

/** @param {Place} place @param {string} name @param {() => Promise<unknown>} done */
export async function askToRequeue(place, name, done) {
  const shown = await backlogOf(place, name);
  if (shown === 0) return toast(`Nothing waits for ${name}.`);
  const run = async () => {
    /** @type {Api.Requeued} */
    const { requeued } = await place.api.post(`targets/${name}/requeue`);
    toast(`Requeued ${count(requeued, "event")}.`);
    await done();
  };
  const body = h(
    "p",
    {},
    "What waits moves to the current revisions of its rules, for example after a filter is fixed.",
  );
  ask({ title: `Requeue ${count(shown, "event")} waiting for ${name}?`, body, verb: "Requeue", run });
}

/** @param {Place} place @param {string} name @param {Api.Span & {until: string}} span @param {Api.Replayed} counts */
function confirmReplay({ api }, name, span, counts) {
  const { since, until, rule } = span;
  const period = `${since ? `from ${dateText(since)}` : "from the start of the journal"} until ${dateText(until)}`;
  const skips = leftOut(counts);
  const body = [
    h(
      "p",
      {},
      `These are the events ${period} that ${rule ? `the rule ${rule} matches` : "this target’s rules match"}.`,
    ),
    h("p", {}, "They are sent under new ids, also if the target has had them before."),
    skips.length > 0 && notice("warn", `It skips ${skips.join(", ")}.`),
  ];
  const run = async () => reportReplay(await api.post(`targets/${name}/replay`, span));
  ask({ title: `Replay ${count(counts.replayed, "event")} to ${name}?`, body, verb: "Replay", run });
}

/** The server's clock decides, since the browser's may be off. @param {Place} place */
async function justAfterNewestEvent({ api }) {
  /** @type {Page<Api.Trace>} */
  const { items } = await api.get("events", { limit: 1 });
  return new Date(items[0] ? Date.parse(items[0].received_at) + 1 : Date.now()).toISOString();
}

/** @param {Place} place @param {string} name @param {Api.Span} suggested */
export function askToReplay(place, name, suggested = {}) {
  const form = fields(
    [
      { name: "since", label: "Since", type: "time" },
      UNTIL,
      { name: "rule", label: "Rule", placeholder: "all of this target’s" },
    ],
    { ...suggested },
  );
  const run = async () => {
    const typed = /** @type {Api.Span} */ (form.into());
    if (typed.since && typed.until && typed.since > typed.until)
      throw new FieldError(UNTIL, "This is earlier than Since.");
    // The replay ends where the count did, so events that come meanwhile are not sent twice.
    const newest = await justAfterNewestEvent(place);
    const span = { ...typed, until: typed.until && typed.until < newest ? typed.until : newest };
    const nothing = "The journal has no event of that time that this target’s rules match.";
    if (span.since && span.since > span.until) throw new Error(nothing);
    /** @type {Api.Replayed} */
    const counts = await place.api.post(`targets/${name}/replay`, { ...span, check: true });
    const skips = leftOut(counts);
    if (counts.replayed === 0) throw new Error(skips.length > 0 ? `It would skip all: ${skips.join(", ")}.` : nothing);
    confirmReplay(place, name, span, counts);
  };
  const about = `Sends the journal’s events again, through today’s rules. Without times, it takes all of them. Times are in ${localZone()}.`;
  ask({ title: `Replay to ${name}`, body: [h("p", {}, about), form.node], verb: "Count", run });
}
