// A card for each of some resources, kept current by polling.

import { h } from "./dom.js";
import { list } from "./list.js";
import { keepCurrent } from "./poll.js";

/** Up to this many cards need no search. */
const FEW = 6;
const CARDS_AT_A_TIME = 24;

/** @template T @typedef {{node: HTMLElement, show(item: T): void, doubt(): void}} Card `doubt` shows the state as unknown, while updates fail */

/**
 * A card is made once and then updated, so that its focus and messages stay. When resources come or go, the page is refreshed.
 * @template {{name: string}} T @param {Place} place
 * @param {{noun: string, load(): Promise<T[]>, card(item: T): Card<T>, text(item: T): string, pace(count: number): number}} spec
 * `pace` gives the milliseconds between updates
 */
export async function liveCards(place, { noun, load, card, text, pace }) {
  const items = await load();
  const cards = new Map(items.map((item) => [item.name, card(item)]));
  const latest = new Map(items.map((item) => [item.name, item]));
  /** @param {T[]} current */
  const show = (current) => {
    for (const item of current) {
      latest.set(item.name, item);
      cards.get(item.name)?.show(item);
    }
  };
  const update = async () => {
    const current = await load();
    show(current);
    const isSameSet = current.length === cards.size && current.every(({ name }) => cards.has(name));
    // A dialog refreshes the page by itself when it is done.
    if (!isSameSet && !document.querySelector("dialog")) place.refresh();
  };
  const doubt = () => {
    for (const each of cards.values()) each.doubt();
  };
  /** @param {T[]} shown */
  const draw = (shown) =>
    h(
      "div",
      { class: "cards" },
      shown.map(({ name }) => cards.get(name)?.node),
    );
  /** @param {T} item */
  const currentText = (item) => text(latest.get(item.name) ?? item);

  show(items);
  const isSearched = items.length > FEW || (items.length > 0 && place.query.has("q"));
  const body = isSearched
    ? list(place, { items, noun, text: currentText, draw, rows: CARDS_AT_A_TIME }).node
    : draw(items);
  return { node: [keepCurrent(place, pace(items.length), update, doubt), body], isEmpty: items.length === 0 };
}
