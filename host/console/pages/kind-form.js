// The dialog that makes or edits a source or a target. An edit sends only what the user changed.

import { ApiError, hasStatus } from "../api.js";
import { ask } from "../ui/dialog.js";
import { FieldError, fields, labelled, NAME, select } from "../ui/form.js";
import { words } from "../ui/format.js";
import { someOf } from "../ui/parts.js";
import { warningGate } from "../ui/warnings.js";
import { kindSettings } from "./kind-settings.js";

/** @import { Field } from "../ui/form.js" */
/** @typedef {import("../api.js").Tagged<JsonObject>} Saved */

/**
 * @typedef {object} Section a part of the form that is more than a list of fields
 * @property {Child} node
 * @property {(kind: string) => void} changeKind
 * @property {(saved: JsonObject) => JsonObject} patch the settings that replace those of `saved`
 * @property {(names: string[]) => unknown} demand opens the stored secrets among `names` for typing
 */

/**
 * @typedef {object} Shape
 * @property {"source" | "target"} noun
 * @property {Record<string, Field[]>} kinds
 * @property {Field[]} more
 * @property {JsonObject} [defaults]
 * @property {(kind: string, values: JsonObject) => Section} [section]
 * @property {string[]} [forbidden] the kinds that this tenant may not use
 * @property {(changes: JsonObject, saved?: JsonObject) => Promise<import("../ui/warnings.js").Warning[]>} [review]
 * throws if the changes must not be saved
 */

/** @param {Shape} shape @param {(kind: string) => void} changed */
function kindField({ kinds, forbidden = [] }, changed) {
  const input = select(Object.keys(kinds), "", changed);
  for (const option of input.options) option.disabled = forbidden.includes(option.value);
  const hint = forbidden.length > 0 && [someOf(forbidden, forbidden.length), " need the operator’s trust."];
  return { input, node: labelled("Kind", input, hint) };
}

/** Only a target has PATCH. A source's PUT keeps a secret that is left out, and clears one that is `null`.
 * @param {Place} place @param {string} path @param {Saved} saved @param {JsonObject} patch @returns {Promise<Saved>}
 */
function saveChanges({ api }, path, { value, etag }, patch) {
  if (path.startsWith("targets/")) return api.patch(path, patch, etag);
  const secrets = Array.isArray(value.secrets) ? value.secrets : [];
  const changes = Object.entries(patch).map(([name, given]) => [
    name,
    secrets.includes(name) ? given : (given ?? undefined),
  ]);
  return api.save(path, { ...value, ...Object.fromEntries(changes) }, etag);
}

/** @param {string} noun @param {JsonObject} before @param {JsonObject} now */
function conflict(noun, before, now) {
  const differing = Object.keys({ ...before, ...now }).filter(
    (name) => name !== "saved_at" && JSON.stringify(before[name]) !== JSON.stringify(now[name]),
  );
  const described = differing.map(
    (name) => `${words(name.replace("_display", ""))} is now ${JSON.stringify(now[name] ?? null)}`,
  );
  const what = described.length > 0 ? `: ${described.map((text) => text.slice(0, 120)).join("; ")}` : "";
  return new Error(
    `Someone has saved this ${noun} since you opened it${what}. Save again to add only your changes to theirs.`,
  );
}

/**
 * @template T
 * @param {Place} place
 * @param {string | null} name `null` for a new one
 * @param {Shape} shape
 * @param {(saved: T) => unknown} done
 */
export async function editByKind(place, name, shape, done) {
  const { api } = place;
  const { noun, kinds, more, defaults = {}, review } = shape;
  const path = `${noun}s/${name}`;
  /** @type {Saved | null} */
  let saved = name ? await api.read(path) : null;
  const naming = fields([NAME]);
  const kind = kindField(shape, (chosen) => {
    settings.changeKind(chosen);
    section?.changeKind(chosen);
  });
  naming.node.append(kind.node);
  const firstKind = String(saved?.value.kind ?? kind.input.value);
  const values = saved?.value ?? defaults;
  const settings = kindSettings(kinds, more, firstKind, values);
  const section = shape.section?.(firstKind, values);
  const stopFor = warningGate("Save anyway");

  const create = async () => {
    const body = { kind: kind.input.value, ...settings.whole(), ...section?.patch({}) };
    const chosen = naming.into().name;
    stopFor((await review?.(body)) ?? []);
    return api.save(`${noun}s/${chosen}`, body).catch((error) => {
      throw hasStatus(error, 412) ? new FieldError(NAME, `There is already a ${noun} named ${chosen}.`) : error;
    });
  };
  /** @param {Saved} before */
  const update = async (before) => {
    const patch = { ...settings.patch(), ...section?.patch(before.value) };
    if (Object.keys(patch).length === 0) return before;
    stopFor((await review?.(patch, before.value)) ?? []);
    return saveChanges(place, path, before, patch).catch(async (error) => {
      throw await explain(error, before);
    });
  };
  /** @param {unknown} error @param {Saved} before */
  const explain = async (error, before) => {
    if (!(error instanceof ApiError)) return error;
    if (hasStatus(error, 404, 412)) {
      /** @type {Saved} */
      const now = await api.read(path).catch((failure) => {
        throw hasStatus(failure, 404) ? new Error(`Someone has deleted this ${noun} since you opened it.`) : failure;
      });
      saved = now;
      return conflict(noun, before.value, now.value);
    }
    section?.demand(error.fields);
    const demanded = settings.demand(error.fields);
    if (demanded.length === 0) return error;
    const list = someOf(demanded, demanded.length).join("");
    const text = `Stored secrets are not sent to a new address. Enter again, or remove: ${list}.`;
    return new ApiError(error.status, text, error.field, error.fields);
  };
  const run = async () => {
    const answer = /** @type {T} */ ((saved ? await update(saved) : await create()).value);
    // `done` may open another dialog, so it waits until this one has closed and given the focus back.
    dialog.addEventListener("close", () => done(answer));
    if (!dialog.isConnected) done(answer);
  };
  const title = name ? `Edit ${name}` : `New ${noun}`;
  const dialog = ask({ title, body: [!saved && naming.node, settings.node, section?.node], verb: `Save ${noun}`, run });
}
