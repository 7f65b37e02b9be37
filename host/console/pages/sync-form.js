// The dialog that starts a sync into a target.

import { ask, tell } from "../ui/dialog.js";
import { h } from "../ui/dom.js";
import { fields } from "../ui/form.js";
import { warningGate } from "../ui/warnings.js";

/** @import { Field } from "../ui/form.js" */

/** Only these formats keep an entry for each object. */
const PRUNED_FORMATS = ["mirror", "namespace"];

/** @type {Field[]} */
const SCOPE = [
  { name: "bucket", label: "Bucket", required: true },
  { name: "prefix", label: "Key starts with", placeholder: "any key" },
];
/** @type {Field} */
const PRUNE = {
  name: "prune",
  label: "Prune",
  type: "check",
  hint: "Also removes the entries of objects that are gone.",
};
/** @type {Field} */
const CHECK = { name: "check", label: "Count only", type: "check", hint: "Sends nothing and removes nothing." };

/** A tenant cannot see whether a shared source has a store, so each one with a claim is offered. @param {Place} place */
async function listableSources({ api }) {
  /** @type {[Api.Source[], Api.Shared]} */
  const [own, shared] = await Promise.all([api.all("sources"), api.get("shared")]);
  const connected = own.filter(({ store }) => store).map(({ name }) => name);
  return [...new Set([...connected, ...shared.buckets.map(({ source }) => source)])];
}

/** @param {string} target @param {Api.SyncRequest} request */
function pruneWarnings(target, { source, bucket, prefix, prune, check }) {
  if (!prune || check) return [];
  const keys = prefix ? `whose key starts with “${prefix}” and ` : "";
  const text =
    `This removes from ${target} every entry of the bucket ${bucket} ${keys}whose object is not in the store of ` +
    `${source}. That cannot be undone. “Count only” tells first how many entries would go.`;
  // A confirmation holds only for the entries that it named.
  return [{ about: JSON.stringify([source, bucket, prefix]), text }];
}

/** @param {Place} place @param {Api.Target} target @param {(sync: Api.SyncStatus) => void} started */
export async function askToSync(place, target, started) {
  const { name } = target;
  const title = `Sync into ${name}`;
  const sources = await listableSources(place);
  if (sources.length === 0) {
    const link = h("a", { href: place.link("sources") }, "Edit a source");
    tell(title, h("p", {}, "A sync lists a bucket, and no source has a connected store. ", link, " to connect one."));
    return;
  }
  const canPrune = "format" in target && PRUNED_FORMATS.includes(String(target.format));
  const scope = fields([{ name: "source", label: "Source", options: sources }, ...SCOPE]);
  const options = fields(canPrune ? [PRUNE, CHECK] : [CHECK]);
  const stopFor = warningGate("Sync and prune");
  const run = async () => {
    const typed = /** @type {Api.SyncRequest} */ (/** @type {unknown} */ (options.into(scope.into())));
    const request = { ...typed, bucket: typed.bucket?.trim() ?? "" };
    stopFor(pruneWarnings(name, request));
    started(await place.api.post(`targets/${name}/sync`, request));
  };
  const about = "Lists a bucket, and sends each object through this target’s rules and filters, to this target alone.";
  ask({ title, body: [h("p", {}, about), scope.node, options.node], verb: "Start", run });
}
