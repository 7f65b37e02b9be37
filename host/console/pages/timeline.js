// One event, and all that happened to it.

import { block, jsonBlock, logs } from "../ui/code.js";
import { h } from "../ui/dom.js";
import { ago, clock, count, eventName, number, objectName } from "../ui/format.js";
import { icon } from "../ui/icons.js";
import { badge, button, opening, tag, toneOf } from "../ui/parts.js";
import { tryInWorkbench } from "../workbench/input.js";

/** @param {string} code decides the colour @param {string | null} at @param {Child} what @param {Child} [detail] */
const step = (code, at, what, detail) =>
  h(
    "li",
    { class: toneOf(code) },
    h("small", {}, at && clock(at)),
    h("div", { class: "stack tight" }, h("div", { class: "row tight" }, what), detail),
  );

/** Attempts in a row that met the same are one step. @param {Api.Attempt[]} attempts @param {string} [target] */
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
    const what = [badge(result), h("bdi", {}, result === "done" ? `${target} confirmed it` : reason)];
    return step(result, at, what, times > 1 && h("small", {}, `${number(times)} times, last at `, clock(last.at)));
  });
}

/** @param {Place} place @param {Api.RuleTrace} route */
function matched(
  place,
  { rule, revision, target, delivery_id, filters = [], attempts = [], attempts_not_shown, outcome, reason },
) {
  const name = h("a", { href: place.link(`workbench/${rule}`) }, rule);
  const said = attempts.some((attempt) => attempt.reason === reason);
  return [
    step(
      "",
      null,
      ["Matched", name, h("small", {}, `revision ${revision}, for ${target}`), badge(outcome)],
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
  ];
}

/** @param {Place} place @param {Api.Trace} trace */
function timeline(place, { received_at, source, event, invalid, withheld, rules, body }) {
  const [taken, missed] = [rules.filter(({ target }) => target), rules.filter(({ target }) => !target)];
  /** @param {Api.RuleTrace} route */
  const miss = ({ rule, outcome, reason }) =>
    step("", null, [badge(outcome), h("strong", {}, rule), h("bdi", { class: "muted" }, reason)]);
  const steps = [
    step("done", received_at, ["Received from", h("strong", {}, source)]),
    invalid && step("invalid", null, [badge("invalid"), h("bdi", {}, invalid)]),
    withheld && step("withheld", null, "The operator’s filters withhold this event."),
    taken.map((route) => matched(place, route)),
    missed.map(miss),
  ];
  const tryIt =
    place.tenant &&
    event &&
    body &&
    button([icon("flask"), "Try in the workbench"], () => tryInWorkbench(place, taken[0]?.rule ?? null, body));
  return [
    h("ol", { class: "timeline" }, steps),
    body && h("details", {}, h("summary", {}, event ? "Envelope" : "Record"), event ? jsonBlock(body) : block(body)),
    tryIt && h("div", {}, tryIt),
  ];
}

/** @param {Place} place @param {Api.Trace} trace */
export function traceEntry(place, trace, open = false) {
  const { event, rules, withheld } = trace;
  /** @type {Set<string>} */
  const outcomes = new Set(rules.filter(({ target }) => target).map(({ outcome }) => outcome));
  if (outcomes.size === 0) outcomes.add(withheld ? "withheld" : event ? "no_match" : "invalid");
  const summary = [
    event ? objectName(event) : h("span", { class: "object muted" }, trace.invalid ?? "withheld"),
    trace.replay_of !== null && tag("replay"),
    event && h("small", { class: "kind" }, eventName(event.name)),
    [...outcomes].map((outcome) => badge(outcome)),
    h("small", { class: "when" }, ago(trace.received_at)),
  ];
  return opening(summary, () => timeline(place, trace), open);
}
