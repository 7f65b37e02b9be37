// Searches that are kept in the address, so that a reload, Back and a copied link show the same list.

import { queryString } from "../api.js";
import { fill, h } from "./dom.js";
import { fields } from "./form.js";
import { icon } from "./icons.js";
import { messageOf, notice } from "./parts.js";

/** This page's address with some parameters replaced. An empty value removes its parameter. @param {Query} changes */
export function addressWith(changes) {
  const [path, search] = location.hash.split(/\?(.*)/s);
  return path + queryString({ ...Object.fromEntries(new URLSearchParams(search)), ...changes });
}

/** Changes the address without showing the page again. @param {Query} changes */
export const noteInAddress = (changes) => history.replaceState(history.state, "", addressWith(changes));

/** Shows the page with these parameters, and loads it afresh if it has them already. @param {Place} place @param {Query} changes */
export function searchFor(place, changes) {
  const address = addressWith(changes);
  if (address === location.hash) place.refresh();
  else location.hash = address;
}

/**
 * A form whose fields are the address's parameters of the same names. `query` has those that are set.
 * @param {Place} place @param {import("./form.js").Field[]} list
 */
export function searchForm(place, list, verb = "Search") {
  const names = list.map(({ name }) => name);
  /** @type {Record<string, string>} */
  const query = Object.fromEntries([...place.query].filter(([name, value]) => value && names.includes(name)));
  const form = fields(list, query);
  // A control's name hides the form's own property of that name, such as `contains` or `action`.
  for (const name of names) form.input(name)?.removeAttribute("name");
  const problem = h("div", { role: "alert", class: "search-problem" });
  const blank = Object.fromEntries(names.map((name) => [name, null]));
  const typed = () => /** @type {Query} */ ({ ...blank, ...form.into() });
  /** @param {Event} event */
  const onsubmit = (event) => {
    event.preventDefault();
    try {
      searchFor(place, typed());
    } catch (error) {
      fill(problem, notice("bad", messageOf(error)));
    }
  };
  const isNarrowed = Object.keys(query).length > 0;
  const node = h(
    "form",
    { class: "toolbar", role: "search", onsubmit },
    form.node,
    h("button", { type: "submit" }, icon("search"), verb),
    isNarrowed && h("a", { class: "button quiet", href: addressWith(blank) }, "Clear the search"),
    problem,
  );
  return { node, query, isNarrowed, isEdited: () => form.changed().length > 0 };
}
