// An outage shows on the Overview and fires alerts, and a source tells the truth about its token.

import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import {
  ADMIN,
  api,
  browse,
  dialog,
  eventually,
  field,
  jq,
  open,
  press,
  sees,
  submit,
  turning,
  visit,
} from "./harness.js";
import { card, comesToHide, comesToShow, numbered, refused, tenantWithSource, webhook } from "./watching.js";

const LONG_NAME = "a-target-with-a-very-long-name-that-goes-on-for-sixty-three-let";
const { token, call, post, sourceToken } = await tenantWithSource("acme");
const healthy = await webhook();
const warehouse = await webhook();
const chat = await webhook();
for (const name of [LONG_NAME, ...numbered(10, (index) => `idle-${index}`)])
  await call("PUT", `targets/${name}`, healthy.target);
await call("PUT", "targets/chat", chat.target);
await call("PUT", "targets/warehouse", warehouse.target);
await call("PUT", "rules/stock", { bucket: "docs", target: "warehouse" });
await api("PUT", "targets/pager", chat.target);
await post("first");

async function addAlert(page, name, target) {
  await visit(page, "Alerts");
  await press(page, "New alert");
  await turning(page, () =>
    submit(page, { Name: name, "Send to": target, After: "0 s", "Events become dead letters": false }, "Save alert"),
  );
  await sees(card(page, name), /^quiet$/);
}

async function showsAnOutageWithoutAReload(page) {
  await visit(page, "Overview");
  await sees(page, "No target or rule is in trouble.");
  warehouse.answer = [503, "stocktaking"];
  await post(...numbered(30, (index) => `stock/${index}`));
  // Nothing but the page's own timer brings this.
  await sees(card(page, "Health"), /^Target warehouse: .*stocktaking/);
  await comesToShow(page, card(page, "Health"), "30 deliveries wait");
  await card(page, "Health").getByRole("link", { name: "warehouse" }).focus();
  await post("stock/30");
  await comesToShow(page, card(page, "Health"), "31 deliveries wait");
  assert.equal(await page.locator(":focus").textContent(), "warehouse");
  const rows = page.locator(".list li");
  assert.match(await rows.first().textContent(), /^warehouse.*down$/);
  assert.equal(await rows.last().textContent(), "1 more target: 1 idle");
}

async function keepsNamesReadable(page) {
  await call("PUT", "rules/kept", { bucket: "docs", prefix: "videos/", target: LONG_NAME });
  await call("PUT", "rules/dropped", { bucket: "docs", prefix: "videos/", filters: [jq("empty")], target: "idle-0" });
  await call("PUT", "rules/broken", {
    bucket: "docs",
    prefix: "videos/",
    filters: [jq('error("no")')],
    target: "idle-1",
  });
  await post({ event: "s3:ObjectCreated:CompleteMultipartUpload", key: "videos/2026/the whole keynote.mp4" });
  const row = page.locator(".entry").first();
  for (const outcome of ["delivered", "dropped", "dead letter", "pending"]) await comesToShow(page, row, outcome);
  assert.ok((await row.locator(".object").boundingBox()).width > 200);
  const kind = page.locator(".list li", { hasText: LONG_NAME }).getByText("webhook");
  assert.ok((await kind.boundingBox()).height < 25);
}

async function showsWhatAlertsFireFor(page) {
  await open(page, ADMIN, "/operator/alerts");
  await comesToShow(page, card(page, "everyone"), /acme.*warehouse|warehouse.*acme/);
  await open(page, token, "/t/acme/alerts");
  const alert = card(page, "outages");
  await comesToShow(page, alert, /^firing$/);
  warehouse.answer = [200];
  await call("POST", "targets/warehouse/resume");
  await comesToShow(page, alert, /^quiet$/);

  await press(alert, "Edit");
  await call("PUT", "alerts/outages", { target: "chat", when: ["backlog_full"], after_seconds: 5 });
  await field(dialog(page), "After").fill("1 h 30 min");
  await refused(page, "Save alert", "Someone has changed this alert");
  await turning(page, () => submit(page, {}, "Save alert"));
  assert.equal((await call("GET", "alerts/outages")).after_seconds, 5400);
  await press(page, "Delete outages");
  await turning(page, () => submit(page, {}, "Delete"));
  await sees(page, "No alerts yet");
}

async function tellsOfARevokedToken(page) {
  const other = await call("PUT", "sources/other", { kind: "native" });
  const source = card(page, "app");
  await visit(page, "Sources");
  await sees(source, "receiving");
  await press(source, "New token");
  await submit(page, { "Revoke the current token at once": true }, "Make token");
  await sees(dialog(page), "Copy the token now");
  await turning(page, () => press(page, "Close"));
  await sees(source, "needs the new token");
  await assert.rejects(api("POST", "ingest", { event: "put", bucket: "docs", key: "late" }, sourceToken));
  await comesToShow(page, source, /^failing$/);

  const newest = await call("POST", "sources/app/tokens", { revoke_previous: true });
  await press(source, "Set-up steps");
  await sees(dialog(page), "in place of TOKEN");
  assert.doesNotMatch(await dialog(page).textContent(), /bss_/);
  await turning(page, () => press(page, "Close"));

  await press(source, "Send an event");
  await field(dialog(page), "The source’s token").fill(other.token);
  await refused(page, "Send", "The source’s token:");
  assert.equal((await call("GET", "sources/other/status")).accepted, 0);
  await submit(page, { "The source’s token": newest.token }, "Send");
  await comesToHide(page, source, /^failing$/);
  await sees(source, "receiving");
}

/** Runs the lines with a stand-in for `mc` that prints its arguments, and can write only under /home and /var/tmp. */
function runWithMc(lines) {
  const mc = 'mc() { printf "%s\\n" "$@"; [[ $2 != config || $* =~ queue_dir=/(home|var/tmp)/ ]]; }; sleep() { :; }';
  const script = `${mc}\n${lines}\necho the shell goes on`;
  return spawnSync("bash", ["-c", script], { encoding: "utf8" }).stdout.split("\n");
}

async function stopsMinioStepsAtARefusedDirectory(page) {
  await press(page, "New source");
  await submit(page, { Name: "store", Kind: "minio" }, "Save source");
  await sees(dialog(page), "that MinIO’s user can write");
  const firstStep = () => dialog(page).locator("li pre").first().textContent();
  const byDefault = runWithMc(await firstStep());
  assert.equal(byDefault.filter((word) => word === "queue_dir=/var/tmp/minio-events").length, 8);
  assert.ok(byDefault.includes("notify_webhook:sieve_acme_store_q8") && byDefault.includes("ready"));
  await field(dialog(page), "Queue directory").fill("/root/events");
  const stopped = runWithMc(await firstStep());
  assert.ok(!stopped.includes("restart") && stopped.includes("the shell goes on"));
  await field(dialog(page), "Queue directory").fill("/home/minio/$events");
  const printed = runWithMc(await firstStep());
  assert.ok(printed.includes("queue_dir=/home/minio/$events") && printed.includes("ready"));
}

await browse(async (page) => {
  await page.setViewportSize({ width: 1280, height: 800 });
  await open(page, ADMIN, "/operator/targets");
  await addAlert(page, "everyone", "pager");
  await open(page, token, "/t/acme/targets");
  await addAlert(page, "outages", "chat");
  await showsAnOutageWithoutAReload(page);
  await keepsNamesReadable(page);
  await eventually("both alerts", () => chat.requests.length >= 2);
  await showsWhatAlertsFireFor(page);
  await tellsOfARevokedToken(page);
  await stopsMinioStepsAtARefusedDirectory(page);
});
