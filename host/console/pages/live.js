// The live tail.

import { jsonBlock } from "../ui/code.js";
import { fill, h } from "../ui/dom.js";
import { bytes, clock, count, eventName, objectName } from "../ui/format.js";
import { badge, button, empty, header, notice, opening } from "../ui/parts.js";
import { redraw } from "../ui/poll.js";
import { keepPosition } from "../ui/position.js";
import { searchForm } from "../ui/search.js";
import { listen } from "./listen.js";

const MAX_LINES = 200;
const TONES = { listening: "active", connecting: "retry", paused: "paused", stopped: "error" };

/** @type {import("../ui/form.js").Field[]} */
const FILTER = [
  { name: "bucket", label: "Bucket", placeholder: "any" },
  { name: "prefix", label: "Prefix" },
  { name: "suffix", label: "Suffix" },
  { name: "events", label: "Events", placeholder: "any, or put, delete" },
];

/** @typedef {{filter: string, cursor: string, lines: Api.ListenLine[], seen: number, gaps: number, isPaused: boolean}} Tail */

/** The latest tail. It outlasts a visit to another page, and then continues from its cursor. @type {Tail | null} */
let kept = null;
addEventListener("signedout", () => {
  kept = null;
});

/** @param {Place} place @param {Query} query */
function tailFor({ tenant }, query) {
  const filter = JSON.stringify([tenant, query]);
  if (kept?.filter !== filter) kept = { filter, cursor: "now", lines: [], seen: 0, gaps: 0, isPaused: false };
  return kept;
}

/** @param {Place} place @param {Api.ListenLine} line */
function entry(place, { Records }) {
  const record = Records?.[0];
  if (!record) return notice("warn", "Events were missed here.");
  const event = { bucket: record.s3.bucket.name, key: record.s3.object.key };
  const { size } = record.s3.object;
  const summary = [
    objectName(event),
    h("small", {}, typeof size === "number" && bytes(size)),
    h("small", { class: "kind" }, eventName(record.eventName)),
    h("small", { class: "when" }, record.eventTime && clock(record.eventTime)),
  ];
  return opening(summary, () => [
    jsonBlock(JSON.stringify(record)),
    h("a", { href: place.link("events", event) }, "Show this object’s timeline"),
  ]);
}

/** This warning stays when later events push the gap's own line out of the list. @param {number} gaps */
function gapWarning(gaps) {
  const times = gaps === 1 ? "" : ` ${gaps} times`;
  return (
    gaps > 0 && notice("warn", `Events were missed${times}: they left the journal before this page had read them.`)
  );
}

/** @param {Place} place */
export async function livePage(place) {
  const search = searchForm(place, FILTER, "Apply");
  const events = search.query.events?.split(/[\s,]+/).filter(Boolean) ?? [];
  const query = { ...search.query, events: events.length > 0 ? events : "any" };
  const tail = tailFor(place, query);
  const state = h("span", { role: "status" });
  const tally = h("small");
  const problem = h("div", { role: "alert" });
  const missed = h("div", { role: "alert" });
  const list = h("div", { class: "entries live" });
  const waiting = empty(
    "pulse",
    "Waiting for events",
    "Upload an object, or post an event from a source. It shows here as it arrives, whether or not a rule takes it.",
  );
  let running = new AbortController();

  /** @param {Api.ListenLine[]} lines */
  const draw = (lines) => {
    for (const line of lines) list.prepend(entry(place, line));
    while (list.childElementCount > MAX_LINES) list.lastElementChild?.remove();
    const { seen, gaps } = tail;
    fill(tally, seen > 0 && count(seen, "event"), seen > MAX_LINES && `, the last ${MAX_LINES} shown`);
    redraw(missed, gapWarning(gaps));
    waiting.hidden = list.hasChildNodes();
  };
  /** @type {import("./listen.js").View} */
  const view = {
    state(code, reason) {
      redraw(state, badge(TONES[code], code));
      redraw(problem, reason && notice("bad", reason));
    },
    heard(lines) {
      const shown = lines.filter(({ Records, Gap }) => Records || Gap);
      tail.seen += shown.filter(({ Records }) => Records).length;
      tail.gaps += shown.filter(({ Gap }) => Gap).length;
      tail.lines = [...tail.lines, ...shown].slice(-MAX_LINES);
      draw(shown.slice(-MAX_LINES));
    },
  };
  /** @param {boolean} isPaused */
  const setPaused = (isPaused) => {
    tail.isPaused = isPaused;
    running.abort();
    running = new AbortController();
    toggle.textContent = isPaused ? "Resume" : "Pause";
    view.state(isPaused ? "paused" : "connecting");
    if (!isPaused) listen(place.api, query, tail, AbortSignal.any([running.signal, place.signal]), view);
  };
  const toggle = button("Pause", () => setPaused(!tail.isPaused));
  const clear = () => {
    Object.assign(tail, { lines: [], seen: 0, gaps: 0 });
    fill(list);
    draw([]);
  };

  draw(tail.lines);
  keepPosition(place, "live", list);
  setPaused(tail.isPaused);
  const about = "Events as they arrive. After a pause, the list continues where it stopped.";
  return [
    header("Live tail", about, tally, state, toggle, button("Clear", clear)),
    search.node,
    problem,
    missed,
    waiting,
    list,
  ];
}
