// The operator's pages, a target's actions, keys, and what each role is offered.

import assert from "node:assert/strict";
import { text } from "node:stream/consumers";
import {
  ADMIN,
  api,
  browse,
  dialog,
  eventually,
  field,
  open,
  press,
  receiver,
  sees,
  submit,
  turning,
  visit,
} from "./harness.js";

const hook = await receiver();
const acme = (method, path, body) => api(method, `tenants/acme/${path}`, body);

await browse(async (page) => {
  const saving = (values, verb) => turning(page, () => submit(page, values, verb));
  const shownToken = async () => {
    const token = await dialog(page)
      .getByText(/^bs[ks]_/)
      .textContent();
    await turning(page, () => press(page, "Close"));
    return token;
  };
  await open(page, ADMIN, "/operator/tenants");
  await press(page, "New tenant");
  await saving({ Name: "acme", "Private networks": "127.0.0.0/8" }, "Save tenant");
  await press(page.getByRole("group", { name: "acme" }), "Settings and limits");
  await dialog(page).getByText("Limits", { exact: true }).click();
  await saving({ rules: "7" }, "Save tenant");
  const { limits, allow_egress } = await api("GET", "tenants/acme");
  assert.deepEqual([limits, allow_egress], [{ rules: 7 }, ["127.0.0.0/8"]]);

  await visit(page, "Sources");
  await press(page, "New source");
  await submit(page, { Name: "store", Kind: "native" }, "Save source");
  const old = await shownToken();
  await press(page, "New token");
  await submit(page, { "Revoke the current token at once": true }, "Make token");
  const current = await shownToken();
  const post = (key, token = current) => api("POST", "ingest", { event: "put", bucket: "acme-photos", key }, token);
  await assert.rejects(post("refused", old), /401/);
  await visit(page, "Claims");
  await press(page, "New claim");
  await saving({ Bucket: "acme-*", Tenant: "acme" }, "Save claim");

  await turning(page, () => page.getByRole("link", { name: "acme", exact: true }).click());
  await visit(page, "Targets");
  await press(page, "New target");
  await saving({ Name: "hook", URL: hook.url, "Auth token": "secret" }, "Save target");
  // An edit keeps the secrets that it is not shown.
  await press(page, "Edit");
  await dialog(page).getByText("More settings").click();
  await saving({ Attempts: "3" }, "Save target");
  const { max_attempts, secrets } = await acme("GET", "targets/hook");
  assert.deepEqual([max_attempts, secrets], [3, ["url", "auth_token"]]);
  await press(page, "Test");
  await sees(page, "The target took the test message.");

  await acme("PUT", "rules/all", { bucket: "*", target: "hook" });
  await press(page, "Pause");
  await sees(page, "paused");
  await post("purged");
  await sees(page.locator(".facts dd").first(), /^1 /);
  await press(page, "Requeue");
  await submit(page, {}, "Requeue");
  await sees(page, /Requeued \d event/);
  await press(page, "Purge");
  await submit(page, {}, "Purge");
  await sees(page, "Purged 1 event.");
  await post("held");
  await press(page, "Resume");
  await hook.got(2);
  assert.match(hook.taken[1], /acme-photos\/held/);
  await press(page, "Replay");
  await submit(page, {}, "Count");
  await submit(page, {}, "Replay");
  await hook.got(4);
  await sees(page.locator(".chart"), /peak (?!0\/)/);

  await visit(page, "Keys");
  const keys = {};
  for (const role of ["read", "test"]) {
    await press(page, "New key");
    await submit(page, { Name: role, Role: role }, "Make key");
    keys[role] = await shownToken();
  }

  await eventually(
    "the usage",
    async () => (await api("GET", "usage")).items.reduce((sum, row) => sum + row.deliveries, 0) === 3,
  );
  await open(page, ADMIN, "/operator/usage?last=7d");
  assert.deepEqual((await page.getByRole("row", { name: "acme" }).getByRole("cell").allTextContents()).slice(0, 3), [
    "acme",
    "2",
    "3",
  ]);
  const [download] = await Promise.all([page.waitForEvent("download"), press(page, "Hours as CSV")]);
  assert.match(await text(await download.createReadStream()), /,acme,/);

  await open(page, keys.test, "/t/acme/keys");
  assert.deepEqual(await page.getByRole("navigation").getByRole("link").allTextContents(), ["Workbench"]);
  await press(page, "Add jq");
  await sees(page.locator(".output"), '"red flower.jpg"');
  assert.equal(await page.getByRole("button", { name: "Save" }).count(), 0);

  await open(page, keys.read, "/operator/tenants");
  assert.match(page.url(), /t\/acme\/overview$/);
  await visit(page, "Sources");
  await sees(page, "acme-*");
  await visit(page, "Targets");
  assert.equal(await page.getByRole("main").getByRole("button").count(), 0);
  // A revoked key is signed out at its next call.
  await acme("DELETE", `keys/${(await acme("GET", "keys")).items.find(({ role }) => role === "read").id}`);
  await field(page, "Key or admin token").waitFor();

  await open(page, ADMIN, "/operator/tenants");
  await press(page, "Delete acme");
  await saving({ "Type acme to confirm": "acme" }, "Delete");
  await assert.rejects(api("GET", "tenants/acme"), /404/);
});
