// Reads and writes sizes, durations and counts. What is written here reads back as the same number.

/** @typedef {"size" | "duration" | "count" | "number"} Unit */

/** A comma is accepted only between groups of three digits, so that `1,5` is never read as 15. */
const AMOUNT = String.raw`(\d{1,3}(?:[,_ ]\d{3})+|\d+|(?=\.\d))(?:\.(\d+))?`;

/** @param {[string, number][]} units the spellings of each unit, and its factor */
const spellings = (units) =>
  new Map(units.flatMap(([names, factor]) => names.split(" ").map((name) => [name, factor])));

const SIZES = spellings([
  ["b byte bytes", 1],
  ["k kb kilobyte kilobytes", 1e3],
  ["m mb megabyte megabytes", 1e6],
  ["g gb gigabyte gigabytes", 1e9],
  ["t tb terabyte terabytes", 1e12],
  ["ki kib kibibyte kibibytes", 2 ** 10],
  ["mi mib mebibyte mebibytes", 2 ** 20],
  ["gi gib gibibyte gibibytes", 2 ** 30],
  ["ti tib tebibyte tebibytes", 2 ** 40],
]);
const MILLISECONDS = spellings([
  ["ms millisecond milliseconds", 1],
  ["s sec secs second seconds", 1000],
  ["m min mins minute minutes", 60_000],
  ["h hr hrs hour hours", 3_600_000],
  ["d day days", 86_400_000],
  ["w week weeks", 604_800_000],
]);
const COUNTS = spellings([
  ["k thousand", 1e3],
  ["m million", 1e6],
  ["billion", 1e9],
]);

const EXAMPLES = {
  size: "a size such as 1500, 10 MB or 2 GiB",
  duration: "a duration such as 90 s, 1 h 30 min or 7 days",
  count: "a whole number such as 50, 1,000 or 20 million",
  number: "a number such as 50 or 0.5",
};

/** Computes with integers, because 1.1 * 1000 is not 1100 in floating point.
 * @param {string} text @param {Map<string, number>} units @param {number} bare the factor of a number without a unit
 * @returns {number} `NaN` unless the text is one amount, and that amount is whole
 */
function whole(text, units, bare) {
  const [, digits, fraction = "", unit] = new RegExp(`^${AMOUNT} ?([a-z]*)$`).exec(text) ?? [];
  const factor = unit ? units.get(unit) : bare;
  if (digits === undefined || !factor) return Number.NaN;
  const scaled = BigInt(digits.replace(/\D/g, "") + fraction) * BigInt(factor);
  const divisor = 10n ** BigInt(fraction.length);
  // The server also rounds a size such as 1.1 GiB to whole bytes.
  const rounds = units === SIZES && factor >= 1000;
  return rounds || scaled % divisor === 0n ? Number((scaled + divisor / 2n) / divisor) : Number.NaN;
}

/** @param {string} text */
function seconds(text) {
  const parts = text.split(/(?<=[a-z]) ?(?=\d)/);
  // In "1 h 30" the unit of the 30 would be a guess.
  const bare = parts.length === 1 ? 1000 : 0;
  return parts.reduce((sum, part) => sum + whole(part, MILLISECONDS, bare), 0) / 1000;
}

/** @type {Record<Unit, (text: string) => number>} */
const READERS = {
  size: (text) => whole(text, SIZES, 1),
  duration: seconds,
  count: (text) => whole(text, COUNTS, 1),
  number: (text) => (/^-?\d*\.?\d+$/.test(text) ? Number(text) : whole(text, COUNTS, 1)),
};

/** Gives bytes, seconds or a count. Throws a sentence unless it understands all of the text.
 * @param {Unit} unit @param {string} text
 */
export function readAmount(unit, text) {
  const value = READERS[unit](text.trim().replace(/\s+/g, " ").toLowerCase());
  if (Number.isNaN(value)) throw new Error(`“${text.trim()}” is not ${EXAMPLES[unit]}.`);
  if (Math.abs(value) > Number.MAX_SAFE_INTEGER) throw new Error(`“${text.trim()}” is too large.`);
  return value;
}

/** @param {number} value */
export const exactNumber = (value) => value.toLocaleString("en", { maximumFractionDigits: 20 });

/** @type {[string, number][]} */
const WRITTEN_SIZES = [
  ["TiB", 2 ** 40],
  ["TB", 1e12],
  ["GiB", 2 ** 30],
  ["GB", 1e9],
  ["MiB", 2 ** 20],
  ["MB", 1e6],
  ["KiB", 2 ** 10],
  ["kB", 1e3],
];

/** Uses the largest unit that divides the size. @param {number} bytes */
export function exactSize(bytes) {
  const [unit, factor] = WRITTEN_SIZES.find(([, each]) => bytes >= each && bytes % each === 0) ?? ["B", 1];
  return `${exactNumber(bytes / factor)} ${unit}`;
}

/** Such as `1 day 23 h`. @param {number} total seconds */
export function exactDuration(total) {
  const days = Math.floor(total / 86_400);
  /** @type {[number, string][]} */
  const parts = [
    [days, days === 1 ? "day" : "days"],
    [Math.floor((total % 86_400) / 3600), "h"],
    [Math.floor((total % 3600) / 60), "min"],
    [Math.round((total % 60) * 1000) / 1000, "s"],
  ];
  const written = parts.filter(([amount]) => amount > 0).map(([amount, unit]) => `${exactNumber(amount)} ${unit}`);
  return written.join(" ") || "0 s";
}

/** @param {Unit} unit @param {number} value */
export function writeAmount(unit, value) {
  if (unit === "size") return exactSize(value);
  return unit === "duration" ? exactDuration(value) : exactNumber(value);
}
