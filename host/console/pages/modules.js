// WebAssembly modules and scripts, their versions, and what uses each version.

import { usable } from "../api.js";
import { ask, askToDelete, tell } from "../ui/dialog.js";
import { fill, h } from "../ui/dom.js";
import { dropZone } from "../ui/drop.js";
import { checkbox, FieldError, fields, NAME } from "../ui/form.js";
import { ago, bytes, count } from "../ui/format.js";
import { list } from "../ui/list.js";
import { adder, button, empty, header, iconButton, notice, table, toast } from "../ui/parts.js";
import { contentOf, moduleName, upload, versionsOf } from "../workbench/files.js";
import { userLinks, usersByVersion, usesOf } from "./module-uses.js";

/** @typedef {{module: Api.Module, uses: Api.ModuleUse[]}} Row */

/** The files of different projects often have the same name, so the user must confirm a new version.
 * @param {Place} place @param {File} file @param {Row[]} rows
 */
async function askToUpload(place, file, rows) {
  const content = await contentOf(file);
  const form = fields([NAME], { name: moduleName(file) });
  const clash = h("div", { class: "stack" });
  const agreed = checkbox("Add it as a new version", false);
  const namesake = () => rows.find(({ module }) => module.name === form.input("name")?.value);
  const paint = () => {
    const row = namesake();
    const used = row && `${count(row.uses.length, "filter")} will stay on the earlier versions`;
    agreed.input.checked = false;
    fill(
      clash,
      row && [notice("warn", `${row.module.name} exists, at version ${row.module.version}. ${used}.`), agreed.node],
    );
  };
  form.node.addEventListener("input", paint);
  paint();
  const run = async () => {
    const name = String(form.into().name);
    const isNew = !namesake();
    if (!isNew && !agreed.input.checked) throw new FieldError(NAME, "Choose another name, or tick the box.");
    const version = await upload(place, name, { ...content, isNew });
    toast(`${name} is at version ${version}.`);
    place.refresh();
  };
  const about = h("p", {}, `${file.name}, ${bytes(file.size)}`);
  const reach = !place.tenant && h("p", {}, "Every tenant will see this module, and may use it.");
  ask({ title: "Upload a module", body: [about, reach, form.node, clash], verb: "Upload", run });
}

/** @param {Api.ModuleVersion} version */
const hash = ({ sha256 }) => h("code", { title: sha256 }, sha256.slice(0, 12));

/** @param {Place} place @param {Row} row */
async function showVersions(place, { module: { name }, uses }) {
  const rows = (await versionsOf(place, name)).map((each) => {
    const users = uses.filter(({ version }) => version === each.version);
    return [each.version, bytes(each.size), hash(each), ago(each.created_at), userLinks(place, users)];
  });
  tell(`Versions of ${name}`, table(["Version", "Size", "SHA-256", "Uploaded", "Used by"], rows));
}

/** @param {Place} place @param {Row} row */
function actions(place, row) {
  const { name, version, sha256 } = row.module;
  const remove = () => {
    if (row.uses.length > 0) {
      const about = h("p", {}, "A module cannot be deleted while it is in use. Remove it from these first:");
      return tell(`${name} is in use`, about, userLinks(place, row.uses));
    }
    const consequence = "All its versions go. A rule can no longer be rolled back to a revision that used it.";
    return askToDelete(place, `the module ${name}`, `modules/${name}`, consequence, { version, sha256 });
  };
  return [
    button("Versions", () => showVersions(place, row)),
    place.canWrite && !name.startsWith("shared:") && iconButton("trash", `Delete ${name}`, remove),
  ];
}

/** @param {Place} place @returns {import("../ui/list.js").Column<Row>[]} */
function columns(place) {
  /** @param {Row} row */
  const newest = ({ module }) => [
    `version ${module.version}`,
    h("small", { class: "under" }, `${bytes(module.size)}, `, hash(module)),
  ];
  return [
    { title: "Name", cell: ({ module }) => h("strong", {}, module.name), sort: ({ module }) => module.name },
    { title: "Newest", cell: newest },
    { title: "Uploaded", cell: ({ module }) => ago(module.created_at), sort: ({ module }) => module.created_at },
    { title: "Used by", cell: ({ uses }) => usersByVersion(place, uses), sort: ({ uses }) => uses.length },
    { title: "", cell: (row) => actions(place, row) },
  ];
}

/** @param {Place} place */
export async function modulesPage(place) {
  const modules = await usable(place, "modules");
  const uses = await usesOf(place, modules);
  const rows = modules.map((module) => ({ module, uses: uses.get(module.name) ?? [] }));
  const zone = h("div", { class: "stack zone" });
  const choose = place.canWrite ? dropZone(zone, (file) => askToUpload(place, file, rows)) : () => {};
  const add = adder(place, "Upload a module", choose);
  const advice = [
    "jq programs and short scripts need none. For one in Rust or TypeScript, run ",
    h("code", {}, "bucketsieve filter new"),
    ", and drop the .wasm or .js file here.",
  ];
  /** @param {Row} row */
  const text = (row) =>
    [row.module.name, row.module.sha256, ...row.uses.map(({ tenant, rule }) => `${tenant}/${rule}`)].join(" ");
  fill(
    zone,
    rows.length > 0
      ? list(place, { items: rows, noun: "module", text, columns: columns(place) }).node
      : empty("box", "No modules yet", advice, add),
  );
  const about = place.tenant
    ? "Filters in WebAssembly or JavaScript. A rule is pinned to one version."
    : "Every tenant sees these modules, and may use them in its rules. A rule is pinned to one version.";
  return [header(place.tenant ? "Modules" : "Shared modules", about, rows.length > 0 && add), zone];
}
