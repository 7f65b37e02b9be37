// The draft's chain of filters.

import { usable } from "../api.js";
import { ask } from "../ui/dialog.js";
import { fill, h } from "../ui/dom.js";
import { dropZone } from "../ui/drop.js";
import { fields } from "../ui/form.js";
import { icon } from "../ui/icons.js";
import { button, card, extra, iconButton, notice } from "../ui/parts.js";
import { filterPanel } from "./filter.js";
import { addFile } from "./module-controls.js";
import { SCRIPTED } from "./spec.js";

/** @import { Filter } from "./spec.js" */
/** @typedef {{fuel?: number, nextFailure(filter: number): void, repaint(): void}} Around */

const JQ = `# false drops the event, true keeps it, and any other value is sent.
.Records[0].s3.object
| {key: (.key | decode_key), size}`;

const JS = `// false drops the event, true keeps it, and any other value is sent.
function filter(event, params) {
  const object = event.Records[0].s3.object;
  return { key: decodeKey(object.key), size: object.size };
}`;

/** Each with its label, module and params. @type {[string, string, JsonObject][]} */
const STARTERS = [
  ["jq", "builtin:jq", { program: JQ }],
  ["JavaScript", "builtin:js", { script: JS }],
  ["redact", "builtin:redact", { remove: ["source", "requestParameters"] }],
  ["sample", "builtin:sample", { fraction: 0.1 }],
];

/** @param {Place} place @param {(module: string) => void} add */
async function pickModule(place, add) {
  const modules = await usable(place, "modules");
  if (modules.length === 0) throw new Error("There are no saved modules yet. Add a .wasm or .js file instead.");
  const options = modules.map(({ name, version }) => `${name}@${version}`);
  const form = fields([{ name: "module", label: "Module", options }], { module: options[0] });
  const run = async () => {
    dialog.close();
    add(String(form.into().module));
  };
  /** @type {HTMLDialogElement} */
  const dialog = ask({ title: "Add a saved module", body: form.node, verb: "Add", run });
}

/** @param {import("./draft.js").Draft} draft @param {Omit<Around, "repaint">} around */
export function filtersCard(draft, around) {
  const { filters } = draft.rule;
  const list = h("div", { class: "stack" });
  const undoing = h("div", { class: "stack" });
  /** A filter keeps its panel, and so what was typed there, when others are added or moved.
   * @type {WeakMap<Filter, ReturnType<typeof filterPanel>>}
   */
  const made = new WeakMap();
  /** @param {Filter} filter */
  const panelOf = (filter) => {
    const panel = made.get(filter) ?? filterPanel(draft, filter, { ...around, repaint: paint });
    made.set(filter, panel);
    return panel;
  };

  /** @param {Filter} filter @param {number} index */
  const remove = (filter, index) => {
    const undo = button([icon("undo"), "Undo"], () => {
      note.remove();
      filters.splice(index, 0, filter);
      edited(filter);
    });
    const name = SCRIPTED[filter.module]?.label ?? filter.module;
    const note = notice("info", h("span", {}, `Removed the filter “${name}”.`), undo);
    undoing.append(note);
    filters.splice(index, 1);
    edited();
    undo.focus();
  };
  const paint = () => {
    const nodes = filters.map((filter, index) => {
      const raise = () => {
        filters.splice(index - 1, 0, ...filters.splice(index, 1));
        edited(filter);
      };
      panelOf(filter).paint([
        index > 0 && iconButton("up", "Run this filter earlier", raise),
        iconButton("trash", "Remove this filter", () => remove(filter, index)),
      ]);
      return panelOf(filter).node;
    });
    const none = "Without a filter, the target gets the whole event. Add one, or drop a .wasm or .js file here.";
    // Moving a panel would take the focus out of it.
    const isInPlace = nodes.length === list.children.length && nodes.every((node, at) => node === list.children[at]);
    if (nodes.length === 0) fill(list, h("p", { class: "muted" }, none));
    else if (!isInPlace) fill(list, nodes);
  };
  /** @param {Filter} [focused] */
  const edited = (focused) => {
    paint();
    if (focused) panelOf(focused).node.querySelector("textarea")?.focus();
    draft.changed();
  };

  /** @param {string} module @param {JsonObject} params */
  const add = (module, params = {}) => {
    filters.push({ module, params: JSON.stringify(params), secrets: {} });
    edited(filters.at(-1));
  };
  const starters = STARTERS.map(([label, module, params]) => extra(label, () => add(module, params)));
  const saved = draft.place.caller.role !== "test" && extra("module", () => pickModule(draft.place, add));
  const adders = h("div", { class: "row tight" }, starters, saved);
  const node = card("Filter", null, list, undoing, adders);
  const choose = dropZone(node, (file) => addFile(draft, file, () => edited(filters.at(-1))));
  adders.append(button([icon("upload"), ".wasm or .js"], choose, "add"));
  paint();

  return {
    node,
    /** Saving pins versions and stores secrets. The stored secrets of a removed filter are gone then. */
    saved() {
      fill(undoing);
      paint();
    },
    /** @param {Api.EventResult[]} results @param {Api.EventResult | undefined} chosen */
    show(results, chosen) {
      for (const filter of filters) panelOf(filter).show(results, chosen);
    },
    /** @param {import("./draft.js").Refusal} refusal */
    refused(refusal) {
      for (const filter of filters) panelOf(filter).refused(refusal);
    },
  };
}
