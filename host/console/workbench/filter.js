// One filter of the draft: its program or params, and what it did with the chosen event.

import { isObject, parseExactly } from "../json.js";
import { logs } from "../ui/code.js";
import { fill, h } from "../ui/dom.js";
import { editor } from "../ui/editor.js";
import { select } from "../ui/form.js";
import { bytes, compact, number } from "../ui/format.js";
import { badge, messageOf, notice, tag } from "../ui/parts.js";
import { secretsEditor } from "./secrets.js";

/** @import { Draft } from "./draft.js" */

/** @type {Record<string, {label: string, param: string, language: "jq" | "js"} | undefined>} */
const SCRIPTED = {
  "builtin:jq": { label: "jq program", param: "program", language: "jq" },
  "builtin:jaq": { label: "jaq program", param: "program", language: "jq" },
  "builtin:js": { label: "JavaScript", param: "script", language: "js" },
};

/** Edits the params as JSON, but for those that have a control of their own.
 * @param {Draft} draft @param {Api.Filter} filter @param {string[]} own
 */
function paramsEditor(draft, filter, own) {
  /** @param {boolean} wanted */
  const part = (wanted) =>
    Object.fromEntries(
      Object.entries(isObject(filter.params) ? filter.params : {}).filter(([name]) => own.includes(name) === wanted),
    );
  draft.unreadable.delete(filter);
  return editor("Params", "json", JSON.stringify(own.length ? part(false) : (filter.params ?? {}), null, 2), (text) => {
    try {
      const params = parseExactly(text.trim() || "{}");
      if (own.length && !isObject(params)) throw new Error("they must be an object");
      filter.params = own.length && isObject(params) ? { ...part(true), ...params } : params;
      draft.unreadable.delete(filter);
    } catch (error) {
      draft.unreadable.set(filter, `The params are not valid JSON: ${messageOf(error)}`);
    }
    draft.changed();
  });
}

/** @param {Draft} draft @param {Api.Filter} filter @param {string[]} versions what the filter may name in place of its module */
function editing(draft, filter, versions) {
  const scripted = SCRIPTED[filter.module];
  const { params } = filter;
  if (!scripted || !isObject(params)) {
    const main = paramsEditor(draft, filter, []);
    /** @param {string} module */
    const move = (module) => {
      filter.module = module;
      draft.changed();
    };
    const choice =
      versions.length > 1 && Object.assign(select(versions, filter.module, move), { ariaLabel: "Version" });
    const dropped = draft.uploads.some(([name]) => name === filter.module);
    return { main, title: filter.module, control: dropped ? tag("uploaded on save") : choice, more: null };
  }
  /** @param {string} name @param {string | undefined} value */
  const set = (name, value) => {
    filter.params = { ...(isObject(filter.params) && filter.params), [name]: value };
    draft.changed();
  };
  const mode = select(
    [
      ["", "result is the payload"],
      ["rewrite", "result is the event"],
      ["message", "result is a message"],
    ],
    String(params.mode),
    (value) => set("mode", value || undefined),
  );
  mode.ariaLabel = "Mode";
  const hasOthers = Object.keys(params).some((name) => name !== scripted.param && name !== "mode");
  const others = paramsEditor(draft, filter, [scripted.param, "mode"]);
  const more = h("details", { open: hasOthers }, h("summary", {}, "Params"), others.node);
  const main = editor(scripted.label, scripted.language, String(params[scripted.param] ?? ""), (text) =>
    set(scripted.param, text),
  );
  return { main, title: scripted.label, control: mode, more };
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

/** @param {Draft} draft @param {Api.Filter} filter @param {{versions: string[], fuel?: number, buttons: Child}} around */
export function filterPanel(draft, filter, { versions, fuel, buttons }) {
  const { main, title, control, more } = editing(draft, filter, versions);
  const takesSecrets = !["builtin:redact", "builtin:sample"].includes(filter.module);
  const outcome = h("div", { class: "stack verdict" });
  const head = h("div", { class: "card-head" }, h("h3", {}, title), h("div", { class: "row tight" }, control, buttons));
  return {
    node: h("div", { class: "filter" }, head, main.node, more, takesSecrets && secretsEditor(draft, filter), outcome),
    /** @param {Api.FilterRun | undefined} run @param {string} [refusal] */
    show(run, refusal) {
      main.blame(refusal ?? run?.error ?? undefined);
      const idle = h("div", { class: "row muted" }, badge("", "not run"));
      fill(outcome, refusal ? notice("bad", refusal) : run ? verdict(run, fuel) : idle);
    },
  };
}
