// A rule's earlier revisions, to try or to roll back to.

import { isObject } from "../json.js";
import { diffBlock } from "../ui/code.js";
import { tell } from "../ui/dialog.js";
import { h } from "../ui/dom.js";
import { ago } from "../ui/format.js";
import { badge, button } from "../ui/parts.js";
import { specOf } from "./draft.js";

/** A value to a line, and a program's lines as they are. @param {unknown} value @param {string} path @returns {string[]} */
function lines(value, path) {
  if (typeof value === "string" && /\.(program|script)$/.test(path)) return value.split("\n");
  if (Array.isArray(value) && value.some(isObject))
    return value.flatMap((item, index) => lines(item, `${path}[${index}]`));
  if (isObject(value))
    return Object.entries(value).flatMap(([name, item]) => lines(item, path ? `${path}.${name}` : name));
  return value == null || (Array.isArray(value) && value.length === 0) ? [] : [`${path}: ${JSON.stringify(value)}`];
}

/** The lines that only one of them has. @param {Api.Rule} from @param {Api.Rule} to */
function difference(from, to) {
  const [before, after] = [lines(specOf(from), ""), lines(specOf(to), "")];
  /** @param {string[]} these @param {string[]} others @param {string} sign */
  const only = (these, others, sign) => {
    const rest = [...others];
    return these
      .filter((line) => !(rest.includes(line) && rest.splice(rest.indexOf(line), 1)))
      .map((line) => `${sign} ${line}`);
  };
  return [...only(before, after, "-"), ...only(after, before, "+")].join("\n");
}

/** @param {Place} place @param {Api.Rule} live @param {(rule: RuleSettings, save: boolean) => Promise<void>} load */
export async function showRevisions(place, live, load) {
  /** @type {import("../api.js").Tagged<Page<Api.Rule>>} */
  const { value } = await place.api.read(`rules/${live.name}/revisions`);
  /** @param {Api.Rule} revision */
  const entry = (revision) => {
    /** @param {boolean} save */
    const take = (save) => async () => {
      dialog.close();
      const rule = specOf(revision);
      for (const [index, filter] of rule.filters.entries()) {
        // As a changed program it would move to jq, and so not do what it did.
        if (!isLive && revision.on_jaq?.includes(index)) filter.module = "builtin:jaq";
      }
      await load(rule, save);
    };
    const isLive = revision.revision === live.revision;
    const title = h(
      "div",
      { class: "row" },
      h("h3", {}, `Revision ${revision.revision}`),
      h("small", {}, ago(revision.saved_at)),
    );
    const actions = isLive
      ? badge("active", "live")
      : [button("Try it", take(false)), place.canWrite && button("Roll back", take(true))];
    const diff = difference(live, revision);
    return h(
      "section",
      { class: "stack revision", "aria-label": `Revision ${revision.revision}` },
      h("div", { class: "card-head" }, title, h("div", { class: "row" }, actions)),
      diff && diffBlock(diff),
    );
  };
  const about = h(
    "p",
    { class: "muted" },
    "Each shows the lines that it would change in the live rule. Rolling back saves it as a new revision. Trying one and rolling back both replace your unsaved edits.",
  );
  const dialog = tell(`History of ${live.name}`, about, value.items.sort((a, b) => b.revision - a.revision).map(entry));
}
