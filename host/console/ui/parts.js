// The pieces that pages are made of.

import { whileBusy } from "./busy.js";
import { h } from "./dom.js";
import { number, words } from "./format.js";
import { icon } from "./icons.js";

/** @import { IconName } from "./icons.js" */

/** @param {unknown} error */
export const messageOf = (error) => (error instanceof Error ? error.message : String(error));

/** @param {string} text @param {"good" | "bad"} tone */
export function toast(text, tone = "good") {
  const note = h("div", { class: `toast ${tone}` }, icon(tone === "good" ? "check" : "alert"), h("span", {}, text));
  const toasts = document.getElementById("toasts");
  toasts?.append(note);
  if (toasts && toasts.childElementCount > 3) toasts.firstElementChild?.remove();
  setTimeout(() => note.remove(), tone === "good" ? 5000 : 12_000);
}

/** The button ignores clicks while `action` runs, and reports its failure.
 * @param {Child} label @param {() => unknown} action @param {string} [style]
 */
export function button(label, action, style) {
  const element = h("button", { type: "button", class: style }, label);
  element.addEventListener("click", () => whileBusy(element, action).catch((error) => toast(messageOf(error), "bad")));
  return element;
}

/** @param {IconName} name @param {string} label @param {() => unknown} action */
export function iconButton(name, label, action) {
  return Object.assign(button(icon(name), action, "quiet square"), { ariaLabel: label, title: label });
}

/** The main action of a page, for a caller who may write. @param {Place} place @param {string} label @param {() => unknown} action */
export const adder = (place, label, action) => place.canWrite && button([icon("plus"), label], action, "primary");

/** Adds something optional to a form. @param {string} label @param {() => unknown} action */
export const extra = (label, action) =>
  Object.assign(button([icon("plus"), label], action, "add"), { ariaLabel: `Add ${label}` });

export const brand = () => h("div", { class: "brand" }, h("img", { src: "icon.svg", alt: "" }), "bucketsieve");

/** @param {Child} title @param {Child} [about] @param {...Child} actions */
export function header(title, about, ...actions) {
  const text = h("div", {}, h("h1", { tabindex: -1 }, title), about && h("p", { class: "muted" }, about));
  return h("div", { class: "heading" }, text, h("div", { class: "row" }, actions));
}

/** @param {Child} title @param {Child} aside @param {...Child} body */
export function card(title, aside, ...body) {
  const head = h("div", { class: "card-head" }, h("h2", {}, title), h("div", { class: "row" }, aside));
  return h("section", { class: "card stack" }, head, body);
}

/** What an empty page says. @param {IconName} name @param {string} title @param {Child} advice @param {Child} [action] */
export function empty(name, title, advice, action) {
  return h("div", { class: "empty" }, icon(name), h("h2", {}, title), h("p", { class: "muted" }, advice), action);
}

/** @param {"good" | "warn" | "bad" | "info"} tone @param {...Child} body */
export const notice = (tone, ...body) => h("div", { class: `notice ${tone}` }, body);

const TONES = {
  good: "deliver delivered done keep sending active receiving",
  info: "emit rewrite pending requeued received",
  warn: "drop dropped paused retry shed purged suspended withheld",
  bad: "error fail down dead_letter host_fault invalid expired failing broken",
};

/** @param {string} code a state, outcome or verdict */
export const toneOf = (code) =>
  Object.entries(TONES).find(([, codes]) => codes.split(" ").includes(code))?.[0] ?? "plain";

/** @param {string} code @param {string} text */
export const badge = (code, text = words(code)) => h("span", { class: `badge ${toneOf(code)}` }, text);

/** @param {Child} text */
export const tag = (text) => h("span", { class: "tag" }, text);

/** Such as `a, b and 12 more`. @param {Child[]} names @param {number} most @returns {Child[]} */
export function someOf(names, most) {
  const parts = names.length > most ? [...names.slice(0, most), `${number(names.length - most)} more`] : names;
  return parts.flatMap((part, index) => [index === 0 ? "" : index === parts.length - 1 ? " and " : ", ", part]);
}

/** @param {[string, Child][]} pairs */
export function facts(pairs) {
  return h(
    "dl",
    { class: "facts" },
    pairs.map(([name, value]) => h("div", {}, h("dt", {}, name), h("dd", {}, value))),
  );
}

/** In characters. A cell's words are broken only if they are longer than `word`, and a text within `line` stays on one line. */
const UNBROKEN = { word: 20, line: 10 };

/** Without a least width, one long text would squeeze the other columns to a letter a line. @param {HTMLElement} cell */
function keepReadable(cell) {
  const texts = document.createTreeWalker(cell, NodeFilter.SHOW_TEXT);
  let width = Math.min(cell.textContent?.length ?? 0, UNBROKEN.line);
  while (texts.nextNode()) {
    for (const word of texts.currentNode.nodeValue?.split(" ") ?? []) width = Math.max(width, word.length);
  }
  const padding = cell.querySelector(".tag, .badge") ? 4 : 1;
  cell.style.setProperty("--least", `${Math.min(width, UNBROKEN.word) + padding}ch`);
  return cell;
}

/** @param {string[]} headings @param {Child[]} cells */
function tableRow(headings, cells) {
  /** @param {Child} cell @param {number} index */
  const td = (cell, index) => {
    const content = headings[index]
      ? keepReadable(h("div", { class: "cell" }, cell))
      : h("div", { class: "row end actions" }, cell);
    return h("td", { "data-label": headings[index] }, content);
  };
  return h("tr", {}, cells.map(td));
}

/** At phone width each row becomes a block, with the headings beside its cells.
 * @param {string[]} headings an empty one is over the row's buttons @param {Child[][]} rows
 */
export function table(headings, rows) {
  const heads = headings.map((text) => h("th", {}, text || h("span", { class: "unseen" }, "Actions")));
  const body = h(
    "tbody",
    {},
    rows.map((cells) => tableRow(headings, cells)),
  );
  return h("div", { class: "table" }, h("table", {}, h("thead", {}, h("tr", {}, heads)), body));
}

/** A line that opens. Its body is made only then. @param {Child} summary @param {() => Child} body */
export function opening(summary, body, open = false) {
  const details = h("details", { class: "entry", open }, h("summary", {}, summary));
  const complete = () => details.childElementCount === 1 && details.append(h("div", { class: "stack" }, body()));
  if (open) complete();
  else details.addEventListener("toggle", complete, { once: true });
  return details;
}
