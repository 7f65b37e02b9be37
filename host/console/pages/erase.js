// Removes every record of some objects, such as one person's. It counts first, and asks before it removes anything.

import { ask } from "../ui/dialog.js";
import { h } from "../ui/dom.js";
import { FieldError, fields } from "../ui/form.js";
import { count, number, objectName } from "../ui/format.js";
import { facts, toast } from "../ui/parts.js";

const MOST_NAMED = 10;
const EVENTS_READ = 200;

/** @typedef {{bucket: string, key?: string, prefix?: string}} Objects */

/** @type {import("../ui/form.js").Field} */
const KEY = { name: "key", label: "Whole key", hint: "To erase one object." };
/** @type {import("../ui/form.js").Field} */
const PREFIX = {
  name: "prefix",
  label: "Key starts with",
  placeholder: "users/42/",
  hint: "To erase all such objects.",
};

/** @param {Api.Erased} counts */
const describe = ({ events, deliveries, dead_letters }) =>
  `${count(events, "event")}, ${number(deliveries)} waiting ${deliveries === 1 ? "delivery" : "deliveries"} and ${count(dead_letters, "dead letter")}`;

/** Some of the keys, so that a prefix that is too short shows. @param {Place} place @param {Objects} objects */
async function someKeys({ api }, objects) {
  /** @type {Page<Api.Trace>} */
  const { items, next } = await api.get("events", { ...objects, limit: EVENTS_READ });
  // A search also finds keys that match loosely, but erasing takes only exact matches.
  const keys = items
    .flatMap(({ event }) => (event ? [event.key] : []))
    .filter((key) => (objects.prefix ? key.startsWith(objects.prefix) : key === objects.key));
  const distinct = [...new Set(keys)].sort();
  const rest = distinct.length - MOST_NAMED;
  const named = distinct.slice(0, MOST_NAMED).map((key) => h("li", {}, objectName({ bucket: objects.bucket, key })));
  const more =
    rest > 0
      ? `and ${next ? "at least " : ""}${count(rest, "more object")}`
      : next && objects.prefix && "and perhaps more";
  return named.length > 0 && h("ul", { class: "named", "aria-label": "Objects" }, named, more && h("li", {}, more));
}

/** @param {Place} place @param {Objects} objects @param {Api.Erased} counts @param {Child} keys */
function confirm(place, objects, counts, keys) {
  const { bucket, key, prefix } = objects;
  const run = async () => {
    toast(`Erased ${describe(await place.api.post("erase", objects))}.`);
    place.refresh();
  };
  const body = [
    facts([
      ["Stored events", number(counts.events)],
      ["Waiting deliveries", number(counts.deliveries)],
      ["Dead letters", number(counts.dead_letters)],
    ]),
    keys,
    h("p", {}, "These are removed for good, with any that arrive before you confirm. What waits is never delivered."),
  ];
  const title = prefix ? `Erase every object that starts with ${bucket}/${prefix}?` : `Erase ${bucket}/${key}?`;
  ask({ title, body, verb: "Erase", danger: true, run });
}

/** @param {Place} place @param {JsonObject} search fills the form in */
export function askToErase(place, search) {
  const bucket = fields([{ name: "bucket", label: "Bucket", required: true }], search);
  const which = fields([KEY, PREFIX], search);
  const run = async () => {
    const objects = /** @type {Objects} */ (which.into(bucket.into()));
    if (Boolean(objects.key) === Boolean(objects.prefix)) {
      throw new FieldError(KEY, "Give either a whole key or the start of keys.");
    }
    /** @type {Api.Erased} */
    const counts = await place.api.post("erase", { ...objects, check: true });
    if (counts.events + counts.deliveries + counts.dead_letters === 0) {
      throw new Error("Nothing is stored about such objects. Capitals and spaces must match exactly.");
    }
    confirm(place, objects, counts, await someKeys(place, objects));
  };
  const about = h(
    "p",
    {},
    "Removes these objects’ events from the journal, the backlogs and the dead letters. " +
      "Your store and what targets have received stay as they are. You see the counts before anything is removed.",
  );
  ask({ title: "Erase objects", body: [about, bucket.node, which.node], verb: "Count", run });
}
