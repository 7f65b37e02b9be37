// The workbench: a rule on one side, and on the other what it would do.

import { usable } from "../api.js";
import { fill, h } from "../ui/dom.js";
import { conditionsCard } from "./conditions.js";
import { deliverCard } from "./deliver.js";
import { blankRule, Draft, specOf } from "./draft.js";
import { filtersCard } from "./filters.js";
import { inputCard } from "./input.js";
import { recentList } from "./recent.js";
import { resultCard } from "./result.js";
import { savingBar } from "./saving.js";
import { trials } from "./trial.js";

/** What the rule may refer to. A key with the role `test` can list nothing. @param {Place} place */
async function surroundings(place) {
  const { api, caller } = place;
  if (caller.role === "test") return { targets: [], modules: [], sources: [], rules: [], hasRecent: false };
  /** @type {[Api.Target[], Api.Module[], Api.Source[], Api.Rule[], Api.Tenant, Page<Api.Trace>]} */
  const [targets, modules, sources, rules, tenant, events] = await Promise.all([
    usable(place, "targets"),
    usable(place, "modules"),
    api.all("sources"),
    place.name ? [] : api.all("rules"),
    api.get(""),
    api.get("events", { limit: 1 }),
  ]);
  /** @param {{name: string}[]} list */
  const names = (list) => list.map(({ name }) => name);
  return {
    targets,
    modules,
    sources: names(sources),
    rules: names(rules),
    fuel: tenant.limits_in_force.fuel,
    hasRecent: events.items.length > 0,
  };
}

/** @param {Place} place */
export async function workbenchPage(place) {
  /** @type {import("../api.js").Tagged<Api.Rule> | null} */
  const saved = place.name ? await place.api.read(`rules/${place.name}`) : null;
  const { targets, modules, sources, rules, fuel, hasRecent } = await surroundings(place);
  const draft = new Draft(place, saved, saved ? specOf(saved.value) : blankRule(targets[0]?.name ?? ""), rules);

  const editing = h("div", { class: "stack" });
  const build = () => {
    const cards = { conditions: conditionsCard(draft, sources), filters: filtersCard(draft, modules, fuel) };
    fill(editing, cards.conditions.node, cards.filters.node, deliverCard(draft, targets));
    return cards;
  };
  let cards = build();

  const result = resultCard();
  const recent = recentList((chosen, changes) => {
    cards.conditions.show(chosen?.rules[0]?.conditions ?? []);
    cards.filters.show(chosen?.rules[0]?.filters ?? []);
    result.show(chosen, changes);
  });
  const input = inputCard(draft, hasRecent, recent.node, () => run());
  const trying = h("div", { class: "stack trying" }, input.node, result.node);
  const run = trials(draft, input.request, {
    busy: (busy) => trying.setAttribute("aria-busy", String(busy)),
    ran(trial) {
      recent.show(trial);
      result.took(trial.milliseconds);
    },
    refused(refusal) {
      cards.conditions.show([
        { field: /** @type {Api.Condition} */ (refusal.field), met: false, reason: refusal.message },
      ]);
      cards.filters.show([], refusal);
      recent.outdate();
      result.refused(refusal.message);
    },
  });

  const bar = savingBar(draft, {
    replaced() {
      cards = build();
      draft.changed();
    },
    pinned: () => cards.filters.paint(),
  });
  await bar.advise();
  draft.changed = () => {
    bar.paint();
    run();
  };
  if (!place.signal.aborted) place.guard(() => place.canWrite && draft.isDirty);
  run();
  return [bar.node, h("div", { class: "bench" }, editing, trying)];
}
