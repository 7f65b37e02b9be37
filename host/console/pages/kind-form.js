// The dialog that makes or edits a source or a target: its fields depend on its kind.

import { ask } from "../ui/dialog.js";
import { fill, h } from "../ui/dom.js";
import { fields, labelled, NAME, select } from "../ui/form.js";

/** @import { Field } from "../ui/form.js" */

/**
 * @template T
 * @param {Place} place
 * @param {string | null} name `null` for a new one
 * @param {{noun: string, kinds: Record<string, Field[]>, more: Field[], defaults?: JsonObject}} shape
 * @param {(saved: T) => unknown} done
 */
export async function editByKind({ api }, name, { noun, kinds, more, defaults = {} }, done) {
  /** @type {import("../api.js").Tagged<JsonObject> | null} */
  const saved = name ? await api.read(`${noun}s/${name}`) : null;
  const values = saved?.value ?? defaults;
  const naming = fields(saved ? [] : [NAME]);
  const kind = select(saved ? [String(values.kind)] : Object.keys(kinds), "", () => {
    own = fields(kinds[kind.value] ?? [], values);
    fill(slot, own.node);
  });
  naming.node.append(labelled("Kind", kind));
  let own = fields(kinds[kind.value] ?? [], values);
  const slot = h("div", {}, own.node);
  const further = fields(more, values);

  const run = async () => {
    const body = further.into(own.into({ ...saved?.value, kind: kind.value }));
    /** @type {import("../api.js").Tagged<T>} */
    const answer = await api.save(`${noun}s/${name ?? naming.into().name}`, body, saved?.etag);
    // After this dialog has closed and given the focus back.
    dialog.addEventListener("close", () => done(answer.value));
    if (!dialog.isConnected) done(answer.value);
  };
  const body = [!saved && naming.node, slot, h("details", {}, h("summary", {}, "More settings"), further.node)];
  const dialog = ask({ title: name ? `Edit ${name}` : `New ${noun}`, body, verb: `Save ${noun}`, run });
}
