// Repeats work while a page is open, and says so when what the page shows is out of date.

import { fill, h } from "./dom.js";
import { messageOf, notice } from "./parts.js";

/** An update that takes longer than this is reported while it still runs. */
const LATE_MILLISECONDS = 8000;

/** @param {number} milliseconds */
export const sleep = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

/** Ends early when the tab is shown again, so that old figures are replaced at once. @param {number} milliseconds */
async function pause(milliseconds) {
  const over = new AbortController();
  const shown = new Promise((resolve) =>
    document.addEventListener("visibilitychange", resolve, { signal: over.signal }),
  );
  await Promise.race([sleep(milliseconds), shown]);
  over.abort();
}

/** Runs never overlap, and a hidden tab makes none. @param {AbortSignal} signal @param {number} milliseconds @param {() => Promise<unknown>} work */
export async function poll(signal, milliseconds, work) {
  for (await pause(milliseconds); !signal.aborted; await pause(milliseconds)) {
    if (!document.hidden) await work();
  }
}

/**
 * Polls `update`, which throws if it fails. The result goes on the page: it holds a warning while updates fail or hang.
 * @param {Place} place @param {number} milliseconds @param {() => Promise<unknown>} update
 * @param {() => void} [onStale] takes back what the page can no longer claim
 */
export function keepCurrent({ signal }, milliseconds, update, onStale) {
  const node = h("div", { role: "alert" });
  let updatedAt = new Date();
  /** @param {string | null} reason */
  const report = (reason) => {
    if (signal.aborted) return;
    const text =
      reason && `This page is not current. It was last updated at ${updatedAt.toLocaleTimeString("en-GB")}. ${reason}`;
    if (node.textContent !== (text ?? "")) fill(node, text && notice("warn", text));
    node.closest("main")?.classList.toggle("stale", reason !== null);
    if (reason) onStale?.();
  };
  poll(signal, milliseconds, async () => {
    const timer = setTimeout(() => report("The server is not answering."), LATE_MILLISECONDS);
    try {
      await update();
      updatedAt = new Date();
      report(null);
    } catch (error) {
      report(messageOf(error));
    }
    clearTimeout(timer);
  });
  return node;
}

/** Calls `replace`, which replaces what `parent` holds. If a link or button in it had the focus, an equal one gets it.
 * @param {Element} parent @param {() => void} replace
 */
export function keepingFocus(parent, replace) {
  const focused = parent.contains(document.activeElement) ? document.activeElement : null;
  replace();
  if (!focused || focused.isConnected) return;
  const twin = [...parent.querySelectorAll("a, button")].find((other) => other.isEqualNode(focused));
  if (twin instanceof HTMLElement) twin.focus({ preventScroll: true });
}

/** Replaces what `parent` holds only if it differs, so that a selection or the focus outlasts an update.
 * @param {Element} parent @param {...Child} children
 */
export function redraw(parent, ...children) {
  const fresh = fill(/** @type {Element} */ (parent.cloneNode()), children);
  if (fresh.isEqualNode(parent)) return;
  keepingFocus(parent, () => fill(parent, [...fresh.childNodes]));
}
