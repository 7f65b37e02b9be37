// A list that the server searches, and that is fetched a page at a time.

import { h } from "./dom.js";
import { button } from "./parts.js";
import { keepPosition } from "./position.js";

const FIRST_ROWS = 50;
const MORE_ROWS = 200;
const LARGEST_PAGE = 1000;
/** A search's page may be short or empty although more follows. */
const SHORT_PAGES_IN_A_ROW = 8;

/**
 * After Back or a refresh it has as many rows as before, with the same ones open if `idOf` names them.
 * @template T @param {Place} place @param {string} path @param {Query} query
 * @param {(item: T, index: number) => Node} show @param {(item: T) => string | number} [idOf]
 */
export async function paged(place, path, query, show, idOf) {
  const list = h("div", { class: "entries" });
  const position = keepPosition(place, path, list);
  /** @type {string | null} */
  let after = null;
  let evicted = 0;

  /** @param {T} item */
  const add = (item) => {
    const row = show(item, list.childElementCount);
    list.append(row);
    if (!idOf || !(row instanceof HTMLDetailsElement)) return;
    const id = String(idOf(item));
    row.open ||= position.open.has(id);
    row.addEventListener("toggle", () => (row.open ? position.open.add(id) : position.open.delete(id)));
  };
  /** @param {number} rows how many the list should have */
  const load = async (rows) => {
    let shortPages = 0;
    do {
      const limit = Math.min(rows - list.childElementCount, LARGEST_PAGE);
      /** @type {Page<T>} */
      const page = await place.api.get(path, { ...query, after, limit });
      page.items.forEach(add);
      after = page.next;
      evicted = page.evicted ?? 0;
      if (page.items.length < limit) shortPages += 1;
    } while (after && list.childElementCount < rows && shortPages < SHORT_PAGES_IN_A_ROW);
    position.rows = list.childElementCount;
    more.hidden = !after;
    more.textContent = list.hasChildNodes() ? "Show more" : "Nothing so far. Search further";
  };
  const more = button("Show more", () => load(list.childElementCount + MORE_ROWS), "more");
  await load(Math.max(position.rows, FIRST_ROWS));
  return { node: [list, more], isEmpty: !list.hasChildNodes() && !after, evicted };
}
