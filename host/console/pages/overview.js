// A tenant's first page: what to do first, and then how things stand.

import { usable } from "../api.js";
import { h } from "../ui/dom.js";
import { count, number } from "../ui/format.js";
import { icon } from "../ui/icons.js";
import { badge, card, header, notice } from "../ui/parts.js";
import { traceEntry } from "./timeline.js";
import { usageCharts, usageSince } from "./usage.js";

/** The page asks for the status of only so many. */
const MAX_TARGETS = 12;

/** @param {Place} place @param {boolean[]} done */
function firstSteps(place, done) {
  /** @type {[string, string, string, string][]} */
  const steps = [
    ["Add a source", "The store, or script, that posts your buckets’ events.", "sources", "Go to sources"],
    ["Add a target", "The webhook, queue or database that gets them.", "targets", "Go to targets"],
    ["Write a rule", "Choose events, reshape them, and see the result as you type.", "workbench", "Open the workbench"],
    ["Send an event", "Upload an object, or post an event from a native source.", "sources", "See how"],
  ];
  const items = steps.map(([title, about, path, label], index) =>
    h(
      "li",
      { class: done[index] && "done" },
      h("span", { class: "step" }, done[index] ? icon("check") : index + 1),
      h("div", {}, h("h3", {}, title), h("p", { class: "muted" }, about)),
      done[index]
        ? badge("done")
        : h("a", { class: index === done.indexOf(false) ? "button primary" : "button", href: place.link(path) }, label),
    ),
  );
  return card("Four steps to a first delivery", null, h("ol", { class: "steps" }, items));
}

/** @param {Place} place @param {Api.Target[]} targets */
async function targetStates(place, targets) {
  const rows = targets.slice(0, MAX_TARGETS).map(async ({ name, kind }) => {
    /** @type {Api.TargetStatus} */
    const { state, backlog } = await place.api.get(`targets/${name}/status`);
    return h(
      "li",
      {},
      h("strong", {}, name),
      h("small", {}, kind),
      h("small", { class: "end" }, backlog > 0 && `${number(backlog)} waiting`),
      badge(state),
    );
  });
  const all = h("a", { href: place.link("targets") }, "All targets");
  return card("Targets", all, h("ul", { class: "list" }, await Promise.all(rows)));
}

/** @param {Place} place */
export async function overviewPage(place) {
  const { api } = place;
  /** @type {[Page<Api.Source>, Api.Shared, Api.Target[], Page<Api.Rule>, Page<Api.Trace>, Page<Api.DeadLetter>, Api.Usage[]]} */
  const [sources, shared, targets, rules, events, letters, usage] = await Promise.all([
    api.get("sources", { limit: 1 }),
    api.get("shared"),
    usable(place, "targets"),
    api.get("rules", { limit: 1 }),
    api.get("events", { limit: 6 }),
    api.get("dead-letters", { limit: 20 }),
    usageSince(place, 24),
  ]);
  const hasEvents = events.items.length > 0 || usage.length > 0;
  const done = [
    sources.items.length + shared.buckets.length > 0,
    targets.length > 0,
    rules.items.length > 0,
    hasEvents,
  ];
  const dead = h(
    "a",
    { href: place.link("dead-letters") },
    letters.next && "More than ",
    count(letters.items.length, "dead letter"),
  );
  const latest = h(
    "div",
    { class: "entries" },
    events.items.map((trace) => traceEntry(place, trace)),
  );
  return [
    header(
      "Overview",
      hasEvents ? "The last 24 hours." : "Events come from sources, pass your rules, and go to targets.",
    ),
    letters.items.length > 0 && notice("warn", h("span", {}, dead, " to mend or purge.")),
    done.includes(false) && firstSteps(place, done),
    hasEvents && usageCharts(usage, 24),
    hasEvents &&
      h(
        "div",
        { class: "columns" },
        card("Latest events", h("a", { href: place.link("events") }, "All events"), latest),
        targets.length > 0 && (await targetStates(place, targets)),
      ),
  ];
}
