// Calls to the public API.

import { parseExactly } from "./json.js";
import { signOut, token } from "./session.js";

/** Relative, so that it holds behind a proxy that adds a prefix. */
export const V1 = new URL("../v1", location.href).href;

export class ApiError extends Error {
  /** @param {number} status 0 if there was no answer @param {string} detail @param {string} [field] */
  constructor(status, detail, field) {
    super(detail);
    this.status = status;
    this.field = field;
  }
}

/** @param {Query} query */
export function queryString(query) {
  const pairs = Object.entries(query).flatMap(([name, values]) =>
    [values].flat().flatMap((value) => (value === "" || value == null ? [] : [[name, String(value)]])),
  );
  return pairs.length ? `?${new URLSearchParams(pairs)}` : "";
}

/** @typedef {{query?: Query, body?: unknown, headers?: Record<string, string>, signal?: AbortSignal}} Options */

export class Client {
  /** @param {string | null} tenant */
  constructor(tenant) {
    this.base = tenant ? `${V1}/tenants/${tenant}` : V1;
  }

  /** Throws unless the call succeeds. @param {string} method @param {string} path @param {Options} options */
  async call(method, path, { query = {}, body, headers, signal } = {}) {
    const request = new Request(this.base + (path && `/${path}`) + queryString(query), {
      method,
      signal,
      cache: "no-store",
      headers: { authorization: `Bearer ${token()}`, ...headers },
      body: body instanceof Blob ? body : JSON.stringify(body),
    });
    const response = await fetch(request).catch((error) => {
      throw signal?.aborted ? error : new ApiError(0, "The server cannot be reached.");
    });
    if (response.ok) return response;
    const problem = await response.json().catch(() => ({}));
    const detail = problem.detail ?? `The server answered ${response.status}.`;
    if (response.status === 401 && !headers?.authorization) signOut(detail);
    throw new ApiError(response.status, detail, problem.field);
  }

  /** @template T @param {string} path @param {Query} [query] @returns {Promise<T>} */
  async get(path, query) {
    return (await this.call("GET", path, { query })).json();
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
    return tagged(
      await this.call("PUT", path, { body, headers: etag ? { "if-match": etag } : { "if-none-match": "*" } }),
    );
  }

  /** @template T @param {string} path @param {unknown} body @returns {Promise<T>} */
  async post(path, body = {}) {
    return (await this.call("POST", path, { body })).json();
  }
}

/** @template T @typedef {{value: T, etag: string}} Tagged */

/** @template T @param {Response} response @returns {Promise<Tagged<T>>} */
async function tagged(response) {
  // A proxy that compresses makes the tag a weak one.
  const etag = (response.headers.get("etag") ?? "").replace(/^W\//, "");
  return { value: /** @type {T} */ (parseExactly(await response.text())), etag };
}

/** A tenant's own targets or modules, and then the shared ones that it may use.
 * @template {"targets" | "modules"} K @param {Place} place @param {K} kind @returns {Promise<Api.Shared[K][number][]>}
 */
export async function usable({ api, tenant }, kind) {
  /** @type {[Api.Shared[K][number][], Api.Shared | null]} */
  const [own, shared] = await Promise.all([api.all(kind), tenant ? api.get("shared") : null]);
  return [...own, ...(shared?.[kind] ?? [])];
}
