// Where the draft delivers to, and what it does when a filter fails.

import { editTarget } from "../pages/target-form.js";
import { h } from "../ui/dom.js";
import { checkbox, labelled, select } from "../ui/form.js";
import { icon } from "../ui/icons.js";
import { button, card } from "../ui/parts.js";

/** @type {[string, string][]} */
const ON_ERROR = [
  ["dead_letter", "keep a dead letter"],
  ["drop", "drop the event"],
  ["keep", "skip that filter"],
];

/** @param {import("./draft.js").Draft} draft @param {Api.Target[]} targets */
export function deliverCard(draft, targets) {
  const { rule, place } = draft;
  /** @param {Partial<import("./spec.js").Spec>} change */
  const set = (change) => {
    Object.assign(rule, change);
    draft.changed();
  };
  /** @param {Api.Target} target @returns {[string, string]} */
  const option = ({ name, kind }) => [name, `${name} (${kind})`];
  const options = targets.map(option);
  const missing = rule.target && place.caller.role !== "test" ? `${rule.target} (not available)` : rule.target;
  if (!targets.some(({ name }) => name === rule.target)) options.unshift([rule.target, missing || "none yet"]);
  const choice = select(options, rule.target, (target) => set({ target }));

  /** @param {Api.Target} target */
  const made = (target) => {
    const [value, label] = option(target);
    targets.push(target);
    choice.querySelector('[value=""]')?.remove();
    choice.append(h("option", { value }, label));
    choice.value = value;
    set({ target: value });
  };
  const add = place.canWrite && button([icon("plus"), "New target"], () => editTarget(place, null, made), "add");
  return card(
    "Deliver",
    [add, checkbox("Enabled", rule.enabled, (enabled) => set({ enabled })).node],
    h(
      "div",
      { class: "fields" },
      labelled("Target", choice),
      labelled(
        "If a filter fails",
        select(ON_ERROR, rule.on_error, (choice) => set({ on_error: /** @type {Api.OnError} */ (choice) })),
      ),
    ),
  );
}
