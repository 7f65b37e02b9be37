// The rule that is being edited, with the modules that were dropped on it.

import { ApiError } from "../api.js";
import { isObject } from "../json.js";

/** @import { Tagged } from "../api.js" */

const NAME = /^[a-z0-9-]{1,63}$/;
/** Lets a rule be tried before there is a target. A dry run sends nothing, and this name never resolves. */
export const STAND_IN = { name: "stand-in-webhook", settings: { kind: "webhook", url: "https://preview.invalid/" } };

/** @param {Api.Rule} rule @returns {RuleSettings} */
export function specOf({
  name: _name,
  revision: _revision,
  saved_at: _at,
  on_jaq: _onJaq,
  warnings: _warnings,
  ...spec
}) {
  const filters = spec.filters.map((filter) => ({
    ...filter,
    params: isObject(filter.params) ? { ...filter.params } : filter.params,
  }));
  return { ...spec, filters };
}

/** @param {string} target @returns {RuleSettings} */
export function blankRule(target) {
  const lists = { events: [], source: [], prefix: [], suffix: [], glob: [], exclude: [], content_type: [] };
  return {
    bucket: "*",
    ...lists,
    ignore_case: false,
    size: null,
    metadata: {},
    filters: [],
    on_error: "dead_letter",
    target,
    enabled: true,
  };
}

export class Draft {
  /** By module name. @type {Map<string, {file: Blob, base64: string}>} */
  #dropped = new Map();
  /** @type {string} */
  #baseline;
  /** What keeps a filter's params from being read. @type {Map<Api.Filter, string>} */
  unreadable = new Map();
  /** Called after each edit. */
  changed = () => {};

  /** @param {Place} place @param {Tagged<Api.Rule> | null} saved @param {RuleSettings} rule @param {string[]} taken the names of saved rules */
  constructor(place, saved, rule, taken) {
    this.place = place;
    this.saved = saved;
    this.rule = rule;
    this.taken = taken;
    this.name = saved?.value.name ?? "";
    this.#baseline = JSON.stringify(rule);
  }

  get isDirty() {
    return JSON.stringify(this.rule) !== this.#baseline || this.uploads.length > 0 || this.unreadable.size > 0;
  }

  /** The dropped modules that a filter still uses. */
  get uploads() {
    return [...this.#dropped].filter(([name]) => this.rule.filters.some(({ module }) => module === name));
  }

  /** A new rule must not stand in for a saved one. */
  get trialName() {
    if (this.saved) return this.name;
    let name = NAME.test(this.name) ? this.name : "draft";
    for (let n = 2; this.taken.includes(name); n += 1) name = `draft-${n}`;
    return name;
  }

  /** Its part of a dry run's request. */
  get request() {
    const target = this.rule.target || STAND_IN.name;
    return {
      rules: { [this.trialName]: { ...this.rule, target } },
      targets: this.rule.target ? undefined : { [target]: STAND_IN.settings },
      modules: Object.fromEntries(this.uploads.map(([name, { base64 }]) => [name, base64])),
      only: [this.trialName],
    };
  }

  /** Keeps the params of a filter that has this module already. @param {File} file */
  async drop(file) {
    const name = moduleName(file);
    // A copy, since a browser refuses to read a file again once a build has replaced it.
    const bytes = new Blob([await file.arrayBuffer()], { type: moduleType(file) });
    this.#dropped.set(name, { file: bytes, base64: await base64Of(bytes) });
    const users = this.rule.filters.filter(({ module }) => module.split("@")[0] === name);
    for (const filter of users) filter.module = name;
    if (users.length === 0) this.rule.filters.push({ module: name, params: {} });
  }

  /** @returns {Promise<boolean>} whether a filter's module was pinned to a version */
  async save() {
    const { api } = this.place;
    if (!NAME.test(this.name))
      throw new ApiError(0, "Give the rule a name, of lower-case letters, digits and hyphens.", "name");
    if (!this.rule.target) throw new Error("A rule needs a target. Add one under “Deliver”.");
    for (const problem of this.unreadable.values()) throw new Error(problem);
    for (const [name, { file }] of this.uploads) await api.call("PUT", `modules/${name}`, { body: file });
    // The user may go on typing while the call is under way.
    const filters = [...this.rule.filters];
    const sent = { ...this.rule, filters: filters.map((filter) => ({ ...filter })) };
    /** @type {Tagged<Api.Rule>} */
    const saved = await api.save(`rules/${this.name}`, sent, this.saved?.etag);
    let pinned = false;
    for (const [index, { module, secrets }] of saved.value.filters.entries()) {
      pinned ||= filters[index]?.module !== module;
      // The values of the secrets are saved now, so the page forgets them.
      const given = sent.filters[index]?.secrets;
      for (const filter of [filters[index], sent.filters[index]]) {
        if (filter) filter.module = module;
        if (filter && given && filter.secrets === given) filter.secrets = secrets ?? [];
      }
    }
    this.saved = saved;
    this.#baseline = JSON.stringify(sent);
    this.#dropped.clear();
    return pinned;
  }
}

/** @param {File} file */
export function moduleName(file) {
  const stem = file.name.toLowerCase().replace(/\.(wasm|m?js)$/, "");
  return stem.replace(/[^a-z0-9-]+/g, "-").slice(0, 63) || "filter";
}

/** The server needs to be told of a script, and browsers differ in what they call one. @param {File} file */
export function moduleType(file) {
  return /\.m?js$/i.test(file.name) ? "text/javascript" : "application/wasm";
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
