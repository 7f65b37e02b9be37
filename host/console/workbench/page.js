// The workbench: a rule on one side, and on the other what it would do.

import { usable } from "../api.js";
import { icon } from "../ui/icons.js";
import { button, messageOf, toast } from "../ui/parts.js";
import { benchCards } from "./cards.js";
import { resolveConflict } from "./conflict.js";
import { Draft, Refusal } from "./draft.js";
import { KeptDrafts } from "./kept.js";
import { notices } from "./notices.js";
import { Conflict, isSameRevision, save } from "./save.js";
import { savingBar } from "./saving.js";
import { blankSpec, readRule } from "./spec.js";
import { watchRule } from "./watch.js";

/** @typedef {Awaited<ReturnType<typeof surroundings>>} Surroundings */

/** What the rule may refer to. A key with the role `test` can list nothing. @param {Place} place @param {boolean} isNew */
async function surroundings(place, isNew) {
  const { api, caller } = place;
  if (caller.role === "test") return { targets: [], sources: [], rules: [], hasRecent: false };
  /** @type {[Api.Target[], Api.Source[], Api.Rule[], Api.Tenant, Page<Api.Trace>]} */
  const [targets, sources, rules, tenant, events] = await Promise.all([
    usable(place, "targets"),
    api.all("sources"),
    isNew ? api.all("rules") : [],
    api.get(""),
    api.get("events", { limit: 1 }),
  ]);
  /** @param {{name: string}[]} list */
  const names = (list) => list.map(({ name }) => name);
  return {
    targets,
    sources: names(sources),
    rules: names(rules),
    fuel: tenant.limits_in_force.fuel,
    hasRecent: events.items.length > 0,
  };
}

/** @param {Place} place */
export async function workbenchPage(place) {
  const live = place.name ? await readRule(place, place.name) : null;
  const [around, kept] = await Promise.all([surroundings(place, !live), KeptDrafts.of(place)]);
  const draft = new Draft(place, live, blankSpec(around.targets[0]?.name ?? ""), around.rules);
  const restored = kept.restore(draft);
  let isAllKept = true;

  /** Files the draft under another name, and shows that name in the address. @param {string} name */
  const moveTo = (name) => {
    kept.drop(draft.address);
    draft.address = name;
    if (!place.signal.aborted) history.replaceState(history.state, "", place.link(`workbench/${name}`));
  };
  /** @type {import("./conflict.js").Bench} */
  const bench = {
    load(rule, note, from) {
      const before = { rule: draft.rule, saved: draft.saved, conflict: draft.conflict };
      const undo = () => {
        Object.assign(draft, before);
        bench.load(before.rule, "");
      };
      draft.rule = rule;
      if (from) {
        Object.assign(draft, { saved: from, conflict: null });
        moveTo(from.name);
      }
      cards.rebuild();
      notes.tell(note, button([icon("undo"), "Undo"], undo));
      draft.changed();
    },
    detach(name) {
      draft.detach(name);
      moveTo(name);
      bench.load(draft.rule, "");
      refresh();
    },
    async save() {
      const before = draft.saved;
      const saving = save(draft);
      paint();
      try {
        const saved = await saving;
        const nothing = `Nothing has changed, so ${saved.name} stays at revision ${saved.number}.`;
        toast(isSameRevision(before, saved) ? nothing : `Revision ${saved.number} of ${saved.name} is saved.`);
        moveTo(saved.name);
        notes.tell();
        cards.saved();
        refresh();
      } catch (error) {
        if (error instanceof Refusal && error.field === "name") bar.focusName();
        if (error instanceof Conflict && !place.signal.aborted) resolveConflict(draft, bench);
        else throw error;
      } finally {
        draft.changed();
      }
    },
  };
  const paint = () => {
    bar.paint(watch.state.problem);
    notes.paint(watch.state);
  };
  const keep = () => {
    isAllKept = kept.keep(draft, cards.input());
  };
  const watch = watchRule(draft, paint);
  const refresh = () => watch.update().catch((error) => toast(messageOf(error), "bad"));
  const bar = savingBar(draft, bench);
  const notes = notices(draft, bench, refresh);
  const cards = benchCards(draft, around, restored, { warned: notes.warn, inputChanged: keep });
  await refresh();
  if (place.signal.aborted) return null;

  const discard = () => {
    if (!draft.saved) draft.name = draft.address;
    bench.load(structuredClone(draft.base), "Your edits are discarded.");
  };
  if (restored) notes.tell("These are your unsaved edits, which this tab has kept.", button("Discard them", discard));
  else if (place.name && !live) notes.tell(`There is no rule named ${place.name}. Saving makes one.`);
  draft.changed = () => {
    keep();
    paint();
    cards.run();
  };
  draft.changed();
  place.guard(() => !isAllKept);
  place.signal.addEventListener("abort", () => {
    if (draft.isDirty && isAllKept) toast("Your unsaved draft is kept in this tab.");
  });
  return [bar.node, watch.staleness, notes.node, cards.node, watch.activity];
}
