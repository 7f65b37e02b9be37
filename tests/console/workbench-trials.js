// A part of workbench.js: what the workbench makes of many events, of failures, and of slips in typing.

import assert from "node:assert/strict";
import { api, dialog, eventually, field, jq, js, newTenant, open, press, receiver, sees, step } from "./harness.js";

const SCRIPT = `function filter(event) {
  const object = event.Records[0].s3.object;
  return object.size > 30 && { owner: object.userMetadata["X-Amz-Meta-Owner"] };
}`;
const FOLDER = `photos/été 2026/${"a-long-folder/".repeat(8)}`;

/** Whether a part of the list of events is within its box. */
const isInView = (locator) =>
  locator.evaluate((element) => {
    const part = element.getBoundingClientRect();
    const list = element.closest(".picks").getBoundingClientRect();
    return part.top >= list.top - 1 && part.bottom <= list.bottom + 1;
  });

export async function tryingOnManyEvents(page) {
  const { token, call } = await newTenant("globex");
  await call("PUT", "targets/hook", (await receiver()).target);
  const store = await call("PUT", "sources/store", { kind: "native" });
  const events = Array.from({ length: 202 }, (_, index) => ({
    event: "put",
    bucket: "photos",
    key: `${FOLDER}p${index}.jpg`,
    size: index,
    metadata: index === 44 || index === 79 ? {} : { owner: "ops" },
  }));
  await api("POST", "ingest", events, store.token);
  await call("PUT", "rules/owners", { bucket: "photos", filters: [js("filter = () => true")], target: "hook" });
  await call("PUT", "rules/one", { bucket: "photos", suffix: "/p190.jpg", filters: [jq(".Key")], target: "hook" });

  const comparison = page.locator(".comparison");
  const outcome = page.locator(".outcome");
  const rows = page.locator(".picks label");
  const chosen = page.locator(".picks label:has(:checked)");
  const condition = (name) => page.locator(`[data-condition="${name}"]`);
  const blames = (...lines) =>
    eventually(`a mark on ${lines}`, async () => `${await page.locator(".blamed").allTextContents()}` === `${lines}`);

  await step("failing events are counted apart, and can be jumped to", async () => {
    await open(page, token, "/t/globex/workbench/owners");
    await field(page, "Number of events").selectOption("1000");
    await field(page, "JavaScript").fill(SCRIPT);
    await sees(comparison, "2 failing");
    await sees(comparison, "31 no longer delivered");
    await sees(page, "This filter fails on 2 of 202 events.");
    await press(comparison, "31 no longer delivered");
    assert.equal(await rows.count(), 31);
    await press(comparison, "2 failing");
    assert.equal(await rows.count(), 2);
    await sees(page.locator(".verdict"), "TypeError");
    await blames(SCRIPT.split("\n")[2]);
    await press(page, "Next failure");
    await sees(chosen, "p44.jpg");
    await press(comparison, "Show all");
    assert.equal(await rows.count(), 202);
    assert.ok(await isInView(chosen));

    await field(page, "If a filter fails").selectOption("keep");
    await sees(chosen, "deliver");
    await sees(chosen, "failing");
    await sees(comparison, "2 failing");
  });

  await step("a long key shows its end", async () => {
    assert.equal(await chosen.getAttribute("title"), `photos/${FOLDER}p44.jpg`);
    const overhang = await chosen
      .locator(".object")
      .evaluate((key) => key.getBoundingClientRect().right - key.parentElement.getBoundingClientRect().right);
    assert.ok(overhang < 1, `the key's end is cut by ${overhang} px`);
  });

  await step("the line of the script is marked, not one that the message names", async () => {
    await field(page, "JavaScript").fill('function filter() {\n  const a = 1;\n  return JSON.parse("{x");\n}');
    await blames('  return JSON.parse("{x");');
    await field(page, "JavaScript").fill('function filter(e) {\n  if (!e) throw "no";\n  throw "oops";\n}');
    await blames('  throw "oops";');
  });

  await step("the chosen event is scrolled into view", async () => {
    await open(page, token, "/t/globex/workbench/one");
    await sees(chosen, "p190.jpg");
    assert.ok(await isInView(chosen));
    const unmatched = rows.first().getByText("no match");
    assert.equal(await unmatched.evaluate((badge) => getComputedStyle(badge, "::before").width), "6px");
  });

  await step("the stage in which jq fails is marked", async () => {
    const stages = [
      "def size: .s3 | .object.size;",
      '.Records[0] as $record | "a | \\($record | size) end" # | if',
      '| if . == "" then 1 | 2 else . end',
      "| tonumber",
      "| {size: .}",
    ];
    await field(page, "jq program").fill(stages.join("\n"));
    await blames("| tonumber");
    await field(page, "jq program").fill(".Key");
  });

  await step("a size has units, and other text is refused", async () => {
    await press(page, "Add Size");
    await field(page, "Size, at most").pressSequentially("10 parsecs");
    await sees(condition("size"), "“10 parsecs” is not a size");
    await press(page, "Save");
    await sees(page.locator("#toasts"), "is not a size");
    await field(page, "Size, at most").fill("10MB");
    await field(page, "Size, at least").fill("5 megabytes");
    await field(page, "Events").fill("created");
    await page.keyboard.press("Enter");
    await page.keyboard.type("removed");
    await press(page, "Save");
    await sees(page, "Revision 2 of one is saved.");
    assert.deepEqual((await call("GET", "rules/one")).size, { min: 5_000_000, max: 10_000_000 });
    await field(page, "Size, at least").fill("");
  });

  await step("a slip is pointed out before it is saved, and a held Backspace spares the list", async () => {
    await field(page, "Suffix").fill(".jpg, .png");
    await sees(condition("suffix"), "is one suffix; did you mean the list");
    for (let repeats = 0; repeats < 30; repeats += 1) await page.keyboard.down("Backspace");
    await page.keyboard.up("Backspace");
    await sees(condition("suffix"), "/p190.jpg");
  });

  await step("a disabled rule can be tried", async () => {
    await field(page, "Enabled").uncheck();
    await sees(page, "It is tried as if it were enabled.");
    await sees(outcome, "deliver");
    await sees(page.locator(".output"), "p190.jpg");
    await field(page, "Enabled").check();
  });

  await step("a dry run is tried again after the network was down", async () => {
    await page.route("**/dry-run", (route) => route.abort());
    await field(page, "jq program").fill('"again"');
    await sees(outcome, "cannot run");
    await page.unroute("**/dry-run");
    await sees(page.locator(".output"), "again");
  });

  await step("typed params outlast other edits, and a removed filter can be brought back", async () => {
    await press(page, "Remove this filter");
    await press(page, "Add redact");
    const typed = '{"remove": ["source"],\n}';
    await field(page, "Params").fill(typed);
    await press(page, "Add sample");
    await sees(outcome, "The params are not valid");
    assert.equal(await field(page, "Params").first().inputValue(), typed);
    await blames("}");
    await press(page, "Undo");
    assert.equal(await field(page, "jq program").inputValue(), '"again"');
    await page.getByRole("button", { name: "Remove this filter" }).nth(1).click();
    await page.getByRole("button", { name: "Remove this filter" }).nth(1).click();
  });

  await step("Ctrl+S in a dialog saves nothing behind it", async () => {
    await field(page, "Bucket").fill("half-typed");
    await press(page, "New target");
    await field(dialog(page), "Name").press("Control+s");
    await press(dialog(page), "Cancel");
    await field(page, "Bucket").fill("whole");
    await page.keyboard.press("Control+s");
    await sees(page, "Revision 3 of one is saved.");
    const { bucket, revision } = await call("GET", "rules/one");
    assert.deepEqual([bucket, revision], ["whole", 3]);
  });
}
