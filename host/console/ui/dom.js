// Builds elements. Nothing here or elsewhere parses markup, so text from outside stays text.

/** @typedef {Record<string, string | number | boolean | null | undefined | ((event: Event) => unknown)>} Attributes */

/** @param {Child} child @returns {(Node | string)[]} */
function nodes(child) {
  if (Array.isArray(child)) return child.flatMap(nodes);
  if (child === false || child == null || child === "") return [];
  return [child instanceof Node ? child : String(child)];
}

/** Replaces what `parent` holds. @template {Element} E @param {E} parent @param {...Child} children */
export function fill(parent, ...children) {
  // One by one, since there may be more than a call takes arguments.
  const fragment = new DocumentFragment();
  for (const node of nodes(children)) fragment.append(node);
  parent.replaceChildren(fragment);
  return parent;
}

/** @template {Element} E @param {E} element @param {Attributes} attributes @param {Child[]} children */
function build(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name.slice("on".length), value);
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : String(value));
  }
  return fill(element, children);
}

/** @template {keyof HTMLElementTagNameMap} K @param {K} tag @param {Attributes} attributes @param {...Child} children */
export function h(tag, attributes = {}, ...children) {
  return build(document.createElement(tag), attributes, children);
}

/** @param {keyof SVGElementTagNameMap} tag @param {Attributes} attributes @param {...Child} children */
export function svg(tag, attributes, ...children) {
  return build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

let ids = 0;

export function newId() {
  ids += 1;
  return `id-${ids}`;
}
