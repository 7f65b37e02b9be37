// What a source's card says of its store, and of the buckets that are kept subscribed there.

import { h } from "../ui/dom.js";
import { count, number } from "../ui/format.js";
import { facts, notice } from "../ui/parts.js";
import { redraw } from "../ui/poll.js";
import { SUBSCRIBING_KINDS } from "./source-kinds.js";

/** @import { Watched } from "./source-card.js" */

export const OWN_ENTRIES = "Each bucket needs its own entry at the store, also every bucket that is made later.";

/** @param {Api.Source} source */
export const isSubscribing = ({ store }) => Boolean(store?.notify.length);

/** @param {Api.Source} source */
function withoutSubscriptions({ kind, store }) {
  const remedy = store ? "give the source its notification ARNs" : "connect the store and give its notification ARNs";
  return SUBSCRIBING_KINDS.includes(kind) && notice("info", `${OWN_ENTRIES} To have bucketsieve add them, ${remedy}.`);
}

/** @param {Api.SourceStatus} status */
function figures({ subscribed, unchecked, unsubscribed_total, store_error }) {
  return [
    facts([
      ["Subscribed buckets", number(subscribed)],
      ["Not subscribed", number(unsubscribed_total)],
      ["Not checked yet", number(unchecked)],
    ]),
    store_error && notice("bad", h("span", {}, "The store’s buckets cannot be listed: ", h("bdi", {}, store_error))),
  ];
}

/** @param {Api.Unsubscribed} unsubscribed */
const row = ({ bucket, reason }) => h("li", {}, h("code", {}, bucket), h("bdi", { class: "muted" }, reason));

export function subscriptions() {
  const overview = h("div", { class: "stack" });
  const summary = h("summary");
  // The list scrolls, so the keyboard must be able to reach it.
  const rows = h("ul", { class: "list unsubscribed", tabindex: 0, "aria-label": "Buckets that are not subscribed" });
  const rest = h("small");
  // This element outlasts the updates, so that it stays open.
  const details = h("details", { class: "boxed" }, summary, rows, rest);
  return {
    node: [overview, details],
    /** @param {Watched} watched */
    show({ source, status }) {
      const { unsubscribed, unsubscribed_total: total } = status;
      redraw(
        overview,
        source.store && h("small", {}, "Store: ", h("code", {}, source.store.url)),
        isSubscribing(source) ? figures(status) : withoutSubscriptions(source),
      );
      details.hidden = total === 0;
      const heading = `${count(total, "bucket")} ${total === 1 ? "is" : "are"} not subscribed`;
      redraw(summary, h("span", { class: "warning" }, heading));
      redraw(rows, unsubscribed.map(row));
      redraw(rest, total > unsubscribed.length && `These are the first ${unsubscribed.length} of ${number(total)}.`);
    },
  };
}
