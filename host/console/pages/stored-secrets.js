// The secrets that the server holds for a source or a target. They are listed by name, and each is kept, replaced or removed.

import { isObject } from "../json.js";
import { fill, h } from "../ui/dom.js";
import { control, FieldError } from "../ui/field.js";
import { badge, button } from "../ui/parts.js";

/** @import { Field } from "../ui/form.js" */

/** @typedef {"keep" | "replace" | "remove"} Choice */

const HEADER = "headers.";
const URL_HINT = "It replaces the whole stored URL, with its user name, password and path.";

/** A label inside a sentence. An abbreviation keeps its capitals. @param {string} label */
export const inSentence = (label) => label.replace(/^[A-Z](?=[a-z])/, (letter) => letter.toLowerCase());

/** Only the first dot nests, since a header's name may have more. @param {JsonObject} patch @param {string} name @param {unknown} value */
export function setSecret(patch, name, value) {
  const [outer = "", inner] = name.split(/\.(.*)/s);
  const group = patch[outer];
  patch[outer] = inner === undefined ? value : { ...(isObject(group) ? group : {}), [inner]: value };
}

/** A field for each stored secret, with each header as a secret of its own.
 * @param {Field[]} known @param {{secrets?: string[] | null, header_names?: string[] | null}} saved @returns {Field[]}
 */
export function storedFields(known, { secrets, header_names }) {
  const single = (secrets ?? []).filter((name) => name !== "headers");
  return [
    ...single.map((name) => known.find((field) => field.name === name) ?? { name, label: name }),
    ...(header_names ?? []).map((name) => ({ name: HEADER + name, label: `Header ${name}` })),
  ];
}

/** @param {Field} field @param {unknown} shown what the server tells of the value */
function storedSecret(field, shown) {
  const label = inSentence(field.label);
  const hint = field.name === "url" ? URL_HINT : field.hint;
  const entry = control({ ...field, label: `New ${label}`, hint, required: false }, undefined);
  const editor = h("div", { hidden: true }, entry.node);
  const state = h("span");
  /** @type {Choice} */
  let choice = "keep";

  /** @param {Choice} chosen @param {string} [note] */
  const choose = (chosen, note) => {
    choice = chosen;
    const badges = {
      keep: badge("", "stored"),
      replace: badge("pending", "to be replaced"),
      remove: badge("drop", "to be removed"),
    };
    fill(state, note ? badge("error", note) : badges[chosen]);
    editor.hidden = chosen !== "replace";
    for (const [each, element] of Object.entries(buttons)) element.hidden = each === chosen;
    if (field.required) buttons.remove.hidden = true;
  };
  /** @param {Choice} chosen @param {string} verb */
  const chooser = (chosen, verb) => {
    const element = button(verb, () => {
      choose(chosen);
      // The pressed button is now hidden.
      ({ keep: buttons.replace, replace: entry.input, remove: buttons.keep })[chosen].focus();
    });
    element.ariaLabel = `${verb} ${label}`;
    return element;
  };
  const buttons = {
    replace: chooser("replace", "Replace"),
    keep: chooser("keep", "Keep"),
    remove: chooser("remove", "Remove"),
  };
  choose("keep");

  const name = h(
    "span",
    { class: "secret-name" },
    field.label,
    " ",
    typeof shown === "string" && h("code", { class: "muted" }, shown),
  );
  const value = () => {
    if (choice !== "replace") return choice === "remove" ? null : undefined;
    const typed = entry.value();
    const otherwise = field.required ? "press Keep" : "press Keep or Remove";
    if (typed === undefined) throw new FieldError(field, `Type the new value, or ${otherwise}.`);
    if (String(typed).trim() === "null")
      throw new FieldError(field, "This would be sent as the word “null”. To do without this secret, press Remove.");
    return typed;
  };
  const node = h(
    "div",
    { class: "stack tight" },
    h("div", { class: "row tight" }, name, state, Object.values(buttons)),
    editor,
  );
  return { field, label, node, value, choose, choice: () => choice };
}

/** @param {Field[]} stored @param {JsonObject} saved */
export function storedSecrets(stored, saved) {
  const rows = stored.map((field) => storedSecret(field, field.name === "url" && saved.url_display));
  return {
    node:
      rows.length > 0 &&
      h(
        "fieldset",
        { class: "boxed stack" },
        h("legend", {}, "Stored secrets"),
        rows.map(({ node }) => node),
      ),
    /** Adds the secrets that are replaced or removed to a merge patch. @param {JsonObject} base */
    patch(base) {
      const patch = { ...base };
      for (const { field, value } of rows) {
        const given = value();
        if (given !== undefined) setSecret(patch, field.name, given);
      }
      return patch;
    },
    /** The names of the secrets that are not removed. */
    remaining: () => rows.filter(({ choice }) => choice() !== "remove").map(({ field }) => field.name),
    /** Opens the kept secrets among `names` for typing, and returns their labels. @param {string[]} names */
    demand(names) {
      /** `headers` stands for all of them. @param {string} name */
      const isNamed = (name) => names.includes(name) || (name.startsWith(HEADER) && names.includes("headers"));
      const wanted = rows.filter(({ field, choice }) => choice() === "keep" && isNamed(field.name));
      for (const { choose } of wanted) choose("replace", "enter it again");
      return wanted.map(({ label }) => label);
    },
  };
}
