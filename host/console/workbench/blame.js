// Finds the lines of a program that an error comes from.

import { withMember } from "../json.js";
import { blankSpec, textParam } from "./spec.js";
import { dryRun } from "./trial.js";

/** The first line and the last, counted from 1. @typedef {[number, number]} Lines */

/** The position comes last. The text before it may name a line of something else, as `JSON.parse` does.
 * @param {string} message @returns {Lines | null}
 */
export function namedLine(message) {
  const line = Number([...message.matchAll(/\bline (\d+),? column \d+/g)].at(-1)?.[1]);
  return line ? [line, line] : null;
}

/** A thrown value that is no `Error` has no position, so its `throw` is looked for in the script.
 * @param {string} script @param {string} error @returns {Lines | null}
 */
export function scriptLine(script, error) {
  if (!error.startsWith("uncaught ")) return / at line \d+, column \d+$/.test(error) ? namedLine(error) : null;
  const throws = script.split("\n").flatMap((text, index) => {
    const [, thrown] = /\bthrow\b(?!\s*(?:new\s+)?\w*Error\b)(.*)/.exec(text.replace(/^\s*\/\/.*/, "")) ?? [];
    return thrown === undefined ? [] : [{ line: index + 1, literal: /["'`]([^"'`$]+)/.exec(thrown)?.[1] }];
  });
  const likely = throws.length > 1 ? throws.filter(({ literal }) => literal && error.includes(literal)) : throws;
  const [only] = likely;
  return only && likely.length === 1 ? [only.line, only.line] : null;
}

/** @type {Map<string, string>} */
const CLOSERS = new Map(Object.entries({ "(": ")", "[": "]", "{": "}", if: "end", def: ";" }));

/** Where each stage of a jq program's outermost pipeline starts and ends. @param {string} program */
function stagesOf(program) {
  const inString = /\\\(|\\.|"|[^"\\]+/sy;
  const inCode = /#.*|\s+|[.$@]?\w+(?:\s*:)?|\|=|./y;
  /** @type {string[]} */
  const awaited = [];
  /** @type {{start: number, end: number}[]} */
  const stages = [];
  let isNew = true;
  for (let at = 0, token = ""; at < program.length; at += token.length) {
    const isText = awaited.at(-1) === '"';
    const tokens = Object.assign(isText ? inString : inCode, { lastIndex: at });
    token = tokens.exec(program)?.[0] ?? program.slice(at);
    if (!isText && /^[#\s]/.test(token)) continue;
    if (token === "|" && awaited.length === 0) {
      isNew = true;
      continue;
    }
    if (isNew) stages.push({ start: at, end: at });
    Object.assign(stages.at(-1) ?? {}, { end: at + token.length });
    const closer = isText ? token === "\\(" && ")" : token === '"' ? token : CLOSERS.get(token);
    const closes = token === awaited.at(-1);
    if (closes) awaited.pop();
    else if (closer) awaited.push(closer);
    // A definition runs nothing by itself.
    isNew = closes && token === ";" && awaited.length === 0;
    if (isNew) stages.pop();
  }
  return stages;
}

/** jq names no line for an error at run time. So ever shorter starts of the program are run, until one does not fail.
 * @param {import("./draft.js").Draft} draft @param {number} index of the filter @param {Api.EventResult} result
 * @param {() => boolean} isWanted @returns {Promise<Lines | null>}
 */
export async function failingStage(draft, index, { event, input, rules }, isWanted) {
  const earlier = draft.rule.filters.slice(0, index);
  const filter = draft.rule.filters[index];
  if (!filter || !event || !input) return null;
  const program = textParam(filter, "program") ?? "";
  const stages = stagesOf(program);
  /** @param {number} end */
  const failsBefore = async (end) => {
    // A comment may end the stage's last line.
    const params = withMember(filter.params, "program", JSON.stringify(`${program.slice(0, end)}\n| empty`));
    const filters = [...earlier, { ...filter, params }];
    const spec = { ...blankSpec(""), events: [event.name], filters, on_error: draft.rule.on_error };
    const { results } = await dryRun(draft, spec, { body: input, source_kind: "minio", isolated: true });
    return results[0]?.rules[0]?.filters[index]?.error === rules[0]?.filters[index]?.error;
  };
  // The last stage is run too, since the error may not come again outside the whole rule.
  let low = 0;
  let high = stages.length;
  while (low < high && isWanted()) {
    const middle = Math.floor((low + high) / 2);
    if (await failsBefore(stages[middle]?.end ?? 0)) high = middle;
    else low = middle + 1;
  }
  const stage = stages[low];
  /** @param {number} at */
  const lineAt = (at) => program.slice(0, at).split("\n").length;
  return stage ? [lineAt(stage.start), lineAt(stage.end)] : null;
}
