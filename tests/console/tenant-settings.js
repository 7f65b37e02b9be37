// A tenant's settings and limits, and what its users see when it is suspended or deleted.

import assert from "node:assert/strict";
import {
  ADMIN,
  api,
  apiText,
  browse,
  dialog,
  field,
  jq,
  newTenant,
  open,
  press,
  sees,
  step,
  submit,
  turning,
  visit,
} from "./harness.js";

const REDACT = { module: "builtin:redact", params: { remove: "requestParameters" } };
const globex = () => api("GET", "tenants/globex");
const patch = (name, body) => api("PATCH", `tenants/${name}`, body);

await api("PUT", "tenants/globex", { limits: { keys: 9, stored_bytes: null }, filters: [REDACT] });

await browse(async (page) => {
  const row = page.getByRole("group", { name: "globex" });
  const edit = () => press(row, "Settings and limits");
  const save = (values, verb = "Save tenant") => turning(page, () => submit(page, values, verb));
  const refused = async (values, words) => {
    for (const [label, text] of Object.entries(values)) await field(dialog(page), label).fill(text);
    await press(dialog(page), "Save tenant");
    await sees(dialog(page).getByRole("alert"), words);
  };
  await page.setViewportSize({ width: 1280, height: 800 });
  await page.clock.install();
  await open(page, ADMIN, "/operator/tenants");

  await step("amounts are read in full or refused, and read back as they are written", async () => {
    const read = (cases) =>
      page.evaluate(async (given) => {
        const { readAmount, writeAmount } = await import("./ui/units.js");
        return given.map(([unit, text]) => {
          try {
            const value = readAmount(unit, text);
            return [unit, text, readAmount(unit, writeAmount(unit, value)) === value ? value : "written wrongly"];
          } catch {
            return [unit, text, null];
          }
        });
      }, cases);
    const table = {
      size: { "10MB": 1e7, "5 megabytes": 5e6, "1.1 kb": 1100, "1,025": 1025, "2Gi": 2 ** 31, 0: 0 },
      duration: { "1h30m": 5400, "47 h": 169_200, "1.5 days": 129_600, "250 ms": 0.25, 90: 90 },
      count: { "20 million": 2e7, "1,000": 1000, "1_000": 1000 },
    };
    const cases = Object.entries(table).flatMap(([unit, pairs]) =>
      Object.entries(pairs).map((pair) => [unit, ...pair]),
    );
    for (const text of ["1.5", "1,5 GB", "-1", "2 GiB more", "GB", ".", "7 days", "1e3", "99999 TiB"]) {
      cases.push(["size", text, null]);
    }
    for (const text of ["1 h 30", "2 months", "2 GiB"]) cases.push(["duration", text, null]);
    for (const text of ["1.5", "5 0", "0x10"]) cases.push(["count", text, null]);
    assert.deepEqual(await read(cases), cases);
  });

  await step("a limit keeps its unit, and the other settings stay", async () => {
    await edit();
    await refused({ backlog_bytes: "2 days" }, "backlog_bytes: “2 days” is not a size");
    assert.equal(await field(page, "backlog_bytes").inputValue(), "2 days");
    await save({ backlog_bytes: "2 GiB", journal_seconds: "47 h", compile_seconds: "90", match_cost: "none" });
    const { limits, filters } = await globex();
    const changed = { backlog_bytes: 2 ** 31, journal_seconds: 169_200, compile_seconds: 90, match_cost: null };
    assert.deepEqual(limits, { keys: 9, stored_bytes: null, ...changed });
    assert.deepEqual(filters[0].params, REDACT.params);
    await sees(row, "journal_seconds 1 day 23 h");
    await sees(row, "compile_seconds 1 min 30 s");
  });

  await step("the wheel scrolls the dialog, and neither it nor an arrow changes a limit", async () => {
    await edit();
    await field(page, "listeners").press("ArrowUp");
    await field(page, "rules").click();
    await page.keyboard.type("50");
    const scrolled = await dialog(page).evaluate((box) => box.scrollTop);
    await page.mouse.wheel(0, -400);
    await page.waitForFunction((before) => document.querySelector("dialog").scrollTop < before, scrolled);
    await save({ keys: "" });
    const { rules, listeners, keys } = (await globex()).limits;
    assert.deepEqual([rules, listeners, keys], [50, undefined, undefined]);
  });

  await step("a clash names the other change, and both changes can be kept", async () => {
    await edit();
    await dialog(page).waitFor();
    await patch("globex", { limits: { targets: 3 } });
    await refused({ rules: "60" }, "someone else has changed targets to 3");
    await save({}, "Save my changes on top");
    const { rules, targets } = (await globex()).limits;
    assert.deepEqual([rules, targets], [60, 3]);
  });

  await step("a filter that fails on a sample is saved only after a warning, and to the byte", async () => {
    const FILTERS = "Your filters on all its events";
    await edit();
    const text = `[{"module":"builtin:sample","params":{"fraction":1.0}},${JSON.stringify(jq("."))}]`;
    await refused({ [FILTERS]: text }, "Save anyway");
    assert.equal((await globex()).filters.length, 1);
    await save({}, "Save anyway");
    assert.match(await apiText("tenants/globex"), /"fraction":1\.0/);
    await edit();
    assert.match(await field(page, FILTERS).inputValue(), /"fraction": 1\.0/);
    await save({ [FILTERS]: JSON.stringify([REDACT]) });
  });

  await step("suspending and resuming change nothing else, and the tenant's pages say so", async () => {
    const before = await globex();
    await press(row, "Suspend");
    await save({}, "Suspend");
    assert.deepEqual(await globex(), { ...before, suspended: true });
    await turning(page, () => row.getByRole("link", { name: "globex" }).click());
    await visit(page, "Targets");
    await sees(page, "The tenant globex is suspended.");
    await press(page, "Resume the tenant");
    await save({}, "Resume");
    assert.equal(await page.getByText("is suspended").count(), 0);
    assert.deepEqual(await globex(), before);
  });

  await step("a phone shows which tenant is open, and default cannot be deleted", async () => {
    await page.setViewportSize({ width: 375, height: 800 });
    await sees(page.getByRole("banner"), "globex");
    await press(page, "Menu");
    await page.getByRole("navigation").waitFor();
    await page.setViewportSize({ width: 1280, height: 800 });
    await open(page, ADMIN, "/operator/tenants");
    await page.getByRole("button", { name: "Delete globex" }).waitFor();
    assert.equal(await page.getByRole("button", { name: "Delete default" }).count(), 0);
  });

  const acme = await newTenant("acme");
  const post = await acme.source("app");
  /** Skips one pause of the console. Skipping more would make a slow call time out. */
  const inTime = async (words) => {
    await page.clock.fastForward(3000);
    await sees(page, words);
  };

  await step("a suspended tenant stays signed in, and its live tail comes back by itself", async () => {
    await open(page, acme.token, "/t/acme/live");
    await sees(page, /^listening$/);
    await patch("acme", { suspended: true });
    await inTime(/the tenant is suspended/i);
    await page.reload();
    await sees(page, "You are still signed in.");
    await patch("acme", { suspended: false });
    await inTime(/^listening$/);
    await patch("acme", { suspended: true });
    await inTime("You are still signed in.");
    await patch("acme", { suspended: false });
    await inTime(/^listening$/);
    await post({ key: "after-the-suspension" });
    await sees(page, "after-the-suspension");
  });

  await step("a deleted tenant is told so, without advice about the admin token", async () => {
    await visit(page, "Audit log");
    await api("DELETE", "tenants/acme");
    await page.reload();
    await sees(page, "Either your key or the tenant acme has been deleted.");
    assert.equal(await page.getByText("admin-token").count(), 0);
  });
});
