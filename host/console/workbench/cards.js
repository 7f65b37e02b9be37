// The cards that edit the draft and those that try it, joined by the dry run.

import { fill, h } from "../ui/dom.js";
import { conditionsCard } from "./conditions.js";
import { deliverCard } from "./deliver.js";
import { filtersCard } from "./filters.js";
import { inputCard } from "./input.js";
import { recentList } from "./recent.js";
import { resultCard } from "./result.js";
import { trials } from "./trial.js";

/**
 * @param {import("./draft.js").Draft} draft @param {import("./page.js").Surroundings} around
 * @param {import("./input.js").Input | null} kept @param {{warned(warnings: string[]): void, inputChanged(): void}} page
 */
export function benchCards(draft, { targets, sources, fuel, hasRecent }, kept, page) {
  const result = resultCard();
  const recent = recentList(({ results, changes }, index, marks) => {
    const chosen = results[index];
    conditions.show(chosen?.rules[0]?.conditions ?? []);
    filters.show(results, chosen);
    const own = changes.filter((change) => change.index === index);
    result.show(chosen, own, marks);
  });
  const input = inputCard(draft, { hasRecent, kept }, recent.node, () => {
    page.inputChanged();
    run();
  });
  const newFilters = () => filtersCard(draft, { fuel, nextFailure: recent.nextFailure });
  let conditions = conditionsCard(draft, sources);
  let filters = newFilters();
  const editing = h("div", { class: "stack" }, conditions.node, filters.node, deliverCard(draft, targets));
  const trying = h("div", { class: "stack trying" }, input.node, result.node);

  const hasTarget = () => targets.some(({ name }) => name === draft.rule.target);
  const run = trials(
    draft,
    { events: input.request, hasTarget },
    {
      busy: (busy) => trying.setAttribute("aria-busy", String(busy)),
      ran(trial) {
        page.warned(conditions.warn(trial.warnings));
        recent.show(trial);
        result.ran(trial);
      },
      refused(refusal) {
        conditions.show([{ field: refusal.field, met: false, reason: refusal.message }]);
        filters.refused(refusal);
        recent.outdate();
        result.refused(refusal.message);
      },
    },
  );

  return {
    node: h("div", { class: "bench" }, editing, trying),
    run,
    input: input.state,
    /** The draft has other settings altogether. */
    rebuild() {
      conditions = conditionsCard(draft, sources);
      filters = newFilters();
      fill(editing, conditions.node, filters.node, deliverCard(draft, targets));
    },
    /** The server writes event names out. The card of the condition that is being typed in stays as it is. */
    saved() {
      filters.saved();
      if (conditions.node.contains(document.activeElement)) return;
      const before = conditions.node;
      conditions = conditionsCard(draft, sources);
      before.replaceWith(conditions.node);
    },
  };
}
