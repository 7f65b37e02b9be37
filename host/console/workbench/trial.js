// Runs the draft again after each edit, one dry run at a time.

import { ApiError } from "../api.js";
import { messageOf } from "../ui/parts.js";
import { sleep } from "../ui/poll.js";
import { Refusal } from "./draft.js";
import { bodyWithRule } from "./spec.js";

/** @import { Draft } from "./draft.js" */
/** @import { Spec } from "./spec.js" */

const TYPING_PAUSE_MILLISECONDS = 120;
const RETRY_MILLISECONDS = { first: 500, last: 8000 };

/** Lets a rule be tried without a target. A dry run sends nothing, and this name never resolves. */
export const STAND_IN = { name: "stand-in-webhook", settings: { kind: "webhook", url: "https://preview.invalid/" } };

/**
 * @typedef {object} Trial
 * @property {Api.EventResult[]} results
 * @property {Api.EventChange[]} changes what saving would change
 * @property {boolean} isCompared
 * @property {string[]} warnings about the rule
 * @property {string} caveat how the trial differs from what the saved draft would do
 * @property {number} milliseconds
 */

/** @param {Draft} draft @param {Spec} spec without a target, it gets the stand-in @param {JsonObject} request
 * @returns {Promise<Api.DryRunReport>}
 */
export async function dryRun(draft, spec, request) {
  const { api, signal } = draft.place;
  const targets = spec.target ? undefined : { [STAND_IN.name]: STAND_IN.settings };
  const around = { ...request, targets, modules: draft.modules, only: [draft.trialName] };
  const body = bodyWithRule(around, draft.trialName, { ...spec, target: spec.target || STAND_IN.name });
  return (await api.call("POST", "dry-run", { body, signal })).json();
}

/** @param {Draft} draft @param {JsonObject} events @param {boolean} hasTarget @returns {Promise<Trial>} */
async function runOnce(draft, events, hasTarget) {
  draft.checkReadable();
  const started = performance.now();
  const name = draft.trialName;
  const mayRead = draft.place.caller.role !== "test";
  const isTargetGone = !hasTarget && draft.rule.target !== "";
  const spec = { ...structuredClone(draft.rule), target: isTargetGone ? "" : draft.rule.target };
  const request = { ...events, explain: true, compare: mayRead && !isTargetGone, isolated: !mayRead };
  const report = await dryRun(draft, spec, request);
  // A dry run gives a dropped module to other rules too. Saving leaves them on their versions.
  let changes = (report.comparison?.changes ?? []).filter(({ rule }) => rule === name || draft.uploads.length === 0);
  let { results } = report;
  let caveat = isTargetGone ? "The target is not available, so the rule is tried with a plain webhook." : "";
  if (!spec.enabled) {
    results = (await dryRun(draft, { ...spec, enabled: true }, { ...request, compare: false })).results;
    // An event may have come between the two runs.
    const places = new Map(results.map(({ input }, index) => [input, index]));
    changes = changes.flatMap((change) => {
      const index = places.get(report.results[change.index]?.input);
      return index === undefined ? [] : [{ ...change, index }];
    });
    caveat = `The rule is disabled, so it delivers nothing. It is tried as if it were enabled. ${caveat}`;
  }
  const warnings = (report.warnings ?? []).filter(({ rule }) => rule === name).map(({ warning }) => warning);
  return { results, changes, isCompared: request.compare, warnings, caveat, milliseconds: performance.now() - started };
}

/** @param {unknown} error */
const isTransient = (error) => error instanceof ApiError && [0, 429, 502, 503, 504].includes(error.status);

/**
 * @param {Draft} draft
 * @param {{events(): JsonObject, hasTarget(): boolean}} given
 * @param {{busy(busy: boolean): void, ran(trial: Trial): void, refused(refusal: Refusal): void}} view
 * @returns {() => Promise<void>} asks for a run
 */
export function trials(draft, given, view) {
  const { signal } = draft.place;
  let asked = 0;
  let running = false;
  let retryAfter = RETRY_MILLISECONDS.first;
  let retry = 0;

  /** @param {unknown} error */
  const failed = (error) => {
    if (!isTransient(error)) return view.refused(refusalOf(error));
    view.refused(new Refusal("", `${messageOf(error).replace(/\.?$/, ".")} Trying again…`));
    retry = setTimeout(run, retryAfter);
    retryAfter = Math.min(retryAfter * 2, RETRY_MILLISECONDS.last);
  };
  const run = async () => {
    asked += 1;
    clearTimeout(retry);
    if (running) return;
    running = true;
    view.busy(true);
    for (let done = 0; done !== asked && !signal.aborted; ) {
      const taken = asked;
      await sleep(TYPING_PAUSE_MILLISECONDS);
      if (taken !== asked) continue;
      done = taken;
      try {
        const trial = await runOnce(draft, given.events(), given.hasTarget());
        retryAfter = RETRY_MILLISECONDS.first;
        if (taken === asked) view.ran(trial);
      } catch (error) {
        if (taken === asked) failed(error);
      }
    }
    running = false;
    view.busy(false);
  };
  return run;
}

/** The error of a dry run or a plan, with a path that starts at the rule. @param {unknown} error */
export function refusalOf(error) {
  if (error instanceof Refusal) return error;
  const path = error instanceof ApiError ? (error.field ?? "") : "";
  const rule = /^rules\.[a-z0-9-]+\./;
  return new Refusal(path.replace(rule, ""), messageOf(error).replace(rule, ""));
}
