// The link that `demo` prints.

import assert from "node:assert/strict";
import { browse, field, SERVER, sees } from "./harness.js";

await browse(async (page) => {
  await page.goto(process.env.CONSOLE_LINK);
  await sees(page, "Saving changes nothing for 4 events.");
  assert.match(await field(page, "jq program").inputValue(), /startswith\("image\/"\)/);
  assert.equal(page.url(), `${SERVER}/ui/#/t/demo/workbench/uploads`);
  await page.goBack();
  assert.equal(page.url(), "about:blank");
});
