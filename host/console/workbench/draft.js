// The rule that is being edited, with the files that were dropped on it.

import { isSame } from "../json.js";
import { VALID_NAME } from "../ui/form.js";
import { messageOf } from "../ui/parts.js";
import { readAmount } from "../ui/units.js";
import { paramsProblem } from "./params.js";
import { moduleOf } from "./spec.js";

/** @import { Filter, Revision, Spec } from "./spec.js" */
/** @import { ModuleFile } from "./files.js" */

/** The draft cannot be run or saved as it is. */
export class Refusal extends Error {
  /** @param {string} field starts at the rule, as in `filters[0].params` @param {string} message */
  constructor(field, message) {
    super(message);
    this.field = field;
  }
}

export class Draft {
  /** By module name. The value is `null` for a file that was too large to keep. @type {Map<string, ModuleFile | null>} */
  files = new Map();
  /** The filters with a secret that is typed but not set. @type {WeakSet<Filter>} */
  halfTyped = new WeakSet();
  /** Holds while the live rule is not `saved`. `theirs` is `null` if it was deleted. @type {{theirs: Revision | null} | null} */
  conflict = null;
  /** What a save sent that got no answer. The server may have it. @type {Spec | null} */
  unanswered = null;
  isSaving = false;
  /** Called after each edit. */
  changed = () => {};

  /**
   * @param {Place} place @param {Revision | null} saved the revision that the edits start from
   * @param {Spec} blank what a new rule starts from @param {string[]} taken the names of saved rules
   */
  constructor(place, saved, blank, taken) {
    this.place = place;
    this.saved = saved;
    this.blank = blank;
    this.taken = taken;
    this.rule = structuredClone(this.base);
    this.name = place.name ?? "";
    /** The name in the address, which is empty for a new rule. The draft is kept under it. */
    this.address = this.name;
  }

  get base() {
    return this.saved?.spec ?? this.blank;
  }

  get isDirty() {
    return !isSame(this.rule, this.base) || this.name !== this.address;
  }

  /** The dropped files that a filter still uses. */
  get uploads() {
    return [...this.files].flatMap(([name, file]) => (file && this.uses(name) ? [{ name, ...file }] : []));
  }

  /** The dropped files as a dry run or a plan takes them. */
  get modules() {
    return Object.fromEntries(this.uploads.map(({ name, base64 }) => [name, base64]));
  }

  /** A filter names a dropped file without a version. @param {string} name */
  uses(name) {
    return this.rule.filters.some(({ module }) => module === name);
  }

  /** A new rule must not stand in for a saved one. */
  get trialName() {
    if (this.saved) return this.name;
    let name = VALID_NAME.test(this.name) ? this.name : "draft";
    for (let n = 2; this.taken.includes(name); n += 1) name = `draft-${n}`;
    return name;
  }

  /** Filters that have this module already keep their params. @param {string} name @param {ModuleFile} file */
  take(name, file) {
    this.files.set(name, file);
    const users = this.rule.filters.filter((filter) => moduleOf(filter) === name);
    for (const filter of users) filter.module = name;
    if (users.length === 0) this.rule.filters.push({ module: name, params: "{}", secrets: {} });
  }

  /** Makes this the draft of a rule that does not exist. Stored secrets belong to the old rule. @param {string} name */
  detach(name) {
    this.saved = null;
    this.conflict = null;
    this.unanswered = null;
    this.name = name;
    for (const { secrets } of this.rule.filters) {
      for (const [secret, value] of Object.entries(secrets)) secrets[secret] = value === true ? null : value;
    }
  }

  /** Throws a `Refusal` for typed text that cannot be read. */
  checkReadable() {
    for (const bound of Object.values(this.rule.size ?? {})) {
      try {
        if (typeof bound === "string" && !/^\d+$/.test(bound)) readAmount("size", bound);
      } catch (error) {
        throw new Refusal("size", messageOf(error));
      }
    }
    for (const [index, filter] of this.rule.filters.entries()) {
      const problem = paramsProblem(filter);
      if (problem) throw new Refusal(`filters[${index}].typed`, problem);
      if (this.files.get(filter.module) === null) {
        const advice = "was too large to keep with the draft. Choose it again with “Replace file”.";
        throw new Refusal(`filters[${index}].module`, `The file of ${filter.module} ${advice}`);
      }
    }
  }

  /** Throws a `Refusal` unless the draft is complete. */
  checkSavable() {
    if (!VALID_NAME.test(this.name)) {
      throw new Refusal("name", "Give the rule a name, of lower-case letters, digits and hyphens.");
    }
    if (!this.rule.target) throw new Refusal("target", "A rule needs a target. Add one under “Deliver”.");
    this.checkReadable();
    for (const [index, filter] of this.rule.filters.entries()) {
      const field = `filters[${index}].secrets`;
      const lost = Object.keys(filter.secrets).find((name) => filter.secrets[name] === null);
      if (this.halfTyped.has(filter)) {
        throw new Refusal(field, `A secret of filter ${index + 1} is typed but not set. Press Set, or clear it.`);
      }
      if (lost) throw new Refusal(field, `Type the secret ${lost} of filter ${index + 1} again, or remove it.`);
    }
  }
}
