// A list that is fetched a page at a time.

import { h } from "./dom.js";
import { button } from "./parts.js";

const PAGE = 50;
/** A search's page may be empty although more follows. */
const EMPTY_PAGES_IN_A_ROW = 8;

/** @template T @param {Place} place @param {string} path @param {Query} query @param {(item: T, index: number) => Node} show */
export async function paged({ api }, path, query, show) {
  const list = h("div", { class: "entries" });
  /** @type {string | null} */
  let after = null;
  let evicted = 0;
  const load = async () => {
    for (let tries = 0; tries < EMPTY_PAGES_IN_A_ROW; tries += 1) {
      /** @type {Page<T>} */
      const page = await api.get(path, { ...query, after, limit: PAGE });
      for (const item of page.items) list.append(show(item, list.childElementCount));
      after = page.next;
      evicted = page.evicted ?? 0;
      if (page.items.length > 0 || !after) break;
    }
    more.hidden = !after;
  };
  const more = button("Show more", load, "more");
  await load();
  return { node: [list, more], isEmpty: !list.hasChildNodes() && !after, evicted };
}
