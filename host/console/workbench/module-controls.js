// Which code a filter runs: one of a module's versions, or a file that is uploaded with the rule.

import { ask } from "../ui/dialog.js";
import { fill, h } from "../ui/dom.js";
import { fileChooser } from "../ui/drop.js";
import { FieldError, fields, NAME } from "../ui/form.js";
import { button, messageOf, tag, toast } from "../ui/parts.js";
import { contentOf, moduleName, versionsOf } from "./files.js";
import { moduleOf } from "./spec.js";

/** @import { Draft } from "./draft.js" */

/** `filter build` gives this name to the output of every project. */
const BUILD_OUTPUT = "filter";

/** Puts a file in the draft. The file is a first version unless a module of this name is saved.
 * @param {Draft} draft @param {string} name @param {{base64: string, type: string}} content
 */
async function take(draft, name, content) {
  const saved = draft.place.caller.role === "test" ? [] : await versionsOf(draft.place, name);
  draft.take(name, { ...content, isNew: saved.length === 0 });
}

/** Asks which module a file is, unless its name leaves no doubt.
 * @param {Draft} draft @param {File} file @param {() => void} added
 */
export async function addFile(draft, file, added) {
  const content = await contentOf(file);
  /** @type {Api.Module[]} */
  const modules = draft.place.caller.role === "test" ? [] : await draft.place.api.all("modules");
  const own = [...new Set(draft.rule.filters.map(moduleOf))].filter((name) => !name.includes(":"));
  const others = modules.map(({ name }) => name).filter((name) => !own.includes(name));
  const taken = [...own, ...others];
  const stem = moduleName(file);
  if (stem !== BUILD_OUTPUT && !taken.includes(stem)) {
    draft.take(stem, { ...content, isNew: true });
    return added();
  }

  /** @type {[string, string][]} */
  const options = [["", "a new module, in a new filter"]];
  for (const name of own) options.push([name, `a new build of ${name}, in its place in this rule`]);
  for (const name of others) options.push([name, `a new version of ${name}, in a new filter`]);
  const suggestion = [draft.name, stem].find((name) => name && name !== BUILD_OUTPUT && !taken.includes(name));
  const role = own.includes(stem) && stem !== BUILD_OUTPUT ? stem : "";
  const form = fields([{ name: "role", label: "This file is", options }, NAME], { role, name: suggestion });
  const paint = () => {
    const isNamed = Boolean(form.input("role")?.value);
    form.input("name")?.toggleAttribute("disabled", isNamed);
    form.input("name")?.closest(".field")?.toggleAttribute("hidden", isNamed);
  };
  form.node.addEventListener("change", paint);
  form.node.classList.add("stacked");
  paint();
  const run = async () => {
    const { role: chosen, name } = form.into();
    if (!chosen && taken.includes(String(name))) throw new FieldError(NAME, "There is a module of that name already.");
    await take(draft, String(chosen ?? name), content);
    dialog.close();
    added();
  };
  const about = h("p", {}, "It is uploaded when you save the rule. Other rules stay on their versions.");
  /** @type {HTMLDialogElement} */
  const dialog = ask({ title: `Add ${file.name}`, body: [about, form.node], verb: "Add", run });
}

/** @param {Draft} draft @param {import("./spec.js").Filter} filter @param {() => void} repaint all filters */
export function moduleControls(draft, filter, repaint) {
  const name = moduleOf(filter);
  const picker = h("select", { "aria-label": "Version" });
  picker.addEventListener("change", () => {
    filter.module = picker.value;
    repaint();
    draft.changed();
  });
  const replace = fileChooser(async (file) => {
    await take(draft, name, await contentOf(file));
    repaint();
    draft.changed();
  });
  const pending = tag("uploaded on save");
  /** @type {string[]} */
  let versions = [];
  /** The revision for which the versions were fetched, since a save may add one. @type {unknown} */
  let fetchedFor;

  const draw = () => {
    const values = [...new Set([...(draft.files.has(name) ? [name] : []), ...versions, filter.module])];
    const options = values.map((value) => {
      const label = value === name ? "the new file" : `version ${value.slice(name.length + 1)}`;
      return h("option", { value, selected: value === filter.module }, label, value === versions[0] && ", newest");
    });
    fill(picker, options).hidden = options.length < 2;
    pending.hidden = filter.module !== name;
  };
  const fetchVersions = async () => {
    fetchedFor = draft.saved;
    try {
      versions = (await versionsOf(draft.place, name)).map(({ version }) => `${name}@${version}`);
      draw();
    } catch (error) {
      fetchedFor = undefined;
      toast(`The versions of ${name} cannot be listed. ${messageOf(error)}`, "bad");
    }
  };
  const replacer = !name.startsWith("shared:") && button("Replace file", replace, "quiet");
  return {
    node: h("div", { class: "row tight" }, pending, picker, replacer),
    paint() {
      draw();
      if (fetchedFor !== draft.saved && draft.place.caller.role !== "test") fetchVersions();
    },
  };
}
