// The fields of a source or a target. They depend on its kind, and leave out the secrets that are stored.

import { isObject } from "../json.js";
import { fill, h } from "../ui/dom.js";
import { fields } from "../ui/form.js";
import { storedFields, storedSecrets } from "./stored-secrets.js";
import { newHeaders } from "./target-headers.js";

/** @import { Field } from "../ui/form.js" */

/** @param {Record<string, Field[]>} kinds @param {Field[]} more @param {string} firstKind @param {JsonObject} values */
export function kindSettings(kinds, more, firstKind, values) {
  const stored = storedFields([...(kinds[firstKind] ?? []), ...more], values);
  /** @param {Field[]} list */
  const plain = (list) => list.filter(({ name }) => name !== "headers" && !stored.some((each) => each.name === name));
  const secrets = storedSecrets(stored, values);
  const headers = newHeaders();
  const further = fields(plain(more), values);
  const slot = h("div");
  let list = kinds[firstKind] ?? [];
  let own = fields(plain(list), values);
  /** What was typed under any kind so far, by field. @type {Map<string, string>} */
  const typed = new Map();

  const hasHeaders = () => list.some(({ name }) => name === "headers");
  const paint = () => {
    fill(slot, own.node);
    headers.node.hidden = !hasHeaders();
  };
  /** @param {JsonObject} document */
  const withHeaders = (document) => (hasHeaders() ? headers.patch(document, secrets.remaining()) : document);
  paint();
  return {
    node: [secrets.node, slot, headers.node, h("details", {}, h("summary", {}, "More settings"), further.node)],
    demand: secrets.demand,
    /** @param {string} kind */
    changeKind(kind) {
      const isText = (/** @type {Field} */ { type, options }) => type !== "check" && !options;
      for (const { name } of plain(list).filter(isText)) typed.set(name, own.input(name)?.value ?? "");
      list = kinds[kind] ?? [];
      own = fields(plain(list), values);
      for (const [name, text] of typed) {
        const input = own.input(name);
        if (input) input.value = text;
      }
      paint();
    },
    /** Every setting, for a new resource. */
    whole: () => withHeaders(further.into(own.into())),
    /** What the user changed, as a merge patch. */
    patch() {
      const patch = withHeaders(secrets.patch(further.patch(own.patch())));
      const left = further.into(own.into());
      // A group such as `sasl` goes as a whole when nothing is left in it.
      for (const [group, changes] of Object.entries(patch)) {
        if (!isObject(changes) || group === "headers" || left[group] !== undefined) continue;
        if (!secrets.remaining().some((name) => name.startsWith(`${group}.`))) patch[group] = null;
      }
      return patch;
    },
  };
}
