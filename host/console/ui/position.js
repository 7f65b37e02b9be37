// Where the user was in a list. It is kept for each entry of the browser's history, so Back and a refresh return there.

/** @typedef {{rows: number, scroll: number, open: Set<string>}} Position */

const MAX_KEPT = 200;

/** @type {Map<string, Position>} */
const POSITIONS = new Map();
addEventListener("signedout", () => POSITIONS.clear());

/** The id of the current history entry. */
function visitId() {
  if (!history.state?.visit) history.replaceState({ ...history.state, visit: String(Math.random()) }, "");
  return history.state.visit;
}

/** The caller updates `rows` and `open`. The scroll position is restored when `node` is first laid out.
 * @param {Place} place @param {string} list tells the lists of one page apart @param {Element} node
 */
export function keepPosition({ signal }, list, node) {
  const visit = visitId();
  const key = `${visit} ${list}`;
  const position = POSITIONS.get(key) ?? { rows: 0, scroll: 0, open: new Set() };
  POSITIONS.delete(key);
  POSITIONS.set(key, position);
  if (POSITIONS.size > MAX_KEPT) POSITIONS.delete(POSITIONS.keys().next().value ?? "");

  const record = () => {
    if (history.state?.visit === visit) position.scroll = scrollY;
  };
  const laidOut = new ResizeObserver(() => {
    if (!node.isConnected) return;
    laidOut.disconnect();
    if (position.scroll > 0) scrollTo(0, position.scroll);
    addEventListener("scroll", record, { signal, passive: true });
    // A link may be followed before the browser has reported the scroll that led to it.
    addEventListener("click", record, { signal, capture: true });
  });
  laidOut.observe(node);
  signal.addEventListener("abort", () => laidOut.disconnect());
  return position;
}
