// A tenant's first page: what to do first, and then how things stand.

import { fill, h } from "../ui/dom.js";
import { ago, count } from "../ui/format.js";
import { icon } from "../ui/icons.js";
import { badge, card, header, notice } from "../ui/parts.js";
import { keepCurrent, redraw } from "../ui/poll.js";
import { targetStates, troubles } from "./overview-health.js";
import { traceEntry } from "./timeline.js";
import { hourCharts, usageOfLast24Hours } from "./usage-charts.js";

const POLL_MILLISECONDS = 3000;
/** Usage changes slowly, so it is read at only one poll in so many. */
const POLLS_FOR_USAGE = 10;
/** Further troubles are folded away. */
const TROUBLES_UNFOLDED = 6;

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

/** @param {Place} place */
function troubleList(place) {
  const first = h("div", { class: "stack tight" });
  const rest = h("div", { class: "stack tight" });
  const label = h("summary");
  const folded = h("details", {}, label, rest);
  return {
    node: h("section", { class: "stack tight", "aria-label": "Health" }, first, folded),
    /** @param {Api.TenantHealth} health @param {boolean} mayPraise whether the page may say that all is well */
    show(health, mayPraise) {
      const all = troubles(place, health);
      const praise = mayPraise && health.ok && notice("good", "No target or rule is in trouble.");
      const others = all.slice(TROUBLES_UNFOLDED);
      redraw(first, all.length > 0 ? all.slice(0, TROUBLES_UNFOLDED) : praise);
      redraw(label, count(others.length, "more problem"));
      redraw(rest, others);
      folded.hidden = others.length === 0;
    },
  };
}

/** @param {Place} place */
function latestEvents(place) {
  const list = h("div", { class: "entries" });
  const held = h("small", { hidden: true }, "Not updated while you read an event");
  let shown = "";
  return {
    node: card("Latest events", [held, h("a", { href: place.link("events") }, "All events")], list),
    /** @param {Api.Trace[]} traces */
    show(traces) {
      const text = JSON.stringify(traces);
      const isInUse = list.querySelector("[open], :focus-visible") !== null;
      held.hidden = text === shown || !isInUse;
      if (text === shown || isInUse) return;
      shown = text;
      fill(
        list,
        traces.map((trace) => traceEntry(place, trace, { time: ago })),
      );
    },
  };
}

/** @param {Place} place @returns {Promise<[Api.TenantHealth, Page<Api.Trace>]>} */
const readState = ({ api }) => Promise.all([api.get("health"), api.get("events", { limit: 6 })]);

/** @param {Place} place */
export async function overviewPage(place) {
  const { api } = place;
  /** @type {[Page<Api.Source>, Api.Shared, Page<Api.Rule>, Api.Usage[], [Api.TenantHealth, Page<Api.Trace>]]} */
  const [sources, shared, rules, usage, state] = await Promise.all([
    api.get("sources", { limit: 1 }),
    api.get("shared"),
    api.get("rules", { limit: 1 }),
    usageOfLast24Hours(place),
    readState(place),
  ]);
  let [health, events] = state;
  const hasEvents = events.items.length > 0 || usage.length > 0;
  const hasTargets = health.targets.length > 0;
  const done = [sources.items.length + shared.buckets.length > 0, hasTargets, rules.items.length > 0, hasEvents];
  const problems = troubleList(place);
  const latest = latestEvents(place);
  const targets = h("div");
  const charts = h("div", {}, hourCharts(usage));
  let polls = 0;

  /** @param {boolean} isCurrent */
  const paint = (isCurrent) => {
    problems.show(health, isCurrent && !done.includes(false));
    latest.show(events.items);
    redraw(targets, targetStates(place, health.targets, isCurrent));
  };
  const update = async () => {
    [health, events] = await readState(place);
    if (!hasEvents && events.items.length > 0) place.refresh();
    paint(true);
    polls += 1;
    if (polls % POLLS_FOR_USAGE === 0) redraw(charts, hourCharts(await usageOfLast24Hours(place)));
  };
  paint(true);
  const allTargets = h("a", { href: place.link("targets") }, "All targets");
  return [
    header(
      "Overview",
      hasEvents
        ? "How things stand, and the last 24 hours."
        : "Events come from sources, pass your rules, and go to targets.",
    ),
    keepCurrent(place, POLL_MILLISECONDS, update, () => paint(false)),
    problems.node,
    done.includes(false) && firstSteps(place, done),
    hasEvents && [
      charts,
      h("div", { class: "columns" }, latest.node, hasTargets && card("Targets", allTargets, targets)),
    ],
  ];
}
