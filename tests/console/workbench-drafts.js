// The workbench loses no work and changes nothing unasked: kept drafts, conflicts, exact params and secrets.

import assert from "node:assert/strict";
import {
  api,
  apiText,
  browse,
  chooseFile,
  dialog,
  field,
  js,
  newTenant,
  open,
  press,
  receiver,
  scriptFile,
  sees,
  step,
  submit,
  turning,
  visit,
} from "./harness.js";

const { token, call } = await newTenant("acme");
const { target } = await receiver();
await call("PUT", "targets/hook", target);
const script = (first, last) => `const a = ${first};\nconst b = 2;\nconst c = ${last};\nfilter = () => [a, b, c];`;
const put = (name, settings) => call("PUT", `rules/${name}`, { bucket: "photos", target: "hook", ...settings });
const get = (name) => call("GET", `rules/${name}`);
const keyFor = (role) => call("POST", "keys", { role, name: role });

await browse(async (page) => {
  const editor = field(page, "JavaScript");
  const output = page.locator(".output");
  const edit = (name, key = token) => open(page, key, `/t/acme/workbench${name && `/${name}`}`);
  const signIn = (key) => turning(page, () => field(page, "Key or admin token").pressSequentially(`${key}\n`));
  const saved = (name, revision) => sees(page, `Revision ${revision} of ${name} is saved.`);
  const stored = () => page.evaluate(() => JSON.stringify([{ ...sessionStorage }, { ...localStorage }]));
  const questions = [];
  let answer = true;
  page.on("dialog", (question) => {
    questions.push(question.type());
    return answer ? question.accept() : question.dismiss();
  });

  await step("a draft outlasts a reload, another page, a sign-out and a key that stops working", async () => {
    await put("kept", { filters: [js(script(1, 3))] });
    const doomed = await keyFor("write");
    await edit("kept", doomed.token);
    assert.ok(await field(page, "Rule name").isHidden());
    await editor.fill(script("'mine'", 3));
    await page.reload();
    await sees(page, "These are your unsaved edits");
    assert.deepEqual(questions.splice(0), ["beforeunload"]);
    await visit(page, "Rules");
    await sees(page.getByRole("row", { name: "kept" }), "unsaved draft");
    await press(page, "Sign out");
    await signIn(doomed.token);
    await edit("kept", doomed.token);
    await sees(output, "mine");

    const revoke = (route) => call("DELETE", `keys/${doomed.id}`).then(() => route.continue());
    await page.route("**/dry-run", revoke, { times: 1 });
    await editor.fill(script("'last keystroke'", 3));
    await signIn(token);
    await sees(output, "last keystroke");
    await press(page, "Save");
    await saved("kept", 2);
    assert.doesNotMatch(await stored(), /last keystroke/);
  });

  await step("keys that cannot save keep their drafts too, and no other tenant sees them", async () => {
    await edit("kept", (await keyFor("read")).token);
    await editor.fill(script("'of a reader'", 3));
    await page.reload();
    await sees(output, "of a reader");
    await press(page, "Discard them");
    await sees(output, "last keystroke");

    const other = await newTenant("initech");
    const tester = await other.call("POST", "keys", { role: "test", name: "tester" });
    await open(page, tester.token, "/");
    await chooseFile(page, page, ".wasm or .js", scriptFile("own.js", "export default () => 'of a tester'"));
    await sees(output, "of a tester");
    await field(page, "Key").fill("typed.jpg");
    await page.reload();
    await sees(output, "of a tester");
    await sees(page.locator(".input"), "typed.jpg");
    await edit("");
    await sees(page, "Without a filter");
    await api("DELETE", "tenants/initech");
    await open(page, (await newTenant("initech")).token, "/t/initech/workbench");
    await sees(page, "Without a filter");
  });

  await step("a file that the tab cannot keep is asked for again", async () => {
    await page.evaluate(() => {
      const { setItem } = Storage.prototype;
      Storage.prototype.setItem = function (key, value) {
        if (key.endsWith("/files")) throw new DOMException("full", "QuotaExceededError");
        setItem.call(this, key, value);
      };
    });
    const file = scriptFile("big.js", "export default () => 'of a big file'");
    await chooseFile(page, page, ".wasm or .js", file);
    await sees(output, "of a big file");
    await page.reload();
    await sees(page.locator(".verdict"), "was too large to keep with the draft");
    await chooseFile(page, page, "Replace file", file);
    await sees(output, "of a big file");
  });

  await step("secrets are changed one at a time, and a typed one is never stored", async () => {
    const echo = { ...js("filter = (_, params) => params.secrets"), secrets: { api: "first", db: "second" } };
    const redact = {
      module: "builtin:redact",
      params: { hash: ["s3.object.key"], secret: "a-saved-pepper-of-some-length" },
    };
    await put("hush", { filters: [redact, echo] });
    await edit("hush");
    const secret = (name) => page.locator(".secrets li").filter({ hasText: name });
    const type = async (name, value) => {
      await press(page, `Change the secret ${name}`);
      await page.keyboard.type(value);
    };
    await sees(secret("api"), "stored");
    await type("db", "typed-value");
    await press(page, "Save");
    await sees(page, "is typed but not set");
    await press(page, "Set");
    await sees(output, "typed-value");
    assert.doesNotMatch(await stored(), /typed-value|pepper/);

    // Only what cannot be kept makes the console ask. Saying no leaves Back as it was.
    await page.reload();
    await sees(secret("db"), "type it again");
    await press(page, "Save");
    await sees(page, "Type the secret db of filter 2 again");
    await visit(page, "Rules");
    await turning(page, () => page.getByRole("link", { name: "hush" }).click());
    await type("db", "third\n");
    questions.length = 0;
    answer = false;
    await Promise.all([page.waitForEvent("dialog"), press(page, "Sign out")]);
    await Promise.all([page.waitForEvent("dialog"), page.evaluate(() => history.back())]);
    await page.waitForURL(/workbench\/hush$/);
    answer = true;
    await press(page, "Save");
    await saved("hush", 2);
    await sees(output, '"api": "first"');
    await sees(output, '"db": "third"');
    assert.deepEqual((await get("hush")).filters[0].params, redact.params);

    const params = field(page, "Params").first();
    await params.fill('{"hash": ["s3.object.key"], "secret": "a-typed-pepper-of-some-length"');
    assert.doesNotMatch(await stored(), /pepper/);
    await params.fill('{"hash": ["s3.object.key"], "secret": "a-typed-pepper-of-some-length"}');
    assert.doesNotMatch(await stored(), /pepper/);
    await page.reload();
    assert.match(await params.inputValue(), /"secret": TYPE_IT_AGAIN/);
    await press(page, "Discard them");
    await page.goBack();
    await page.waitForURL(/rules$/);
  });

  await step("untouched params and conditions go back byte for byte", async () => {
    const odd = '"ratio":1.0,"o":{"b":1,"10":2,"2":3},"id":9007199254740993';
    const filters = `[{"module":"builtin:sample","params":{"fraction":1.0}},{"module":"builtin:js","params":{"9":0,"script":"filter = () => 1",${odd}}}]`;
    const rule = `{"bucket":"photos","target":"hook","metadata":{"a":[]},"size":{"max":9007199254740993},"filters":${filters}}`;
    await call("PUT", "rules/exact", Buffer.from(rule));
    await edit("exact");
    await sees(page.locator(".outcome"), "deliver");
    await press(page, "Save");
    await sees(page, "Nothing has changed, so exact stays at revision 1.");
    await editor.fill("filter = () => 2");
    await page.locator('[data-condition="metadata"] input').fill("b=c");
    await page.reload();
    await press(page, "Save");
    await saved("exact", 2);
    const text = await apiText("tenants/acme/rules/exact");
    for (const part of [filters.replace("=> 1", "=> 2"), '{"a":[],"b":["c"]}', '{"max":9007199254740993}']) {
      assert.ok(text.includes(part), `${part} is not in ${text}`);
    }
  });

  await step("a conflict can be merged", async () => {
    await put("shared", { suffix: [".jpg"], filters: [js(script(1, 3))] });
    await edit("shared");
    await editor.fill(script("'ours'", 3));
    await field(page, "Suffix").fill(".png");
    await field(page, "Bucket").first().fill("p*");
    await put("shared", { bucket: "ph*", suffix: [".jpg", ".gif"], on_error: "drop", filters: [js(script(1, 4))] });
    await press(page, "History");
    await sees(dialog(page).getByRole("region", { name: "Revision 2" }), "live");
    await sees(dialog(page).getByRole("region", { name: "Revision 1" }), "the one that you opened");
    await press(dialog(page), "Close");
    await press(page, "Save");
    await sees(dialog(page).getByRole("region", { name: "Their changes" }), "const c = 4;");
    await sees(dialog(page), "You both changed bucket.");
    await press(dialog(page), "Merge");
    await press(page, "Save");
    await saved("shared", 3);
    const { bucket, suffix, on_error, filters } = await get("shared");
    assert.deepEqual([bucket, suffix, on_error], ["p*", [".jpg", ".gif", ".png"], "drop"]);
    assert.deepEqual(filters, [js(script("'ours'", 4))]);
  });

  await step("a kept draft meets a newer revision, and can give way or overwrite", async () => {
    await field(page, "Bucket").first().fill("ours");
    await put("shared", { bucket: "theirs" });
    await page.reload();
    await press(page, "Resolve…");
    await press(dialog(page), "Take theirs");
    assert.equal(await field(page, "Bucket").first().inputValue(), "theirs");
    await press(page, "Undo");
    await press(page, "Save");
    await press(dialog(page), "Overwrite");
    await saved("shared", 5);
    assert.equal((await get("shared")).bucket, "ours");
  });

  await step("a deleted rule can be made again, or saved under another name", async () => {
    await call("DELETE", "rules/shared");
    await press(page, "Save");
    await sees(dialog(page), "Someone has deleted shared");
    await press(dialog(page), "Make it again");
    await saved("shared", 1);
    await press(page, "Save as…");
    await submit(page, { Name: "summer-copy" }, "Save");
    await saved("summer-copy", 1);
    assert.deepEqual((await get("summer-copy")).filters, (await get("shared")).filters);
    await edit("never-made");
    await sees(page, "There is no rule named never-made.");
  });

  await step("a save whose answer is lost is no conflict, but another's rule of that name is", async () => {
    await field(page, "Rule name").fill("kept");
    await press(page, "Save");
    await sees(dialog(page), "There is another rule named kept already.");
    await press(dialog(page), "Close");
    await field(page, "Rule name").fill("lost");
    await page.route("**/rules/lost", (route) => route.fetch().then(() => route.abort()), { times: 1 });
    await press(page, "Save");
    await sees(page, "The server cannot be reached.");
    await field(page, "Bucket").first().fill("edited-since");
    await press(page, "Save");
    await saved("lost", 2);
  });
});
