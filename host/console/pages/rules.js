// A tenant's rules. The workbench edits them.

import { askToDelete } from "../ui/dialog.js";
import { h } from "../ui/dom.js";
import { ago, eventName } from "../ui/format.js";
import { icon } from "../ui/icons.js";
import { badge, empty, header, iconButton, table, tag } from "../ui/parts.js";

/** @param {Api.Rule} rule */
function matches({ bucket, events, prefix, suffix, glob, content_type }) {
  const keys = [...prefix.map((text) => `${text}*`), ...suffix.map((text) => `*${text}`), ...glob, ...content_type];
  return [
    h("div", { class: "row tight" }, h("code", {}, bucket), keys.map(tag)),
    h("small", { class: "under" }, events.map(eventName).join(", ")),
  ];
}

/** @param {Place} place */
export async function rulesPage(place) {
  /** @type {Api.Rule[]} */
  const rules = await place.api.all("rules");
  const add = h("a", { class: "button primary", href: place.link("workbench") }, icon("plus"), "New rule");
  /** @param {Api.Rule} rule */
  const row = (rule) => [
    [
      h("a", { class: "name", href: place.link(`workbench/${rule.name}`) }, rule.name),
      rule.warnings?.map((text) => h("small", { class: "under warning" }, text)),
    ],
    matches(rule),
    h(
      "div",
      { class: "row tight" },
      rule.filters.length ? rule.filters.map(({ module }) => tag(module.replace("builtin:", ""))) : "none",
    ),
    rule.target,
    [
      rule.enabled ? badge("active", "live") : badge("", "disabled"),
      h("small", { class: "under" }, `revision ${rule.revision}, `, ago(rule.saved_at)),
    ],
    place.canWrite &&
      iconButton("trash", `Delete ${rule.name}`, () =>
        askToDelete(
          place,
          `the rule ${rule.name}`,
          `rules/${rule.name}`,
          "Events that it has matched are still delivered.",
        ),
      ),
  ];
  return [
    header("Rules", "Which events go to which target, through which filters.", rules.length > 0 && add),
    rules.length
      ? table(["Name", "Matches", "Filters", "Target", "State", ""], rules.map(row))
      : empty(
          "funnel",
          "No rules yet",
          "Write one in the workbench. It shows what the rule would do before you save it.",
          add,
        ),
  ];
}
