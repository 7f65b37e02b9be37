// What differs between two texts, and between two rules.

import { membersOf } from "../json.js";
import { SCRIPTED, textParam } from "./spec.js";

/** @import { Spec } from "./spec.js" */
/** The lines from `start` to before `end` are replaced by `lines`. @typedef {{start: number, end: number, lines: string[]}} Hunk */

/** Beyond this many pairs of lines, all that lies between the first and the last change is one hunk. */
const MAX_PAIRS = 4_000_000;
const CONTEXT_LINES = 2;

/** The changes that turn one list of lines into another, by their longest common subsequence.
 * @param {string[]} before @param {string[]} after @returns {Hunk[]}
 */
export function hunks(before, after) {
  const shorter = Math.min(before.length, after.length);
  let head = 0;
  while (head < shorter && before[head] === after[head]) head += 1;
  let tail = 0;
  while (head + tail < shorter && before.at(-1 - tail) === after.at(-1 - tail)) tail += 1;
  const old = before.slice(head, before.length - tail);
  const fresh = after.slice(head, after.length - tail);
  if (old.length * fresh.length > MAX_PAIRS) return [{ start: head, end: head + old.length, lines: fresh }];

  const width = fresh.length + 1;
  const lengths = new Uint32Array((old.length + 1) * width);
  /** The number of lines that `old` from `i` on shares with `fresh` from `j` on. @param {number} i @param {number} j */
  const shared = (i, j) => lengths[i * width + j] ?? 0;
  for (let i = old.length - 1; i >= 0; i -= 1) {
    for (let j = fresh.length - 1; j >= 0; j -= 1) {
      const skipping = Math.max(shared(i + 1, j), shared(i, j + 1));
      lengths[i * width + j] = old[i] === fresh[j] ? shared(i + 1, j + 1) + 1 : skipping;
    }
  }

  /** @type {Hunk[]} */
  const found = [];
  for (let i = 0, j = 0; i < old.length || j < fresh.length; ) {
    if (old[i] === fresh[j]) {
      i += 1;
      j += 1;
      continue;
    }
    const last = found.at(-1);
    const hunk = last?.end === head + i ? last : { start: head + i, end: head + i, lines: [] };
    if (hunk !== last) found.push(hunk);
    if (j === fresh.length || (i < old.length && shared(i + 1, j) >= shared(i, j + 1))) {
      i += 1;
      hunk.end += 1;
    } else {
      hunk.lines.push(fresh[j] ?? "");
      j += 1;
    }
  }
  return found;
}

/** @param {string} path @param {string[]} before @param {string[]} after */
function programDiff(path, before, after) {
  const all = hunks(before, after);
  /** @param {string} sign @param {string[]} lines */
  const signed = (sign, lines) => lines.map((line) => `${sign} ${line}`);
  let shown = -1;
  return all.flatMap(({ start, end, lines }, index) => {
    const from = Math.max(start - CONTEXT_LINES, shown, 0);
    const heading = from > shown ? [`@@ ${path}, line ${from + 1}`] : [];
    shown = Math.min(end + CONTEXT_LINES, all[index + 1]?.start ?? before.length);
    return [
      ...heading,
      ...signed(" ", before.slice(from, start)),
      ...signed("-", before.slice(start, end)),
      ...signed("+", lines),
      ...signed(" ", before.slice(end, shown)),
    ];
  });
}

/** Each setting by its path: a program as its lines, and any other as JSON. @param {Spec} spec */
function settingsOf({ filters, ...rest }) {
  /** @type {Map<string, string | string[]>} */
  const settings = new Map();
  for (const [name, value] of Object.entries(rest)) {
    const text = JSON.stringify(value);
    if (!["null", "[]", "{}"].includes(text)) settings.set(name, text);
  }
  for (const [index, filter] of filters.entries()) {
    const path = `filters[${index}]`;
    settings.set(`${path}.module`, filter.module);
    const members = membersOf(filter.params);
    if (members.size === 0 && filter.params !== "{}") settings.set(`${path}.params`, filter.params);
    for (const [name, value] of members) {
      const program = name === SCRIPTED[filter.module]?.param ? textParam(filter, name) : undefined;
      settings.set(`${path}.params.${name}`, program?.split("\n") ?? value);
    }
    for (const [name, value] of Object.entries(filter.secrets)) {
      settings.set(`${path}.secrets.${name}`, value === true ? "(stored)" : "(new value)");
    }
  }
  return settings;
}

/** In the unified format. It is empty if no setting differs, and never shows a secret. @param {Spec} from @param {Spec} to */
export function specDiff(from, to) {
  const before = settingsOf(from);
  const after = settingsOf(to);
  const lines = [...new Set([...before.keys(), ...after.keys()])].flatMap((path) => {
    const old = before.get(path) ?? [];
    const fresh = after.get(path) ?? [];
    if (Array.isArray(old) && Array.isArray(fresh)) return programDiff(path, old, fresh);
    /** @param {string} sign @param {string | string[]} value */
    const signed = (sign, value) => [value].flat().map((text) => `${sign} ${path}: ${text}`);
    return old === fresh ? [] : [...signed("-", old), ...signed("+", fresh)];
  });
  return lines.join("\n");
}
