// Alerts, and what they are firing for: a tenant's own, or the operator's for all tenants.

import { linkTo } from "../address.js";
import { liveCards } from "../ui/cards.js";
import { askToDelete } from "../ui/dialog.js";
import { h } from "../ui/dom.js";
import { ago, count, number, words } from "../ui/format.js";
import { adder, badge, button, card, empty, header, iconButton, notice, tag } from "../ui/parts.js";
import { redraw } from "../ui/poll.js";
import { exactDuration } from "../ui/units.js";
import { CONDITIONS, editAlert } from "./alert-form.js";

/** An outage can make an operator's alert fire for thousands of tenants. */
const MOST_FIRING = 20;

/** @typedef {{name: string, alert: Api.Alert, status: Api.AlertStatus}} Watched */

/** @param {Place} place @returns {Promise<Watched[]>} */
async function load({ api }) {
  /** @type {Api.Alert[]} */
  const alerts = await api.all("alerts");
  const watched = alerts.map(async (alert) => {
    /** @type {Api.AlertStatus} */
    const status = await api.get(`alerts/${alert.name}/status`);
    return { name: alert.name, alert, status };
  });
  return Promise.all(watched);
}

/** @param {Api.AlertStatus} status */
function stateBadge({ firing, last_error }) {
  if (firing.length > 0) return badge("error", firing.length > 1 ? `${number(firing.length)} firing` : "firing");
  return last_error ? badge("error", "cannot send") : badge("active", "quiet");
}

/** @param {Api.FiringAlert} firing */
function firingNotice({ alert, tenant, target, since, text }) {
  const isLetters = alert === "dead_letters";
  const href = isLetters ? linkTo(tenant, "dead-letters", { target }) : linkTo(tenant, "targets", { q: target });
  const link = h("a", { href }, isLetters ? "Dead letters" : "Target");
  return notice("bad", h("span", {}, text), h("small", {}, "Began ", ago(since), ". ", link));
}

/** @param {Place} place @param {Watched} watched */
function details(place, { alert, status }) {
  const { target, when, after_seconds } = alert;
  const delay = after_seconds ? `once the trouble has lasted ${exactDuration(after_seconds)}` : "at once";
  const others = status.firing.length - MOST_FIRING;
  return [
    h(
      "div",
      { class: "row tight" },
      when.map((code) => tag(CONDITIONS[code] ?? words(code))),
    ),
    h("small", {}, "Tells ", h("a", { href: place.link("targets", { q: target }) }, target), ` ${delay}.`),
    status.last_error && notice("bad", `The latest notice could not be sent: ${status.last_error}`),
    status.firing.slice(0, MOST_FIRING).map(firingNotice),
    others > 0 && h("small", {}, `It fires for ${count(others, "more problem")}.`),
  ];
}

/** @param {Place} place @param {Watched} first @returns {import("../ui/cards.js").Card<Watched>} */
function alertCard(place, first) {
  const { name } = first;
  let { alert } = first;
  const state = h("span");
  const body = h("div", { class: "stack tight grow" });
  const remove = () =>
    askToDelete(
      place,
      `the alert ${name}`,
      `alerts/${name}`,
      `${alert.target} is no longer told of this trouble.`,
      alert,
    );
  const actions =
    place.canWrite &&
    h(
      "div",
      { class: "row tight" },
      button("Edit", () => editAlert(place, name)),
      iconButton("trash", `Delete ${name}`, remove),
    );
  const node = card(name, state, body, actions);
  node.ariaLabel = name;
  return {
    node,
    show(watched) {
      alert = watched.alert;
      redraw(state, stateBadge(watched.status));
      redraw(body, details(place, watched));
    },
    doubt: () => redraw(state, badge("unknown")),
  };
}

/** @param {Place} place */
export async function alertsPage(place) {
  const cards = await liveCards(place, {
    noun: "alert",
    load: () => load(place),
    card: (watched) => alertCard(place, watched),
    text: ({ name, alert, status }) => `${name} ${alert.target} ${status.firing.length > 0 ? "firing" : "quiet"}`,
    pace: (alerts) => Math.max(3000, alerts * 100),
  });
  const add = adder(place, "New alert", () => editAlert(place, null));
  const about = place.tenant
    ? "Each alert tells a target once when trouble begins, and once when it ends."
    : "These watch every tenant. Each tells one of your shared targets once when trouble begins, and once when it ends.";
  const advice = "Add one to hear when a target is down, a backlog is full, or events become dead letters.";
  return [
    header("Alerts", about, !cards.isEmpty && add),
    cards.node,
    cards.isEmpty && empty("bell", "No alerts yet", advice, add),
  ];
}
