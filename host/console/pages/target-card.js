// One target: its state, its figures and its trouble.

import { fill, h } from "../ui/dom.js";
import { ago, bytes, duration, number } from "../ui/format.js";
import { badge, card, facts, notice, someOf, tag } from "../ui/parts.js";
import { redraw } from "../ui/poll.js";
import { inSentence, storedFields } from "./stored-secrets.js";
import { syncProgress } from "./sync-progress.js";
import { targetActions } from "./target-actions.js";
import { grantsLine } from "./target-grants.js";
import { COMMON, KINDS } from "./target-kinds.js";
import { queueHelp } from "./target-queue.js";
import { holdText, stateBadge, troubleText } from "./target-state.js";
import { throughput } from "./throughput.js";

const MOST_SECRETS = 6;

/**
 * @typedef {{name: string, target: Api.Target, status: Api.TargetStatus, askedAt: number}} Watched
 * `askedAt` is when the calls for it began, by `performance.now()`
 */

/** @param {Place} place @param {Api.Target} target */
function settings(place, target) {
  const stored = storedFields([...KINDS[target.kind], ...COMMON], target);
  const secrets = stored.map(({ label }) => inSentence(label));
  return [
    h("div", { class: "row tight" }, tag(target.kind), h("code", { class: "muted" }, target.url_display)),
    target.queue_url && queueHelp(target.queue_url),
    stored.some(({ name }) => name !== "url") && h("small", {}, "Stored secrets: ", someOf(secrets, MOST_SECRETS), "."),
    !place.tenant && grantsLine(place, target.tenants ?? []),
  ];
}

/** @param {Place} place @param {Watched} watched */
function figures(place, { name, status }) {
  const { rate, chart } = throughput(`${place.tenant}/${name}`, status.delivered);
  const backlog = [number(status.backlog), status.backlog > 0 && h("small", {}, ` (${bytes(status.backlog_bytes)})`)];
  const letters = number(status.dead_letters);
  const link = place.tenant && status.dead_letters > 0 && place.link("dead-letters", { target: name });
  const pairs = facts([
    ["Backlog", backlog],
    ["Oldest", status.oldest_age_seconds == null ? "–" : duration(status.oldest_age_seconds)],
    ["Failing", number(status.failing)],
    [
      "Dead letters",
      link ? h("a", { href: link, "aria-label": `${letters} dead letters of ${name}` }, letters) : letters,
    ],
    ["Shed", number(status.shed)],
    ["Sending", rate],
  ]);
  return { pairs, chart };
}

/** @param {Api.TargetStatus} status */
function troubles(status) {
  const { last_error, last_error_at } = status;
  const hold = holdText(status);
  const text = troubleText(status);
  const when = last_error_at && h("small", {}, ago(last_error_at));
  return [hold && notice("warn", hold), text && notice("bad", h("span", {}, text), last_error && when)];
}

/** @param {Place} place @param {Watched} first @returns {import("../ui/cards.js").Card<Watched>} */
export function targetCard(place, first) {
  const { name } = first;
  const state = h("span");
  const about = h("div", { class: "stack tight" });
  const numbers = h("div");
  const drawing = h("div");
  const trouble = h("div", { class: "stack tight grow" });
  const sync = syncProgress(place, name);
  let latest = first;
  let shownSettings = "";

  /** @param {Watched} watched */
  const show = (watched) => {
    // A slow poll must not undo what a later action has shown.
    if (watched.askedAt < latest.askedAt) return;
    latest = watched;
    const { pairs, chart } = figures(place, watched);
    const text = JSON.stringify(watched.target);
    if (text !== shownSettings) fill(about, settings(place, watched.target));
    shownSettings = text;
    redraw(state, stateBadge(watched.status));
    redraw(numbers, pairs);
    fill(drawing, chart);
    redraw(trouble, troubles(watched.status));
    actions.show(watched);
    sync.refresh();
  };
  const update = async () => {
    const askedAt = performance.now();
    const isOwn = !name.startsWith("shared:");
    /** @type {[Api.Target, Api.TargetStatus]} */
    const [target, status] = await Promise.all([
      isOwn ? place.api.get(`targets/${name}`) : latest.target,
      place.api.get(`targets/${name}/status`),
    ]);
    show({ name, target, status, askedAt });
    return latest;
  };
  const actions = targetActions(place, first, update, sync.show);
  const node = card(name, state, about, numbers, drawing, trouble, sync.node, actions.node);
  node.ariaLabel = name;
  // Only a tenant can sync.
  if (place.tenant) sync.follow(node);
  return { node, show, doubt: () => redraw(state, badge("unknown")) };
}
