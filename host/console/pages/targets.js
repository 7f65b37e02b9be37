// Targets, with their state as it changes.

import { usable } from "../api.js";
import { fill, h } from "../ui/dom.js";
import { ago, bytes, duration, number } from "../ui/format.js";
import { adder, badge, card, empty, facts, header, messageOf, notice, tag } from "../ui/parts.js";
import { poll } from "../ui/poll.js";
import { targetActions } from "./target-actions.js";
import { editTarget } from "./target-form.js";
import { throughput } from "./throughput.js";

/** @param {Place} place @param {Api.Target} target */
function targetCard(place, { name, kind, enabled, url_display }) {
  const [state, figures, trouble] = [h("span"), h("div", { class: "stack" }), h("div", { class: "grow" })];
  const answer = h("div", { role: "status" });
  /** @param {string} [text] @param {string | null} [at] */
  const complain = (text, at) => {
    // Drawn again only if it has changed, so that it can be selected.
    if (trouble.dataset.text !== text)
      fill(trouble, text && notice("bad", h("span", {}, text), at && h("small", {}, ago(at))));
    trouble.dataset.text = text ?? "";
  };
  const update = async () => {
    try {
      /** @type {Api.TargetStatus} */
      const status = await place.api.get(`targets/${name}/status`);
      const { rate, chart } = throughput(`${place.tenant}/${name}`, status.delivered);
      const backlog = [
        number(status.backlog),
        status.backlog > 0 && h("small", {}, ` (${bytes(status.backlog_bytes)})`),
      ];
      const oldest = status.oldest_age_seconds == null ? "–" : duration(status.oldest_age_seconds);
      fill(state, enabled ? badge(status.state) : badge("", "disabled"));
      fill(
        figures,
        facts([
          ["Backlog", backlog],
          ["Oldest", oldest],
          ["Failing", number(status.failing)],
          ["Dead letters", number(status.dead_letters)],
          ["Shed", number(status.shed)],
          ["Sending", rate],
        ]),
        chart,
      );
      complain(status.last_error ?? undefined, status.last_error_at);
      actions.show(status);
    } catch (error) {
      fill(state, badge("", "unknown"));
      complain(messageOf(error));
    }
  };
  const actions = targetActions(place, name, answer, update);
  const address = h("div", { class: "row tight" }, tag(kind), h("code", { class: "muted" }, url_display));
  const node = card(name, state, address, figures, trouble, answer, actions.node);
  node.ariaLabel = name;
  return { node, update };
}

/** @param {Place} place */
export async function targetsPage(place) {
  const cards = (await usable(place, "targets")).map((target) => targetCard(place, target));
  const updateAll = () => Promise.all(cards.map(({ update }) => update()));
  await updateAll();
  poll(place.signal, Math.max(2000, cards.length * 100), updateAll);
  const add = adder(place, "New target", () => editTarget(place, null, place.refresh));
  const about = place.tenant
    ? "Where messages go. Each has its own backlog, so one that is down holds up no other."
    : "Targets of yours that tenants may deliver to, as shared:NAME.";
  return [
    header(place.tenant ? "Targets" : "Shared targets", about, cards.length > 0 && add),
    cards.length
      ? h(
          "div",
          { class: "cards" },
          cards.map(({ node }) => node),
        )
      : empty(
          "send",
          "No targets yet",
          "Add the webhook, queue or database that should get events. A rule then delivers to it.",
          add,
        ),
  ];
}
