// JSON that is shown or edited without being changed on the way.

/** Like `JSON.parse`, but where the browser allows, an integer beyond 2^53 keeps its digits when it is written again.
 * @param {string} text @returns {unknown}
 */
export function parseExactly(text) {
  const { rawJSON } = /** @type {{rawJSON?: (text: string) => unknown}} */ (/** @type {unknown} */ (JSON));
  /** @param {string} _ @param {unknown} value @param {{source?: string}} [context] */
  const revive = (_, value, context) =>
    rawJSON && context?.source && Number.isInteger(value) && !Number.isSafeInteger(value)
      ? rawJSON(context.source)
      : value;
  return JSON.parse(text, revive);
}

const MAX_INDENT = 32;

/** Changes only white space, so numbers, escapes and the order of fields stay. Other text is left as it is.
 * @param {string} text
 */
export function indent(text) {
  try {
    JSON.parse(text);
  } catch {
    return text;
  }
  let depth = 0;
  const line = () => `\n${"  ".repeat(Math.min(depth, MAX_INDENT))}`;
  return text.replace(/"[^"\\]*(?:\\.[^"\\]*)*"|\{\s*\}|\[\s*\]|[{}[\],:]|\s+/g, (token) => {
    if (token === "{" || token === "[") {
      depth += 1;
      return token + line();
    }
    if (token === "}" || token === "]") {
      depth -= 1;
      return line() + token;
    }
    if (token === ",") return token + line();
    return token === ":" ? ": " : token.trim();
  });
}

/** @param {unknown} value @returns {value is JsonObject} */
export function isObject(value) {
  return typeof value === "object" && value !== null && Object.getPrototypeOf(value) === Object.prototype;
}

const STRING = String.raw`"[^"\\]*(?:\\.[^"\\]*)*"`;

/** Removes only white space from valid JSON. @param {string} text */
export const minify = (text) => text.replace(new RegExp(`(${STRING})|\\s+`, "g"), "$1");

/** The text of each item of an array, or of each `"name": value` of an object. @param {string} text valid JSON */
export function itemsOf(text) {
  const items = [];
  let depth = 0;
  let start = 0;
  for (const { 0: token, index } of text.matchAll(new RegExp(`${STRING}|[{}[\\],]`, "g"))) {
    if (depth === 1 && [",", "}", "]"].includes(token)) items.push(text.slice(start, index).trim());
    if (token === "{" || token === "[") depth += 1;
    if (depth === 1 && [",", "{", "["].includes(token)) start = index + 1;
    if (token === "}" || token === "]") depth -= 1;
  }
  return items.filter(Boolean);
}

/** The text of each member of an object, by name. Parsing would turn `1.0` into `1` and move names such as `"10"`.
 * @param {string} text valid JSON @returns {Map<string, string>} empty for anything but an object
 */
export function membersOf(text) {
  const members = new Map();
  for (const item of isObjectText(text) ? itemsOf(text) : []) {
    const [head = "", name = ""] = new RegExp(`^(${STRING})\\s*:\\s*`).exec(item) ?? [];
    members.set(JSON.parse(name), item.slice(head.length));
  }
  return members;
}

/** @param {string} text valid JSON */
export const isObjectText = (text) => text.trimStart().startsWith("{");

/** The reverse of `membersOf`. @param {Iterable<[string, string]>} members */
export function objectText(members) {
  const items = [...members].map(([name, value]) => `${JSON.stringify(name)}:${value}`);
  return `{${items.join(",")}}`;
}

/** The text of an object with one member replaced, added or removed. All others keep their bytes and their order.
 * @param {string} text @param {string} name @param {string | undefined} value as JSON
 */
export function withMember(text, name, value) {
  const members = membersOf(text);
  if (value === undefined) members.delete(name);
  else members.set(name, value);
  return objectText(members);
}

/** A request's body that is sent as it is written. @param {string} text */
export const jsonBody = (text) => new Blob([text], { type: "application/json" });

/** Whether two plain values are equal, in any order of their fields. @param {unknown} one @param {unknown} other @returns {boolean} */
export function isSame(one, other) {
  if (Array.isArray(one) && Array.isArray(other)) {
    return one.length === other.length && one.every((item, index) => isSame(item, other[index]));
  }
  if (!isObject(one) || !isObject(other)) return one === other;
  return Object.keys({ ...one, ...other }).every((name) => isSame(one[name], other[name]));
}
