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
