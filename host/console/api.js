// Calls to the public API.

import { parseExactly } from "./json.js";
import { signOut, token } from "./session.js";

/** Relative, so that it holds behind a proxy that adds a prefix. */
export const V1 = new URL("../v1", location.href).href;

/** A write may compile a module or wait for a target, so it gets longer than a read. */
const TIMEOUT_SECONDS = { read: 30, write: 180 };

export class ApiError extends Error {
  /** @param {number} status 0 if there was no answer @param {string} detail @param {string} [field] @param {string[]} [fields] */
  constructor(status, detail, field, fields) {
    super(detail);
    this.status = status;
    this.field = field;
    /** Every field that the refusal is about. */
    this.fields = fields ?? (field ? [field] : []);
  }
}

/** @param {unknown} error @param {...number} statuses */
export const hasStatus = (error, ...statuses) => error instanceof ApiError && statuses.includes(error.status);

/** @param {Query} query */
export function queryString(query) {
  const pairs = Object.entries(query).flatMap(([name, values]) =>
    [values].flat().flatMap((value) => (value === "" || value == null ? [] : [[name, String(value)]])),
  );
  return pairs.length ? `?${new URLSearchParams(pairs)}` : "";
}

/**
 * @typedef {object} Options
 * @property {Query} [query]
 * @property {unknown} [body] a Blob is sent as it is, and anything else as JSON
 * @property {Record<string, string>} [headers]
 * @property {AbortSignal} [signal]
 * @property {number} [timeout] in seconds
 * @property {boolean} [stream] the caller reads the body as it arrives, so the timeout ends with the headers
 */

/** Fails with a sentence if the answer is cut off or late. @param {Request} request @param {Options} options */
async function answerTo(request, { signal, timeout, stream }) {
  const isRead = request.method === "GET";
  const seconds = timeout ?? (isRead ? TIMEOUT_SECONDS.read : TIMEOUT_SECONDS.write);
  const late = new AbortController();
  const timer = setTimeout(() => late.abort(), seconds * 1000);
  try {
    const response = await fetch(request, { signal: signal ? AbortSignal.any([signal, late.signal]) : late.signal });
    if (stream && response.ok) return response;
    const body = await response.arrayBuffer();
    return new Response(body.byteLength > 0 ? body : null, response);
  } catch (error) {
    if (signal?.aborted) throw error;
    if (!late.signal.aborted) throw new ApiError(0, "The server cannot be reached.");
    const doubt = isRead ? "" : " It may still have carried out the request.";
    throw new ApiError(0, `The server did not answer within ${seconds} s.${doubt}`);
  } finally {
    clearTimeout(timer);
  }
}

export class Client {
  /** @param {string | null} tenant */
  constructor(tenant) {
    this.base = tenant ? `${V1}/tenants/${tenant}` : V1;
  }

  /** Throws unless the call succeeds. @param {string} method @param {string} path @param {Options} options */
  async call(method, path, options = {}) {
    const { query = {}, body, headers } = options;
    const request = new Request(this.base + (path && `/${path}`) + queryString(query), {
      method,
      cache: "no-store",
      headers: { authorization: `Bearer ${token()}`, ...headers },
      body: body instanceof Blob ? body : JSON.stringify(body),
    });
    const response = await answerTo(request, options);
    if (response.ok) return response;
    const problem = await response.json().catch(() => ({}));
    const detail = problem.detail ?? `The server answered ${response.status}.`;
    if (response.status === 401 && !headers?.authorization) signOut(detail);
    if (response.status === 403 && !headers?.authorization) dispatchEvent(new Event("forbidden"));
    throw new ApiError(response.status, detail, problem.field, problem.fields);
  }

  /** @template T @param {string} path @param {Query} [query] @returns {Promise<T>} */
  async get(path, query) {
    return (await this.call("GET", path, { query })).json();
  }

  /** `null` if there is no such thing. @template T @param {string} path @returns {Promise<T | null>} */
  async find(path) {
    try {
      return await this.get(path);
    } catch (error) {
      if (hasStatus(error, 404)) return null;
      throw error;
    }
  }

  /** Every page of a list. @template T @param {string} path @param {Query} [query] @returns {Promise<T[]>} */
  async all(path, query) {
    /** @type {T[]} */
    const items = [];
    /** @type {string | null} */
    let after = null;
    do {
      /** @type {Page<T>} */
      const page = await this.get(path, { ...query, limit: 1000, after });
      items.push(...page.items);
      after = page.next;
    } while (after);
    return items;
  }

  /** A resource that is to be edited. @template T @param {string} path @returns {Promise<Tagged<T>>} */
  async read(path) {
    return tagged(await this.call("GET", path));
  }

  /**
   * Replaces only what was read, or without `etag` only creates.
   * @template T @param {string} path @param {unknown} body @param {string} [etag] @returns {Promise<Tagged<T>>}
   */
  async save(path, body, etag) {
    return tagged(await this.call("PUT", path, { body, headers: precondition(etag) }));
  }

  /**
   * Changes only the settings that `body` names, as a JSON merge patch. `null` removes a setting.
   * @template T @param {string} path @param {unknown} body @param {string} etag @param {Query} [query]
   * @returns {Promise<Tagged<T>>}
   */
  async patch(path, body, etag, query) {
    const headers = { "if-match": etag, "content-type": "application/merge-patch+json" };
    return tagged(await this.call("PATCH", path, { body, headers, query }));
  }

  /**
   * Reads a resource that a list showed, and fails with 412 unless each field of `shown` still has that value.
   * @template T @param {string} path @param {object} shown @returns {Promise<Tagged<T>>}
   */
  async readUnchanged(path, shown) {
    const response = await this.call("GET", path).catch((error) => {
      throw hasStatus(error, 404) ? new ApiError(404, "This has been deleted since the page showed it.") : error;
    });
    /** @type {JsonObject} */
    const now = await response.clone().json();
    const differs = Object.entries(shown).some(([name, value]) => JSON.stringify(value) !== JSON.stringify(now[name]));
    if (differs) throw new ApiError(412, "This has changed since the page showed it, so nothing was done.");
    return tagged(response);
  }

  /** Deletes a resource only if it is still as the page showed it. @param {string} path @param {object} shown */
  async removeUnchanged(path, shown) {
    const { etag } = await this.readUnchanged(path, shown);
    await this.call("DELETE", path, { headers: { "if-match": etag } });
  }

  /** @template T @param {string} path @param {unknown} body @returns {Promise<T>} */
  async post(path, body = {}) {
    return (await this.call("POST", path, { body })).json();
  }
}

/** @template T @typedef {{value: T, etag: string}} Tagged */

/** Removes the `W/` that a compressing proxy puts before the tag. @param {Response} response */
export const etagOf = (response) => (response.headers.get("etag") ?? "").replace(/^W\//, "");

/** The header with which a PUT replaces only the version `etag`, or without `etag` only creates.
 * @param {string} [etag] @returns {Record<string, string>}
 */
export const precondition = (etag) => (etag ? { "if-match": etag } : { "if-none-match": "*" });

/** @template T @param {Response} response @returns {Promise<Tagged<T>>} */
async function tagged(response) {
  return { value: /** @type {T} */ (parseExactly(await response.text())), etag: etagOf(response) };
}

/** A tenant's own targets or modules, and then the shared ones that it may use.
 * @template {"targets" | "modules"} K @param {Place} place @param {K} kind @returns {Promise<Api.Shared[K][number][]>}
 */
export async function usable({ api, tenant }, kind) {
  /** @type {[Api.Shared[K][number][], Api.Shared | null]} */
  const [own, shared] = await Promise.all([api.all(kind), tenant ? api.get("shared") : null]);
  return [...own, ...(shared?.[kind] ?? [])];
}
