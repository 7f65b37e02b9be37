// Replays or purges dead letters. An action on many names them first, and leaves those that came later alone.

import { ask } from "../ui/dialog.js";
import { h } from "../ui/dom.js";
import { count, number, objectName, words } from "../ui/format.js";
import { button, notice, toast } from "../ui/parts.js";
import { reportReplay } from "./replayed.js";

const MOST_NAMED = 12;

/** @param {Place} place @param {JsonObject} selection */
export async function replayDeadLetters(place, selection) {
  reportReplay(await place.api.post("dead-letters/replay", selection));
}

/** @param {Place} place @param {JsonObject} selection */
async function replay(place, selection) {
  await replayDeadLetters(place, selection);
  place.refresh();
}

/** @param {Place} place @param {JsonObject} selection */
async function purge(place, selection) {
  /** @type {{purged: number}} */
  const { purged } = await place.api.post("dead-letters/purge", selection);
  if (purged > 0) toast(`Purged ${count(purged, "dead letter")}.`);
  else toast("Nothing was purged, because someone has replayed or purged it since this page was loaded.", "bad");
  place.refresh();
}

/** Why a replay would skip a rule's dead letters, if it would. @param {Place} place @param {string} rule */
export async function ruleObstacle({ api }, rule) {
  /** @type {Api.Rule | null} */
  const found = await api.find(`rules/${rule}`);
  if (!found) return "deleted";
  return found.enabled ? null : "disabled";
}

/** @param {Api.DeadLetterCount[]} groups */
function named(groups) {
  const rest = groups.slice(MOST_NAMED);
  const others = rest.reduce((sum, group) => sum + group.count, 0);
  const items = groups
    .slice(0, MOST_NAMED)
    .map(({ rule, target, reason_code, count }) =>
      h(
        "li",
        {},
        `${number(count)} of `,
        h("strong", {}, rule ?? "an unknown rule"),
        ` for ${target} (${words(reason_code)})`,
      ),
    );
  const more = others > 0 && h("li", {}, `${number(others)} in ${count(rest.length, "smaller group")}`);
  return h("ul", { class: "named" }, items, more);
}

/** @param {Place} place @param {Api.DeadLetterCount[]} groups */
async function skipWarnings(place, groups) {
  const rules = new Set(groups.slice(0, MOST_NAMED).flatMap(({ rule }) => (rule ? [rule] : [])));
  const warnings = [...rules].map(async (rule) => {
    const obstacle = await ruleObstacle(place, rule);
    return obstacle && notice("warn", `The rule ${rule} is ${obstacle}, so its dead letters are skipped.`);
  });
  return Promise.all(warnings);
}

/** @param {Place} place @param {JsonObject} search @param {Api.DeadLetterSummary} summary what the page shows */
export function bulkActions(place, search, { total, last_id, items }) {
  const selection = { ...search, until_id: last_id };
  const groups = items.toSorted((one, other) => other.count - one.count);
  const letters = count(total, "dead letter");
  const askToReplay = async () => {
    const about = "They go through their rules as those are now. A dead letter stays if its rule no longer matches it.";
    const body = [named(groups), await skipWarnings(place, groups), h("p", {}, about)];
    ask({ title: `Replay ${letters}?`, body, verb: "Replay", run: () => replay(place, selection) });
  };
  const askToPurge = () => {
    const body = [named(groups), h("p", {}, "They are never delivered. Dead letters that came after this list stay.")];
    ask({ title: `Purge ${letters}?`, body, verb: "Purge", danger: true, run: () => purge(place, selection) });
  };
  return [button("Replay all", askToReplay, "primary"), button("Purge all", askToPurge)];
}

/** @param {Place} place @param {Api.DeadLetter} letter */
export function letterActions(place, { id, event, target }) {
  const selection = { ids: [id] };
  const body = [event && h("p", {}, objectName(event)), h("p", {}, `It is never delivered to ${target}.`)];
  const askToPurge = () =>
    ask({ title: "Purge this dead letter?", body, verb: "Purge", danger: true, run: () => purge(place, selection) });
  return [button("Replay", () => replay(place, selection)), button("Purge", askToPurge)];
}
