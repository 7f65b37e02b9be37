// Sources, with what they have posted.

import { liveCards } from "../ui/cards.js";
import { h } from "../ui/dom.js";
import { ago } from "../ui/format.js";
import { list } from "../ui/list.js";
import { adder, empty, header } from "../ui/parts.js";
import { editSource, sourceCard, sourceState } from "./source-card.js";

/** @param {Place} place @returns {Promise<import("./source-card.js").Watched[]>} */
async function load({ api }) {
  /** @type {Api.Source[]} */
  const sources = await api.all("sources");
  const watched = sources.map(async (source) => {
    /** @type {Api.SourceStatus} */
    const status = await api.get(`sources/${source.name}/status`);
    return { name: source.name, source, status };
  });
  return Promise.all(watched);
}

/** @param {Place} place @param {Api.Claim[]} claims */
function claimsList(place, claims) {
  /** @type {import("../ui/list.js").Column<Api.Claim>[]} */
  const columns = [
    { title: "Bucket", cell: ({ bucket }) => h("code", {}, bucket) },
    { title: "Source", cell: ({ source }) => source },
    { title: "Since", cell: ({ since }) => (since ? ago(since) : "always") },
  ];
  const { node } = list(place, {
    items: claims,
    noun: "bucket",
    parameter: "bucket",
    text: ({ bucket, source }) => `${bucket} ${source}`,
    alsoFinds: ({ bucket }, search) => bucket.endsWith("*") && search.startsWith(bucket.slice(0, -1)),
    columns,
  });
  return [h("h2", {}, "Buckets that the operator has connected for you"), node];
}

/** @param {Place} place */
export async function sourcesPage(place) {
  /** @type {Promise<Api.Shared> | null} */
  const asking = place.tenant ? place.api.get("shared") : null;
  const loading = liveCards(place, {
    noun: "source",
    load: () => load(place),
    card: (watched) => sourceCard(place, watched),
    text: (watched) => `${watched.name} ${watched.source.kind} ${sourceState(watched)}`,
    pace: (count) => Math.max(2000, count * 100),
  });
  const [shared, cards] = await Promise.all([asking, loading]);
  const claims = shared?.buckets ?? [];
  const add = adder(place, "New source", () => editSource(place, null));
  const isEmpty = cards.isEmpty && claims.length === 0;
  const advice =
    "Add one for your store, and you get the steps that connect it. To look around first, choose the kind native.";
  return [
    header(
      place.tenant ? "Sources" : "Shared sources",
      place.tenant
        ? "The stores whose events you get."
        : "Stores that serve several tenants. Claims decide whose each event is.",
      !isEmpty && add,
    ),
    cards.node,
    isEmpty && empty("bucket", "No sources yet", advice, add),
    claims.length > 0 && claimsList(place, claims),
  ];
}
