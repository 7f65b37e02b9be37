// Search of the journal.

import { hasStatus } from "../api.js";
import { h } from "../ui/dom.js";
import { dateTime, localZone, words } from "../ui/format.js";
import { paged } from "../ui/paged.js";
import { button, empty, header, messageOf, notice } from "../ui/parts.js";
import { searchForm } from "../ui/search.js";
import { askToErase } from "./erase.js";
import { traceEntry } from "./timeline.js";

/** @type {Api.TraceOutcome[]} */
const OUTCOMES = ["delivered", "pending", "dead_letter", "dropped", "purged", "shed", "no_match", "duplicate"];

/** @type {import("../ui/form.js").Field[]} */
const FILTERS = [
  { name: "contains", label: "Object key", placeholder: "any part, or *.pdf" },
  { name: "bucket", label: "Bucket", placeholder: "any" },
  { name: "prefix", label: "Key starts with", placeholder: "reports/2026/" },
  { name: "key", label: "Whole key" },
  { name: "rule", label: "Matched by rule", placeholder: "any" },
  {
    name: "outcome",
    label: "Outcome",
    options: [["", "any"], ...OUTCOMES.map((code) => /** @type {[string, string]} */ ([code, words(code)]))],
  },
  { name: "since", label: "Since", type: "time" },
  { name: "until", label: "Until", type: "time" },
];

/** @param {Place} place @param {Query} query */
function find(place, query) {
  const namesObject = Boolean(query.key || query.contains);
  /** @param {Api.Trace} trace @param {number} index */
  const show = (trace, index) => traceEntry(place, trace, { open: namesObject && index === 0 });
  return paged(place, "events", query, show, ({ id }) => id);
}

/** The list does not follow the server, so it says how old it is. @param {Place} place */
function asOf(place) {
  const text = h(
    "small",
    {},
    "Newest first, as of ",
    dateTime(new Date().toISOString()),
    `. Times are in ${localZone()}.`,
  );
  return h("div", { class: "row" }, text, button("Refresh", place.refresh, "quiet"));
}

/** @param {Place} place */
async function invalidRecordsPage(place) {
  const found = await find(place, {});
  const advice = "If a store posts something that cannot be read, it shows here with the reason.";
  return [
    header("Invalid records", "What shared sources posted that is no event, and so belongs to no tenant."),
    asOf(place),
    found.isEmpty ? empty("check", "No invalid records", advice) : found.node,
  ];
}

/** @param {Place} place @param {{query: Query, isNarrowed: boolean}} search */
async function results(place, { query, isNarrowed }) {
  try {
    const found = await find(place, query);
    if (!found.isEmpty) return [asOf(place), found.node];
  } catch (error) {
    // The form stays, so that a search that the server refuses can be corrected.
    if (hasStatus(error, 400, 422)) return notice("bad", messageOf(error));
    throw error;
  }
  if (isNarrowed) {
    return empty("search", "No event matches", "Try a shorter part of the key. The journal keeps only recent events.");
  }
  const setUp = h("a", { class: "button", href: place.link("sources") }, "Set up a source");
  return empty(
    "search",
    "No events yet",
    "Once a source posts, each event shows here with what every rule did.",
    setUp,
  );
}

/** @param {Place} place */
export async function eventsPage(place) {
  if (!place.tenant) return invalidRecordsPage(place);
  const search = searchForm(place, FILTERS);
  return [
    header(
      "Events",
      "Whether an event came, which rules took it, and what each attempt met.",
      place.canWrite && button("Erase objects", () => askToErase(place, search.query)),
    ),
    search.node,
    await results(place, search),
  ];
}
