// The write-only secrets of one filter. A saved one shows only its name.

import { fill, h } from "../ui/dom.js";
import { PLAIN_TEXT } from "../ui/form.js";
import { button, iconButton } from "../ui/parts.js";

/** @param {import("./draft.js").Draft} draft @param {Api.Filter} filter */
export function secretsEditor(draft, filter) {
  /** `true` stands for the saved value. @returns {Record<string, string | true>} */
  const current = () =>
    Array.isArray(filter.secrets)
      ? Object.fromEntries(filter.secrets.map((name) => [name, true]))
      : { ...filter.secrets };
  const list = h("div", { class: "row tight" });
  /** @param {Record<string, string | true>} secrets */
  const replace = (secrets) => {
    filter.secrets = secrets;
    paint();
    draft.changed();
  };
  /** @param {string} name */
  const chip = (name) => {
    const remove = () => replace(Object.fromEntries(Object.entries(current()).filter(([other]) => other !== name)));
    return h("span", { class: "chip" }, name, iconButton("cross", `Remove the secret ${name}`, remove));
  };
  const paint = () => fill(list, Object.keys(current()).map(chip));

  const name = h("input", { ...PLAIN_TEXT, placeholder: "name", "aria-label": "Secret’s name" });
  const value = h("input", {
    type: "password",
    autocomplete: "off",
    placeholder: "value",
    "aria-label": "Secret’s value",
  });
  const set = () => {
    if (!name.value) return name.focus();
    replace({ ...current(), [name.value]: value.value });
    name.value = "";
    value.value = "";
  };
  paint();
  const hint = h("small", {}, "The filter gets them in its params, under “secrets”. Nobody can read a saved value.");
  const body = h(
    "div",
    { class: "stack" },
    list,
    h("div", { class: "row tight" }, name, value, button("Set", set)),
    hint,
  );
  return h("details", { open: list.hasChildNodes() }, h("summary", {}, "Secrets"), body);
}
