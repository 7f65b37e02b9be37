// Small charts. The drawing stretches to its box, so the labels are outside it.

import { h, svg } from "./dom.js";

const HEIGHT = 100;

/** @param {string} label @param {string} top @param {[string, string]} ends @param {number} width @param {Child} marks */
function figure(label, top, ends, width, marks) {
  const box = {
    viewBox: `0 0 ${width} ${HEIGHT}`,
    preserveAspectRatio: "none",
    role: "img",
    "aria-label": `${label}, ${top}`,
  };
  return h(
    "div",
    { class: "chart" },
    h("div", { class: "axis" }, h("span", {}, label), h("span", {}, top)),
    svg("svg", box, marks),
    h(
      "div",
      { class: "axis" },
      ends.map((end) => h("span", {}, end)),
    ),
  );
}

/** @param {string} label @param {{name: string, value: number}[]} points @param {(value: number) => string} format */
export function bars(label, points, format) {
  const peak = Math.max(0, ...points.map(({ value }) => value));
  const marks = points.map(({ name, value }, index) => {
    const height = value && Math.max((value / peak) * HEIGHT, 2);
    const place = { x: index + 0.14, y: HEIGHT - height, width: 0.72, height };
    return svg("rect", place, svg("title", {}, `${name}: ${format(value)}`));
  });
  return figure(
    label,
    `peak ${format(peak)}`,
    [points[0]?.name ?? "", points.at(-1)?.name ?? ""],
    points.length,
    marks,
  );
}

/** @param {string} label @param {{age: number, value: number}[]} points oldest first, with ages in seconds
 * @param {number} span seconds @param {(value: number) => string} format
 */
export function area(label, points, span, format) {
  const peak = Math.max(0, ...points.map(({ value }) => value));
  const line = points
    .map(({ age, value }) => `${span - age},${HEIGHT - 1 - (value / (peak || 1)) * (HEIGHT - 8)}`)
    .join(" ");
  const floor = `${span - (points.at(-1)?.age ?? 0)},${HEIGHT} ${span - (points[0]?.age ?? 0)},${HEIGHT}`;
  const marks = [svg("polygon", { points: `${line} ${floor}` }), svg("polyline", { points: line })];
  return figure(label, `peak ${format(peak)}`, [`${span} s ago`, "now"], span, marks);
}
