// One filter of the draft: its program or params, and what it did with the chosen event.

import { withMember } from "../json.js";
import { logs } from "../ui/code.js";
import { fill, h } from "../ui/dom.js";
import { editor } from "../ui/editor.js";
import { select } from "../ui/form.js";
import { bytes, compact, count, number } from "../ui/format.js";
import { badge, button, notice } from "../ui/parts.js";
import { failingStage, namedLine, scriptLine } from "./blame.js";
import { moduleControls } from "./module-controls.js";
import { ownParams, paramsEditor, paramsText } from "./params.js";
import { secretsEditor } from "./secrets.js";
import { SCRIPTED, textParam } from "./spec.js";

/** @import { Draft, Refusal } from "./draft.js" */
/** @import { Filter } from "./spec.js" */

/** @type {[string, string][]} */
const MODES = [
  ["", "result is the payload"],
  ["rewrite", "result is the event"],
  ["message", "result is a message"],
];

/** The controls of a filter whose program is one of its params. @param {Draft} draft @param {Filter} filter */
function programControls(draft, filter) {
  const scripted = SCRIPTED[filter.module];
  if (!scripted || ownParams(filter).length === 0) return null;
  const { label, language, param } = scripted;
  /** @param {string} name @param {string | undefined} value */
  const set = (name, value) => {
    filter.params = withMember(filter.params, name, JSON.stringify(value));
    draft.changed();
  };
  const mode = select(MODES, textParam(filter, "mode") ?? "", (value) => set("mode", value || undefined));
  mode.ariaLabel = "Mode";
  return { ...scripted, mode, ...editor(label, language, textParam(filter, param) ?? "", (text) => set(param, text)) };
}

/** @param {Api.FilterRun} run @param {number | undefined} limit */
function verdict({ verdict, fuel, memory, error, logs: lines }, limit) {
  const gauge = limit && [
    h("meter", { min: 0, max: limit, value: fuel, "aria-label": "Fuel used" }),
    `of ${compact(limit)}`,
  ];
  const cost = h(
    "div",
    { class: "row muted" },
    badge(verdict),
    h("span", { class: "row tight" }, `${number(fuel)} fuel`, gauge),
    `${bytes(memory)} memory`,
  );
  return [cost, error && notice("bad", error), logs(lines)];
}

/** @param {Api.EventResult[]} results @param {number} index of the filter @param {() => void} jump */
function failures(results, index, jump) {
  const failed = results.filter(({ rules }) => rules[0]?.filters[index]?.error != null).length;
  if (failed === 0 || results.length === 1) return null;
  const text = `This filter fails on ${number(failed)} of ${count(results.length, "event")}.`;
  const next = button("Next failure", jump, "repeats");
  return notice("warn", h("span", {}, text), next);
}

/** @param {Draft} draft @param {Filter} filter @param {import("./filters.js").Around} around */
export function filterPanel(draft, filter, around) {
  const program = programControls(draft, filter);
  const params = paramsEditor(filter, () => draft.changed());
  const folded = h(
    "details",
    { open: paramsText(filter) !== "{}" },
    h("summary", {}, "Params"),
    program && params.node,
  );
  const takesSecrets = !["builtin:redact", "builtin:sample"].includes(filter.module);
  const secrets = takesSecrets ? secretsEditor(draft, filter) : null;
  const module = filter.module.startsWith("builtin:") ? null : moduleControls(draft, filter, around.repaint);
  const title = h("h3");
  const moves = h("div", { class: "row tight" });
  const tools = h("div", { class: "row tight" }, program?.mode, module?.node, moves);
  const outcome = h("div", { class: "stack verdict" });
  const elsewhere = h("div");
  const head = h("div", { class: "card-head" }, title, tools);
  const editors = program ? [program.node, folded] : params.node;
  const position = () => draft.rule.filters.indexOf(filter);
  let showings = 0;

  /** @param {Api.EventResult} result @param {string} error */
  const blame = async (result, error) => {
    const source = textParam(filter, program?.param ?? "") ?? "";
    if (program?.language === "js") return program.blame(scriptLine(source, error));
    if (!program || !source.trim().includes("\n")) return;
    const showing = showings;
    const isWanted = () => showing === showings;
    // The error itself is shown already, so a search that fails only leaves the lines unmarked.
    const lines = await failingStage(draft, position(), result, isWanted).catch(() => null);
    if (isWanted()) program.blame(lines);
  };
  const clear = () => {
    showings += 1;
    program?.blame(null);
    params.blame(null);
    fill(outcome, h("div", { class: "row muted" }, badge("", "not run")));
  };
  return {
    node: h("div", { class: "filter" }, head, editors, secrets?.node, outcome, elsewhere),
    /** @param {Child} buttons */
    paint(buttons) {
      fill(title, program?.label ?? filter.module);
      fill(moves, buttons);
      module?.paint();
      secrets?.paint();
    },
    /** @param {Api.EventResult[]} results @param {Api.EventResult | undefined} chosen */
    show(results, chosen) {
      clear();
      const run = chosen?.rules[0]?.filters[position()];
      if (run) fill(outcome, verdict(run, around.fuel));
      if (chosen && run?.error) blame(chosen, run.error);
      const fresh = failures(results, position(), () => around.nextFailure(position()));
      // The button keeps the focus while the user steps through the failures.
      if (elsewhere.textContent !== (fresh?.textContent ?? "")) fill(elsewhere, fresh);
    },
    /** @param {Refusal} refusal */
    refused({ field, message }) {
      clear();
      fill(elsewhere);
      if (!field.startsWith(`filters[${position()}]`) && field !== `modules.${filter.module}`) return;
      fill(outcome, notice("bad", message.replace(/^.*? in set-up: (params\.\w+: )?/, "")));
      const isTyped = field.endsWith(".typed");
      folded.open ||= isTyped;
      (isTyped ? params : program)?.blame(namedLine(message));
    },
  };
}
