// A rule's settings as the workbench holds them. Params stay text, so that what is not edited goes back byte for byte.

import { etagOf, hasStatus, precondition } from "../api.js";
import { itemsOf, jsonBody, membersOf, objectText, parseExactly, withMember } from "../json.js";

/**
 * @typedef {object} Filter
 * @property {string} module
 * @property {string} params valid JSON
 * @property {Record<string, string | true | null>} secrets `true` is the stored value, and `null` must be typed again
 * @property {string} [typed] what the editor of the params holds while that cannot be read
 */
/** A bound is text if it cannot be read, or is too large for JavaScript. @typedef {{min?: number | string, max?: number | string}} Size */
/** @typedef {Omit<RuleSettings, "filters" | "size" | "module_sha256"> & {filters: Filter[], size: Size | null}} Spec */
/**
 * @typedef {object} Revision
 * @property {string} name
 * @property {number} number
 * @property {string} savedAt
 * @property {Spec} spec
 * @property {number[]} onJaq
 * @property {(string | null)[]} hashes of the module that each filter ran
 * @property {string} etag empty for an earlier revision
 */

/** The built-in filters whose program is one of their params.
 * @type {Record<string, {label: string, param: string, language: "jq" | "js"} | undefined>}
 */
export const SCRIPTED = {
  "builtin:jq": { label: "jq program", param: "program", language: "jq" },
  "builtin:jaq": { label: "jaq program", param: "program", language: "jq" },
  "builtin:js": { label: "JavaScript", param: "script", language: "js" },
};

/** @param {string} target @returns {Spec} */
export function blankSpec(target) {
  const lists = { events: [], source: [], prefix: [], suffix: [], glob: [], exclude: [], content_type: [] };
  return {
    bucket: "*",
    ...lists,
    ignore_case: false,
    size: null,
    metadata: {},
    tags: {},
    filters: [],
    on_error: "dead_letter",
    target,
    enabled: true,
  };
}

/** The module's name without its version. @param {{module: string}} filter */
export const moduleOf = ({ module }) => module.replace(/@.*/, "");

/** @param {Filter} filter @param {string} name @returns {string | undefined} the param, if it is a string */
export function textParam({ params }, name) {
  const value = JSON.parse(membersOf(params).get(name) ?? "null");
  return typeof value === "string" ? value : undefined;
}

/** @param {string} text @returns {Filter} */
function filterOf(text) {
  /** @type {{module: string, secrets?: string[] | null}} */
  const { module, secrets } = JSON.parse(text);
  const stored = Object.fromEntries((secrets ?? []).map((name) => [name, /** @type {const} */ (true)]));
  return { module, params: membersOf(text).get("params") ?? "{}", secrets: stored };
}

/** @param {string} text a rule as the server writes it @param {string} etag @returns {Revision} */
export function revisionOf(text, etag = "") {
  const rule = /** @type {Api.Rule} */ (parseExactly(text));
  const { name, revision, saved_at, on_jaq = [], module_sha256 = [], warnings: _warnings, s3: _s3, ...settings } = rule;
  const filters = itemsOf(membersOf(text).get("filters") ?? "[]").map(filterOf);
  const bounds = Object.entries(rule.size ?? {}).map(([end, bound]) => [
    end,
    typeof bound === "number" ? bound : JSON.stringify(bound),
  ]);
  const spec = { tags: {}, ...settings, size: rule.size && Object.fromEntries(bounds), filters };
  return { name, number: revision, savedAt: saved_at, spec, onJaq: on_jaq, hashes: module_sha256, etag };
}

/** The settings as a PUT takes them. A secret that must be typed again is left out. @param {Spec} spec */
function specText({ filters, ...settings }) {
  const texts = filters.map(({ module, params, secrets }) => {
    const known = Object.entries(secrets).filter(([, value]) => value !== null);
    return withMember(JSON.stringify({ module, secrets: Object.fromEntries(known) }), "params", params);
  });
  return withMember(JSON.stringify(settings), "filters", `[${texts.join(",")}]`);
}

/** The body of a dry run or a plan with one rule. @param {JsonObject} request @param {string} name @param {Spec} spec */
export function bodyWithRule(request, name, spec) {
  return jsonBody(withMember(JSON.stringify(request), "rules", objectText([[name, specText(spec)]])));
}

/** @param {Response} response */
async function revisionIn(response) {
  return revisionOf(await response.text(), etagOf(response));
}

/** @param {Place} place @param {string} name @returns {Promise<Revision | null>} `null` if there is no such rule */
export async function readRule({ api }, name) {
  try {
    return await revisionIn(await api.call("GET", `rules/${name}`));
  } catch (error) {
    if (hasStatus(error, 404)) return null;
    throw error;
  }
}

/** Replaces only the revision with this `etag`. Without one it only creates.
 * @param {Place} place @param {string} name @param {Spec} spec @param {string | undefined} etag
 */
export async function putRule({ api }, name, spec, etag) {
  const body = jsonBody(specText(spec));
  return revisionIn(await api.call("PUT", `rules/${name}`, { body, headers: precondition(etag) }));
}
