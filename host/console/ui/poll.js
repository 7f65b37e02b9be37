// Repeats work while a page is open.

/** @param {number} milliseconds */
export const sleep = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

/** Runs never overlap, and a hidden tab makes none. @param {AbortSignal} signal @param {number} milliseconds @param {() => Promise<unknown>} work */
export async function poll(signal, milliseconds, work) {
  for (await sleep(milliseconds); !signal.aborted; await sleep(milliseconds)) {
    if (!document.hidden) await work();
  }
}
