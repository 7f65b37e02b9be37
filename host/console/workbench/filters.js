// The draft's chain of filters.

import { ask } from "../ui/dialog.js";
import { fill, h } from "../ui/dom.js";
import { dropZone } from "../ui/drop.js";
import { fields } from "../ui/form.js";
import { icon } from "../ui/icons.js";
import { button, card, extra, iconButton } from "../ui/parts.js";
import { filterPanel } from "./filter.js";

const JQ = `# false drops the event, true keeps it, and any other value is sent.
.Records[0].s3.object
| {key: (.key | decode_key), size}`;

const JS = `// false drops the event, true keeps it, and any other value is sent.
function filter(event, params) {
  const object = event.Records[0].s3.object;
  return { key: decodeKey(object.key), size: object.size };
}`;

/** @type {[string, Api.Filter][]} */
const STARTERS = [
  ["jq", { module: "builtin:jq", params: { program: JQ } }],
  ["JavaScript", { module: "builtin:js", params: { script: JS } }],
  ["redact", { module: "builtin:redact", params: { remove: ["source", "requestParameters"] } }],
  ["sample", { module: "builtin:sample", params: { fraction: 0.1 } }],
];

/** @param {import("./draft.js").Draft} draft @param {Api.Module[]} modules @param {number} [fuel] the limit */
export function filtersCard(draft, modules, fuel) {
  const { filters } = draft.rule;
  const list = h("div", { class: "stack" });
  /** @type {ReturnType<typeof filterPanel>[]} */
  let panels = [];

  /** @param {Api.Filter} filter @param {number} index */
  const panel = (filter, index) => {
    const newest = modules.find(({ name }) => name === filter.module.split("@")[0]);
    const versions = [...new Set([filter.module, newest ? `${newest.name}@${newest.version}` : filter.module])];
    const raise = () => edit(() => filters.splice(index - 1, 0, ...filters.splice(index, 1)), index - 1);
    const remove = () => edit(() => filters.splice(index, 1), index);
    const buttons = [
      index > 0 && iconButton("up", "Run this filter earlier", raise),
      iconButton("trash", "Remove this filter", remove),
    ];
    return filterPanel(draft, filter, { versions, fuel, buttons });
  };
  const paint = () => {
    draft.unreadable.clear();
    panels = filters.map(panel);
    const none = h(
      "p",
      { class: "muted" },
      "Without a filter, the target gets the whole event. Add one, or drop a .wasm or .js file here.",
    );
    fill(list, panels.length ? panels.map(({ node }) => node) : none);
  };
  /** @param {() => void} change @param {number} focus the filter to go to, from the end if it is negative */
  const edit = (change, focus) => {
    change();
    paint();
    (panels.at(focus)?.node.querySelector("textarea") ?? adders.querySelector("button"))?.focus();
    draft.changed();
  };

  /** Without `secrets`, it could take over those of a filter that was just removed. @param {Api.Filter} filter */
  const add = (filter) => edit(() => filters.push({ ...structuredClone(filter), secrets: [] }), -1);
  const starters = STARTERS.map(([label, filter]) => extra(label, () => add(filter)));
  const pick = () => {
    const form = fields([{ name: "module", label: "Module", options: modules.map(({ name }) => name) }]);
    const run = async () =>
      dialog.addEventListener("close", () => add({ module: String(form.into().module), params: {} }));
    /** @type {HTMLDialogElement} */
    const dialog = ask({ title: "Add a saved module", body: form.node, verb: "Add", run });
  };
  const adders = h("div", { class: "row tight" }, starters, modules.length > 0 && extra("module", pick));
  const node = card("Filter", null, list, adders);
  const choose = dropZone(node, async (file) => {
    await draft.drop(file);
    edit(() => {}, -1);
  });
  adders.append(button([icon("upload"), ".wasm or .js"], choose, "add"));
  paint();

  return {
    node,
    paint,
    /** @param {Api.FilterRun[]} runs @param {import("./trial.js").Refusal} [refusal] */
    show(runs, refusal) {
      for (const [index, each] of panels.entries()) {
        const blamed =
          refusal?.field.startsWith(`filters[${index}]`) || refusal?.field === `modules.${filters[index]?.module}`;
        each.show(runs[index], blamed ? refusal?.message.replace(/^.*? in set-up: (params\.\w+: )?/, "") : undefined);
      }
    },
  };
}
