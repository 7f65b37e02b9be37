// More tabs than the one that `browse` gives.

import { PATIENCE } from "./harness.js";

/** A browser context whose pages fail the script on an uncaught error. */
export async function newContext(page) {
  const context = await page.context().browser().newContext();
  context.setDefaultTimeout(PATIENCE);
  context.on("weberror", (fault) => {
    console.error(fault.error());
    process.exitCode = 1;
  });
  return context;
}
