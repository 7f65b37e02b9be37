// Events that could not be delivered, to replay or to purge.

import { jsonBlock, logs } from "../ui/code.js";
import { fill, h } from "../ui/dom.js";
import { ago, count, number, objectName, words } from "../ui/format.js";
import { icon } from "../ui/icons.js";
import { paged } from "../ui/paged.js";
import { badge, button, empty, header, notice, opening, table } from "../ui/parts.js";
import { keepCurrent, redraw } from "../ui/poll.js";
import { addressWith, searchForm } from "../ui/search.js";
import { tryInWorkbench } from "../workbench/input.js";
import { bulkActions, letterActions, ruleObstacle } from "./dead-letter-actions.js";

const MOST_GROUPS = 8;
const POLL_MILLISECONDS = 5000;
const FILTERS = /** @type {const} */ ([
  ["rule", "Rule"],
  ["target", "Target"],
  ["reason_code", "Reason"],
]);

/** @param {Place} place @param {Api.DeadLetter} letter */
function details(place, letter) {
  const { rule, body } = letter;
  const obstacle = h("div");
  /** @param {string | null} state */
  const warn = (state) =>
    fill(obstacle, state && notice("warn", `The rule ${rule} is ${state}, so a replay skips this.`));
  // The notice is only a help, and a replay reports the same.
  if (rule) ruleObstacle(place, rule).then(warn, () => null);
  return [
    notice("bad", letter.reason),
    obstacle,
    letter.superseded && notice("info", "The object has had a later event, so a replay skips this one."),
    logs(letter.logs),
    body && h("details", {}, h("summary", {}, "Envelope"), jsonBlock(body)),
    h(
      "div",
      { class: "row tight" },
      rule && body && button([icon("flask"), "Fix in the workbench"], () => tryInWorkbench(place, rule, body)),
      place.canWrite && letterActions(place, letter),
    ),
  ];
}

/** @param {Place} place @param {Api.DeadLetter} letter @param {number} index */
function entry(place, letter, index) {
  const { event, rule, target } = letter;
  const isLost = letter.reason_code === "damaged" && !rule;
  const summary = [
    event ? objectName(event) : h("span", { class: "object muted" }, isLost ? "unreadable" : "withheld"),
    h("small", { class: "kind" }, `${rule ?? "an unknown rule"} → ${target}`),
    badge("dead_letter", words(letter.reason_code)),
    h("small", { class: "when" }, ago(letter.failed_at)),
  ];
  return opening(summary, () => details(place, letter), index === 0);
}

/** The search offers only what some dead letter has, so it cannot be mistyped. @param {Api.DeadLetterCount[]} groups */
function filters(groups) {
  return FILTERS.map(([name, label]) => {
    const values = [...new Set(groups.flatMap((group) => group[name] ?? []))].sort();
    /** @type {[string, string][]} */
    const options = values.map((value) => [value, words(value)]);
    return { name, label, options: [/** @type {[string, string]} */ (["", "any"]), ...options] };
  });
}

/** @param {Api.DeadLetterCount[]} groups */
function countsTable(groups) {
  const largest = groups.toSorted((one, other) => other.count - one.count).slice(0, MOST_GROUPS);
  const rows = largest.map(({ rule, target, reason_code, count }) => [
    rule ? h("a", { class: "name", href: addressWith({ rule, target, reason_code }) }, rule) : "an unknown rule",
    target,
    words(reason_code),
    number(count),
  ]);
  const note = `These are the ${MOST_GROUPS} largest of ${number(groups.length)} groups. The search finds the others.`;
  return [table(["Rule", "Target", "Reason", "Count"], rows), groups.length > MOST_GROUPS && h("small", {}, note)];
}

/** The list stays as it is, so that the buttons act on what was read. This notice says when the server's list has changed.
 * @param {Place} place @param {Query} query @param {Api.DeadLetterSummary} shown
 */
function changes(place, query, shown) {
  const node = h("div", { role: "status" });
  const check = async () => {
    /** @type {Api.DeadLetterSummary} */
    const { total, last_id } = await place.api.get("dead-letters/summary", query);
    const text = `This list is out of date. It has ${number(shown.total)}, and the server now has ${count(total, "dead letter")}.`;
    const differs = total !== shown.total || last_id !== shown.last_id;
    if (differs && shown.total === 0) place.refresh();
    else redraw(node, differs && notice("info", h("span", {}, text), button("Refresh", place.refresh)));
  };
  return [node, keepCurrent(place, POLL_MILLISECONDS, check)];
}

/** @param {number} others how many the search leaves out */
function nothing(others) {
  if (others > 0)
    return empty(
      "search",
      "No dead letter matches this search",
      `The search leaves out ${count(others, "dead letter")}.`,
    );
  return empty(
    "check",
    "No dead letters",
    "There is nothing to do. An event that cannot be delivered waits here, with the reason.",
  );
}

/** The page of the one dead letter that an event's timeline links to. @param {Place} place @param {number} id */
async function oneLetterPage(place, id) {
  /** @type {Api.DeadLetter | null} */
  const letter = await place.api.find(`dead-letters/${id}`);
  const all = h("a", { class: "button", href: place.link("dead-letters") }, "All dead letters");
  const gone = empty("search", "This dead letter is gone", "It has been replayed, purged or pushed out by newer ones.");
  return [
    header(`Dead letter ${id}`, null, all),
    letter ? h("div", { class: "entries" }, entry(place, letter, 0)) : gone,
  ];
}

/** @param {Place} place */
export async function deadLettersPage(place) {
  const letter = place.query.get("letter") ?? "";
  if (/^\d+$/.test(letter)) return oneLetterPage(place, Number(letter));
  /** @type {Api.DeadLetterSummary} */
  const all = await place.api.get("dead-letters/summary");
  const search = searchForm(place, filters(all.items));
  const { query, isNarrowed } = search;
  /** @type {Api.DeadLetterSummary} */
  const summary = isNarrowed ? await place.api.get("dead-letters/summary", query) : all;
  /** @param {Api.DeadLetter} letter @param {number} index */
  const show = (letter, index) => entry(place, letter, index);
  const found = await paged(place, "dead-letters", query, show, ({ id }) => id);

  // The buttons act on the list, so they are hidden while the form has a search that is not applied yet.
  const buttons = h("div", { class: "row" }, place.canWrite && bulkActions(place, query, summary));
  const unsearched = h("small", { hidden: true }, "Press Search to apply the new choice.");
  search.node.addEventListener("change", () => {
    buttons.hidden = search.isEdited();
    unsearched.hidden = !search.isEdited();
  });
  const total = count(all.total, "dead letter");
  const tally = h("h2", { class: "grow" }, isNarrowed ? `${number(summary.total)} of ${total}` : total);
  return [
    header(
      "Dead letters",
      "Events that a filter failed on, or that a target refused. Fix the cause, then replay them.",
    ),
    changes(place, query, summary),
    found.evicted > 0 &&
      notice("warn", `${count(found.evicted, "dead letter")} had to go, to stay within dead_letter_bytes.`),
    all.total > 0 && search.node,
    summary.total === 0
      ? nothing(all.total)
      : [h("div", { class: "row bulk" }, tally, unsearched, buttons), countsTable(summary.items), found.node],
  ];
}
