// Finding an event among thousands, its timeline, erasing objects, and the live tail.

import assert from "node:assert/strict";
import { api, browse, dialog, eventually, field, open, press, sees, submit, turning } from "./harness.js";
import { numbered, refused, tenantWithSource, webhook } from "./watching.js";

const KEY = "reports/2026/Q4 résumé+final.pdf";
const KINDS = [
  "ObjectTagging:Put",
  "LifecycleExpiration:Delete",
  "ObjectAcl:Put",
  "LifecycleTransition",
  "LifecycleDelMarkerExpiration:Delete",
  "Scanner:LargeVersions",
  "IntelligentTiering",
];

const { token, call, post } = await tenantWithSource("acme");
const hook = await webhook([202, "queued as 7"]);
await call("PUT", "targets/hook", hook.target);
await call("PUT", "rules/reports", { bucket: "docs", prefix: "reports/", target: "hook" });
await post(...numbered(2000, (index) => `old/${index}`));
await post(KEY);
await post(...numbered(3000, (index) => `new/${index}`));
const wanted = await eventually("the delivery", async () => {
  const { items } = await call("GET", `events?key=${encodeURIComponent(KEY)}`);
  return items[0]?.rules[0].outcome === "delivered" && items[0];
});

const names = (page) => page.locator("main .entry > summary .object").allTextContents();

async function search(page, values) {
  await page.getByRole("search").evaluate((form) => {
    for (const control of form.querySelectorAll("input, select")) control.value = "";
  });
  for (const [label, value] of Object.entries(values)) {
    if (label === "Outcome") await field(page, label).selectOption(value);
    else await field(page, label).fill(value);
  }
  await turning(page, () => press(page, "Search"));
  return names(page);
}

async function findsAnEventHoweverItIsNamed(page) {
  await open(page, token, "/t/acme/events");
  const spellings = ["résumé", "*final.pdf", ` /${KEY} `, `s3://docs/${KEY.normalize("NFD")}`, encodeURIComponent(KEY)];
  for (const text of spellings) assert.deepEqual(await search(page, { "Object key": text }), [`docs/${KEY}`], text);
  await sees(page, "202 Accepted: queued as 7");
  assert.match(await page.locator(".entry .when").textContent(), /\d{4}, \d\d:\d\d:\d\d/);
  for (const values of [
    { "Key starts with": "reports/2026/" },
    { "Whole key": `docs/${KEY}`, Bucket: "docs" },
    { "Matched by rule": "reports" },
    { Outcome: "delivered" },
  ]) {
    assert.deepEqual(await search(page, values), [`docs/${KEY}`], JSON.stringify(values));
  }

  assert.deepEqual(await search(page, { "Object key": "Q4", Until: "2001-01-01T00:00" }), []);
  await sees(page, "No event matches");
  assert.deepEqual(await search(page, { "Object key": "Q4", Since: "2101-01-01T00:00" }), []);
  await search(page, { "Object key": "Q4", Since: "2001-01-01T00:00", Until: "2101-01-01T00:00" });
  await page.reload();
  assert.equal(await field(page, "Since").inputValue(), "2001-01-01T00:00");
  assert.deepEqual(await names(page), [`docs/${KEY}`]);
}

async function keepsThePositionOverBack(page) {
  await turning(page, () => page.getByRole("link", { name: "Clear the search" }).click());
  await press(page, "Show more");
  const row = page.locator(".entry").nth(200);
  await row.locator("> summary").click();
  const name = await row.locator(".object").textContent();
  await turning(page, () => page.getByRole("navigation").getByRole("link", { name: "Sources" }).click());
  await turning(page, () => page.goBack());
  assert.equal(await page.locator(".entry[open] .object").textContent(), name);
  await eventually("the row in view", async () => {
    const { y } = await page.locator(".entry[open]").boundingBox();
    return y > 0 && y < page.viewportSize().height;
  });
}

async function tellsAReplayFromAnArrival(page) {
  await call("POST", "targets/hook/replay", { since: wanted.received_at });
  await search(page, { "Object key": "Q4" });
  await sees(page, "Replayed. It first came from");
}

async function erasesOnlyAfterCounting(page) {
  await call("POST", "targets/hook/pause");
  await post("reports/ann/cv.pdf", "reports/ann/photo.jpg", "reports/anna/cv.pdf");
  await search(page, { "Object key": "reports/ann" });
  await press(page, "Erase objects");
  await field(dialog(page), "Bucket").fill("docs");
  await refused(page, "Count", "Give either a whole key or the start of keys.");
  await field(dialog(page), "Key starts with").fill("reports/Ann/");
  await refused(page, "Count", "Nothing is stored about such objects.");
  await submit(page, { "Key starts with": "reports/ann/" }, "Count");
  await sees(dialog(page), "Erase every object that starts with docs/reports/ann/?");
  assert.deepEqual(await dialog(page).locator("dd").allTextContents(), ["2", "2", "0"]);
  const listed = await dialog(page).getByRole("listitem").allTextContents();
  assert.deepEqual(listed, ["docs/reports/ann/cv.pdf", "docs/reports/ann/photo.jpg"]);
  assert.equal((await call("GET", "events?contains=reports/ann")).items.length, 3);
  await turning(page, () => submit(page, {}, "Erase"));
  await sees(page, "Erased 2 events, 2 waiting deliveries and 0 dead letters.");
  assert.deepEqual(await names(page), ["docs/reports/anna/cv.pdf"]);
}

/** While `window.isSilenced` is set, what the listen call sends is lost, as behind a dropped VPN. */
function allowSilence() {
  const plain = window.fetch;
  window.fetch = async (request, options) => {
    const response = await plain(request, options);
    if (!request.url?.includes("/listen") || !response.ok) return response;
    let isDead = false;
    const transform = (chunk, stream) => {
      isDead ||= window.isSilenced;
      if (!isDead) stream.enqueue(chunk);
    };
    return new Response(response.body.pipeThrough(new TransformStream({ transform })), response);
  };
}

async function tailsEveryKindAndKeepsItsPlace(page) {
  await page.addInitScript(allowSilence);
  await page.clock.install();
  await open(page, token, "/t/acme/live");
  await sees(page, "listening");
  await post(...KINDS.map((kind) => ({ event: `s3:${kind}`, key: kind })));
  await sees(page, `${KINDS.length} events`);

  await field(page, "Events").fill("any");
  await field(page, "Prefix").fill("live/");
  await turning(page, () => press(page, "Apply"));
  await page.reload();
  assert.equal(await field(page, "Prefix").inputValue(), "live/");
  await sees(page, "listening");
  await post("elsewhere", "live/first");
  await page.getByText("live/first").click();
  await turning(page, () => page.getByRole("link", { name: "Show this object’s timeline" }).click());
  await sees(page, "Received from");
  await post("live/meanwhile");
  await turning(page, () => page.goBack());
  await sees(page, "2 events");
  assert.deepEqual(await names(page), ["docs/live/meanwhile", "docs/live/first"]);
}

const afterRetries = (page, words) =>
  eventually(words, async () => {
    if (await page.getByText(words).count()) return true;
    await page.clock.fastForward(2000);
    return false;
  });

async function noticesASilentConnection(page) {
  await page.evaluate("window.isSilenced = true");
  await post("live/unheard");
  await afterRetries(page, "Nothing has come from the server");
  assert.equal(await page.getByText("listening").count(), 0);
  await page.evaluate("window.isSilenced = false");
  await afterRetries(page, "live/unheard");
  await sees(page, "3 events");
}

async function keepsTellingOfAGap(page) {
  await api("PUT", "tenants/acme", { limits: { journal_bytes: 1 << 20 } });
  await press(page, "Pause");
  await post("live/lost", ...numbered(6000, (index) => `live/${index}`));
  await eventually("a trimmed journal", async () => (await call("GET", "events?key=live/lost")).items.length === 0);
  await press(page, "Resume");
  await sees(page, "live/5999");
  await sees(page, "Events were missed: they left the journal");
}

await browse(async (page) => {
  await findsAnEventHoweverItIsNamed(page);
  await keepsThePositionOverBack(page);
  await tellsAReplayFromAnArrival(page);
  await erasesOnlyAfterCounting(page);
  await tailsEveryKindAndKeepsItsPlace(page);
  await noticesASilentConnection(page);
  await keepsTellingOfAGap(page);
});
