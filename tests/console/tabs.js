// More tabs than the one that `browse` gives.

/** A browser context whose pages fail the script on an uncaught error. */
export async function newContext(page) {
  const context = await page.context().browser().newContext();
  context.setDefaultTimeout(Number(process.env.CONSOLE_PATIENCE_SECONDS ?? 120) * 1000);
  context.on("weberror", (fault) => {
    console.error(fault.error());
    process.exitCode = 1;
  });
  return context;
}
