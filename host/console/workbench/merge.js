// Joins two sets of edits to one rule. Where both changed the same thing, ours stays and the clash is named.

import { isObjectText, isSame, membersOf, objectText } from "../json.js";
import { hunks } from "./diff.js";
import { moduleOf, SCRIPTED } from "./spec.js";

/** @import { Filter, Spec } from "./spec.js" */
/** @template T @typedef {{base: T, ours: T, theirs: T}} Sides */

/** @template T, U @param {Sides<T>} sides @param {(side: T) => U} part @returns {Sides<U>} */
const partOf = ({ base, ours, theirs }, part) => ({ base: part(base), ours: part(ours), theirs: part(theirs) });

/** @template T @param {Sides<T>} sides @param {(side: T) => boolean} holds */
const all = (sides, holds) => Object.values(sides).every(holds);

/** @param {Sides<string[]>} sides @returns {string[] | undefined} nothing if both changed the same lines */
function joinLines({ base, ours, theirs }) {
  const own = hunks(base, ours);
  const others = hunks(base, theirs).filter((hunk) => !own.some((twin) => isSame(twin, hunk)));
  const ordered = [...own, ...others].sort((one, other) => other.start - one.start);
  const lines = [...base];
  let untouched = Number.POSITIVE_INFINITY;
  for (const { start, end, lines: fresh } of ordered) {
    if (end > untouched || start === untouched) return undefined;
    lines.splice(start, end - start, ...fresh);
    untouched = start;
  }
  return lines;
}

/** @param {Sides<string[]>} sides */
function joinItems({ base, ours, theirs }) {
  const kept = theirs.filter((item) => ours.includes(item) || !base.includes(item));
  const joined = [...new Set([...kept, ...ours.filter((item) => !base.includes(item))])];
  // An empty list is no condition, so it would match what neither side wanted.
  return joined.length > 0 && ours.length > 0 && theirs.length > 0 ? joined : undefined;
}

class Merge {
  /** @type {string[]} */
  clashes = [];

  /** @template T @param {string} path @param {Sides<T>} sides @param {() => T | undefined} [join] for a value that both changed */
  value(path, { base, ours, theirs }, join) {
    if (isSame(ours, base)) return theirs;
    if (isSame(theirs, base) || isSame(ours, theirs)) return ours;
    const joined = join?.();
    if (joined === undefined) this.clashes.push(path);
    return joined ?? ours;
  }

  /** @template T @param {string} path @param {Sides<Map<string, T>>} sides
   * @param {(name: string, member: Sides<T | undefined>) => T | undefined} [join] @returns {[string, T][]}
   */
  members(path, sides, join) {
    return [...new Set([...sides.theirs.keys(), ...sides.ours.keys()])].flatMap((name) => {
      const member = partOf(sides, (side) => side.get(name));
      const value = this.value(path + name, member, () => join?.(name, member));
      return value === undefined ? [] : [/** @type {[string, T]} */ ([name, value])];
    });
  }

  /** @param {string} path @param {Sides<Filter>} sides @returns {Filter} */
  filter(path, sides) {
    /** @param {string} name @param {Sides<string | undefined>} member */
    const joinProgram = (name, member) => {
      if (name !== SCRIPTED[sides.ours.module]?.param || !all(member, (text) => text?.[0] === '"')) return undefined;
      const lines = joinLines(partOf(member, (text) => JSON.parse(text ?? "").split("\n")));
      return lines && JSON.stringify(lines.join("\n"));
    };
    const modules = partOf(sides, ({ module }) => module);
    const params = partOf(sides, (filter) => filter.params);
    const joinParams = () =>
      all(params, isObjectText)
        ? objectText(this.members(`${path}.params.`, partOf(params, membersOf), joinProgram))
        : undefined;
    const secrets = partOf(sides, (filter) => new Map(Object.entries(filter.secrets)));
    return {
      module: this.value(`${path}.module`, modules),
      params: this.value(`${path}.params`, params, joinParams),
      secrets: Object.fromEntries(this.members(`${path}.secrets.`, secrets)),
      typed: sides.ours.typed,
    };
  }

  /** Filters pair up only if neither side has added, removed or moved one. @param {Sides<Filter[]>} sides */
  filters(sides) {
    const modules = sides.base.map(moduleOf);
    if (!all(sides, (filters) => isSame(filters.map(moduleOf), modules))) return undefined;
    return sides.base.map((base, index) =>
      this.filter(
        `filters[${index}]`,
        partOf(sides, (filters) => filters[index] ?? base),
      ),
    );
  }
}

/** @param {Sides<Spec>} sides @returns {{spec: Spec, clashes: string[]}} */
export function merge(sides) {
  const merging = new Merge();
  /** @type {Sides<Map<string, unknown>>} */
  const settings = partOf(sides, (spec) => new Map(Object.entries(spec)));
  const joined = merging.members("", settings, (name, member) => {
    if (name === "filters") return merging.filters(partOf(sides, ({ filters }) => filters));
    return all(member, Array.isArray) ? joinItems(/** @type {Sides<string[]>} */ (member)) : undefined;
  });
  return { spec: /** @type {Spec} */ (structuredClone(Object.fromEntries(joined))), clashes: merging.clashes };
}
