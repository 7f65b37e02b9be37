// One source: what it has posted, and what can be done with it.

import { ask, askToDelete } from "../ui/dialog.js";
import { h } from "../ui/dom.js";
import { checkbox } from "../ui/form.js";
import { ago, number } from "../ui/format.js";
import { badge, button, card, facts, iconButton, notice, tag } from "../ui/parts.js";
import { redraw } from "../ui/poll.js";
import { editByKind } from "./kind-form.js";
import { KINDS, MORE, PUSHING_KINDS } from "./source-kinds.js";
import { sendEvent, showSetup } from "./source-setup.js";
import { storeSection } from "./source-store.js";
import { subscriptions } from "./source-subscriptions.js";

/** @typedef {{name: string, source: Api.Source, status: Api.SourceStatus}} Watched */

/** @param {Place} place @param {string | null} name */
export function editSource(place, name) {
  /** @param {Api.SavedSource} source */
  const done = (source) => (name ? place.refresh() : showSetup(place, source));
  return editByKind(place, name, { noun: "source", kinds: KINDS, more: MORE, section: storeSection }, done);
}

/** @param {Place} place @param {Api.Source} source */
function rotate(place, { name, tokens_created_at }) {
  const revoke = checkbox("Revoke the current token at once", false);
  const run = async () => {
    // After someone else's rotation, another would end the token that the store still has.
    await place.api.readUnchanged(`sources/${name}`, { tokens_created_at });
    showSetup(place, await place.api.post(`sources/${name}/tokens`, { revoke_previous: revoke.input.checked }));
  };
  const about = "The current token works until the next rotation, so that the store can be moved over without a gap.";
  const risk = h("small", {}, "If you revoke it, the store’s events are refused until the store has the new token.");
  ask({ title: `New token for ${name}`, body: [h("p", {}, about), revoke.node, risk], verb: "Make token", run });
}

/** @param {string | null | undefined} time */
const instant = (time) => (time ? Date.parse(time) : 0);

/** @param {Watched} watched */
export function sourceState({ source, status }) {
  const lastContact = Math.max(instant(status.last_event_at), instant(status.last_seen_at));
  if (status.last_error && instant(status.last_error_at) >= lastContact) return "failing";
  if (lastContact === 0) return "no events yet";
  // The store last called with a token that is older than every token that still works.
  if (lastContact < instant(source.tokens_created_at.at(-1))) return "needs the new token";
  return status.last_event_at ? "receiving" : "connected";
}

/** @param {Place} place @param {Watched} watched */
function figures(place, watched) {
  const { accepted, invalid, unclaimed, last_event_at, last_seen_at, last_error, last_error_at } = watched.status;
  const state = sourceState(watched);
  /** @type {[string, Child][]} */
  const pairs = [
    ["Accepted", number(accepted)],
    ["Invalid", number(invalid)],
    ["Last event", ago(last_event_at)],
    ["Last contact", ago(last_seen_at ?? last_event_at)],
  ];
  if (!place.tenant) pairs.splice(2, 0, ["Unclaimed", number(unclaimed)]);
  const error = [
    h("span", {}, state === "failing" ? last_error : `An earlier error: ${last_error}`),
    h("small", {}, ago(last_error_at)),
  ];
  return [
    facts(pairs),
    state === "needs the new token" &&
      notice("warn", "The token that the store last used is revoked. Run the set-up steps with the new token."),
    last_error && notice(state === "failing" ? "bad" : "warn", error),
  ];
}

/** @param {Place} place @param {Watched} first @returns {import("../ui/cards.js").Card<Watched>} */
export function sourceCard(place, first) {
  let { source } = first;
  const { name, kind } = source;
  const path = `sources/${name}`;
  const state = h("span");
  const whenFull = h("small");
  const activity = h("div", { class: "stack" });
  const store = subscriptions();
  const body = h("div", { class: "stack grow" }, activity, store.node);
  const remove = () =>
    askToDelete(place, `the source ${name}`, path, "No more events are taken from it.", { saved_at: source.saved_at });
  const actions = h(
    "div",
    { class: "row tight" },
    button("Set-up steps", async () => showSetup(place, await place.api.get(path))),
    place.canWrite && [
      kind === "native" && button("Send an event", async () => sendEvent(place, await place.api.get(path))),
      PUSHING_KINDS.includes(kind) && button("New token", () => rotate(place, source)),
      button("Edit", () => editSource(place, name)),
      iconButton("trash", `Delete ${name}`, remove),
    ],
  );
  const node = card(name, state, h("div", { class: "row tight" }, tag(kind), whenFull), body, actions);
  node.ariaLabel = name;
  return {
    node,
    show(watched) {
      source = watched.source;
      const text = sourceState(watched);
      redraw(state, badge(text === "needs the new token" ? "paused" : text, text));
      redraw(
        whenFull,
        source.on_full === "shed" ? "skips a target whose backlog is full" : "refuses events while a backlog is full",
      );
      redraw(activity, figures(place, watched));
      store.show(watched);
    },
    doubt: () => redraw(state, badge("unknown")),
  };
}
