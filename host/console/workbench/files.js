// The file of a module, and the versions that the server has of one.

import { hasStatus } from "../api.js";

/**
 * @typedef {object} ModuleFile
 * @property {string} base64 a copy, since a browser refuses to read a file again once a build has replaced it
 * @property {string} type
 * @property {boolean} isNew whether it must not become a version of a module that exists
 */

/** @param {File} file */
export function moduleName(file) {
  const stem = file.name.toLowerCase().replace(/\.(wasm|m?js)$/, "");
  return stem.replace(/[^a-z0-9-]+/g, "-").slice(0, 63) || "filter";
}

/** @param {Blob} blob @returns {Promise<string>} */
function base64Of(blob) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(String(reader.result).split(",")[1] ?? "");
    reader.onerror = () => reject(reader.error);
    reader.readAsDataURL(blob);
  });
}

/** The type comes from the name, because browsers differ in the type that they give a script. @param {File} file */
export async function contentOf(file) {
  const type = /\.m?js$/i.test(file.name) ? "text/javascript" : "application/wasm";
  return { base64: await base64Of(file), type };
}

/** Newest first, and none for a module that does not exist.
 * @param {Place} place @param {string} name @returns {Promise<Api.ModuleVersion[]>}
 */
export async function versionsOf({ api }, name) {
  const path = name.startsWith("shared:") ? `shared/modules/${name.slice("shared:".length)}` : `modules/${name}`;
  try {
    /** @type {Page<Api.ModuleVersion>} */
    const { items } = await api.get(`${path}/versions`);
    return items.sort((one, other) => other.version - one.version);
  } catch (error) {
    if (hasStatus(error, 404)) return [];
    throw error;
  }
}

/** @param {Place} place @param {string} name @param {ModuleFile} file @returns {Promise<number>} its version */
export async function upload(place, name, { base64, type, isNew }) {
  const body = new Blob([Uint8Array.from(atob(base64), (byte) => byte.charCodeAt(0))], { type });
  try {
    const response = await place.api.call("PUT", `modules/${name}`, {
      body,
      headers: isNew ? { "if-none-match": "*" } : {},
    });
    return (await response.json()).version;
  } catch (error) {
    if (!hasStatus(error, 412)) throw error;
  }
  // An earlier try may have uploaded this very file.
  const [newest] = await versionsOf(place, name);
  const response = newest && (await place.api.call("GET", `modules/${name}/versions/${newest.version}`));
  if (response && (await base64Of(await response.blob())) === base64) return newest.version;
  throw new Error(`Another module named ${name} has been uploaded meanwhile. Add the file again, under another name.`);
}
