// A provider with 1,200 tenants and 1,500 claims finds who is in trouble, a tenant, a bucket's owner, and a month's usage.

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
  step,
  submit,
  turning,
  visit,
} from "./harness.js";

const LONG = `zz-${"long-name-".repeat(6)}`.replace(/-$/, "x");
const NAMES = Array.from({ length: 1200 }, (_, index) => (index < 1150 ? `corp-${index}` : `zrcorp-${index - 1150}`));
const TROUBLED = ["corp-700", "zrcorp-3", LONG];

async function inBulk(items, make) {
  const left = items.entries();
  const worker = async () => {
    for (const [index, item] of left) await make(item, index);
  };
  await Promise.all(Array.from({ length: 16 }, worker));
}
const claim = (bucket, tenant) => api("PUT", `sources/store/buckets/${bucket}`, { tenant });
const store = await api("PUT", "sources/store", { kind: "native" });
const post = (buckets) =>
  api(
    "POST",
    "ingest",
    buckets.map((bucket, index) => ({ event: "put", bucket, key: `${Math.random()}-${index}` })),
    store.token,
  );

await inBulk(NAMES, (name) => api("PUT", `tenants/${name}`, {}));
await api("PUT", `tenants/${LONG}`, { limits: { rules: 50, journal_seconds: 169_200, total_backlog_bytes: "3 GiB" } });
await inBulk([...NAMES, ...NAMES.slice(0, 300)], (name, index) => claim(`b${index}-media-*`, name));
await post(NAMES.map((_, index) => `b${index}-media-a`));

let isDown = true;
const hook = await receiver(() => [isDown ? 503 : 200]);
for (const [index, name] of TROUBLED.entries()) {
  await api("PATCH", `tenants/${name}`, { allow_egress: ["127.0.0.0/8"] });
  await api("PUT", `tenants/${name}/targets/warehouse`, hook.target);
  await api("PUT", `tenants/${name}/rules/all`, { bucket: "*", target: "warehouse" });
  await claim(`stuck-${index}`, name);
  await post(Array(200).fill(`stuck-${index}`));
}

await browse(async (page) => {
  const group = (name) => page.getByRole("group", { name, exact: true });
  const cells = async (row) => row.getByRole("cell").allTextContents();
  const find = async (words, verb = "Search") => {
    await field(page, "Tenant or bucket").fill(words);
    await turning(page, () => press(page, verb));
  };
  const download = async (name) => {
    const [file] = await Promise.all([page.waitForEvent("download"), press(page, name)]);
    return { name: file.suggestedFilename(), lines: (await text(await file.createReadStream())).trim().split("\n") };
  };
  await page.setViewportSize({ width: 1280, height: 800 });

  await step("the first page names the tenants in trouble, and leads into them", async () => {
    const downs = async () => (await api("GET", "health")).items.filter(({ targets_down }) => targets_down).length;
    await eventually("three targets to be down", async () => (await downs()) === 3);
    await open(page, ADMIN, "/");
    const rows = page.locator("tbody tr");
    assert.deepEqual((await rows.locator(".name").allTextContents()).sort(), TROUBLED);
    assert.match((await cells(rows.first())).join("|"), /\|1 target down.*\|warehouse\|200\|/);
    await turning(page, () => rows.filter({ hasText: "zrcorp-3" }).getByRole("link", { name: "warehouse" }).click());
    assert.match(page.url(), /t\/zrcorp-3\/targets/);
    await turning(page, () => page.goBack());
  });

  await step("that page follows the server", async () => {
    isDown = false;
    // Saving a target ends its wait between attempts.
    await inBulk(TROUBLED, (name) => api("PATCH", `tenants/${name}/targets/warehouse`, { timeout_seconds: 20 }));
    await sees(page, "No tenant is in trouble");
  });

  await step("a tenant is found by its name, and the search outlasts a change", async () => {
    await find("ZRcorp-25 ", "Find");
    await press(group("zrcorp-25"), "Settings and limits");
    await turning(page, () => submit(page, { Trusted: true }, "Save tenant"));
    await sees(group("zrcorp-25"), "trusted");
    await find("zz-long");
    for (const tag of await group(LONG).locator(".tag").all()) assert.ok((await tag.boundingBox()).height < 30);
  });

  await step("the list keeps its place over Back, and shows a new tenant", async () => {
    await visit(page, "Tenants");
    await press(page, "Show more");
    const far = page.getByRole("main").getByRole("group").nth(200).getByRole("link").first();
    await turning(page, () => far.click());
    await turning(page, () => page.goBack());
    await eventually("the same rows in view", async () => (await far.boundingBox()).y < 800);
    await press(page, "New tenant");
    await turning(page, () => submit(page, { Name: "zebra" }, "Save tenant"));
    const { y } = await group("zebra").boundingBox();
    assert.ok(y > 0 && y < 800);
  });

  await step("a bucket's owner is found through a claim on its prefix", async () => {
    await find("s3://b1175-media-invoices/2026/a.pdf");
    await sees(page, "The bucket b1175-media-invoices belongs to zrcorp-25");
    await turning(page, () => page.getByRole("link", { name: "the claim b1175-media-*" }).click());
    await sees(page, "1 of 1,503 claims");
    await sees(page.getByRole("table"), "zrcorp-25");
  });

  await step("a stale page neither deletes nor gives away another tenant's claim", async () => {
    const owner = async () => (await api("GET", "sources/store/buckets/b1175-media-*")).tenant;
    await claim("b1175-media-*", "corp-1");
    await press(page, "Delete b1175-media-*");
    await turning(page, () => press(dialog(page), "Delete"));
    await sees(dialog(page), "has changed since the page showed it");
    await press(dialog(page), "Cancel");
    await sees(page.getByRole("table"), "corp-1");
    await claim("b1175-media-*", "corp-2");
    await press(page, "Change owner");
    await field(dialog(page), "Tenant").fill("corp-3");
    await turning(page, () => press(dialog(page), "Save claim"));
    await press(dialog(page), "Cancel");
    assert.equal(await owner(), "corp-2");
  });

  const ALL_TIME = "/operator/usage?from=2020-01-01";
  await step("usage takes one call, and tells a deleted tenant from a new one of its name", async () => {
    for (const events of [7, 2]) {
      await api("PUT", "tenants/initech", {});
      await claim(`initech-${events}`, "initech");
      await post(Array(events).fill(`initech-${events}`));
      if (events === 7) await api("DELETE", "tenants/initech");
    }
    const calls = [];
    page.on("request", (request) => /v1\/usage/.test(request.url()) && calls.push(request.url()));
    await open(page, ADMIN, ALL_TIME);
    assert.equal(calls.length, 1);
    await sees(page.getByRole("region", { name: "Events" }), "1,809");
    await field(page, "Search tenants").fill("initech");
    const [old, current] = await page.locator("tbody tr").all();
    assert.match((await cells(old)).join("|"), /^initech deleted.*\|7\|/);
    assert.match((await cells(current)).join("|"), /^initech.*\|2\|/);
    assert.equal(await old.getByRole("link").count(), 0);
    assert.match(await current.getByRole("link").getAttribute("href"), /initech\/usage\?from=2020-01-01$/);
    const { lines } = await download("Totals as CSV");
    assert.equal(lines.length, 1 + 1200 + 3);
    assert.match((await download("Hours as CSV")).lines[0], /tenant_id/);
  });

  await step("the new tenant's own page has only its own usage", async () => {
    await open(page, ADMIN, "/t/initech/usage?last=24h");
    const events = page.getByRole("region", { name: "Events" });
    assert.equal(await events.locator("strong").textContent(), "2");
    assert.equal(await events.locator("rect").count(), 24);
  });

  await step("the bars are the calendar days of the chosen zone", async () => {
    for (const zone of ["Pacific/Kiritimati", "Pacific/Pago_Pago"]) {
      await open(page, ADMIN, `/operator/usage?last=7d&zone=${zone}`);
      const [{ day, events }] = (await api("GET", `usage/totals?from=2020-01-01&zone=${zone}`)).days;
      const name = new Date(day).toLocaleDateString("en-GB", { day: "numeric", month: "short", timeZone: "UTC" });
      const bars = await page.getByRole("region", { name: "Events" }).locator("rect title").allTextContents();
      assert.ok(bars.includes(`${name}: ${events.toLocaleString("en")}`), bars.join());
    }
  });

  await step("a month is stated exactly, and nothing of the period before can be downloaded meanwhile", async () => {
    await open(page, ADMIN, "/operator/usage?month=2020-11");
    await sees(page, "From 1 Nov 2020, 00:00:00 UTC until 1 Dec 2020, 00:00:00 UTC.");
    const held = Promise.withResolvers();
    await page.route("**/usage/totals*", held.resolve, { times: 1 });
    await field(page, "Time zone").selectOption("Europe/Berlin");
    await press(page, "Show");
    const call = await held.promise;
    assert.ok(await page.getByText("Totals as CSV").evaluate((button) => button.closest("[inert]") !== null));
    await turning(page, () => call.continue());
    await sees(page, "From 1 Nov 2020, 00:00:00 CET until 1 Dec 2020, 00:00:00 CET. Days are in Europe/Berlin.");
    const { name, lines } = await download("Totals as CSV");
    assert.deepEqual([name, lines.length], ["usage-2020-11-Europe_Berlin.csv", 1]);
  });

  await step("any range can be chosen, and a wrong one can be corrected", async () => {
    await field(page, "Period").selectOption("Other dates");
    await field(page, "From").fill("2020-07-02");
    await field(page, "Until, not included").fill("2020-07-01");
    await turning(page, () => press(page, "Show"));
    await sees(page, "This period is not valid");
    await field(page, "Until, not included").fill("2020-07-09");
    await turning(page, () => press(page, "Show"));
    await sees(page, "From 2 Jul 2020, 00:00:00 CEST until 9 Jul 2020, 00:00:00 CEST.");
  });
});
