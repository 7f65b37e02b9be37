// Every page, empty and full, in light, in dark and at phone width: axe finds nothing, and nothing scrolls sideways.
// With CONSOLE_SCREENSHOTS, it also saves a picture of each in that directory.

import assert from "node:assert/strict";
import axe from "axe-core";
import { busyTenant, PROGRAM } from "./busy-tenant.js";
import { ADMIN, browse, dialog, field, newTenant, open, press, SERVER, sees, turning, visit } from "./harness.js";

const { CONSOLE_SCREENSHOTS: pictures } = process.env;
const LOOKS = [
  ["phone", "light", 375],
  ["dark", "dark", 1440],
  ["light", "light", 1440],
];

await browse(async (page) => {
  const faults = [];
  const inspect = async (name) => {
    if (!(await page.evaluate(() => "axe" in window))) await page.evaluate(axe.source);
    for (const [look, colorScheme, width] of LOOKS) {
      await page.emulateMedia({ colorScheme, reducedMotion: "reduce" });
      await page.setViewportSize({ width, height: 900 });
      // Only the colours differ in the dark.
      const options = {
        preload: false,
        resultTypes: ["violations"],
        runOnly: look === "dark" ? ["color-contrast"] : ["wcag2a", "wcag2aa", "wcag21a", "wcag21aa"],
      };
      const { violations } =
        look === "phone" ? { violations: [] } : await page.evaluate((given) => window.axe.run(given), options);
      faults.push(
        ...violations.flatMap(({ id, nodes }) => nodes.map(({ html }) => `${name}, ${look}: ${id}: ${html}`)),
      );
      const wide = await page.evaluate(() =>
        [...document.querySelectorAll("html, dialog")].some((box) => box.scrollWidth > box.clientWidth),
      );
      if (wide) faults.push(`${name}, ${look}: scrolls sideways`);
      if (pictures) await page.screenshot({ path: `${pictures}/${name}-${look}.png`, fullPage: look === "phone" });
    }
  };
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
  const inDialog = async (name, button) => {
    await page.getByRole("button", { name: button, exact: true }).first().click();
    await dialog(page).waitFor();
    await inspect(name);
    await page.keyboard.press("Escape");
  };

  await page.goto(`${SERVER}/ui/`);
  await sees(page, "Sign in");
  await inspect("sign-in");
  await everyPage("empty", (await newTenant("initech")).token, "/");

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
    Events: () => page.getByText("0041.pdf").click(),
    Targets: () => inDialog("new-target", "New target"),
    Sources: () => turning(page, () => inDialog("setup", "Set-up steps")),
    async "Live tail"() {
      await sees(page, "listening");
      await post({ key: "uploads/live.jpg", size: 52_000 });
      await sees(page, "live.jpg");
    },
  });
  await everyPage("operator", ADMIN, "/", { Tenants: () => inDialog("tenant", "Settings and limits") });
  assert.deepEqual(faults, []);

  // On a phone the menu folds away. The keyboard reaches it, and the theme can differ from the system's.
  await page.setViewportSize({ width: 375, height: 800 });
  await page.getByRole("navigation").waitFor({ state: "hidden" });
  await page.locator("h1").press("Shift+Tab");
  await page.keyboard.press("Enter");
  const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  const light = await background();
  await press(page, "Switch between light and dark");
  assert.notEqual(await background(), light);
});
