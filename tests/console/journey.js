// A new tenant, with nothing but its key and the console.

import assert from "node:assert/strict";
import {
  browse,
  dialog,
  field,
  newTenant,
  press,
  receiver,
  reloadUntil,
  SERVER,
  sees,
  submit,
  turning,
  visit,
} from "./harness.js";

const { token } = await newTenant("acme");
const hook = await receiver();

await browse(async (page) => {
  const answer = await page.goto(`${SERVER}/ui`);
  assert.match(answer.headers()["content-security-policy"], /default-src 'none'; script-src 'self';/);
  const known = { "if-none-match": answer.headers().etag };
  assert.equal((await fetch(`${SERVER}/ui/`, { headers: known })).status, 304);

  // By keyboard alone: the field has the focus.
  await page.locator("input:focus").waitFor();
  await page.keyboard.type("bsk_wrong\n");
  await page.getByRole("alert").getByText("token").waitFor();
  await page.keyboard.type(`${token}\n`);
  await sees(page, "Four steps to a first delivery");

  await page.getByRole("link", { name: "Go to sources" }).click();
  await press(page, "New source");
  await submit(page, { Name: "uploads", Kind: "native" }, "Save source");
  await sees(dialog(page), /curl .*\/v1\/ingest -H 'Authorization: Bearer bss_/);
  await turning(page, () => page.keyboard.press("Escape"));

  await visit(page, "Targets");
  await press(page, "New target");
  await field(dialog(page), "Name").fill("hook");
  await field(dialog(page), "URL").fill("not a URL");
  await press(page, "Save target");
  await page.locator('[name="url"][aria-invalid="true"]:focus').waitFor();
  await submit(page, { URL: hook.url }, "Save target");
  await sees(page.getByRole("region", { name: "hook" }), "idle");

  await visit(page, "Workbench");
  await field(page, "Rule name").fill("images");
  await press(page, "Add jq");
  const program = field(page, "jq program");
  // It fails on an object without an owner.
  await program.fill(
    '.Records[0].s3.object\n| select(.size > 1000)\n| {key, owner: (.userMetadata["X-Amz-Meta-Owner"] | ascii_upcase)}',
  );
  await sees(page.locator(".outcome"), "error");
  await field(page, "Metadata").filter({ visible: true }).fill("owner=ops");
  await sees(page.locator(".output"), '"OPS"');
  await page.keyboard.press("Control+s");
  await sees(page, "Revision 1 of images is saved.");

  await visit(page, "Sources");
  for (const event of [
    { Key: "tiny.jpg", Size: "12" },
    { Key: "cat.jpg", Metadata: "owner=ops" },
    { Key: "stray.jpg" },
  ]) {
    await press(page, "Send an event");
    await submit(page, event, "Send");
  }
  await hook.got(1);
  assert.deepEqual(hook.taken, ['{"key":"cat.jpg","owner":"OPS"}']);

  await visit(page, "Events");
  await field(page, "Object key").fill("photos/cat.jpg");
  await turning(page, () => page.keyboard.press("Enter"));
  await reloadUntil(page, "hook confirmed it");
  assert.equal(await page.locator(".entry").count(), 1);
  assert.match(
    await page.locator(".timeline").innerText(),
    /Received from\s+uploads.*Matched\s+images.*builtin:jq\s+emit.*done/s,
  );

  await visit(page, "Dead letters");
  await reloadUntil(page, "stray.jpg");
  await press(page, "Fix in the workbench");
  await sees(page.locator(".input"), "photos/stray.jpg");
  await sees(page.locator(".verdict"), "fail");
  await sees(page, "1 dead letter");
  await program.fill((await program.inputValue()).replace(" | ascii_upcase", ' // "nobody" | ascii_upcase'));
  await sees(page.locator(".output"), '"NOBODY"');
  await field(page, "Exact bytes").check();
  const promised = await page.locator(".output > pre").textContent();
  await press(page, "Save");
  await sees(page, "Revision 2 of images is saved.");

  await visit(page, "Dead letters");
  await press(page, "Replay");
  await sees(page, "No dead letters");
  await hook.got(2);
  assert.deepEqual(hook.taken.slice(1), [promised]);

  await press(page, "Sign out");
  await page.reload();
  await field(page, "Key or admin token").waitFor();
});
