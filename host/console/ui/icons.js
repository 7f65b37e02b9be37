// Line icons on a grid of 24.

import { svg } from "./dom.js";

/** @param {number} x @param {number} y @param {number} r */
const ring = (x, y, r) => `M${x - r} ${y}a${r} ${r} 0 1 0 ${2 * r} 0a${r} ${r} 0 1 0 ${-2 * r} 0`;

const PATHS = {
  alert: "M12 4 21 20H3zM12 10v4M12 17v.1",
  bell: "M6 16v-5a6 6 0 0 1 12 0v5l1.5 2h-15zM10 21h4",
  box: "M12 3l8 4.5v9L12 21l-8-4.5v-9zM4 7.5l8 4.5 8-4.5M12 12v9",
  bucket: "M4 7a8 3 0 1 0 16 0A8 3 0 1 0 4 7l2 11a6 2.5 0 0 0 12 0l2-11",
  chart: "M4 4v16h16M9 16v-4M13.5 16V8M18 16v-6",
  check: "M5 12.5l4.5 4.5L19 7.5",
  copy: "M9 9h11v11H9zM5 15H4V4h11v1",
  cross: "M6 6l12 12M18 6 6 18",
  down: "M12 5v14M7 14l5 5 5-5",
  download: "M12 4v11M8 11l4 4 4-4M4 15v5h16v-5",
  flag: "M5 21V4h13l-3 4.5 3 4.5H5",
  flask: "M9 3h6M10 3v6l-5.5 10a1.3 1.3 0 0 0 1.2 2h12.6a1.3 1.3 0 0 0 1.2-2L14 9V3M7 15h10",
  funnel: "M3.5 5h17L14 13v7l-4-2v-5z",
  history: `${ring(12, 12, 8.5)}M12 7.5V12l3 2`,
  home: "M4 11l8-7 8 7v9h-5.5v-6h-5v6H4z",
  key: `${ring(8, 16, 4)}M11 13l9-9M16.5 7.5l3 3`,
  leave: "M10 4H5v16h5M10 12h10M16 8l4 4-4 4",
  menu: "M4 7h16M4 12h16M4 17h16",
  moon: "M20 14.5A8.5 8.5 0 1 1 9.5 4 7 7 0 0 0 20 14.5z",
  people: `${ring(9, 8, 3.5)}M2.5 20a6.5 6 0 0 1 13 0M16 4.8a3.5 3.5 0 0 1 0 6.4M18.5 15a6 6 0 0 1 3 5`,
  plus: "M12 5v14M5 12h14",
  pulse: "M3 12h4l3-7 4 14 3-7h4",
  search: `${ring(11, 11, 6.5)}M16 16l4.5 4.5`,
  send: "M21 3 3 10.5l7.5 3 3 7.5zM21 3 10.5 13.5",
  trash: "M4 7h16M9 7V4h6v3M6 7l1 13h10l1-13",
  undo: "M8 5 4 9l4 4M4 9h10a5.5 5.5 0 0 1 0 11h-4",
  up: "M12 19V5M7 10l5-5 5 5",
  upload: "M12 15V4M8 8l4-4 4 4M4 15v5h16v-5",
};

/** @typedef {keyof typeof PATHS} IconName */

/** @param {IconName} name */
export function icon(name) {
  return svg("svg", { class: "icon", viewBox: "0 0 24 24", "aria-hidden": "true" }, svg("path", { d: PATHS[name] }));
}
