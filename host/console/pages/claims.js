// Which tenant each bucket of a shared source belongs to.

import { linkTo } from "../address.js";
import { hasStatus } from "../api.js";
import { ask, askToDelete } from "../ui/dialog.js";
import { h } from "../ui/dom.js";
import { FieldError, fields, NAME } from "../ui/form.js";
import { dateTime } from "../ui/format.js";
import { list } from "../ui/list.js";
import { adder, button, empty, header, iconButton, toast } from "../ui/parts.js";
import { noteInAddress } from "../ui/search.js";

/** @import { Field } from "../ui/form.js" */

/** The pattern refuses a name of dots, which a URL would read as a step in the path. @type {Field} */
const BUCKET = {
  name: "bucket",
  label: "Bucket",
  required: true,
  pattern: ".*[^.].*",
  placeholder: "acme-*",
  hint: "It may end in *.",
};
/** @type {Field[]} */
const OWNER = [
  { ...NAME, name: "tenant", label: "Tenant", hint: undefined },
  { name: "since", label: "Since", type: "time", hint: "Older events stay unclaimed." },
];

/** The path of the claim that the next list scrolls to. */
let justMade = "";

/** @param {{source?: unknown, bucket?: unknown}} claim */
const pathOf = ({ source, bucket }) => `sources/${source}/buckets/${encodeURIComponent(String(bucket))}`;

/** @param {string} text a bucket, or the address of an object, such as `s3://BUCKET/KEY` */
export const bucketIn = (text) => text.replace(/^(s3:\/\/|\/)/, "").split("/")[0] ?? "";

/** @param {Api.Claim} claim @param {string} search */
function covers({ bucket }, search) {
  const name = bucketIn(search);
  return bucket.endsWith("*") ? name.startsWith(bucket.slice(0, -1)) : name === bucket;
}

/** @param {Place} place @param {string[]} sources */
function newClaim(place, sources) {
  const form = fields([{ name: "source", label: "Source", options: sources }, BUCKET, ...OWNER]);
  const run = async () => {
    const body = form.into();
    await place.api.save(pathOf(body), body).catch((error) => {
      const reason = `${body.bucket} is claimed already. Search for it, and change its owner.`;
      throw hasStatus(error, 412) ? new FieldError(BUCKET, reason) : error;
    });
    toast(`Gave ${body.bucket} to ${body.tenant}.`);
    justMade = pathOf(body);
    noteInAddress({ q: null });
    place.refresh();
  };
  ask({ title: "New claim", body: form.node, verb: "Save claim", run });
}

/** @param {Place} place @param {Api.Claim} claim */
function changeOwner(place, claim) {
  const form = fields(OWNER);
  const run = async () => {
    const body = form.into();
    try {
      const { etag } = await place.api.readUnchanged(pathOf(claim), claim);
      await place.api.save(pathOf(claim), body, etag);
      toast(`Gave ${claim.bucket} to ${body.tenant}.`);
      place.refresh();
    } catch (error) {
      if (hasStatus(error, 404, 412)) place.refresh();
      throw error;
    }
  };
  const about = h("p", {}, `${claim.tenant} gets no more events of these buckets.`);
  ask({ title: `Give ${claim.bucket} to another tenant`, body: [about, form.node], verb: "Save claim", run });
}

/** @param {Place} place @param {Api.Claim} claim */
function actions(place, claim) {
  const consequence = `${claim.tenant} gets no more events of these buckets.`;
  const remove = () => askToDelete(place, `the claim on ${claim.bucket}`, pathOf(claim), consequence, claim);
  return [
    button("Change owner", () => changeOwner(place, claim)),
    iconButton("trash", `Delete ${claim.bucket}`, remove),
  ];
}

/** @param {Place} place @param {Api.Claim[]} items */
function claimList(place, items) {
  /** @type {import("../ui/list.js").Column<Api.Claim>[]} */
  const columns = [
    { title: "Bucket", cell: ({ bucket }) => h("code", {}, bucket), sort: ({ bucket }) => bucket },
    { title: "Source", cell: ({ source }) => source, sort: ({ source }) => source },
    {
      title: "Tenant",
      cell: ({ tenant }) => h("a", { class: "name", href: linkTo(tenant, "overview") }, tenant),
      sort: ({ tenant }) => tenant,
    },
    { title: "Since", cell: ({ since }) => (since ? dateTime(since) : "always"), sort: ({ since }) => since ?? "" },
  ];
  if (place.canWrite) columns.push({ title: "", cell: (claim) => actions(place, claim) });
  const revealed = justMade;
  justMade = "";
  return list(place, {
    items,
    noun: "claim",
    text: ({ bucket, source, tenant }) => `${bucket} ${source} ${tenant}`,
    alsoFinds: covers,
    columns,
    reveal: (claim) => pathOf(claim) === revealed,
  }).node;
}

/** @param {Place} place */
export async function claimsPage(place) {
  /** @type {Api.Source[]} */
  const sources = await place.api.all("sources");
  const names = sources.map(({ name }) => name);
  /** @type {Api.Claim[][]} */
  const lists = await Promise.all(names.map((name) => place.api.all(`sources/${name}/buckets`)));
  const claims = lists.flat();
  const add = adder(place, "New claim", () => newClaim(place, names));
  const about =
    "Which tenant gets the events of each bucket of a shared source. Search for a bucket to find its owner.";
  const heading = header("Claims", about, claims.length > 0 && add);
  if (claims.length > 0) return [heading, claimList(place, claims)];
  if (names.length > 0) {
    const advice = "Claim a bucket before it is used. An event without a claim is counted, and not stored.";
    return [heading, empty("flag", "No claims yet", advice, add)];
  }
  const connect = h("a", { class: "button primary", href: place.link("sources") }, "Add a shared source");
  const advice = "Connect a store once, then give its buckets to tenants here.";
  return [heading, empty("flag", "No shared source yet", advice, place.canWrite && connect)];
}
