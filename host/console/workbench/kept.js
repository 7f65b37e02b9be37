// Keeps unsaved drafts in the tab, over a reload, a sign-out and an expired key. No secret is ever written.

import { isSame, membersOf, withMember } from "../json.js";
import { tabStorage } from "../storage.js";
import { paramsText } from "./params.js";
import { isSameRevision } from "./save.js";

/** @import { Draft } from "./draft.js" */
/** @import { ModuleFile } from "./files.js" */
/** @import { Filter, Revision, Spec } from "./spec.js" */
/** @typedef {{name: string, rule: Spec, saved: Revision | null, files: string[], input: import("./input.js").Input}} Kept */

const INDEX = "bucketsieve-draft-rules";
/** A kept draft has a number in place of the param `secret` of `builtin:redact`: the index of the saved filter that
 * has that secret. This number means that the secret was typed, so no saved filter has it.
 */
const TYPED_SECRET = "-1";

/** The keys of all drafts in the tab. @returns {string[]} */
const keys = () => JSON.parse(tabStorage.get(INDEX) ?? "[]");

// The drafts go when the tab is closed, whichever page it shows by then.
addEventListener("beforeunload", (event) => keys().length > 0 && event.preventDefault());

/** @param {Filter | undefined} filter */
const redactSecret = (filter) =>
  filter?.module === "builtin:redact" ? membersOf(filter.params).get("secret") : undefined;

/** @param {Spec} spec @param {Spec} base @returns {Spec} */
function withoutSecrets(spec, base) {
  const filters = spec.filters.map((filter) => {
    const secrets = Object.entries(filter.secrets).map(([name, value]) => [name, value === true || null]);
    const safe = { ...filter, secrets: Object.fromEntries(secrets) };
    // Text that cannot be read cannot be cleared of a secret either.
    const mayHideSecret = filter.module === "builtin:redact" && /secret/i.test(filter.typed ?? "");
    const secret = redactSecret(filter);
    if (secret === undefined && !mayHideSecret) return safe;
    const index = base.filters.findIndex((other) => secret !== undefined && redactSecret(other) === secret);
    return { ...safe, typed: undefined, params: withMember(filter.params, "secret", String(index)) };
  });
  return { ...spec, filters };
}

/** Puts back the saved secrets of `builtin:redact`. A typed one leaves a gap, which keeps the params from being read.
 * @param {Spec} spec @param {Spec | undefined} live
 */
function fillSecrets(spec, live) {
  for (const filter of spec.filters) {
    const index = redactSecret(filter);
    if (index === undefined) continue;
    const secret = redactSecret(live?.filters[Number(index)]);
    filter.params = withMember(filter.params, "secret", secret ?? TYPED_SECRET);
    if (secret !== undefined) continue;
    filter.typed = paramsText(filter).replace(`"secret": ${TYPED_SECRET}`, '"secret": TYPE_IT_AGAIN');
    filter.params = withMember(filter.params, "secret", undefined);
  }
}

/** Whether a reload would lose something that was typed. @param {Draft} draft */
function hasTypedSecret({ rule, base, halfTyped }) {
  const safe = withoutSecrets(rule, base).filters;
  return rule.filters.some(
    (filter, index) =>
      halfTyped.has(filter) ||
      redactSecret(safe[index]) === TYPED_SECRET ||
      !isSame([filter.secrets, filter.typed], [safe[index]?.secrets, safe[index]?.typed]),
  );
}

/** The drafts of one tenant. A new tenant does not find those of a deleted one with the same name. */
export class KeptDrafts {
  #prefix;
  /** The files as they were last written, since writing them at each keystroke would be slow. */
  #written = { key: "", files: /** @type {string[]} */ ([]), fits: true };

  /** @param {Place} place */
  static async of({ api, caller }) {
    /** @type {Api.Caller | Api.Tenant} */
    const { tenant_id } = caller.tenant ? caller : await api.get("");
    return new KeptDrafts(`bucketsieve-draft-rule/${api.base}/${tenant_id}/`);
  }

  /** @param {string} prefix */
  constructor(prefix) {
    this.#prefix = prefix;
  }

  /** The rules that have a draft. A new rule has the empty name. */
  get addresses() {
    return keys().flatMap((key) => (key.startsWith(this.#prefix) ? [key.slice(this.#prefix.length)] : []));
  }

  /** @param {string} address */
  drop(address) {
    const key = this.#prefix + address;
    tabStorage.set(key, null);
    tabStorage.set(`${key}/files`, null);
    tabStorage.set(INDEX, JSON.stringify(keys().filter((other) => other !== key)));
    this.#written.key = "";
  }

  /** @param {Draft} draft @param {Kept["input"]} input @returns {boolean} whether all of it survives a reload */
  keep(draft, input) {
    if (!draft.isDirty) {
      this.drop(draft.address);
      return !hasTypedSecret(draft);
    }
    const key = this.#prefix + draft.address;
    const { name, base } = draft;
    const saved = draft.saved && { ...draft.saved, spec: withoutSecrets(base, base) };
    const files = [...draft.files.keys()].filter((module) => draft.uses(module));
    /** @type {Kept} */
    const kept = { name, rule: withoutSecrets(draft.rule, base), saved, files, input };
    const isListed = tabStorage.set(INDEX, JSON.stringify([...new Set([...keys(), key])]));
    const isKept = tabStorage.set(key, JSON.stringify(kept));
    const contents = draft.uploads.flatMap((file) => [file.name, file.base64]);
    if (this.#written.key !== key || !isSame(this.#written.files, contents)) {
      const fits = tabStorage.set(`${key}/files`, JSON.stringify(draft.uploads));
      this.#written = { key, files: contents, fits };
    }
    return isListed && isKept && this.#written.fits && !hasTypedSecret(draft);
  }

  /** Lays a kept draft over one that has just been opened. @param {Draft} draft @returns {Kept["input"] | null} */
  restore(draft) {
    const key = this.#prefix + draft.address;
    /** @type {Kept | null} */
    const kept = JSON.parse(tabStorage.get(key) ?? "null");
    // A `test` key may not read a saved rule.
    if (!kept || (kept.saved && draft.place.caller.role === "test")) return null;
    const live = draft.saved;
    fillSecrets(kept.rule, live?.spec);
    if (live && isSame(kept.rule, live.spec)) return null;
    draft.rule = kept.rule;
    draft.name = kept.name;
    if (!isSameRevision(kept.saved, live)) {
      if (kept.saved) fillSecrets(kept.saved.spec, live?.spec);
      draft.saved = kept.saved;
      draft.conflict = { theirs: live };
    }
    /** @type {({name: string} & ModuleFile)[]} */
    const uploads = JSON.parse(tabStorage.get(`${key}/files`) ?? "[]");
    draft.files = new Map(kept.files.map((name) => [name, uploads.find((file) => file.name === name) ?? null]));
    return kept.input;
  }
}
