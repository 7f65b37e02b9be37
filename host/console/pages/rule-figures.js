// What each listed rule did in the last 24 hours. Only the rows in view are fetched, since each takes a call.

import { tell } from "../ui/dialog.js";
import { fill, h } from "../ui/dom.js";
import { count, number } from "../ui/format.js";
import { button, messageOf } from "../ui/parts.js";
import { poll } from "../ui/poll.js";
import { activity, filterTime, total } from "../workbench/activity.js";

const EVERY_MILLISECONDS = 30_000;

/** @param {Api.RuleStats} stats @returns {Child} */
function figures({ items }) {
  const matched = total(items, "matched");
  const failed = total(items, "failed");
  const letters = total(items, "dead_letters");
  const micros = total(items, "filter_micros");
  if (items.length === 0) return h("span", { class: "muted" }, "no events");
  return [
    h("span", {}, `${number(matched)} matched`),
    h("small", {}, `${number(total(items, "delivered"))} delivered`),
    failed > 0 && h("small", { class: "problem" }, count(failed, "filter failure")),
    letters > 0 && h("small", { class: "problem" }, count(letters, "dead letter")),
    micros > 0 && h("small", {}, `${filterTime(micros)} in filters`),
  ];
}

/** @param {Place} place @param {string} name */
async function showActivity(place, name) {
  const { node, load } = activity(place, () => name);
  await load();
  tell(name, node);
}

/** @param {Place} place @returns {(name: string) => HTMLElement} makes a rule's cell, which opens its activity */
export function ruleFigures(place) {
  /** A search draws the rows anew at each keystroke. @type {Map<string, Promise<Api.RuleStats>>} */
  const fetched = new Map();
  /** @type {Set<Element>} */
  const inView = new Set();
  /** @param {Element} cell */
  const show = async (cell) => {
    const name = cell.getAttribute("data-rule") ?? "";
    const stats = fetched.get(name) ?? place.api.get(`rules/${name}/stats`);
    fetched.set(name, stats);
    try {
      fill(cell, figures(await stats));
    } catch (error) {
      fetched.delete(name);
      fill(cell, h("small", { title: messageOf(error) }, "not available"));
    }
  };
  const observer = new IntersectionObserver((entries) => {
    for (const { target, isIntersecting } of entries) {
      inView.delete(target);
      if (!isIntersecting) continue;
      inView.add(target);
      show(target);
    }
  });
  place.signal.addEventListener("abort", () => observer.disconnect());
  poll(place.signal, EVERY_MILLISECONDS, () => {
    fetched.clear();
    return Promise.all([...inView].map(show));
  });
  return (name) => {
    const cell = button("…", () => showActivity(place, name), "figures");
    cell.title = `Show the activity of ${name}`;
    cell.dataset.rule = name;
    observer.observe(cell);
    return cell;
  };
}
