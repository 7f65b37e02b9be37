// Saves a draft, unless the rule is no longer what the edits started from.

import { ApiError, hasStatus } from "../api.js";
import { isSame } from "../json.js";
import { upload } from "./files.js";
import { bodyWithRule, putRule, readRule } from "./spec.js";
import { refusalOf } from "./trial.js";

/** @import { Draft } from "./draft.js" */
/** @import { Filter, Revision, Spec } from "./spec.js" */

/** `draft.conflict` has the details. */
export class Conflict extends Error {}

/** Makes every check of a save, and stores nothing. @param {Draft} draft @param {Spec} spec */
async function wouldChange(draft, spec) {
  const body = bodyWithRule({ check: true, modules: draft.modules }, draft.name, spec);
  /** @type {Api.Plan} */
  const plan = await (await draft.place.api.call("POST", "apply", { body })).json();
  return plan.changes.some(({ kind }) => kind === "rule");
}

/** Whether the live rule is one of this draft's own saves, whose answer was lost. @param {Draft} draft @param {Spec} spec */
async function isOurs(draft, spec) {
  for (const sent of draft.unanswered ? [draft.unanswered, spec] : [spec]) {
    try {
      if (!(await wouldChange(draft, sent))) return true;
    } catch (error) {
      if (!hasStatus(error, 409, 422)) throw error;
    }
  }
  return false;
}

/** A rule's tag also changes with its warnings, and a rule that is made again starts at revision 1.
 * @param {Revision | null} one @param {Revision | null} other
 */
export const isSameRevision = (one, other) => one?.number === other?.number && one?.savedAt === other?.savedAt;

/** Moves the draft on to the live rule if that overwrites nobody's work. @param {Draft} draft @param {Spec} spec */
async function catchUp(draft, spec) {
  const theirs = await readRule(draft.place, draft.name);
  if (isSameRevision(theirs, draft.saved) || (theirs && (await isOurs(draft, spec)))) {
    draft.saved = theirs;
    return;
  }
  draft.conflict = { theirs };
  throw new Conflict(`${draft.name} is not saved, because someone else has changed it. This tab keeps your draft.`);
}

/** Uploads nothing for a rule that would be refused. @param {Draft} draft @param {Spec} spec gets the new versions */
async function uploadFiles(draft, spec) {
  const { uploads } = draft;
  if (uploads.length === 0) return;
  await catchUp(draft, spec);
  await wouldChange(draft, spec).catch((error) => {
    throw hasStatus(error, 422) ? refusalOf(error) : error;
  });
  for (const { name, ...file } of uploads) {
    const version = await upload(draft.place, name, file);
    for (const filter of spec.filters.filter(({ module }) => module === name)) filter.module = `${name}@${version}`;
  }
}

/** @param {Draft} draft @param {Spec} spec */
async function put(draft, spec) {
  try {
    return await putRule(draft.place, draft.name, spec, draft.saved?.etag);
  } catch (error) {
    if (error instanceof ApiError && (error.status === 0 || error.status >= 500)) draft.unanswered = spec;
    throw error;
  }
}

/** Takes over what the server made of each value that the user has not edited during the call.
 * @template {object} T @param {T} edited @param {T} sent @param {T} stored @param {(keyof T)[]} names
 */
function takeOver(edited, sent, stored, names) {
  for (const name of names) {
    if (isSame(edited[name], sent[name])) edited[name] = structuredClone(stored[name]);
  }
}

/** @param {Draft} draft @param {Revision} saved @param {Spec} sent @param {Filter[]} filters the draft's own, as they were sent */
function settle(draft, saved, sent, filters) {
  const names = /** @type {(keyof Spec)[]} */ (Object.keys(saved.spec).filter((name) => name !== "filters"));
  takeOver(draft.rule, sent, saved.spec, names);
  for (const [index, stored] of saved.spec.filters.entries()) {
    const edited = filters[index];
    const before = sent.filters[index];
    if (!edited || !before) continue;
    takeOver(edited, before, stored, ["module", "params"]);
    // The values of the secrets are stored now, so the page forgets them.
    takeOver(edited.secrets, before.secrets, stored.secrets, Object.keys(before.secrets));
  }
  draft.saved = saved;
  draft.conflict = null;
  draft.unanswered = null;
}

/** Throws a `Conflict` or a `Refusal`, or what a call throws. @param {Draft} draft @returns {Promise<Revision>} */
export async function save(draft) {
  draft.checkSavable();
  const filters = [...draft.rule.filters];
  const files = new Map(draft.files);
  const sent = structuredClone(draft.rule);
  const pinned = structuredClone(sent);
  draft.isSaving = true;
  try {
    await uploadFiles(draft, pinned);
    const saved = await put(draft, pinned).catch(async (error) => {
      if (!hasStatus(error, 412)) throw error;
      await catchUp(draft, pinned);
      return put(draft, pinned);
    });
    settle(draft, saved, sent, filters);
    for (const [name, file] of draft.files) {
      // A file that was dropped during the call is still to be uploaded.
      if (file && file !== files.get(name)) draft.take(name, { ...file, isNew: file.isNew && !files.has(name) });
      else if (sent.filters.some(({ module }) => module === name)) draft.files.delete(name);
    }
    return saved;
  } finally {
    draft.isSaving = false;
  }
}
