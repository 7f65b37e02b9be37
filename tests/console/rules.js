// The lists of rules and modules at size, what a rule has done, why it cannot deliver, and which code it runs.
// With CONSOLE_SCREENSHOTS, it also saves pictures in that directory.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import axe from "axe-core";
import {
  ADMIN,
  api,
  apiText,
  browse,
  dialog,
  eventually,
  field,
  js,
  MODULES,
  newTenant,
  open,
  press,
  receiver,
  sees,
  step,
  turning,
  visit,
} from "./harness.js";
import { keepingModulesApart } from "./rules-modules.js";

const { CONSOLE_SCREENSHOTS: pictures } = process.env;
const LONG = "invoices-of-the-northern-region-for-the-quarterly-closing-run-x";
const PICKY = `function filter(event) {
  console.log("saw " + event.Key);
  if (event.Key.endsWith(".tmp")) throw new Error("no temporary files");
  return true;
}`;

const { token, call, source } = await newTenant("acme");
const globex = await newTenant("globex");
const hook = await receiver();
await call("PUT", "targets/hook", hook.target);
await call("PUT", "targets/off", { ...hook.target, enabled: false });
await api("PUT", "targets/bus", { ...hook.target, tenants: ["acme"] });
const post = await source("store");
const wasm = readFileSync(`${MODULES}/first.wasm`);
await call("PUT", "modules/echo", wasm);
await api("PUT", "modules/scrub", wasm);

const rule = (bucket, more) => ({ bucket, target: "hook", ...more });
const many = Array.from({ length: 300 }, (_, index) => [
  `rule-${String(index).padStart(3, "0")}`,
  rule(`bucket-${index}`, { filters: index % 2 ? [{ module: "echo" }] : [] }),
]);
await call("POST", "apply", {
  rules: {
    ...Object.fromEntries(many),
    [LONG]: rule("docs", {
      prefix: ["a", "b", "c", "d", "e", "f"].map((letter) => `${"a-very-long-folder/".repeat(4)}${letter}/`),
      exclude: "**/*.tmp",
      size: { min: "10MB" },
      metadata: { color: "red" },
      source: "store",
      filters: [{ module: "shared:scrub" }],
    }),
    picky: rule("photos", { filters: [js(PICKY)] }),
    "on-bus": rule("bus", { target: "shared:bus" }),
    "on-off": rule("off", { target: "off" }),
  },
});
await globex.call("PUT", "targets/hook", hook.target);
await globex.call("PUT", "rules/theirs", rule("docs", { filters: [{ module: "shared:scrub" }] }));
await api("PUT", "targets/bus", { ...hook.target, tenants: [] });
for (const key of ["a.tmp", "a.jpg", "b.jpg", "c.jpg"]) await post({ key });
await eventually("the rule's figures", async () => {
  const { items } = await call("GET", "rules/picky/stats");
  return items.reduce((sum, hour) => sum + hour.delivered + hour.dead_letters, 0) === 4;
});

await browse(async (page) => {
  await page.setViewportSize({ width: 1280, height: 800 });
  const row = (name) => page.locator("tbody tr").filter({ has: page.getByText(name, { exact: true }) });
  const search = (words) => field(page, "Search rules").fill(words);
  const isOneLine = (locator) =>
    locator.evaluate((element) => element.offsetHeight < 2 * Number.parseFloat(getComputedStyle(element).lineHeight));
  /** axe finds nothing, and nothing scrolls sideways. */
  const inspect = async (name) => {
    await page.evaluate(axe.source);
    const options = { preload: false, resultTypes: ["violations"], runOnly: ["wcag2a", "wcag2aa", "wcag21aa"] };
    const { violations } = await page.evaluate((given) => window.axe.run(given), options);
    const faults = violations.flatMap(({ id, nodes }) => nodes.map(({ html }) => `${id}: ${html}`));
    assert.deepEqual(faults, []);
    for (const width of [375, 1280]) {
      await page.setViewportSize({ width, height: 800 });
      const boxes = page.locator("html, dialog, .table");
      assert.ok(await boxes.evaluateAll((all) => all.every((box) => box.scrollWidth <= box.clientWidth)), name);
      if (pictures) await page.screenshot({ path: `${pictures}/${name}-${width}.png`, fullPage: name !== "modules" });
    }
  };
  await page.emulateMedia({ colorScheme: "dark", reducedMotion: "reduce" });

  await step("a row has every condition, and squeezes no other", async () => {
    await open(page, token, "/t/acme/rules");
    const text = await row(LONG).innerText();
    for (const part of ["except **/*.tmp", "at least 10 MB", "metadata color is red", "from store", "or 2 more"]) {
      assert.ok(text.includes(part), `${part} is not in ${text}`);
    }
    assert.ok(await isOneLine(row("rule-001").getByText("echo@1")));
  });

  await step("a rule shows what it has done", async () => {
    await search("picky");
    for (const figure of ["4 matched", "3 delivered", "1 filter failure", /s in filters/]) {
      await sees(row("picky"), figure);
    }
    await row("picky").getByText("4 matched").click();
    await sees(dialog(page), "no temporary files");
    await press(dialog(page), "Close");
    await turning(page, () => page.getByRole("link", { name: "picky" }).click());
    const activity = page.locator(".activity");
    await sees(activity.getByRole("group", { name: "Latest logs" }), /saw photos\//);
    await activity.getByRole("radio", { name: "30 days" }).check();
    await sees(activity, "Each bar is a day.");
    assert.match(await activity.locator(".facts").innerText(), /Matched\s+4\s+Delivered\s+3.*Filter failures\s+1/s);
    assert.equal(await activity.locator('[data-figure="matched"] rect').count(), 30);
    await page.locator(".output pre").waitFor();
    await inspect("rule-activity");
  });

  await step("a rule that cannot deliver says why", async () => {
    await visit(page, "Rules");
    await turning(page, () => page.getByRole("link", { name: "Show only those" }).click());
    await sees(row("on-off"), "target disabled");
    await sees(row("on-bus"), "target withdrawn");
    assert.equal(await row("rule-000").count(), 0);
    await search("on");
    await sees(row(LONG), "no events");
    await inspect("rules");
    await turning(page, () => page.getByRole("link", { name: "on-bus" }).click());
    await sees(page, "This rule cannot deliver.");
    await sees(page.locator(".heading"), "target withdrawn");
    await sees(page, "tried with a plain webhook");
    await field(page, "Target").selectOption("hook");
    await press(page, "Save");
    await sees(page.locator(".heading"), "live");
  });

  await step("Back returns to the same place in a sorted list", async () => {
    await visit(page, "Rules");
    await press(page, "Name");
    await press(page, "Name");
    await press(page, "Show more");
    await turning(page, () => page.getByRole("link", { name: "rule-150" }).click());
    await turning(page, () => page.goBack());
    await sees(page.locator("tbody tr").first(), "rule-299");
    await eventually("the row to be in view", async () => {
      const { y } = await row("rule-150").boundingBox();
      return y > -100 && y < 800;
    });
  });

  await step("the switch changes only `enabled`, and nothing acts on a rule that has changed", async () => {
    const filters = '[{"module":"builtin:sample","params":{"fraction":1.0}}]';
    await search("rule-200");
    // The list must not catch up by itself before the click.
    await page.route("**/rules?*", (route) => route.abort());
    await call("PUT", "rules/rule-200", Buffer.from(`{"bucket":"new","target":"hook","filters":${filters}}`));
    await page.getByRole("switch").click();
    await sees(page, "rule-200 has changed since the list showed it");
    await sees(page.locator("#toasts"), "The server cannot be reached.");
    await press(page, "Delete rule-200");
    await sees(dialog(page), "with the rule’s history and secrets");
    await page.unroute("**/rules?*");
    await turning(page, () => press(dialog(page), "Delete"));
    await sees(dialog(page), "has changed since");
    await press(dialog(page), "Cancel");
    await page.getByRole("switch").click();
    await sees(row("rule-200"), "disabled");
    assert.ok((await apiText("tenants/acme/rules/rule-200")).includes(filters));
    await press(page, "Delete rule-200");
    await press(dialog(page), "Delete");
    await sees(page, "No rule matches");
  });

  await step("a module with many rules stays readable", async () => {
    await visit(page, "Modules");
    await sees(row("echo"), "and 146 more");
    assert.ok(await isOneLine(row("echo").locator("td:first-child .cell")));
    await inspect("modules");
    await press(row("shared:scrub"), "Versions");
    await sees(dialog(page), LONG);
  });

  await step("the operator sees who uses a shared module", async () => {
    await open(page, ADMIN, "/operator/modules");
    await sees(page, "Every tenant sees these modules");
    await sees(row("scrub"), "globex/theirs");
    await sees(row("scrub"), `acme/${LONG}`);
    await press(page, "Delete scrub");
    await sees(dialog(page), "cannot be deleted while it is in use");
  });

  await keepingModulesApart(page, globex, inspect);
});
