// Every page, empty and full, in light, in dark and at phone width: axe finds nothing, nothing scrolls sideways,
// and no text is squeezed into a narrow column.
// With CONSOLE_SCREENSHOTS, it also saves a picture of each in that directory.

import assert from "node:assert/strict";
import { busyTenant, longName, PROGRAM } from "./busy-tenant.js";
import {
  ADMIN,
  api,
  browse,
  dialog,
  field,
  newTenant,
  open,
  press,
  SERVER,
  sees,
  submit,
  turning,
  visit,
} from "./harness.js";
import { inspector } from "./looks.js";
import { card, comesToShow } from "./watching.js";

await browse(async (page) => {
  const { inspect, faults } = inspector(page);
  const everyPage = async (prefix, token, to, then = {}) => {
    await open(page, token, to);
    const names = await page.getByRole("navigation").getByRole("link").allTextContents();
    for (const name of names.reverse()) {
      await visit(page, name);
      assert.equal(await page.getByText("This page cannot be shown").count(), 0, name);
      if (name === "Workbench") await page.locator(".output pre").waitFor();
      await then[name]?.();
      await inspect(`${prefix}-${name.toLowerCase().replaceAll(" ", "-")}`);
    }
  };
  const inDialog = async (name, button, { scope = page, prepare } = {}) => {
    await scope.getByRole("button", { name: button, exact: true }).first().click();
    await dialog(page).waitFor();
    await prepare?.();
    await inspect(name);
    await dialog(page)
      .getByRole("button", { name: /^(Cancel|Close)$/ })
      .click();
    await dialog(page).waitFor({ state: "hidden" });
  };

  await page.goto(`${SERVER}/ui/`);
  await sees(page, "Sign in");
  await inspect("sign-in");
  await everyPage("empty", (await newTenant(longName("tenant"))).token, "/");

  const { token, post } = await busyTenant();
  await open(page, token, "/t/acme/workbench/thumbnails");
  await field(page, "Suffix").pressSequentially(".webp\n");
  await field(page, "jq program").fill(
    PROGRAM.replace("bytes: .size", "type: .contentType,\n    kib: (.size / 1024 | round)"),
  );
  await field(page, "jq program").blur();
  await sees(page.locator(".output .added"), "kib");
  await inspect("workbench");
  await inDialog("history", "History");
  page.on("dialog", (question) => question.accept());

  await everyPage("busy", token, "/", {
    async Events() {
      const prepare = () => submit(page, { Bucket: longName("bucket"), "Key starts with": "prefix" }, "Count");
      await inDialog("erase", "Erase objects", { prepare });
      await page.getByText("0041.pdf").click();
      await page.getByText(".mp4").first().click();
    },
    async Targets() {
      await inDialog("new-target", "New target", { prepare: () => press(dialog(page), "Add header") });
      const prepare = () => press(dialog(page), "Replace URL");
      await inDialog("secrets", "Edit", { scope: card(page, longName("target")), prepare });
    },
    "Dead letters": () => inDialog("replay-all", "Replay all"),
    async Alerts() {
      await inDialog("new-alert", "New alert");
      await comesToShow(page, page, /firing$/);
    },
    Modules: () => inDialog("versions", "Versions"),
    Keys: () => inDialog("new-key", "New key"),
    Sources: () => turning(page, () => inDialog("setup", "Set-up steps")),
    async "Live tail"() {
      await sees(page, "listening");
      await post({ key: "uploads/live.jpg", size: 52_000 });
      await sees(page, "live.jpg");
    },
  });
  await open(page, token, `/t/acme/workbench/${longName("failing")}`);
  await sees(page, "no owner");
  await inspect("failing-rule");
  await everyPage("operator", ADMIN, "/", {
    Tenants: () => inDialog("tenant", "Settings and limits"),
    Claims: () => inDialog("new-claim", "New claim"),
  });
  await open(page, (await api("POST", "tenants/globex/keys", { role: "read" })).token, "/");
  await sees(page, "suspended");
  await inspect("suspended");
  await open(page, ADMIN, "/");
  assert.deepEqual(faults, []);

  // On a phone the menu folds away. The keyboard reaches it, and the theme can differ from the system's.
  await page.setViewportSize({ width: 375, height: 800 });
  await page.getByRole("navigation").waitFor({ state: "hidden" });
  await page.getByRole("button", { name: "Menu", exact: true }).waitFor();
  await page.locator("h1").press("Shift+Tab");
  await page.keyboard.press("Enter");
  const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  const light = await background();
  await press(page, "Switch between light and dark");
  assert.notEqual(await background(), light);
});
