// The write-only secrets of one filter. Each is listed by its name, and changed without touching the others.

import { fill, h } from "../ui/dom.js";
import { PLAIN_TEXT } from "../ui/form.js";
import { badge, button, iconButton } from "../ui/parts.js";
import { moduleOf } from "./spec.js";

/** @param {string | true | null | undefined} value */
function stateOf(value) {
  if (value === true) return badge("", "stored");
  if (value === null) return badge("error", "type it again");
  return badge("paused", value === undefined ? "removed on save" : "new value, not saved");
}

/** @param {import("./draft.js").Draft} draft @param {import("./spec.js").Filter} filter */
export function secretsEditor(draft, filter) {
  const list = h("ul", { class: "secrets" });
  const name = h("input", { ...PLAIN_TEXT, placeholder: "name", "aria-label": "Secret’s name" });
  const value = h("input", {
    type: "password",
    autocomplete: "off",
    placeholder: "value",
    "aria-label": "Secret’s value",
  });
  /** The names that the saved filter has. @type {string[]} */
  let stored = [];
  /** @type {unknown} */
  let storedIn;

  /** @param {string} secret @param {string | true | undefined} next */
  const set = (secret, next) => {
    const others = Object.entries(filter.secrets).filter(([other]) => other !== secret);
    filter.secrets = Object.fromEntries(next === undefined ? others : [...others, [secret, next]]);
    paint();
    name.focus();
    draft.changed();
  };
  /** @param {string} secret */
  const row = (secret) => {
    const current = Object.hasOwn(filter.secrets, secret) ? filter.secrets[secret] : undefined;
    const change = () => {
      name.value = secret;
      value.focus();
    };
    const changer = Object.assign(button("Change", change, "quiet"), { ariaLabel: `Change the secret ${secret}` });
    const mayRevert = current !== true && stored.includes(secret);
    return h(
      "li",
      { class: "row tight" },
      h("code", {}, secret),
      stateOf(current),
      h("span", { class: "grow" }),
      mayRevert && iconButton("undo", `Keep the stored secret ${secret}`, () => set(secret, true)),
      changer,
      current !== undefined && iconButton("trash", `Remove the secret ${secret}`, () => set(secret, undefined)),
    );
  };
  const paint = () => {
    if (storedIn !== draft.saved) {
      storedIn = draft.saved;
      const twin = draft.base.filters[draft.rule.filters.indexOf(filter)];
      const ofTwin = twin && moduleOf(twin) === moduleOf(filter) ? Object.keys(twin.secrets) : [];
      stored = [...ofTwin, ...Object.keys(filter.secrets).filter((secret) => filter.secrets[secret] === true)];
    }
    const names = [...new Set([...stored, ...Object.keys(filter.secrets)])].sort();
    fill(list, names.map(row)).hidden = names.length === 0;
  };

  const submit = () => {
    const secret = name.value;
    const typed = value.value;
    // An empty value would silently replace a stored one.
    if (!secret || !typed) return (secret ? value : name).focus();
    name.value = "";
    value.value = "";
    draft.halfTyped.delete(filter);
    set(secret, typed);
  };
  value.addEventListener("input", () => {
    if (value.value) draft.halfTyped.add(filter);
    else draft.halfTyped.delete(filter);
    draft.changed();
  });
  value.addEventListener("keydown", ({ key }) => key === "Enter" && submit());
  paint();
  const hint = h(
    "small",
    {},
    "The filter gets them in its params, under “secrets”. Nobody can read a stored value. A typed value is not kept over a reload.",
  );
  const entry = h("div", { class: "row tight" }, name, value, button("Set", submit));
  const body = h("div", { class: "stack" }, list, entry, hint);
  return { node: h("details", { open: !list.hidden }, h("summary", {}, "Secrets"), body), paint };
}
