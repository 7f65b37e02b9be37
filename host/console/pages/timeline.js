// One event, and all that happened to it.

import { block, jsonBlock, logs } from "../ui/code.js";
import { h } from "../ui/dom.js";
import { clock, count, dateTime, eventName, number, objectName } from "../ui/format.js";
import { icon } from "../ui/icons.js";
import { badge, button, opening, tag, toneOf } from "../ui/parts.js";
import { tryInWorkbench } from "../workbench/input.js";

const MISSES_UNFOLDED = 6;

/** Whether a rule missed the event because of its target. @param {Api.RuleTrace} route */
const wasNeverQueued = ({ reason_code }) => reason_code === "target_disabled" || reason_code === "changed";

/** @param {string} code decides the colour @param {string | null} at @param {Child} what @param {Child} [detail] */
const step = (code, at, what, detail) =>
  h(
    "li",
    { class: toneOf(code) },
    h("small", {}, at && clock(at)),
    h("div", { class: "stack tight" }, h("div", { class: "row tight" }, what), detail),
  );

/** Attempts in a row with the same result and reason are one step. @param {Api.Attempt[]} attempts @param {string} [target] */
function attemptSteps(attempts, target) {
  /** @type {{first: Api.Attempt, last: Api.Attempt, times: number}[]} */
  const runs = [];
  for (const attempt of attempts) {
    const run = runs.at(-1);
    if (run?.last.result === attempt.result && run.last.reason === attempt.reason)
      Object.assign(run, { last: attempt, times: run.times + 1 });
    else runs.push({ first: attempt, last: attempt, times: 1 });
  }
  return runs.map(({ first: { at, result, reason }, last, times }) => {
    const isDone = result === "done";
    const what = [
      badge(result),
      isDone && h("span", {}, `${target} confirmed it`),
      h("bdi", { class: isDone && "muted" }, reason),
    ];
    return step(result, at, what, times > 1 && h("small", {}, `${number(times)} times, last at `, clock(last.at)));
  });
}

/** A dead letter that was purged or replayed needs nothing more, so it must not look like one that waits.
 * @param {Api.RuleTrace} route
 */
const outcomeOf = ({ outcome, dead_letter_id }) =>
  outcome === "dead_letter" && dead_letter_id == null ? "dead_letter_removed" : outcome;

/** @param {Place} place @param {Api.RuleTrace} route */
function deadLetterStep(place, { dead_letter_id: letter }) {
  if (letter == null)
    return step("", null, "The dead letter has since been purged, replayed or pushed out by newer ones.");
  return step("dead_letter", null, h("a", { href: place.link("dead-letters", { letter }) }, "Show the dead letter"));
}

/** @param {Place} place @param {Api.RuleTrace} route */
function matched(place, route) {
  const {
    rule,
    revision,
    target,
    delivery_id,
    filters = [],
    attempts = [],
    attempts_not_shown,
    outcome,
    reason,
  } = route;
  const name = h("a", { href: place.link(`workbench/${rule}`) }, rule);
  const said = attempts.some((attempt) => attempt.reason === reason);
  return [
    step(
      "",
      null,
      ["Matched", name, h("small", {}, `revision ${revision}, for ${target}`), badge(outcomeOf(route))],
      h("small", {}, "delivery ", h("code", {}, delivery_id)),
    ),
    filters.map((run) =>
      step(
        run.verdict,
        null,
        ["Filter", h("code", {}, run.module), badge(run.verdict), h("small", {}, `${number(run.fuel)} fuel`)],
        logs(run.logs),
      ),
    ),
    attemptSteps(attempts, target),
    attempts_not_shown ? step("", null, h("small", {}, `${count(attempts_not_shown, "attempt")} not shown`)) : null,
    reason && !said && step(outcome, null, h("bdi", {}, reason)),
    outcome === "dead_letter" && deadLetterStep(place, route),
  ];
}

/** @param {Api.RuleTrace} route */
function miss(route) {
  const { rule, outcome, reason } = route;
  const advice = "The event was not queued. Replay on the Targets page sends it, once the target is enabled.";
  const what = [badge(outcome), h("strong", {}, rule), h("bdi", { class: "muted" }, reason)];
  return step("", null, what, wasNeverQueued(route) && h("small", {}, advice));
}

/** Of many rules that did not match, only those whose target was the reason stay in view.
 * @param {Api.RuleTrace[]} missed @returns {[Api.RuleTrace[], Api.RuleTrace[]]}
 */
function splitMisses(missed) {
  if (missed.length <= MISSES_UNFOLDED) return [missed, []];
  return [missed.filter(wasNeverQueued), missed.filter((route) => !wasNeverQueued(route))];
}

/** @param {Api.Trace} trace */
function origin({ replay_of, synced }) {
  if (replay_of !== null) return "Replayed. It first came from";
  return synced ? "Listed by a sync from" : "Received from";
}

/** @param {Place} place @param {Api.Trace} trace */
function timeline(place, trace) {
  const { received_at, source, event, invalid, withheld, rules, body } = trace;
  const taken = rules.filter(({ target }) => target);
  const missed = rules.filter(({ target }) => !target);
  const [told, folded] = splitMisses(missed);
  const steps = [
    step("done", received_at, [origin(trace), h("strong", {}, source)]),
    invalid && step("invalid", null, [badge("invalid"), h("bdi", {}, invalid)]),
    withheld && step("withheld", null, "The operator’s filters withhold this event."),
    taken.map((route) => matched(place, route)),
    told.map(miss),
  ];
  const tryIt =
    place.tenant &&
    event &&
    body &&
    button([icon("flask"), "Try in the workbench"], () => tryInWorkbench(place, taken[0]?.rule ?? null, body));
  return [
    h("ol", { class: "timeline" }, steps),
    folded.length > 0 &&
      h(
        "details",
        {},
        h("summary", {}, `${count(folded.length, "rule")} did not match`),
        h("ol", { class: "timeline" }, folded.map(miss)),
      ),
    body && h("details", {}, h("summary", {}, event ? "Envelope" : "Record"), event ? jsonBlock(body) : block(body)),
    tryIt && h("div", {}, tryIt),
  ];
}

/** @param {Place} place @param {Api.Trace} trace @param {{open?: boolean, time?: (time: string) => Child}} options */
export function traceEntry(place, trace, { open = false, time = dateTime } = {}) {
  const { event, rules, withheld } = trace;
  /** @type {Set<string>} */
  const outcomes = new Set(rules.filter(({ target }) => target).map(outcomeOf));
  if (outcomes.size === 0) outcomes.add(withheld ? "withheld" : event ? "no_match" : "invalid");
  const summary = [
    event ? objectName(event) : h("span", { class: "object muted" }, trace.invalid ?? "withheld"),
    trace.replay_of !== null && tag("replay"),
    trace.synced && tag("sync"),
    event && h("small", { class: "kind" }, eventName(event.name)),
    [...outcomes].map((outcome) => badge(outcome)),
    h("small", { class: "when" }, time(trace.received_at)),
  ];
  return opening(summary, () => timeline(place, trace), open);
}
