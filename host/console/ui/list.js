// A list that the page holds in full. It is searched as the user types, sorted by its columns, and drawn in parts.

import { fill, h } from "./dom.js";
import { labelled, PLAIN_TEXT, select } from "./form.js";
import { count, number } from "./format.js";
import { icon } from "./icons.js";
import { button, empty, table } from "./parts.js";
import { keepPosition } from "./position.js";
import { noteInAddress } from "./search.js";

/**
 * @template T
 * @typedef {object} Column
 * @property {string} title empty over the row's buttons
 * @property {(item: T) => Child} cell
 * @property {(item: T) => string | number} [sort] makes the column sortable
 */
/**
 * @template T
 * @typedef {object} ListSpec
 * @property {T[]} items in the order that they have until the user sorts them
 * @property {string} noun in the singular
 * @property {(item: T) => string} text an item is found if this has every word of the search
 * @property {(item: T, search: string) => boolean} [alsoFinds]
 * @property {Column<T>[]} [columns]
 * @property {(items: T[]) => Child} [draw] takes the place of the table
 * @property {string} [parameter] where the address keeps the search, if not in `q`
 * @property {number} [rows] how many are drawn at a time
 * @property {(item: T) => boolean} [reveal] the row to scroll to, such as one that was just made
 */

const COLLATOR = new Intl.Collator("en", { numeric: true });

/** @param {string} text */
const folded = (text) => text.normalize().toLowerCase();

/** @template T @param {T[]} items @param {Column<T>[]} columns @param {string} order a title, after `-` if descending */
function sorted(items, columns, order) {
  const sort = columns.find(({ title }) => title === order.replace(/^-/, ""))?.sort;
  if (!sort) return items;
  const direction = order.startsWith("-") ? -1 : 1;
  return items.toSorted((one, other) => {
    const left = sort(one);
    const right = sort(other);
    if (typeof left === "number" && typeof right === "number") return direction * (left - right);
    return direction * COLLATOR.compare(String(left), String(right));
  });
}

/** @template T @param {T[]} items @param {Column<T>[]} columns @param {string} order @param {(order: string) => void} reorder */
function sortableTable(items, columns, order, reorder) {
  const node = table(
    columns.map(({ title }) => title),
    items.map((item) => columns.map(({ cell }) => cell(item))),
  );
  for (const [index, head] of node.querySelectorAll("th").entries()) {
    const { title = "", sort } = columns[index] ?? {};
    if (!sort) continue;
    const ascending = order === title;
    const isSorted = ascending || order === `-${title}`;
    if (isSorted) head.setAttribute("aria-sort", ascending ? "ascending" : "descending");
    const onclick = () => reorder(ascending ? `-${title}` : title);
    fill(
      head,
      h("button", { type: "button", class: "sorter", onclick }, title, isSorted && icon(ascending ? "up" : "down")),
    );
  }
  return node;
}

/** The address keeps the search as `q` and the order as `sort`. @template T @param {Place} place @param {ListSpec<T>} spec */
export function list(place, spec) {
  const { noun, text, alsoFinds, columns = [], draw, parameter = "q", rows = 100, reveal } = spec;
  let { items } = spec;
  const body = h("div");
  const tally = h("small", { role: "status" });
  const position = keepPosition(place, noun, body);
  const input = h("input", { ...PLAIN_TEXT, type: "search", value: place.query.get(parameter) });
  let order = place.query.get("sort") ?? "";

  const matching = () => {
    const search = input.value.trim();
    const words = folded(search).split(/\s+/);
    /** @param {T} item */
    const matches = (item) => {
      const searched = folded(text(item));
      return words.every((word) => searched.includes(word)) || alsoFinds?.(item, search);
    };
    return sorted(items.filter(matches), columns, order);
  };
  const paint = () => {
    const found = matching();
    position.rows = Math.max(position.rows, rows);
    const shown = found.slice(0, position.rows);
    if (found.length === 0) fill(body, empty("search", `No ${noun} matches`, "Try fewer or shorter words."));
    else fill(body, draw ? draw(shown) : sortableTable(shown, columns, order, sortByHeading));
    const total = count(items.length, noun);
    const summary = found.length < items.length ? `${number(found.length)} of ${total}` : total;
    fill(tally, summary, shown.length < found.length && `, the first ${number(shown.length)} shown`);
    more.hidden = shown.length === found.length;
  };
  const restart = () => {
    noteInAddress({ [parameter]: input.value, sort: order });
    position.rows = rows;
    paint();
  };
  /** @param {string} chosen */
  const reorder = (chosen) => {
    order = chosen;
    orders.value = chosen;
    restart();
  };
  /** @param {string} chosen */
  const sortByHeading = (chosen) => {
    reorder(chosen);
    body.querySelector(/** @type {"button"} */ ("[aria-sort] button"))?.focus();
  };
  const showMore = () => {
    position.rows += Math.max(rows, position.rows);
    paint();
  };
  const more = button("Show more", showMore, "more");
  // A phone shows no headings to press.
  const sortable = columns.filter(({ sort }) => sort);
  /** @type {[string, string][]} */
  const choices = sortable.flatMap(({ title }) => [
    [title, title],
    [`-${title}`, `${title}, descending`],
  ]);
  const orders = select([["", "the usual order"], ...choices], order, reorder);
  input.addEventListener("input", restart);

  const revealed = reveal ? matching().findIndex(reveal) : -1;
  position.rows = Math.max(position.rows, revealed + 1);
  paint();
  if (revealed >= 0) scrollToRow(body, revealed);

  const search = h("div", { class: "list-search" }, labelled(`Search ${noun}s`, input));
  const ordering = sortable.length > 0 && h("div", { class: "list-order" }, labelled("Sort by", orders));
  return {
    node: [h("div", { class: "toolbar", role: "search" }, search, ordering, tally), body, more],
    /** Draws other items, with the same search and order. @param {T[]} current */
    update(current) {
      items = current;
      paint();
    },
  };
}

/** Waits until the list is on the page. @param {Element} body @param {number} index */
function scrollToRow(body, index) {
  const laidOut = new ResizeObserver(() => {
    if (!body.isConnected) return;
    laidOut.disconnect();
    const row = body.querySelectorAll("tbody tr")[index];
    row?.classList.add("revealed");
    row?.scrollIntoView({ block: "center" });
  });
  laidOut.observe(body);
}
