// Keys, the audit log after a leak, and the operator's own keys.

import assert from "node:assert/strict";
import {
  ADMIN,
  api,
  browse,
  dialog,
  field,
  newTenant,
  open,
  press,
  receiver,
  sees,
  step,
  submit,
  turning,
  visit,
} from "./harness.js";

const HOUR = 3_600_000;
const acme = await newTenant("acme");
const makeKey = (name, token, more) => api("POST", "tenants/acme/keys", { name, role: "write", ...more }, token);
const keyNames = async () => (await acme.call("GET", "keys")).items.map(({ name }) => name).sort();

await browse(async (page) => {
  const rowOf = (key) => page.getByRole("row").filter({ has: page.getByText(key.id, { exact: true }) });
  const entries = page.locator(".entries > .entry");
  const search = async (values) => {
    for (const [label, text] of Object.entries(values)) await field(page, label).fill(text);
    await turning(page, () => press(page, "Search"));
  };

  await step("keys of one name are told apart, and an expiry is stated and passed on", async () => {
    const mine = await makeKey("ci", ADMIN, { expires_at: new Date(Date.now() + 47 * HOUR).toISOString() });
    const twin = await makeKey("ci", ADMIN);
    await open(page, mine.token, "/t/acme/keys");
    await sees(rowOf(mine), "in use here");
    await sees(rowOf(mine), "in 1 day 23 h");
    assert.equal(await page.getByText("in use here").count(), 1);
    await press(rowOf(twin), "Delete ci");
    await sees(dialog(page), `Delete the key ci (${twin.id})?`);
    await turning(page, () => submit(page, {}, "Delete"));

    await press(page, "New key");
    await sees(dialog(page), "The new key expires then at the latest.");
    await submit(page, { Name: "short", "Expires after": "90 min" }, "Make key");
    await sees(dialog(page), "It expires on");
    const { created_at, expires_at } = (await acme.call("GET", "keys")).items.find(({ name }) => name === "short");
    assert.ok(Math.abs(Date.parse(expires_at) - Date.parse(created_at) - 1.5 * HOUR) < HOUR / 6);
    await page.clock.setFixedTime(Date.parse(expires_at) - 30_000);
    await turning(page, () => press(page, "Close"));
    await sees(page.getByRole("row", { name: "short" }), "in 30 s");
    await page.clock.setSystemTime(Date.now());
  });

  const leaked = await makeKey("ci-deploy", ADMIN);
  await step("a leaked key is deleted with the keys that it made", async () => {
    const backdoor = await makeKey("backdoor", leaked.token);
    await open(page, acme.token, "/t/acme/keys");
    await sees(rowOf(backdoor), `by ci-deploy (${leaked.id})`);
    await makeKey("later", backdoor.token);
    await press(rowOf(leaked), "Delete ci-deploy");
    await sees(dialog(page), "later");
    await turning(page, () => submit(page, { "Also delete these 2 keys": true }, "Delete"));
    assert.deepEqual(await keyNames(), ["ci", "console", "short"]);
  });

  await step("the audit log names deleted keys, says what changed, and can be filtered", async () => {
    await api("PUT", "sources/store", { kind: "native" });
    await api("PUT", "sources/store/buckets/acme-*", { tenant: "acme" });
    for (const suspended of [true, false]) await api("PATCH", "tenants/acme", { suspended });
    await visit(page, "Audit log");
    await sees(entries.first(), "suspended: true → false");
    await sees(entries.first(), /\d{4}, \d\d:\d\d:\d\d/);
    await sees(entries, "acme-*");
    await search({ Actor: "ci-deploy" });
    assert.equal(await entries.count(), 1);
    await sees(entries, "backdoor");
    await search({ Actor: "", Action: "delete", "Resource or detail": "ci-deploy" });
    await sees(entries, `key/${leaked.id}`);
    assert.equal(await entries.count(), 1);
    await search({ Until: "2020-01-01T00:00" });
    await sees(page, "No change matches");
  });

  await step("an entry stays readable on a phone", async () => {
    await page.setViewportSize({ width: 375, height: 800 });
    await open(page, acme.token, `/t/acme/audit?actor=key/${leaked.id}`);
    assert.ok((await entries.locator(".object").boundingBox()).width > 200);
    assert.ok((await entries.boundingBox()).height < 160);
    await page.setViewportSize({ width: 1280, height: 800 });
  });

  let viewer;
  await step("the operator makes a key of its own, and filters the log by tenant", async () => {
    await open(page, ADMIN, "/operator/keys");
    await press(page, "New key");
    await submit(page, { Name: "prometheus", Role: "read" }, "Make key");
    viewer = await dialog(page)
      .getByText(/^bs\w_/)
      .textContent();
    await turning(page, () => press(page, "Close"));
    await sees(page.getByRole("row", { name: "prometheus" }), "by the admin token");
    await visit(page, "Audit log");
    await sees(entries, "prometheus");
    await search({ Tenant: "acme" });
    assert.equal(await entries.filter({ hasNotText: "acme: " }).count(), 0);
  });

  await step("a read-only operator key sees every page, and no button that changes anything", async () => {
    const hook = await receiver();
    await api("PUT", "targets/bus", { ...hook.target, tenants: "*" });
    await acme.call("PUT", "targets/hook", hook.target);
    await acme.call("PUT", "rules/all", { bucket: "*", target: "hook" });
    await api("PATCH", "tenants/acme", { suspended: true });
    const changing =
      /^(New|Delete|Edit|Save|Suspend|Resume|Settings|Change|Upload|Purge|Replay|Requeue|Test|Erase|Send|Switch o)/;
    for (const to of ["/operator/health", "/t/acme/overview"]) {
      await open(page, viewer, to);
      await sees(page.getByRole("banner"), "read operator key · prometheus");
      for (const name of (await page.getByRole("navigation").getByRole("link").allTextContents()).reverse()) {
        await visit(page, name);
        assert.equal(await page.getByText("This page cannot be shown").count(), 0, name);
        const offered = page.getByRole("main").getByRole("button", { name: changing });
        assert.deepEqual(await offered.allTextContents(), [], name);
      }
    }
  });
});
