// A real MinIO is connected to a source, its buckets are subscribed, and one is synced into Redis.
// The tenant `acme` exists. MinIO has the public bucket `photos`, and two webhooks that lead to the source `minio`.

import assert from "node:assert/strict";
import { longName } from "./busy-tenant.js";
import {
  ADMIN,
  api,
  browse,
  dialog,
  eventually,
  field,
  open,
  press,
  sees,
  step,
  submit,
  turning,
  visit,
} from "./harness.js";
import { inspector } from "./looks.js";
import { card, comesToHide, comesToShow, numbered, polled, refused, tenantWithSource, webhook } from "./watching.js";

const { CONSOLE_MINIO: MINIO, CONSOLE_REDIS: REDIS } = process.env;
const STORE = { url: MINIO, access_key: "tester", secret_key: "tester-secret" };
const ARNS = numbered(2, (index) => `arn:minio:sqs::q${index}:webhook`);
const INDEX = longName("index");
const MISSING = longName("absent");
const OWN_ENTRIES = "Each bucket needs its own entry at the store";
const MARKUP = "<img src=x onerror=alert(1)>";

const { token, call, post } = await tenantWithSource("acme");
const upload = async (key) => assert.ok((await fetch(`${MINIO}/photos/${key}`, { method: "PUT", body: "x" })).ok);
const drained = () => eventually("the index", async () => (await call("GET", `targets/${INDEX}/status`)).backlog === 0);
const savedStore = async () => (await call("GET", "sources/minio")).store;

await Promise.all(["old/1", "old/2", "other"].map(upload));
await call("PUT", `targets/${INDEX}`, { ...JSON.parse(REDIS), format: "mirror" });
await call("PUT", "targets/hook", (await webhook()).target);
await call("PUT", "rules/photos", { bucket: "photos", target: INDEX });
await call("PUT", "rules/absent", { bucket: MISSING, target: INDEX });
const missing = numbered(100, (index) => `missing-${index}`);
await Promise.all(missing.map((bucket) => call("PUT", `rules/${bucket}`, { bucket, target: "hook" })));
await post({ bucket: "photos", key: "old/gone", time: "2020-01-01T00:00:00Z" });

/** Waits until the figures of a card have these values. */
const showsFigures = (page, scope, figures) =>
  polled(page, JSON.stringify(figures), async () => {
    const shown = await scope.locator(".facts > div").allTextContents();
    return Object.entries(figures).every(([name, value]) => shown.includes(`${name}${value}`));
  });

const edit = (page) => press(card(page, "minio"), "Edit");
const save = (page, values = {}) => turning(page, () => submit(page, values, "Save source"));

async function connects(page, inspect) {
  await press(card(page, "hook"), "Sync");
  await sees(dialog(page), "no source has a connected store");
  await turning(page, () => dialog(page).getByRole("link").click());
  await sees(card(page, "minio"), OWN_ENTRIES);
  assert.equal(await card(page, "app").getByText(OWN_ENTRIES).count(), 0);

  await edit(page);
  await field(page, "Connect the store").check();
  await field(page, "Store URL").fill(`${MINIO}/photos`);
  await field(page, "Store access key").fill(STORE.access_key);
  await field(page, "Store secret key").fill("wrong");
  await refused(page, "Save source", "must name only the server");
  assert.equal(await page.locator(":focus").getAttribute("name"), "store.url");
  await save(page, { "Store URL": MINIO });
  await sees(card(page, "minio"), `Store: ${MINIO}`);
  await sees(card(page, "minio"), OWN_ENTRIES);

  await edit(page);
  await save(page, { "Notification ARNs": ARNS.join(", ") });
  await comesToShow(page, card(page, "minio"), /cannot be listed: .*Signature/);
  await edit(page);
  await press(dialog(page), "Replace store secret key");
  await field(page, "New store secret key").fill(STORE.secret_key);
  await inspect("store-form");
  await save(page);
  await showsFigures(page, card(page, "minio"), {
    "Subscribed buckets": 1,
    "Not subscribed": 101,
    "Not checked yet": 0,
  });
  assert.doesNotMatch(await card(page, "minio").textContent(), /own entry|cannot be listed|tester-secret/);

  await press(card(page, "minio"), "Set-up steps");
  await sees(dialog(page), "subscribes the buckets itself");
  assert.doesNotMatch(await dialog(page).textContent(), /mc event add/);
  await turning(page, () => press(page, "Close"));
}

async function namesUnsubscribedBuckets(page, inspect) {
  const source = card(page, "minio");
  await source.getByText("101 buckets are not subscribed").click();
  await sees(source.getByRole("listitem").filter({ hasText: MISSING }), "the bucket does not exist");
  await upload("new");
  await showsFigures(page, source, { Accepted: 1 });
  // The list must have stayed open through the updates.
  await sees(source, "These are the first 100 of 101.");
  assert.equal(await source.getByRole("listitem").count(), 100);
  await inspect("subscriptions");
}

async function keepsWhatWasNotChanged(page) {
  const before = await savedStore();
  await edit(page);
  await dialog(page).getByText("More settings").click();
  await save(page, { "When a backlog is full": "shed" });
  assert.deepEqual(await savedStore(), before);

  await edit(page);
  await call("PUT", "sources/minio", { kind: "minio", store: { ...before, notify: [ARNS[0]] } });
  await field(page, "Store region").fill("us-east-1");
  await refused(page, "Save source", "Someone has saved this source");
  await save(page);
  const { region, notify } = await savedStore();
  assert.deepEqual([region, notify], ["us-east-1", [ARNS[0]]]);

  await edit(page);
  await field(page, "Store access key").fill("another");
  await refused(page, "Save source", "must be given again");
  assert.equal(await page.locator(":focus").getAttribute("name"), "store.secret_key");
  await press(dialog(page), "Cancel");
}

async function startSync(page, values) {
  await press(card(page, INDEX), "Sync");
  await submit(page, { Source: "minio", Bucket: "photos", ...values }, "Start");
}

async function countsAndPrunes(page, inspect) {
  const target = card(page, INDEX);
  await visit(page, "Targets");
  await press(card(page, "hook"), "Sync");
  await field(page, "Bucket").fill("photos");
  assert.equal(await field(page, "Prune").count(), 0);
  assert.deepEqual(await field(page, "Source").locator("option").allTextContents(), ["minio"]);
  await refused(page, "Start", "no enabled rule leads from the bucket");
  await press(dialog(page), "Cancel");

  await drained();
  await startSync(page, { Prune: true, "Count only": true });
  await showsFigures(page, target, { Listed: 4, "Would remove": 1, Unidentified: 0 });
  await comesToShow(page, target, /^done$/);

  await press(target, "Sync");
  await field(page, "Bucket").fill("photos");
  await field(page, "Prune").check();
  await refused(page, "Start", `removes from ${INDEX} every entry of the bucket photos whose object`);
  // A confirmation does not cover other entries than it named.
  await field(page, "Key starts with").fill("old/");
  await refused(page, "Sync and prune", "whose key starts with “old/”");
  assert.equal((await call("GET", `targets/${INDEX}/sync`)).check, true);
  await inspect("sync-form");
  await submit(page, {}, "Sync and prune");
  await showsFigures(page, target, { Listed: 2, Queued: 2, Removed: 1 });
  await comesToShow(page, target, /^done$/);
  await drained();

  await open(page, token, "/t/acme/events?key=old/1");
  await sees(page.locator(".entry summary"), /^sync$/);
  await sees(page, "Listed by a sync from");
  await open(page, token, "/t/acme/events?key=new");
  await sees(page, "Received from");
  assert.equal(await page.getByText(/^sync$/).count(), 0);
}

async function showsFailures(page) {
  await visit(page, "Targets");
  await startSync(page, { Bucket: MISSING, "Key starts with": MARKUP });
  await comesToShow(page, card(page, INDEX), /did not finish: .*bucket/i);
  await sees(card(page, INDEX), `${MISSING}/${MARKUP}`);

  await page.route("**/sync", (route) => route.abort());
  await visit(page, "Targets");
  await sees(card(page, INDEX), "sync cannot be read");
  await page.unroute("**/sync");
  await comesToHide(page, card(page, INDEX), "sync cannot be read");
  await sees(card(page, INDEX), /^failed$/);
}

async function waitsAndIsCancelled(page, inspect) {
  const target = card(page, INDEX);
  await api("PUT", "sources/central", { kind: "minio", store: STORE });
  await api("PUT", "sources/central/buckets/photos", { tenant: "acme" });
  await call("POST", `targets/${INDEX}/pause`);
  await post({ bucket: "photos", key: "waits" });
  await api("PUT", "tenants/acme", { allow_egress: ["127.0.0.0/8"], limits: { backlog_bytes: 1 } });
  await startSync(page, { Source: "shared:central" });
  await sees(target, /^running$/);
  await inspect("sync");

  await open(page, (await call("POST", "keys", { role: "read" })).token, "/t/acme/targets");
  await comesToShow(page, target, "It is waiting for room in the backlog.");
  assert.equal(await target.getByRole("button").count(), 0);

  await open(page, token, "/t/acme/targets");
  await sees(target, /^running$/);
  await press(target, "Cancel sync");
  await sees(target, "it was cancelled");
  assert.equal(await target.getByRole("button", { name: "Cancel sync" }).count(), 0);
}

async function disconnects(page) {
  await visit(page, "Sources");
  await edit(page);
  await field(page, "Connect the store").uncheck();
  await sees(dialog(page), "Saving disconnects the store");
  await save(page);
  assert.equal(await savedStore(), undefined);
  await sees(card(page, "minio"), OWN_ENTRIES);
}

async function connectsANewSourceOfAnotherKind(page) {
  await open(page, ADMIN, "/operator/sources");
  await press(page, "New source");
  await field(page, "Connect the store").check();
  await field(page, "Notification ARNs").fill(ARNS[0]);
  const login = { "Store URL": MINIO, "Store access key": STORE.access_key, "Store secret key": STORE.secret_key };
  await submit(page, { Name: "weed", Kind: "seaweedfs", ...login }, "Save source");
  const { url, notify } = (await api("GET", "sources/weed")).store;
  assert.deepEqual([url, notify], [MINIO, []]);
}

await browse(async (page) => {
  const { inspect, faults } = inspector(page);
  await open(page, token, "/t/acme/targets");
  for (const part of [
    connects,
    namesUnsubscribedBuckets,
    keepsWhatWasNotChanged,
    countsAndPrunes,
    showsFailures,
    waitsAndIsCancelled,
    disconnects,
    connectsANewSourceOfAnotherKind,
  ]) {
    await step(part.name, () => part(page, inspect));
  }
  assert.deepEqual(faults, []);
});
