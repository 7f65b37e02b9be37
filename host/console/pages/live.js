// The live tail.

import { jsonBlock } from "../ui/code.js";
import { fill, h } from "../ui/dom.js";
import { fields } from "../ui/form.js";
import { bytes, clock, count, eventName, objectName } from "../ui/format.js";
import { badge, button, empty, header, notice, opening } from "../ui/parts.js";
import { listen } from "./listen.js";

const MAX_LINES = 200;
/** The listen call would otherwise give only creations and removals. */
const EVERY_FAMILY = ["put", "delete", "get", "replica", "ilm", "scanner", "bucket-creation", "bucket-removal"];

/** @param {Place} place @param {Api.ListenLine} line */
function entry(place, { Records, Gap }) {
  const record = Records?.[0];
  if (!record) return Gap ? notice("warn", "Events were missed here.") : "";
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

/** @param {Place} place */
export async function livePage(place) {
  const form = fields([
    { name: "bucket", label: "Bucket", placeholder: "any" },
    { name: "prefix", label: "Prefix" },
    { name: "suffix", label: "Suffix" },
    { name: "events", label: "Events", type: "list", placeholder: "any, or put, delete" },
  ]);
  const [state, tally, problem] = [h("span", { role: "status" }), h("small"), h("div", { role: "alert" })];
  const list = h("div", { class: "entries live" });
  const waiting = empty(
    "pulse",
    "Waiting for events",
    "Upload an object, or post an event from a source. It shows here as it arrives, whether or not a rule takes it.",
  );
  const position = { cursor: "now" };
  let running = new AbortController();
  let seen = 0;

  /** @type {Parameters<typeof listen>[4]} */
  const view = {
    state(code, reason) {
      if (state.textContent !== code) fill(state, badge(code === "listening" ? "active" : "paused", code));
      fill(problem, reason && notice("bad", reason));
    },
    heard(lines) {
      const shown = lines.filter(({ Records, Gap }) => Records || Gap);
      seen += shown.filter(({ Records }) => Records).length;
      for (const line of shown.slice(-MAX_LINES)) list.prepend(entry(place, line));
      while (list.childElementCount > MAX_LINES) list.lastElementChild?.remove();
      fill(tally, seen > 0 && count(seen, "event"), seen > MAX_LINES && `, the last ${MAX_LINES} shown`);
      waiting.hidden = list.hasChildNodes();
    },
  };
  const start = () => {
    running.abort();
    running = new AbortController();
    toggle.textContent = "Pause";
    view.state("connecting");
    const query = /** @type {Query} */ (form.into());
    listen(
      place.api,
      { ...query, events: query.events ?? EVERY_FAMILY },
      position,
      AbortSignal.any([running.signal, place.signal]),
      view,
    );
  };
  const toggle = button("Pause", () => {
    if (running.signal.aborted) return start();
    running.abort();
    toggle.textContent = "Resume";
    view.state("paused");
  });
  const clear = () => {
    seen = 0;
    fill(list);
    view.heard([]);
  };
  /** @param {Event} event */
  const onsubmit = (event) => {
    event.preventDefault();
    clear();
    start();
  };
  start();
  return [
    header("Live tail", "Events as they arrive. A pause misses none.", tally, state, toggle, button("Clear", clear)),
    h("form", { class: "toolbar", onsubmit }, form.node, h("button", { type: "submit" }, "Apply")),
    problem,
    waiting,
    list,
  ];
}
