// A tenant's rules, with whether each delivers. The workbench edits them.

import { hasStatus } from "../api.js";
import { askToDelete } from "../ui/dialog.js";
import { h } from "../ui/dom.js";
import { ago, count } from "../ui/format.js";
import { icon } from "../ui/icons.js";
import { list } from "../ui/list.js";
import { badge, empty, header, iconButton, messageOf, notice, tag, toast } from "../ui/parts.js";
import { keepCurrent, redraw } from "../ui/poll.js";
import { KeptDrafts } from "../workbench/kept.js";
import { putRule, readRule } from "../workbench/spec.js";
import { ruleFigures } from "./rule-figures.js";
import { conditionsOf, matches } from "./rule-matches.js";
import { stateBadge, stateText } from "./rule-state.js";

const EVERY_MILLISECONDS = 10_000;

/** @typedef {{rule: Api.Rule, problem: Api.RuleProblem | undefined}} Row */

/** @param {Place} place @returns {Promise<Row[]>} */
async function rowsOf({ api }) {
  /** @type {[Api.Rule[], Api.TenantHealth]} */
  const [rules, health] = await Promise.all([api.all("rules"), api.get("health")]);
  const problems = new Map(health.rules.map((problem) => [problem.name, problem]));
  return rules.map((rule) => ({ rule, problem: problems.get(rule.name) }));
}

/** Changes nothing else, and refuses if the rule is not what the list shows. @param {Place} place @param {Api.Rule} rule */
async function toggle(place, { name, revision, saved_at, enabled }) {
  const live = await readRule(place, name);
  if (!live) throw new Error(`${name} has been deleted.`);
  const stale = new Error(`${name} has changed since the list showed it, so nothing was done.`);
  if (live.number !== revision || live.savedAt !== saved_at) throw stale;
  await putRule(place, name, { ...live.spec, enabled: !enabled }, live.etag).catch((error) => {
    throw hasStatus(error, 412) ? stale : error;
  });
  toast(enabled ? `${name} is disabled. It matches no more events.` : `${name} is enabled.`);
}

/** @param {Place} place @param {Api.Rule} rule @param {() => Promise<unknown>} update */
function enabledSwitch(place, rule, update) {
  const { name, enabled } = rule;
  const input = h("input", { type: "checkbox", role: "switch", checked: enabled, "aria-label": `${name} is enabled` });
  input.addEventListener("click", async (event) => {
    // The switch shows what is saved, so it moves only when the list is drawn again.
    event.preventDefault();
    if (input.ariaBusy || event.detail > 1) return;
    input.ariaBusy = "true";
    /** @param {unknown} error */
    const report = (error) => toast(messageOf(error), "bad");
    await toggle(place, rule).catch(report);
    await update().catch(report);
    input.ariaBusy = null;
  });
  return input;
}

/** @param {Place} place @param {Api.Rule} rule */
function remover(place, { name, revision, saved_at }) {
  const consequence = [
    h("p", {}, `This deletes revision ${revision}, saved `, ago(saved_at), ", with the rule’s history and secrets."),
    h("p", {}, "Events that it has matched are still delivered. Its dead letters can no longer be replayed."),
  ];
  const remove = () => askToDelete(place, `the rule ${name}`, `rules/${name}`, consequence, { revision, saved_at });
  return iconButton("trash", `Delete ${name}`, remove);
}

/** Rules that cannot deliver come first. @param {Row} row */
const stateOrder = ({ rule, problem }) => `${problem ? 0 : 1} ${stateText(rule.enabled, problem)}`;

/** @param {Row} row */
function searched({ rule, problem }) {
  const modules = rule.filters.map(({ module }) => module);
  const state = [stateText(rule.enabled, problem), problem && "cannot deliver"];
  return [rule.name, rule.bucket, conditionsOf(rule), rule.events, modules, rule.target, state].flat().join(" ");
}

/** @param {Place} place @param {string[]} drafts @param {() => Promise<unknown>} update @returns {import("../ui/list.js").Column<Row>[]} */
function columns(place, drafts, update) {
  const figures = ruleFigures(place);
  /** @param {Row} row */
  const name = ({ rule }) => [
    h("a", { class: "name", href: place.link(`workbench/${rule.name}`) }, rule.name),
    h("small", { class: "under" }, `revision ${rule.revision}, `, ago(rule.saved_at)),
    drafts.includes(rule.name) && badge("paused", "unsaved draft"),
    rule.warnings?.map((text) => h("small", { class: "under warning" }, text)),
  ];
  /** @param {Row} row */
  const route = ({ rule }) => {
    const modules = rule.filters.map(({ module }) => tag(module.replace("builtin:", "")));
    return [h("div", {}, rule.target), h("div", { class: "row tight" }, modules)];
  };
  /** @param {Row} row */
  const state = ({ rule, problem }) => [
    stateBadge(rule.enabled, problem),
    rule.enabled && problem && h("small", { class: "under problem" }, problem.text),
  ];
  /** @param {Row} row */
  const actions = ({ rule }) => place.canWrite && [enabledSwitch(place, rule, update), remover(place, rule)];
  return [
    { title: "Name", cell: name, sort: ({ rule }) => rule.name },
    { title: "Matches", cell: ({ rule }) => matches(rule), sort: ({ rule }) => rule.bucket },
    { title: "Target", cell: route, sort: ({ rule }) => rule.target },
    { title: "Last 24 hours", cell: ({ rule }) => figures(rule.name) },
    { title: "State", cell: state, sort: stateOrder },
    { title: "", cell: actions },
  ];
}

/** @param {Place} place @param {Row[]} rows @param {string[]} drafts */
function notices(place, rows, drafts) {
  const failing = rows.filter(({ rule, problem }) => rule.enabled && problem).length;
  const show = h("a", { href: place.link("rules", { q: "cannot deliver" }) }, "Show only those");
  /** @param {string} name */
  const unsaved = (name) => {
    const link = h("a", { href: place.link(name ? `workbench/${name}` : "workbench") }, "Go on editing");
    return notice("info", h("span", {}, `This tab has an unsaved draft of ${name || "a new rule"}.`), link);
  };
  return [
    failing > 0 && notice("bad", h("span", {}, `${count(failing, "rule")} cannot deliver some or all events.`), show),
    drafts.filter((name) => !rows.some(({ rule }) => rule.name === name)).map(unsaved),
  ];
}

/** Tells a row's control from all others, so that it can have the focus again. @param {Element} control */
const labelOf = (control) => control.ariaLabel ?? control.getAttribute("title") ?? control.textContent;

/** @param {Place} place */
export async function rulesPage(place) {
  let [rows, { addresses: drafts }] = await Promise.all([rowsOf(place), KeptDrafts.of(place)]);
  const notes = h("div", { class: "stack rule-notices" }, notices(place, rows, drafts));
  const update = async () => {
    const current = await rowsOf(place);
    if (JSON.stringify(current) === JSON.stringify(rows)) return;
    if (rows.length === 0 || current.length === 0) return place.refresh();
    rows = current;
    const focused = document.activeElement?.closest("td") && labelOf(document.activeElement);
    table.update(rows);
    redraw(notes, notices(place, rows, drafts));
    const controls = document.querySelectorAll(/** @type {"a"} */ ("td :is(a, button, input)"));
    [...controls].find((control) => labelOf(control) === focused)?.focus({ preventScroll: true });
  };
  const table = list(place, { items: rows, noun: "rule", text: searched, columns: columns(place, drafts, update) });
  const add = h("a", { class: "button primary", href: place.link("workbench") }, icon("plus"), "New rule");
  const advice = "Write one in the workbench. It shows what the rule would do before you save it.";
  return [
    header("Rules", "Which events go to which target, through which filters.", rows.length > 0 && add),
    keepCurrent(place, EVERY_MILLISECONDS, update),
    notes,
    rows.length > 0 ? table.node : empty("funnel", "No rules yet", advice, add),
  ];
}
