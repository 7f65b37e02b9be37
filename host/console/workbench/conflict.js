// What the user can do when the rule has changed, gone or been made since the edits began.

import { diffBlock } from "../ui/code.js";
import { ask, tell } from "../ui/dialog.js";
import { h } from "../ui/dom.js";
import { FieldError, fields, NAME } from "../ui/form.js";
import { button, notice } from "../ui/parts.js";
import { specDiff } from "./diff.js";
import { merge } from "./merge.js";
import { moduleOf, readRule } from "./spec.js";

/** @import { Draft } from "./draft.js" */
/** @import { Revision, Spec } from "./spec.js" */
/**
 * What the dialogs of the workbench can have it do.
 * @typedef {object} Bench
 * @property {(rule: Spec, note: string, from?: Revision) => void} load replaces the edits. The note offers to undo
 *   that. `from` is the revision that the next save may replace
 * @property {(name: string) => void} detach goes on with the edits as a new rule
 * @property {() => Promise<void>} save
 */

/** @param {Draft} draft */
export function conflictText({ conflict, saved, name }) {
  const theirs = conflict?.theirs;
  if (!theirs) return `Someone has deleted ${name} since your edits began.`;
  if (!saved) return `There is another rule named ${name} already.`;
  return `Someone has saved revision ${theirs.number} of ${name} since you opened revision ${saved.number}.`;
}

/** A stored secret that the live rule no longer has must be typed again. @param {Spec} rule @param {Spec} live */
function forgetMissingSecrets(rule, live) {
  for (const filter of rule.filters) {
    const twins = live.filters.filter((other) => moduleOf(other) === moduleOf(filter));
    for (const [name, value] of Object.entries(filter.secrets)) {
      if (value === true && !twins.some(({ secrets }) => secrets[name])) filter.secrets[name] = null;
    }
  }
  return rule;
}

/** @param {Draft} draft @param {Bench} bench */
export function saveAs(draft, bench) {
  const form = fields([NAME]);
  const about = h("p", {}, "Your edits become a new rule. Stored secrets must be typed again for it.");
  const run = async () => {
    const name = String(form.into().name);
    if (await readRule(draft.place, name)) throw new FieldError(NAME, "There is a rule of that name already.");
    bench.detach(name);
    dialog.close();
    await bench.save();
  };
  /** @type {HTMLDialogElement} */
  const dialog = ask({ title: "Save as a new rule", body: [about, form.node], verb: "Save", run });
}

/** @param {string} title @param {string} diff */
function changes(title, diff) {
  const body = diff ? diffBlock(diff) : h("p", { class: "muted" }, "No setting differs. A secret’s value may.");
  return h("section", { class: "stack revision", "aria-label": title }, h("h3", {}, title), body);
}

/** Each choice has a label, a sentence about its effect, and an action. @param {Draft} draft @param {Bench} bench @returns {[string, string, () => unknown][]} */
function choices(draft, bench) {
  const { saved, rule, name } = draft;
  const theirs = draft.conflict?.theirs;
  /** @type {[string, string, () => unknown][]} */
  const ways = [];
  if (theirs && saved) {
    const { spec, clashes } = merge({ base: saved.spec, ours: rule, theirs: theirs.spec });
    const clash = clashes.length > 0 ? ` You both changed ${clashes.join(", ")}. Your version stays there.` : "";
    const join = () => {
      bench.load(forgetMissingSecrets(spec, theirs.spec), `Merged with revision ${theirs.number}.${clash}`, theirs);
    };
    ways.push(["Merge", `Puts both sets of changes in the draft, for you to try and save.${clash}`, join]);
  }
  if (theirs && draft.place.canWrite) {
    const overwrite = () => {
      bench.load(forgetMissingSecrets(rule, theirs.spec), "", theirs);
      return bench.save();
    };
    ways.push(["Overwrite", `Saves your version. Revision ${theirs.number} stays in the history.`, overwrite]);
  }
  if (!theirs && draft.place.canWrite) {
    const recreate = () => {
      bench.detach(name);
      return bench.save();
    };
    ways.push(["Make it again", "Saves your version under the same name. Its history is gone.", recreate]);
  }
  if (draft.place.canWrite) ways.push(["Save as…", "Makes a new rule of your version.", () => saveAs(draft, bench)]);
  if (theirs) {
    const giveWay = () => {
      bench.load(structuredClone(theirs.spec), `This is revision ${theirs.number}, without your edits.`, theirs);
    };
    ways.push(["Take theirs", "Discards your edits.", giveWay]);
  }
  return ways;
}

/** @param {Draft} draft @param {Bench} bench */
export function resolveConflict(draft, bench) {
  const { saved, rule } = draft;
  const theirs = draft.conflict?.theirs;
  const ways = choices(draft, bench).map(([label, effect, act]) => {
    const choose = () => {
      dialog.close();
      return act();
    };
    return [button(label, choose), h("span", {}, effect)];
  });
  const dialog = tell(
    "Your edits are not saved yet",
    notice("warn", conflictText(draft)),
    h("div", { class: "ways" }, ways),
    theirs && saved && changes("Their changes", specDiff(saved.spec, theirs.spec)),
    saved && changes("Your changes", specDiff(saved.spec, rule)),
    theirs && !saved && changes("What overwriting would change", specDiff(theirs.spec, rule)),
  );
}
