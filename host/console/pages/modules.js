// WebAssembly modules and scripts, and their versions.

import { usable } from "../api.js";
import { ask, askToDelete, tell } from "../ui/dialog.js";
import { h } from "../ui/dom.js";
import { dropZone } from "../ui/drop.js";
import { fields, NAME } from "../ui/form.js";
import { ago, bytes } from "../ui/format.js";
import { adder, button, empty, header, iconButton, table, toast } from "../ui/parts.js";
import { moduleName, moduleType } from "../workbench/draft.js";

/** @param {Place} place @param {File} file */
async function upload(place, file) {
  const form = fields(
    [{ ...NAME, hint: "A name that exists gets a new version. Rules stay on theirs until you move them." }],
    { name: moduleName(file) },
  );
  const run = async () => {
    const body = new Blob([file], { type: moduleType(file) });
    /** @type {Api.Module} */
    const { name, version } = await (await place.api.call("PUT", `modules/${form.into().name}`, { body })).json();
    toast(`${name} is at version ${version}.`);
    place.refresh();
  };
  ask({
    title: "Upload a module",
    body: [h("p", {}, `${file.name}, ${bytes(file.size)}`), form.node],
    verb: "Upload",
    run,
  });
}

/** @param {Api.Module} module */
const cells = ({ version, size, sha256, created_at }) => [
  version,
  bytes(size),
  h("code", { title: sha256 }, sha256.slice(0, 12)),
  ago(created_at),
];
const HEADINGS = ["Version", "Size", "SHA-256", "Uploaded"];

/** @param {Place} place */
export async function modulesPage(place) {
  /** @type {[Api.Module[], Api.Rule[]]} */
  const [modules, rules] = await Promise.all([usable(place, "modules"), place.tenant ? place.api.all("rules") : []]);
  /** @param {(module: string) => boolean} fits */
  const users = (fits) => {
    const found = rules.filter(({ filters }) => filters.some(({ module }) => fits(module)));
    return h(
      "div",
      { class: "row tight" },
      found.length ? found.map(({ name }) => h("a", { href: place.link(`workbench/${name}`) }, name)) : "–",
    );
  };
  /** @param {string} name */
  const showVersions = async (name) => {
    /** @type {Page<Api.Module>} */
    const { items } = await place.api.get(`modules/${name}/versions`);
    const rows = items
      .sort((a, b) => b.version - a.version)
      .map((each) => [...cells(each), users((module) => module === `${name}@${each.version}`)]);
    tell(`Versions of ${name}`, table([...HEADINGS, "Rules"], rows));
  };
  /** @param {Api.Module} module */
  const row = (module) => {
    const { name } = module;
    const remove = () =>
      askToDelete(
        place,
        `the module ${name}`,
        `modules/${name}`,
        "All its versions go. A module that a rule uses cannot be deleted.",
      );
    const actions = !name.startsWith("shared:") && [
      button("Versions", () => showVersions(name)),
      place.canWrite && iconButton("trash", `Delete ${name}`, remove),
    ];
    return [h("strong", {}, name), ...cells(module), users((used) => used.startsWith(`${name}@`)), actions];
  };
  const zone = h("div", { class: "zone" });
  const choose = place.canWrite ? dropZone(zone, (file) => upload(place, file)) : () => {};
  const add = adder(place, "Upload a module", choose);
  const advice = [
    "jq programs and short scripts need none. For one in Rust or TypeScript, run ",
    h("code", {}, "bucketsieve filter new"),
    ", and drop the .wasm or .js file here.",
  ];
  zone.append(
    modules.length
      ? table(["Name", ...HEADINGS, "Rules", ""], modules.map(row))
      : empty("box", "No modules yet", advice, add),
  );
  return [
    header(
      place.tenant ? "Modules" : "Shared modules",
      "Filters in WebAssembly or JavaScript. A rule is pinned to one version.",
      modules.length > 0 && add,
    ),
    zone,
  ];
}
