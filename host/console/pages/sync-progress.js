// The latest sync into a target, on the target's card.

import { fill, h } from "../ui/dom.js";
import { ago, number, objectName } from "../ui/format.js";
import { badge, button, facts, messageOf, notice } from "../ui/parts.js";
import { redraw } from "../ui/poll.js";

/** While no sync runs, a card looks this often for one that someone else has started. */
const IDLE_MILLISECONDS = 10_000;
/** A sync that succeeded longer ago than this starts out folded. */
const RECENT_MILLISECONDS = 3_600_000;

const BADGES = { running: "pending", done: "done", failed: "fail" };

/** @param {Api.SyncStatus} sync */
function heading({ state, check, prune, started_at, ended_at }) {
  const what = ["Sync", prune && " with prune", check && ", count only"];
  return [what, " ", badge(BADGES[state], state), " ", ended_at ? ago(ended_at) : ["started ", ago(started_at)]];
}

/** @param {Api.SyncStatus} sync */
function figures({ source, bucket, prefix, prune, check, listed, queued, removed, unidentified }) {
  /** @type {[string, Child][]} */
  const pairs = [
    ["Listed", number(listed)],
    [check ? "Would queue" : "Queued", number(queued)],
  ];
  if (prune) pairs.push([check ? "Would remove" : "Removed", number(removed)], ["Unidentified", number(unidentified)]);
  return [h("div", {}, objectName({ bucket, key: prefix }), " ", h("small", {}, `from ${source}`)), facts(pairs)];
}

/** @param {Api.SyncStatus} sync */
function remarks({ waiting, error, unidentified }) {
  const left = "An unidentified entry does not say which object it belongs to, so a prune leaves it.";
  return [
    waiting && notice("info", h("span", {}, "It is waiting for ", h("bdi", {}, waiting), ".")),
    error && notice("bad", h("span", {}, "The sync did not finish: ", h("bdi", {}, error))),
    unidentified > 0 && notice("warn", left),
  ];
}

/** @param {Api.SyncStatus} sync */
const isOldSuccess = ({ state, ended_at }) =>
  state === "done" && Date.now() - Date.parse(ended_at ?? "") > RECENT_MILLISECONDS;

/** @param {Place} place @param {string} name the target's */
export function syncProgress(place, name) {
  const path = `targets/${name}/sync`;
  const summary = h("summary");
  const numbers = h("div", { class: "stack tight" });
  const messages = h("div", { class: "stack tight", role: "status" });
  const problem = h("div");
  const cancel = button("Cancel sync", async () => {
    // Another sync may have taken the place of the one that the card shows.
    await place.api.readUnchanged(path, { started_at: shown?.started_at }).finally(read);
    await place.api.call("DELETE", path);
    await read();
    summary.focus();
  });
  const actions = h("div", {}, place.canWrite && cancel);
  const body = h("div", { class: "stack" }, numbers, messages, actions);
  const details = h("details", { class: "boxed", hidden: true }, summary, body);
  /** @type {Api.SyncStatus | null} */
  let shown = null;
  let shownAt = Number.NEGATIVE_INFINITY;
  let isInView = false;

  /** @param {Api.SyncStatus | null} sync @param {number} askedAt by `performance.now()` */
  const show = (sync, askedAt = performance.now()) => {
    // A slow poll must not undo what a later action has shown.
    if (askedAt < shownAt) return;
    const before = shown;
    shown = sync;
    shownAt = askedAt;
    fill(problem);
    details.hidden = sync === null;
    if (!sync) return;
    if (sync.started_at !== before?.started_at || sync.error !== before.error) details.open = !isOldSuccess(sync);
    redraw(summary, heading(sync));
    redraw(numbers, figures(sync));
    redraw(messages, remarks(sync));
    actions.hidden = sync.state !== "running";
  };
  const read = async () => {
    const askedAt = performance.now();
    try {
      show(await place.api.find(path), askedAt);
    } catch (error) {
      redraw(problem, notice("warn", `The state of this target’s sync cannot be read. ${messageOf(error)}`));
    }
  };
  let isPolling = false;
  const refresh = async () => {
    const isDue = shown?.state === "running" || performance.now() - shownAt > IDLE_MILLISECONDS;
    if (!isInView || !isDue || isPolling) return;
    isPolling = true;
    await read();
    isPolling = false;
  };
  return {
    node: [problem, details],
    show,
    refresh,
    /** Each target's sync takes a call of its own, so only the cards in view ask. @param {Element} card */
    follow(card) {
      const observer = new IntersectionObserver((entries) => {
        isInView = entries.at(-1)?.isIntersecting === true;
        refresh();
      });
      observer.observe(card);
      place.signal.addEventListener("abort", () => observer.disconnect());
    },
  };
}
