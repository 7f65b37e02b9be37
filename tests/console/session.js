// Staying signed in, dialogs while the network fails, and typed text that must not be lost.

import assert from "node:assert/strict";
import {
  browse,
  dialog,
  field,
  newTenant,
  open,
  press,
  SERVER,
  sees,
  step,
  submit,
  turning,
  visit,
} from "./harness.js";
import { newContext } from "./tabs.js";

const UNAVAILABLE = { status: 503, json: { detail: "the database is away" } };
const acme = await newTenant("acme");
const keyNames = async () => (await acme.call("GET", "keys")).items.map(({ name }) => name).sort();
await acme.call("POST", "keys", { name: "old", role: "read" });

await browse(async (first) => {
  // Only a context of its own can have a second tab.
  const context = await newContext(first);
  const page = await context.newPage();
  const signIn = async (token) => {
    await field(page, "Key or admin token").fill(token);
    await turning(page, () => press(page, "Sign in"));
  };
  /** Presses Delete, and gives the request while it is still unanswered. */
  const startDeleting = async () => {
    const held = Promise.withResolvers();
    await page.route("**/keys/*", held.resolve, { times: 1 });
    await press(dialog(page), "Delete");
    return held.promise;
  };
  await open(page, acme.token, "/t/acme/audit");
  await visit(page, "Keys");

  await step("a dialog cannot be cancelled during its call, and shows the failure", async () => {
    await press(page, "Delete old");
    const call = await startDeleting();
    for (let presses = 0; presses < 3; presses += 1) await page.keyboard.press("Escape");
    assert.ok(await dialog(page).getByRole("button", { name: "Cancel" }).isDisabled());
    await call.fulfill(UNAVAILABLE);
    await sees(dialog(page).getByRole("alert"), "the database is away");
  });

  await step("the failure is shown even if the page was left", async () => {
    const call = await startDeleting();
    await turning(page, () => page.goBack());
    await call.fulfill(UNAVAILABLE);
    await sees(page.locator("#toasts"), /Delete the key old.* failed: the database is away/);
    assert.deepEqual(await keyNames(), ["console", "old"]);
  });

  await step("a server that fails during a reload does not ask for the key again", async () => {
    await page.route("**/caller", (call) => call.fulfill(UNAVAILABLE));
    await page.reload();
    await sees(page, "The server is not available");
    const retried = page.waitForRequest("**/caller");
    await press(page, "Try again");
    await retried;
    await page.unroute("**/caller");
    await page.getByRole("heading", { name: "Audit log" }).waitFor();
  });

  await step("a link that is opened in a new tab is signed in, and no other tab is", async () => {
    const link = page.getByRole("navigation").getByRole("link", { name: "Keys" });
    const [tab] = await Promise.all([context.waitForEvent("page"), link.click({ modifiers: ["ControlOrMeta"] })]);
    await sees(tab, "in use here");
    await tab.close();
    const stranger = await context.newPage();
    await stranger.goto(`${SERVER}/ui/#/t/acme/keys`);
    await field(stranger, "Key or admin token").waitFor();
    await stranger.close();
  });

  await step("a double click does not press what the first click opened", async () => {
    await visit(page, "Keys");
    await press(page, "Delete old");
    const button = dialog(page).getByRole("button", { name: "Delete" });
    await button.dispatchEvent("click", { detail: 2 });
    await press(dialog(page), "Cancel");
    assert.deepEqual(await keyNames(), ["console", "old"]);
  });

  await step("Back asks before it discards typed text, and a refusal keeps the history", async () => {
    await press(page, "New key");
    await field(page, "Name").fill("half-typed");
    const asked = page.waitForEvent("dialog");
    await page.evaluate(() => history.back());
    await (await asked).dismiss();
    await page.waitForURL(/keys$/);
    assert.equal(await field(page, "Name").inputValue(), "half-typed");
    await press(dialog(page), "Cancel");
    await page.goBack();
    await page.getByRole("heading", { name: "Audit log" }).waitFor();
  });

  await step("a dialog comes back with its text after the key stopped working", async () => {
    const doomed = await acme.call("POST", "keys", { name: "doomed", role: "write" });
    await open(page, doomed.token, "/t/acme/keys");
    await press(page, "New key");
    await field(page, "Name").fill("typed-once");
    await acme.call("DELETE", `keys/${doomed.id}`);
    await press(dialog(page), "Make key");
    await sees(page, "You were signed out.");
    await signIn(acme.token);
    await submit(page, {}, "Make key");
    await turning(page, () => press(page, "Close"));
    await sees(page.getByRole("table"), "typed-once");
  });

  await step("another tenant does not get that dialog", async () => {
    await press(page, "New key");
    await field(page, "Name").fill("private");
    await page.route("**/keys", (call) => call.fulfill({ status: 401, json: { detail: "expired" } }), { times: 1 });
    await press(dialog(page), "Make key");
    await signIn((await newTenant("globex")).token);
    assert.equal(await page.locator("dialog").count(), 0);
  });
});
