// Replaying and purging many dead letters acts on exactly those that the page named.

import assert from "node:assert/strict";
import { browse, dialog, eventually, field, jq, open, press, sees, submit, turning, visit } from "./harness.js";
import { comesToShow, numbered, tenantWithSource, webhook } from "./watching.js";

const { token, call, post } = await tenantWithSource("acme");
const hook = await webhook();
await call("PUT", "targets/hook", hook.target);

const saveRule = (name, more) =>
  call("PUT", `rules/${name}`, { bucket: "docs", prefix: `${name}/`, target: "hook", ...more });
const BROKEN = { filters: [jq('error("no owner")')] };
const total = async (query = "") => (await call("GET", `dead-letters/summary${query}`)).total;

async function fail(keys) {
  const expected = (await total()) + keys.length;
  await post(...keys);
  await eventually("the dead letters", async () => (await total()) === expected);
}

const groupsIn = (page) => dialog(page).getByRole("listitem").allTextContents();

async function searchRule(page, rule) {
  await field(page, "Rule").selectOption(rule);
  await turning(page, () => press(page, "Search"));
}

async function sparesLettersThatWereNeverShown(page) {
  await fail(["invoices/first"]);
  await open(page, token, "/t/acme/dead-letters");
  await fail([...numbered(60, (index) => `invoices/${index}`), ...numbered(90, (index) => `thumbs/${index}`)]);
  await comesToShow(page, page, "It has 1, and the server now has 151 dead letters.");
  await press(page, "Purge all");
  await sees(dialog(page), "Purge 1 dead letter?");
  await turning(page, () => submit(page, {}, "Purge"));
  await sees(page, "Purged 1 dead letter.");
  await sees(page.getByRole("heading"), "150 dead letters");
  assert.deepEqual(await page.getByRole("row", { name: "thumbs" }).getByRole("cell").allTextContents(), [
    "thumbs",
    "hook",
    "fail",
    "90",
  ]);

  await visit(page, "Overview");
  await sees(page, "150 dead letters");
  await visit(page, "Events");
  await field(page, "Object key").fill("invoices/first");
  await turning(page, () => press(page, "Search"));
  assert.deepEqual(await page.locator(".entry > summary .badge").allTextContents(), ["dead letter removed"]);
  await field(page, "Object key").fill("thumbs/89");
  await turning(page, () => press(page, "Search"));
  await turning(page, () => page.getByRole("link", { name: "Show the dead letter" }).click());
  assert.deepEqual(await page.locator(".entry[open] .object").allTextContents(), ["docs/thumbs/89"]);
}

async function searchingAgainLoadsAFreshList(page) {
  await visit(page, "Dead letters");
  await fail(["thumbs/late"]);
  await turning(page, () => press(page, "Search"));
  await sees(page.getByRole("heading"), "151 dead letters");
}

async function keepsTheListAfterOnePurge(page) {
  await press(page, "Show more");
  const row = page.locator(".entry").nth(120);
  await row.locator("> summary").click();
  const name = await row.locator(".object").textContent();
  await press(row, "Purge");
  await sees(dialog(page), name);
  await turning(page, () => submit(page, {}, "Purge"));
  assert.equal(await page.locator(".entry").count(), 150);
  await eventually("the place in the list", () => page.evaluate(() => scrollY > 2000));
}

async function actsOnlyOnWhatTheFormAndListAgreeOn(page) {
  await searchRule(page, "invoices");
  await field(page, "Rule").selectOption("thumbs");
  await sees(page, "Press Search to apply the new choice.");
  assert.equal(await page.getByRole("button", { name: /(Purge|Replay) all/ }).count(), 0);
  await turning(page, () => press(page, "Search"));
  const thumbs = await total("?rule=thumbs");
  await press(page, "Purge all");
  assert.deepEqual(await groupsIn(page), [`${thumbs} of thumbs for hook (fail)`]);
  await turning(page, () => submit(page, {}, "Purge"));
  assert.equal(await total("?rule=invoices"), 150 - thumbs);

  // Other letters still wait, so the page must not say that all is well.
  await sees(page, `The search leaves out ${150 - thumbs} dead letters.`);
  assert.equal(await page.getByText("There is nothing to do").count(), 0);
}

async function replaysOnlyWhatTheRulesStillTake(page) {
  const invoices = await total();
  await saveRule("gone", BROKEN);
  await fail(["invoices/draft.tmp", "thumbs/off", "gone/one"]);
  await saveRule("invoices", { exclude: "**/*.tmp" });
  await saveRule("thumbs", { enabled: false });
  await call("DELETE", "rules/gone");

  await open(page, token, "/t/acme/dead-letters");
  await press(page, "Replay all");
  await sees(dialog(page), `Replay ${invoices + 3} dead letters?`);
  await sees(dialog(page), "The rule thumbs is disabled");
  await sees(dialog(page), "The rule gone is deleted");
  assert.equal(hook.requests.length, 0);
  await turning(page, () => submit(page, {}, "Replay"));
  for (const reason of [
    "1 whose rule is disabled",
    "1 whose rule has been deleted",
    "1 that the rule no longer matches",
  ]) {
    await sees(page, reason);
  }
  await eventually("the deliveries", () => hook.requests.length === invoices);
  assert.equal(await total(), 3);

  await searchRule(page, "gone");
  await sees(page, "The rule gone is deleted, so a replay skips this.");
  await turning(page, () => press(page, "Fix in the workbench"));
  await sees(page.locator(".input"), "gone/one");

  await open(page, token, "/t/acme/events?key=invoices/0");
  await sees(page, "Replayed");
}

await saveRule("invoices", BROKEN);
await saveRule("thumbs", BROKEN);
await browse(async (page) => {
  await sparesLettersThatWereNeverShown(page);
  await searchingAgainLoadsAFreshList(page);
  await keepsTheListAfterOnePurge(page);
  await actsOnlyOnWhatTheFormAndListAgreeOn(page);
  await replaysOnlyWhatTheRulesStillTake(page);
});
