// A rule's earlier revisions, to try or to roll back to.

import { itemsOf, membersOf } from "../json.js";
import { diffBlock } from "../ui/code.js";
import { ask, tell } from "../ui/dialog.js";
import { h } from "../ui/dom.js";
import { ago } from "../ui/format.js";
import { badge, button, notice } from "../ui/parts.js";
import { specDiff } from "./diff.js";
import { versionsOf } from "./files.js";
import { isSameRevision } from "./save.js";
import { moduleOf, readRule, revisionOf } from "./spec.js";

/** @import { Revision } from "./spec.js" */
/** @typedef {Map<string, Api.ModuleVersion[]>} Versions */

/** @param {Place} place @param {Revision[]} revisions @returns {Promise<Versions>} */
async function versionsIn(place, revisions) {
  const names = new Set(revisions.flatMap(({ spec }) => spec.filters.map(moduleOf)));
  const saved = [...names].filter((name) => !name.startsWith("builtin:"));
  const lists = await Promise.all(saved.map((name) => versionsOf(place, name)));
  return new Map(saved.map((name, index) => [name, lists[index] ?? []]));
}

/** The settings that would do now what an earlier revision did, and the ways in which they cannot.
 * @param {Revision} revision @param {Revision} live @param {Versions} versions
 */
function revived(revision, live, versions) {
  const spec = structuredClone(revision.spec);
  const unpaired = [...live.spec.filters];
  /** @type {string[]} */
  const doubts = [];
  for (const [index, filter] of spec.filters.entries()) {
    const name = moduleOf(filter);
    const at = unpaired.findIndex((other) => moduleOf(other) === name);
    const stored = at < 0 ? {} : unpaired.splice(at, 1)[0]?.secrets;
    for (const secret of Object.keys(filter.secrets)) filter.secrets[secret] = stored?.[secret] ?? null;
    // As a changed program it would move to jq, and so not do what it did.
    if (revision.onJaq.includes(index)) filter.module = "builtin:jaq";

    // A module that is deleted and uploaded again starts at version 1, so only the hash tells the code.
    const known = versions.get(name);
    if (!known) continue;
    const pinned = known.find(({ version }) => `${name}@${version}` === filter.module);
    const same = [pinned, ...known].find((version) => version && version.sha256 === revision.hashes[index]);
    if (same) filter.module = `${name}@${same.version}`;
    else if (pinned) doubts.push(`${filter.module} is now other code than this revision ran.`);
    else doubts.push(`${filter.module} no longer exists, so this revision cannot run as it is.`);
  }
  return { spec, doubts };
}

/** The live rule is read anew, because someone else may have saved it.
 * @param {import("./draft.js").Draft} draft @param {import("./conflict.js").Bench} bench
 */
export async function showRevisions(draft, bench) {
  const { place, name } = draft;
  const live = await readRule(place, name);
  if (!live) throw new Error(`${name} has been deleted, and its history with it.`);
  const text = await (await place.api.call("GET", `rules/${name}/revisions`)).text();
  const listed = itemsOf(membersOf(text).get("items") ?? "[]").map((item) => revisionOf(item));
  const earlier = listed.filter(({ number }) => number < live.number).sort((one, other) => other.number - one.number);
  const versions = await versionsIn(place, earlier);

  /** @param {Revision} revision @param {Child} actions @param {...Child} body */
  const section = (revision, actions, ...body) => {
    const title = `Revision ${revision.number}`;
    const isOpen = isSameRevision(revision, draft.saved) && revision !== live;
    const about = h("small", {}, ago(revision.savedAt), isOpen && ", the one that you opened");
    const head = h("div", { class: "row" }, h("h3", {}, title), about);
    const top = h("div", { class: "card-head" }, head, h("div", { class: "row" }, actions));
    return h("section", { class: "stack revision", "aria-label": title }, top, body);
  };
  /** @param {Revision} revision */
  const entry = (revision) => {
    const { spec, doubts } = revived(revision, live, versions);
    const warnings = () => doubts.map((doubt) => notice("warn", doubt));
    const load = () => {
      dialog.close();
      const note = [`The draft has the settings of revision ${revision.number}.`, ...doubts].join(" ");
      bench.load(spec, note, live);
    };
    const rollBack = async () => {
      load();
      await bench.save();
    };
    const title = `Roll back to revision ${revision.number} with other code?`;
    const confirm = () => ask({ title, body: warnings(), verb: "Roll back anyway", danger: true, run: rollBack });
    const diff = specDiff(live.spec, spec);
    return section(
      revision,
      [button("Try it", load), place.canWrite && button("Roll back", doubts.length > 0 ? confirm : rollBack)],
      warnings(),
      diff ? diffBlock(diff) : h("p", { class: "muted" }, "No setting differs from the live rule."),
    );
  };
  const about = h(
    "p",
    { class: "muted" },
    "Each revision shows what it would change in the live rule. Rolling back saves it as a new revision, with the secrets that are stored now.",
    draft.isDirty && place.canWrite && h("strong", {}, " Rolling back discards your unsaved edits."),
  );
  const dialog = tell(`History of ${name}`, about, section(live, badge("active", "live")), earlier.map(entry));
}
