// The server has started with a damaged rule of `acme` and the damaged tenant `globex`.

import assert from "node:assert/strict";
import { ADMIN, api, browse, open, press, sees, submit, turning } from "./harness.js";

await browse(async (page) => {
  const notices = page.getByRole("region", { name: "Broken settings" });
  const reader = await api("POST", "tenants/acme/keys", { role: "read" });
  await open(page, reader.token, "");
  await sees(notices, "The rule all is broken");
  assert.equal(await notices.getByRole("button").count(), 0);

  await open(page, ADMIN, "/operator/tenants");
  await sees(notices, "The rule all of acme is broken");
  await sees(notices, "The tenant globex is broken");
  await press(notices, "Delete all");
  await turning(page, () => submit(page, {}, "Delete"));

  const globex = page.getByRole("group", { name: "globex" });
  await sees(globex, "broken");
  await press(globex, "Settings and limits");
  await turning(page, () => submit(page, { Suspended: false }, "Save tenant"));
  await sees(globex, "active");
  assert.equal(await notices.count(), 0);
  assert.deepEqual((await api("GET", "broken")).items, []);
});
