// A made-up event, and the form that edits it.

import { fields } from "../ui/form.js";

/** @type {import("../ui/form.js").Field[]} */
const FIELDS = [
  {
    name: "event",
    label: "Event",
    options: [
      "put",
      "post",
      "copy",
      "s3:ObjectCreated:CompleteMultipartUpload",
      "delete",
      "s3:ObjectRemoved:DeleteMarkerCreated",
      "get",
      "head",
    ],
  },
  { name: "bucket", label: "Bucket", required: true },
  { name: "key", label: "Key", required: true },
  { name: "size", label: "Size", type: "size" },
  { name: "content_type", label: "Content type" },
  { name: "metadata", label: "Metadata", placeholder: "color=red&owner=ops" },
  { name: "tags", label: "Tags", placeholder: "env=prod" },
];

/** @param {Record<string, string[]>} [condition] */
const asText = (condition = {}) =>
  Object.entries(condition)
    .map(([name, values]) => `${name}=${values[0] ?? "any"}`)
    .join("&");

/** @param {unknown} text */
function asPairs(text) {
  const pairs = String(text ?? "")
    .split("&")
    .filter(Boolean)
    .map((pair) => pair.split("="));
  return Object.fromEntries(pairs.map(([name, ...value]) => [name, value.join("=")]));
}

/** A form for a native event, which starts as one that the rule is likely to match. @param {import("./spec.js").Spec} [rule] */
export function sampleForm(rule) {
  const removal = rule?.events.length && rule.events.every((name) => /removed|^delete$/i.test(name));
  const form = fields(FIELDS, {
    event: removal ? "delete" : "put",
    bucket: !rule || rule.bucket === "*" ? "photos" : rule.bucket.replaceAll("*", "1"),
    key: `${rule?.prefix[0] ?? ""}red flower${rule?.suffix[0] ?? ".jpg"}`,
    size: [rule?.size?.min, rule?.size?.max].find((bound) => typeof bound === "number") ?? 48_213,
    content_type: rule?.content_type[0]?.replace("image/*", "image/jpeg").replaceAll("*", "plain") ?? "image/jpeg",
    metadata: asText(rule?.metadata),
    tags: asText(rule?.tags),
  });
  return {
    node: form.node,
    /** The text of each field, whether or not it can be read. */
    texts: () => Object.fromEntries(FIELDS.map(({ name }) => [name, form.input(name)?.value ?? ""])),
    /** @param {Record<string, string>} texts */
    fill(texts) {
      for (const [name, value] of Object.entries(texts)) Object.assign(form.input(name) ?? {}, { value });
    },
    event() {
      const { metadata, tags, ...event } = form.into();
      return { ...event, metadata: asPairs(metadata), tags: asPairs(tags) };
    },
  };
}
