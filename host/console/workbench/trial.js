// Runs the draft again after each edit, one dry run at a time.

import { ApiError } from "../api.js";
import { messageOf } from "../ui/parts.js";
import { sleep } from "../ui/poll.js";

const PAUSE_IN_TYPING = 120;

/** `field` starts at the rule, as in `filters[0].params`. @typedef {{field: string, message: string}} Refusal */
/** @typedef {{results: Api.EventResult[], changes: Api.EventChange[], milliseconds: number}} Trial */

/**
 * @param {import("./draft.js").Draft} draft
 * @param {() => JsonObject} input the events' part of the request
 * @param {{busy(busy: boolean): void, ran(trial: Trial): void, refused(refusal: Refusal): void}} view
 * @returns {() => Promise<void>} asks for a run
 */
export function trials(draft, input, view) {
  const { api, signal, caller } = draft.place;
  let asked = 0;
  let running = false;

  const once = async () => {
    for (const [filter, message] of draft.unreadable) {
      throw new ApiError(0, message, `filters[${draft.rule.filters.indexOf(filter)}]`);
    }
    const mayRead = caller.role !== "test";
    const body = { ...input(), ...draft.request, explain: true, compare: mayRead, isolated: !mayRead };
    const [name, started] = [draft.trialName, performance.now()];
    /** @type {Api.DryRunReport} */
    const { results, comparison } = await (await api.call("POST", "dry-run", { body, signal })).json();
    // A dry run gives a dropped module to other rules too. Saving leaves them on their versions.
    const changes = (comparison?.changes ?? []).filter(({ rule }) => rule === name || draft.uploads.length === 0);
    return { results, changes, milliseconds: performance.now() - started };
  };

  return async () => {
    asked += 1;
    if (running) return;
    running = true;
    view.busy(true);
    for (let done = 0; done !== asked && !signal.aborted; ) {
      const taken = asked;
      await sleep(PAUSE_IN_TYPING);
      if (taken !== asked) continue;
      done = taken;
      try {
        const trial = await once();
        if (taken === asked) view.ran(trial);
      } catch (error) {
        if (taken === asked) view.refused(refusalOf(error));
        if (error instanceof ApiError && [429, 503].includes(error.status)) {
          done = 0;
          await sleep(1000);
        }
      }
    }
    running = false;
    view.busy(false);
  };
}

/** @param {unknown} error @returns {Refusal} */
function refusalOf(error) {
  const path = error instanceof ApiError ? (error.field ?? "") : "";
  const message = messageOf(error).replace(/^rules\.[a-z0-9-]+\./, "");
  return { field: path.replace(/^rules\.[a-z0-9-]+\./, ""), message };
}
