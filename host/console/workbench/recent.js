// The events of the last dry run, with their failures and what saving would change for each.

import { fill, h, newId } from "../ui/dom.js";
import { eventName, objectName } from "../ui/format.js";
import { badge } from "../ui/parts.js";
import { marksOf, markTag, summary } from "./comparison.js";

/** @import { Trial } from "./trial.js" */

/** Scrolls only the list, since the user may be typing elsewhere on the page. @param {HTMLElement} list @param {HTMLElement} row */
function bringIntoView(list, row) {
  const earliest = row.offsetTop + row.offsetHeight - list.clientHeight;
  list.scrollTop = Math.min(Math.max(list.scrollTop, earliest), row.offsetTop);
}

/** @param {Api.EventResult} result @param {string[]} marks @param {HTMLInputElement} radio */
function row({ event, rules: [own] }, marks, radio) {
  return h(
    "label",
    { title: event && `${event.bucket}/${event.key}` },
    radio,
    badge(own?.outcome ?? "invalid"),
    event && h("span", { class: "tail" }, objectName(event)),
    marks.map(markTag),
    event && marks.length === 0 && h("small", {}, eventName(event.name).replace("Object", "")),
  );
}

/** @param {(trial: Trial, index: number, marks: string[]) => void} chosen */
export function recentList(chosen) {
  const group = newId();
  const note = h("div", { class: "row tight comparison" });
  const list = h("div", { class: "picks", role: "radiogroup", "aria-label": "Recent events" });
  const node = h("div", { class: "stack" }, list, note);
  /** The chosen event's envelope, since new events move the others down. @type {string | null | undefined} */
  let kept;
  /** Only the events with this mark are listed. @type {string | null} */
  let shown = null;
  /** @type {Trial | null} */
  let last = null;

  // The first dry run may end before the page is shown.
  new ResizeObserver(() => {
    const picked = list.querySelector(":checked")?.parentElement;
    if (picked) bringIntoView(list, picked);
  }).observe(list);

  /** @param {string | null} mark */
  const narrow = (mark) => {
    const pressed = mark ?? shown;
    shown = mark;
    if (last) show(last);
    note.querySelector(/** @type {"button"} */ (`[data-mark="${pressed}"]`))?.focus();
  };
  /** @param {Trial} trial */
  const show = (trial) => {
    last = trial;
    node.inert = false;
    const marks = marksOf(trial);
    if (shown && !marks.flat().includes(shown)) shown = null;
    const listed = [...trial.results.entries()].filter(([index]) => !shown || marks[index]?.includes(shown));
    /** @param {number} index */
    const choose = (index) => {
      kept = trial.results[index]?.input;
      chosen(trial, index, marks[index] ?? []);
    };
    const again = listed.find(([, { input }]) => kept && input === kept);
    const [current = 0] = again ?? listed.find(([, { rules }]) => rules[0]?.message) ?? listed[0] ?? [];
    const rows = listed.map(([index, result]) => {
      const radio = h("input", { type: "radio", name: group, checked: index === current });
      radio.addEventListener("change", () => choose(index));
      return row(result, marks[index] ?? [], radio);
    });
    const hadFocus = list.contains(document.activeElement);
    const top = list.scrollTop;
    fill(list, rows).scrollTop = top;
    const picked = rows[listed.findIndex(([index]) => index === current)];
    if (picked) bringIntoView(list, picked);
    if (hadFocus) picked?.control?.focus();
    fill(note, summary(trial, marks, shown, narrow));
    choose(current);
  };
  return {
    node,
    show,
    /** The listed results belong to an earlier draft, so none of them can be chosen. */
    outdate() {
      node.inert = true;
    },
    /** Goes to the next event on which this filter fails. @param {number} filter */
    nextFailure(filter) {
      const results = last?.results ?? [];
      const from = results.findIndex(({ input }) => input === kept) + 1;
      const next = [...results.slice(from), ...results].find(({ rules }) => rules[0]?.filters[filter]?.error != null);
      kept = next?.input;
      shown = "failing";
      if (last) show(last);
    },
  };
}
