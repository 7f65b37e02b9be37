// A rule's conditions, each with whether the chosen event meets it.

import { chips } from "../ui/chips.js";
import { fill, h, newId } from "../ui/dom.js";
import { checkbox, PLAIN_TEXT } from "../ui/form.js";
import { icon } from "../ui/icons.js";
import { card, extra } from "../ui/parts.js";

/** @import { Draft } from "./draft.js" */
/** @typedef {{input: HTMLElement, node: HTMLElement}} Control */
/** @typedef {ListCondition | "bucket" | "size" | "metadata" | "tags"} Name */

/** Each with its label and an example. @type {[Name, string, string][]} */
const CONDITIONS = [
  ["bucket", "Bucket", "photos, or logs-*"],
  ["events", "Events", "created or removed"],
  ["prefix", "Prefix", "img/"],
  ["suffix", "Suffix", ".jpg"],
  ["glob", "Glob", "img/**/*.{jpg,png}"],
  ["exclude", "Exclude", "img/thumbs/**"],
  ["size", "Size", ""],
  ["content_type", "Content type", "image/*"],
  ["metadata", "Metadata", "color=red"],
  ["tags", "Tags", "env=prod"],
  ["source", "Source", "any"],
];

/** @param {Draft} draft @returns {Control} */
function sizeControl(draft) {
  /** @param {"min" | "max"} end @param {string} label */
  const bound = (end, label) => {
    const value = JSON.stringify(draft.rule.size?.[end]);
    const input = h("input", { type: "number", min: 0, value, placeholder: label, "aria-label": `Size, ${label}` });
    input.addEventListener("input", () => {
      const size = { ...draft.rule.size, [end]: input.value === "" ? undefined : Number(input.value) };
      draft.rule.size = size.min === undefined && size.max === undefined ? null : size;
      draft.changed();
    });
    return input;
  };
  const input = bound("min", "at least");
  return { input, node: h("div", { class: "range" }, input, "to", bound("max", "at most"), "bytes") };
}

/** @param {Draft} draft @param {Name} name @param {{placeholder: string, suggestions?: string[]}} help @returns {Control} */
function control(draft, name, help) {
  const { rule } = draft;
  if (name === "size") return sizeControl(draft);
  if (name === "bucket") {
    const input = h("input", { ...PLAIN_TEXT, value: rule.bucket, placeholder: help.placeholder });
    input.addEventListener("input", () => {
      rule.bucket = input.value;
      draft.changed();
    });
    return { input, node: input };
  }
  if (name !== "metadata" && name !== "tags") {
    return chips(rule[name], help, (values) => {
      rule[name] = values;
      draft.changed();
    });
  }
  const pairs = Object.entries(rule[name] ?? {}).flatMap(([key, values]) => values.map((value) => `${key}=${value}`));
  return chips(pairs, help, (texts) => {
    const byName = new Map();
    for (const [key, ...value] of texts.map((text) => text.split("="))) {
      byName.set(key, [...(byName.get(key) ?? []), value.join("=")]);
    }
    rule[name] = Object.fromEntries(byName);
    draft.changed();
  });
}

/** @param {Draft} draft @param {string[]} sources */
export function conditionsCard(draft, sources) {
  /** @type {Partial<Record<Name, string[]>>} */
  const suggestions = {
    source: sources,
    events: ["put", "delete", "get", "replica", "ilm", "s3:ObjectCreated:Put", "s3:ObjectRemoved:Delete"],
  };
  const rows = CONDITIONS.map(([name, label, placeholder]) => {
    const { input, node } = control(draft, name, { placeholder, suggestions: suggestions[name] });
    input.id = newId();
    const [mark, reason] = [h("span", { class: "mark" }), h("small", { id: newId() })];
    input.setAttribute("aria-describedby", reason.id);
    const hidden = name !== "bucket" && name !== "events" && Object.keys(draft.rule[name] ?? {}).length === 0;
    const row = h(
      "div",
      { class: "condition", hidden, "data-condition": name },
      h("label", { for: input.id }, label),
      node,
      mark,
      reason,
    );
    const reveal = () => {
      row.hidden = false;
      add.hidden = true;
      input.focus();
    };
    const add = Object.assign(extra(label, reveal), { hidden: !hidden });
    return { name, row, add, mark, reason };
  });
  const anyCase = checkbox("Keys in any case", draft.rule.ignore_case, (checked) => {
    draft.rule.ignore_case = checked;
    draft.changed();
  });
  const adders = h(
    "div",
    { class: "row tight" },
    rows.map(({ add }) => add),
  );
  return {
    node: card(
      "Match",
      anyCase.node,
      h(
        "div",
        { class: "conditions" },
        rows.map(({ row }) => row),
      ),
      adders,
    ),
    /** @param {Api.ConditionResult[]} conditions */
    show(conditions) {
      for (const { name, row, mark, reason } of rows) {
        const own = conditions.filter(({ field }) => field.split(/[.[]/)[0] === name);
        const missed = own.find(({ met }) => !met);
        row.dataset.met = own.length ? String(!missed) : "";
        fill(
          mark,
          own.length > 0 && [
            icon(missed ? "cross" : "check"),
            h("span", { class: "unseen" }, missed ? "not met" : "met"),
          ],
        );
        fill(reason, missed?.reason?.replace(/^[\w.[\]]+: /, ""));
      }
    },
  };
}
