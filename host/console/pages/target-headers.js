// Headers that are added to a webhook, each as a name and a value.

import { h, newId } from "../ui/dom.js";
import { FieldError, labelled, PLAIN_TEXT } from "../ui/form.js";
import { extra, iconButton } from "../ui/parts.js";
import { setSecret } from "./stored-secrets.js";

const NAME = /^[\w!#$%&'*+.^`|~-]+$/;
const VALUE = /^[ -~]+$/;

/** @param {() => void} remove */
function headerRow(remove) {
  const name = h("input", { ...PLAIN_TEXT, name: newId(), placeholder: "X-Team" });
  const value = h("input", { ...PLAIN_TEXT, name: newId() });
  // People paste a header as it is written in a request.
  const split = () => {
    const [, before, after] = /^([^:]+):(.*)$/s.exec(name.value) ?? [];
    if (before === undefined || after === undefined || value.value) return;
    name.value = before.trim();
    value.value = after.trim();
  };
  name.addEventListener("change", split);

  /** `null` if both fields are empty. @param {Set<string>} taken names in lower case */
  const read = (taken) => {
    split();
    const header = { name: name.value.trim(), value: value.value.trim() };
    if (!header.name && !header.value) return null;
    const nameField = { name: name.name, label: "Header name" };
    const valueField = { name: value.name, label: `Header ${header.name}` };
    if (!NAME.test(header.name)) throw new FieldError(nameField, "Use letters, digits and hyphens, without spaces.");
    if (taken.has(header.name.toLowerCase()))
      throw new FieldError(nameField, `There is a header ${header.name} already.`);
    if (!header.value) throw new FieldError(valueField, "Give it a value.");
    if (!VALUE.test(header.value)) {
      throw new FieldError(
        valueField,
        "A header can hold only ASCII characters. Percent-encode the others, such as é.",
      );
    }
    return header;
  };
  const node = h(
    "div",
    { class: "row tight new-header" },
    labelled("Header name", name),
    labelled("Header value", value),
    iconButton("cross", "Drop this header", remove),
  );
  return { node, name, read };
}

export function newHeaders() {
  /** @type {Set<ReturnType<typeof headerRow>>} */
  const rows = new Set();
  const list = h("div", { class: "stack" });
  const add = extra("header", () => {
    const row = headerRow(() => {
      rows.delete(row);
      row.node.remove();
      add.focus();
    });
    rows.add(row);
    list.append(row.node);
    row.name.focus();
  });
  return {
    node: h("div", { class: "stack" }, list, h("div", {}, add)),
    /** @param {JsonObject} base @param {string[]} secrets the stored ones that stay */
    patch(base, secrets) {
      const patch = { ...base };
      const stored = secrets.filter((name) => name.startsWith("headers."));
      const taken = new Set(stored.map((name) => name.slice("headers.".length).toLowerCase()));
      for (const row of rows) {
        const header = row.read(taken);
        if (!header) continue;
        taken.add(header.name.toLowerCase());
        setSecret(patch, `headers.${header.name}`, header.value);
      }
      return patch;
    },
  };
}
