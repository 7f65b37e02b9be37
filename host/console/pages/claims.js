// Which tenant each bucket of a shared source belongs to.

import { linkTo } from "../address.js";
import { ask, askToDelete } from "../ui/dialog.js";
import { h } from "../ui/dom.js";
import { fields, NAME } from "../ui/form.js";
import { ago } from "../ui/format.js";
import { adder, button, empty, header, iconButton, table } from "../ui/parts.js";

/** @param {{source?: unknown, bucket?: unknown}} claim */
const pathOf = ({ source, bucket }) => `sources/${source}/buckets/${encodeURIComponent(String(bucket))}`;

/** @param {Place} place @param {string[]} sources @param {Api.Claim} [claim] one that is to change hands */
function editClaim(place, sources, claim) {
  /** @type {import("../ui/form.js").Field[]} */
  const list = [
    { name: "source", label: "Source", options: sources },
    // A URL would read a name of dots as a step in the path.
    {
      name: "bucket",
      label: "Bucket",
      required: true,
      pattern: ".*[^.].*",
      placeholder: "acme-*",
      hint: "It may end in *.",
    },
    { ...NAME, name: "tenant", label: "Tenant", hint: undefined },
    { name: "since", label: "Since", type: "time", hint: "Older events stay unclaimed." },
  ];
  const form = fields(list.slice(claim ? 2 : 0));
  const run = async () => {
    const body = form.into();
    if (claim) await place.api.call("PUT", pathOf(claim), { body });
    else await place.api.save(pathOf(body), body);
    place.refresh();
  };
  ask({
    title: claim ? `Give ${claim.bucket} to another tenant` : "New claim",
    body: form.node,
    verb: "Save claim",
    run,
  });
}

/** @param {Place} place */
export async function claimsPage(place) {
  /** @type {Api.Source[]} */
  const sources = await place.api.all("sources");
  const names = sources.map(({ name }) => name);
  /** @type {Api.Claim[][]} */
  const lists = await Promise.all(names.map((name) => place.api.all(`sources/${name}/buckets`)));
  /** @param {Api.Claim} claim */
  const row = (claim) => [
    h("code", {}, claim.bucket),
    claim.source,
    h("a", { class: "name", href: linkTo(claim.tenant, "overview") }, claim.tenant),
    claim.since ? ago(claim.since) : "always",
    [
      button("Change owner", () => editClaim(place, names, claim)),
      iconButton("trash", `Delete ${claim.bucket}`, () =>
        askToDelete(
          place,
          `the claim on ${claim.bucket}`,
          pathOf(claim),
          `${claim.tenant} gets no more events of these buckets.`,
        ),
      ),
    ],
  ];
  const claims = lists.flat();
  const add = adder(place, "New claim", () => editClaim(place, names));
  const none = names.length
    ? empty(
        "flag",
        "No claims yet",
        "Claim a bucket before it is used. An event without a claim is counted, and not stored.",
        add,
      )
    : empty(
        "flag",
        "No shared source yet",
        "Connect a store once, then give its buckets to tenants here.",
        h("a", { class: "button primary", href: place.link("sources") }, "Add a shared source"),
      );
  return [
    header("Claims", "Which tenant gets the events of each bucket of a shared source.", claims.length > 0 && add),
    claims.length ? table(["Bucket", "Source", "Tenant", "Since", ""], claims.map(row)) : none,
  ];
}
