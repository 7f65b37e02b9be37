// The workbench: conditions, comparisons, errors, modules and revisions.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import {
  browse,
  chooseFile,
  dialog,
  field,
  jq,
  MODULES,
  newTenant,
  open,
  press,
  receiver,
  scriptFile,
  sees,
} from "./harness.js";
import { tryingOnManyEvents } from "./workbench-trials.js";

const { token, call, source } = await newTenant("acme");
const hook = await receiver();
await call("PUT", "targets/hook", hook.target);
await call("PUT", "rules/images", { bucket: "photos", suffix: ".jpg", filters: [jq("{key: .Key}")], target: "hook" });
const post = await source("store");
for (const key of ["a.jpg", "b.png", "c.jpg"]) await post({ key, size: 5000 });
await hook.got(2);

await browse(async (page) => {
  const condition = (name, met) => page.locator(`[data-condition="${name}"][data-met="${met}"]`);
  const output = page.locator(".output");
  const comparison = page.locator(".comparison");
  const verdict = page.locator(".verdict");
  const saves = async (revision) => {
    await press(page, "Save");
    await sees(page, `Revision ${revision} of images is saved.`);
  };
  await open(page, token, "/t/acme/workbench/images");
  await sees(comparison, "Saving changes nothing for 3 events.");
  await sees(output, "photos/c.jpg");
  await condition("suffix", true).waitFor();
  await sees(verdict, /[\d,]+ fuel/);

  // The arrow keys go through the events.
  await page.locator(".picks :checked").press("ArrowDown");
  await sees(condition("suffix", false), '"b.png" ends with none of');
  await condition("bucket", true).waitFor();
  await field(page, "Suffix").pressSequentially(".png");
  await condition("suffix", true).waitFor();
  await sees(comparison, "1 newly delivered");
  await press(page, "Add Exclude");
  await page.keyboard.type("{a,z}.*\n");
  await sees(comparison, "1 no longer delivered");

  await field(page, "jq program").fill(".\n| {key: ]");
  await sees(verdict, "line 2");
  assert.equal(await page.locator(".blamed").textContent(), "| {key: ]");
  await page.locator("[inert] .picks").waitFor();
  await field(page, "jq program").fill('("seen" | debug) as $_ | {name: .Key}');
  await sees(comparison, "1 different bytes");
  await sees(verdict.getByRole("group", { name: "Logs" }), "seen");
  await page.getByRole("radio", { name: "c.jpg" }).check();
  await sees(output.locator(".removed"), '"key": "photos/c.jpg"');
  await sees(output.locator(".added"), '"name": "photos/c.jpg"');
  assert.equal((await call("GET", "rules/images")).revision, 1);
  assert.equal(hook.taken.length, 2);

  await saves(2);
  const { suffix, exclude } = await call("GET", "rules/images");
  assert.deepEqual([suffix, exclude], [[".jpg", ".png"], ["{a,z}.*"]]);

  await press(page, "Remove this filter");
  await press(page, "Add JavaScript");
  await sees(output, '"size": 5000');

  const drop = async (bytes) => {
    const dataTransfer = await page.evaluateHandle(
      (content) => {
        const transfer = new DataTransfer();
        transfer.items.add(new File([new Uint8Array(content)], "My_Thumbs.wasm"));
        return transfer;
      },
      [...bytes],
    );
    await page.getByRole("heading", { name: "Filter", exact: true }).dispatchEvent("drop", { dataTransfer });
  };
  await press(page, "Remove this filter");
  await drop(Buffer.from("no module"));
  await sees(verdict, "SyntaxError");
  await sees(page, "modules.my-thumbs: this is a script and not WebAssembly");
  await chooseFile(page, page, "Replace file", `${MODULES}/first.wasm`);
  await sees(output, "first build");
  await sees(verdict, "the first build ran");
  assert.deepEqual((await call("GET", "modules")).items, []);
  await saves(3);
  await drop(readFileSync(`${MODULES}/second.wasm`));
  await press(dialog(page), "Add");
  await sees(output.locator(".added"), "second build");
  await saves(4);
  assert.deepEqual((await call("GET", "rules/images")).filters, [{ module: "my-thumbs@2", params: {} }]);

  await press(page, "History");
  const first = dialog(page).getByRole("region", { name: "Revision 1" });
  await sees(first.locator(".added"), "{key: .Key}");
  await press(first, "Roll back");
  await sees(page, "Revision 5 of images is saved.");
  assert.equal(await field(page, "jq program").inputValue(), "{key: .Key}");
  await post({ key: "a.jpg" });
  await hook.got(3);
  assert.equal(hook.taken[2], '{"key":"photos/a.jpg"}');

  await press(page, "Remove this filter");
  const script = "export default (_, params) => ({ body: 'key ' + params.secrets?.api, route: 'a.b' })";
  await chooseFile(page, page, ".wasm or .js", scriptFile("Notify.js", script));
  await sees(page, "uploaded on save");
  await field(page, "Params").fill('{"mode": "message"}');
  await page.getByText("Secrets", { exact: true }).click();
  await page.getByLabel("Secret’s name").fill("api");
  await page.getByLabel("Secret’s value").fill("hunter2");
  await press(page, "Set");
  await sees(output, "key hunter2");
  await sees(output, "text/plain");
  await saves(6);
  const [saved] = (await call("GET", "rules/images")).filters;
  assert.deepEqual(saved, { module: "notify@1", params: { mode: "message" }, secrets: ["api"] });
  await press(page, "Remove the secret api");
  await sees(output, "key undefined");
  await saves(7);

  await press(page, "Add module");
  await press(dialog(page), "Add");
  await sees(page.locator(".outcome"), "only a rule's last filter may `emit`");

  await tryingOnManyEvents(page);
});
