// Search of the journal by bucket and key.

import { h } from "../ui/dom.js";
import { fields } from "../ui/form.js";
import { icon } from "../ui/icons.js";
import { paged } from "../ui/paged.js";
import { empty, header } from "../ui/parts.js";
import { traceEntry } from "./timeline.js";

/** @param {Place} place */
export async function eventsPage(place) {
  const query = { bucket: place.query.get("bucket"), key: place.query.get("key") };
  /** @param {Query} wanted */
  const find = (wanted) =>
    paged(place, "events", wanted, (/** @type {Api.Trace} */ trace, index) =>
      traceEntry(place, trace, index === 0 && query.key !== null),
    );
  let found = await find(query);
  // Lists show an object as `bucket/key`, so that is what people paste.
  const [, bucket, key] = /^([^/]+)\/(.+)$/s.exec(query.key ?? "") ?? [];
  if (found.isEmpty && key && !query.bucket) found = await find({ bucket, key });
  if (!place.tenant) {
    return [
      header("Invalid records", "What shared sources posted that is no event, and so belongs to no tenant."),
      found.isEmpty
        ? empty(
            "check",
            "No invalid records",
            "If a store posts something that cannot be read, it shows here with the reason.",
          )
        : found.node,
    ];
  }

  const form = fields(
    [
      { name: "key", label: "Object key", placeholder: "2026/red flower.jpg" },
      { name: "bucket", label: "Bucket", placeholder: "any" },
    ],
    query,
  );
  /** @param {Event} event */
  const onsubmit = (event) => {
    event.preventDefault();
    const address = place.link("events", /** @type {Query} */ (form.into()));
    if (address === location.hash) place.refresh();
    else location.hash = address;
  };
  const search = h(
    "form",
    { class: "toolbar", role: "search", onsubmit },
    form.node,
    h("button", { type: "submit" }, icon("search"), "Search"),
  );
  const none =
    query.key || query.bucket
      ? empty("search", "No such event", "The key must be whole. The journal keeps only recent events.")
      : empty(
          "search",
          "No events yet",
          "Once a source posts, each event shows here with what every rule did.",
          h("a", { class: "button", href: place.link("sources") }, "Set up a source"),
        );
  return [
    header("Events", "Whether an event came, which rules took it, and what each attempt met."),
    search,
    found.isEmpty ? none : found.node,
  ];
}
