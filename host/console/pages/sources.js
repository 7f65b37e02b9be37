// Sources, with what they have posted.

import { ask, askToDelete } from "../ui/dialog.js";
import { fill, h } from "../ui/dom.js";
import { checkbox } from "../ui/form.js";
import { ago, number } from "../ui/format.js";
import {
  adder,
  badge,
  button,
  card,
  empty,
  facts,
  header,
  iconButton,
  messageOf,
  notice,
  table,
  tag,
} from "../ui/parts.js";
import { poll } from "../ui/poll.js";
import { editByKind } from "./kind-form.js";
import { KINDS, MORE, PUSHING_KINDS } from "./source-kinds.js";
import { sendEvent, showSetup } from "./source-setup.js";

/** @param {Place} place @param {string | null} name */
function editSource(place, name) {
  /** @param {Api.SavedSource} source */
  const done = (source) => (name ? place.refresh() : showSetup(place, source));
  return editByKind(place, name, { noun: "source", kinds: KINDS, more: MORE }, done);
}

/** @param {Place} place @param {string} name */
function rotate(place, name) {
  const revoke = checkbox("Revoke the current token at once", false);
  const run = async () =>
    showSetup(place, await place.api.post(`sources/${name}/tokens`, { revoke_previous: revoke.input.checked }));
  const about = h(
    "p",
    {},
    "The current token works until the next rotation, so that the store can be moved over without a gap.",
  );
  ask({ title: `New token for ${name}`, body: [about, revoke.node], verb: "Make token", run });
}

/** @param {Place} place @param {Api.Source} source */
function sourceCard(place, source) {
  const { name, kind } = source;
  const [state, figures] = [h("span"), h("div", { class: "stack grow" })];
  let shown = "";
  const update = async () => {
    try {
      /** @type {Api.SourceStatus} */
      const { accepted, invalid, unclaimed, last_event_at, last_seen_at, last_error, last_error_at } =
        await place.api.get(`sources/${name}/status`);
      /** @param {string | null | undefined} time */
      const at = (time) => (time ? Date.parse(time) : 0);
      const failing = last_error && at(last_error_at) >= Math.max(at(last_event_at), at(last_seen_at));
      fill(
        state,
        failing
          ? badge("failing")
          : last_event_at
            ? badge("receiving")
            : badge("", last_seen_at ? "connected" : "no events yet"),
      );
      /** @type {[string, Child][]} */
      const pairs = [
        ["Accepted", number(accepted)],
        ["Invalid", number(invalid)],
        ["Last event", ago(last_event_at)],
        ["Last contact", ago(last_seen_at ?? last_event_at)],
      ];
      if (!place.tenant) pairs.splice(2, 0, ["Unclaimed", number(unclaimed)]);
      const parts = h(
        "div",
        { class: "stack" },
        facts(pairs),
        last_error && notice(failing ? "bad" : "warn", h("span", {}, last_error), h("small", {}, ago(last_error_at))),
      );
      if (parts.textContent !== shown) fill(figures, parts);
      shown = parts.textContent ?? "";
    } catch (error) {
      shown = "";
      fill(figures, notice("bad", messageOf(error)));
    }
  };
  const actions = h(
    "div",
    { class: "row tight" },
    button("Set-up steps", () => showSetup(place, source)),
    place.canWrite && [
      kind === "native" && button("Send an event", () => sendEvent(place, name)),
      PUSHING_KINDS.includes(kind) && button("New token", () => rotate(place, name)),
      button("Edit", () => editSource(place, name)),
      iconButton("trash", `Delete ${name}`, () =>
        askToDelete(place, `the source ${name}`, `sources/${name}`, "No more events are taken from it."),
      ),
    ],
  );
  const about = h(
    "div",
    { class: "row tight" },
    tag(kind),
    h(
      "small",
      {},
      source.on_full === "shed" ? "skips a target whose backlog is full" : "refuses events while a backlog is full",
    ),
  );
  return { node: Object.assign(card(name, state, about, figures, actions), { ariaLabel: name }), update };
}

/** @param {Place} place */
export async function sourcesPage(place) {
  /** @type {[Api.Source[], Api.Shared | null]} */
  const [sources, shared] = await Promise.all([
    place.api.all("sources"),
    place.tenant ? place.api.get("shared") : null,
  ]);
  const cards = sources.map((source) => sourceCard(place, source));
  const updateAll = () => Promise.all(cards.map(({ update }) => update()));
  await updateAll();
  poll(place.signal, Math.max(2000, cards.length * 100), updateAll);

  const claims = (shared?.buckets ?? []).map(({ bucket, source, since }) => [
    h("code", {}, bucket),
    source,
    since ? ago(since) : "always",
  ]);
  const add = adder(place, "New source", () => editSource(place, null));
  const isEmpty = cards.length + claims.length === 0;
  return [
    header(
      place.tenant ? "Sources" : "Shared sources",
      place.tenant
        ? "The stores whose events you get."
        : "Stores that serve several tenants. Claims decide whose each event is.",
      !isEmpty && add,
    ),
    isEmpty &&
      empty(
        "bucket",
        "No sources yet",
        "Add one for your store, and you get the steps that connect it. To look around first, choose the kind native.",
        add,
      ),
    h(
      "div",
      { class: "cards" },
      cards.map(({ node }) => node),
    ),
    claims.length > 0 && [
      h("h2", {}, "Buckets that the operator has connected for you"),
      table(["Bucket", "Source", "Since"], claims),
    ],
  ];
}
