// Unsaved work. It stays in the tab over a reload, a sign-out and an expired key, so it must hold no secrets.

import { parseExactly } from "./json.js";
import { tabStorage } from "./storage.js";

/** The place for one draft. Only the same tenant finds it again. @param {Place} place @param {string} name */
export function draftStore({ tenant }, name) {
  const key = `bucketsieve-draft/${tenant ?? ""}/${name}`;
  return {
    /** @returns {unknown} `null` if there is none */
    read: () => parseExactly(tabStorage.get(key) ?? "null"),
    /** Returns whether the draft survives a reload. @param {unknown} value */
    keep: (value) => tabStorage.set(key, JSON.stringify(value)),
    drop: () => tabStorage.set(key, null),
  };
}
