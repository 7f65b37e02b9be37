// Edits a filter's params as JSON. Text that cannot be read stays in the draft until it is fixed.

import { indent, isObjectText, membersOf, minify, objectText } from "../json.js";
import { editor } from "../ui/editor.js";
import { messageOf } from "../ui/parts.js";
import { SCRIPTED } from "./spec.js";

/** @import { Filter } from "./spec.js" */

/** The params that have a control of their own. @param {Filter} filter */
export function ownParams({ module, params }) {
  const scripted = SCRIPTED[module];
  return scripted && isObjectText(params) ? [scripted.param, "mode"] : [];
}

/** All of the filter's params, with those that were typed. Throws if the text cannot be read.
 * @param {Filter} filter @param {string} typed
 */
function read(filter, typed) {
  const text = typed.trim() === "" ? "{}" : typed;
  JSON.parse(text);
  const own = ownParams(filter);
  if (own.length === 0) return minify(text);
  if (!isObjectText(text)) throw new Error("they must be an object");
  const members = [...membersOf(minify(text))];
  const doubled = members.find(([name]) => own.includes(name));
  if (doubled) throw new Error(`“${doubled[0]}” has its own control above`);
  for (const [index, member] of [...membersOf(filter.params)].entries()) {
    if (own.includes(member[0])) members.splice(index, 0, member);
  }
  return objectText(members);
}

/** Why the typed params cannot be read. @param {Filter} filter */
export function paramsProblem(filter) {
  try {
    if (filter.typed !== undefined) read(filter, filter.typed);
    return null;
  } catch (error) {
    return `The params are not valid: ${messageOf(error)}`;
  }
}

/** The text of the params that have no control of their own. @param {Filter} filter */
export function paramsText(filter) {
  const own = ownParams(filter);
  const others = [...membersOf(filter.params)].filter(([name]) => !own.includes(name));
  return filter.typed ?? indent(own.length > 0 ? objectText(others) : filter.params);
}

/** @param {Filter} filter @param {() => void} changed */
export function paramsEditor(filter, changed) {
  return editor("Params", "json", paramsText(filter), (text) => {
    try {
      filter.params = read(filter, text);
      filter.typed = undefined;
    } catch {
      filter.typed = text;
    }
    changed();
  });
}
