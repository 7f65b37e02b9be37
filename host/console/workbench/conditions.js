// A rule's conditions, each with whether the chosen event meets it.

import { fill, h, newId } from "../ui/dom.js";
import { checkbox } from "../ui/form.js";
import { icon } from "../ui/icons.js";
import { card, extra } from "../ui/parts.js";
import { control } from "./condition-controls.js";

/** @import { Draft } from "./draft.js" */
/** @import { Name } from "./condition-controls.js" */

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

/** @param {Draft} draft @param {string[]} sources */
export function conditionsCard(draft, sources) {
  /** @type {Partial<Record<Name, string[]>>} */
  const suggestions = {
    source: sources,
    events: ["created", "removed", "get", "replica", "ilm", "s3:ObjectCreated:Put", "s3:ObjectRemoved:Delete"],
  };
  const rows = CONDITIONS.map(([name, label, placeholder]) => {
    const { input, node } = control(draft, name, { placeholder, suggestions: suggestions[name] });
    input.id = newId();
    const mark = h("span", { class: "mark" });
    const reason = h("small", { id: newId() });
    const slip = h("small", { id: newId(), class: "slip" });
    input.setAttribute("aria-describedby", `${reason.id} ${slip.id}`);
    const hidden = name !== "bucket" && name !== "events" && Object.keys(draft.rule[name] ?? {}).length === 0;
    const row = h(
      "div",
      { class: "condition", hidden, "data-condition": name },
      h("label", { for: input.id }, label),
      node,
      mark,
      reason,
      slip,
    );
    const reveal = () => {
      row.hidden = false;
      add.hidden = true;
      input.focus();
    };
    const add = Object.assign(extra(label, reveal), { hidden: !hidden });
    return { name, row, add, mark, reason, slip };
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
    /** Shows each warning under its condition. @param {string[]} warnings @returns {string[]} those about something else */
    warn(warnings) {
      const byField = Map.groupBy(warnings, (warning) => warning.split(":")[0]);
      for (const { name, slip } of rows) {
        const own = (byField.get(name) ?? []).map((warning) => h("div", {}, warning.slice(`${name}: `.length)));
        fill(slip, own);
        byField.delete(name);
      }
      return [...byField.values()].flat();
    },
    /** @param {{field: string, met: boolean, reason?: string | null}[]} conditions */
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
