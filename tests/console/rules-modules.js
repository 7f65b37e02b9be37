// A part of rules.js: a rule runs the code that the console says it does.

import assert from "node:assert/strict";
import { chooseFile, dialog, field, js, open, press, scriptFile, sees, step, submit, visit } from "./harness.js";

/** `filter build` gives every project's output the same name. */
const build = (project) => scriptFile("filter.js", `export default () => (console.log("${project} ran"), true)`);

export async function keepingModulesApart(page, { token, call }, inspect) {
  const put = (name, ...filters) => call("PUT", `rules/${name}`, { bucket: "*", target: "hook", filters });
  const pinned = async (name) => (await call("GET", `rules/${name}`)).filters.map(({ module }) => module);
  const modules = async () => (await call("GET", "modules")).items.map(({ name, version }) => `${name}@${version}`);
  const saves = async (revision) => {
    await press(page, "Save");
    await sees(page, `Revision ${revision} of picked is saved.`);
  };
  const revision = (number) => dialog(page).getByRole("region", { name: `Revision ${number}` });

  await step("two projects' files become two modules", async () => {
    await put("picked");
    await open(page, token, "/t/globex/workbench/picked");
    await chooseFile(page, page, ".wasm or .js", build("A"));
    await submit(page, { Name: "pick" }, "Add");
    await chooseFile(page, page, ".wasm or .js", build("B"));
    await field(dialog(page), "Name").fill("pick");
    await press(dialog(page), "Add");
    await sees(dialog(page), "There is a module of that name already.");
    await submit(page, { Name: "other" }, "Add");
    await sees(page, "A ran");
    await sees(page, "B ran");
    await saves(2);
    assert.deepEqual(await pinned("picked"), ["pick@1", "other@1"]);
  });

  await step("a rule that is refused uploads no module", async () => {
    await put("stays-old", { module: "pick@1" });
    await chooseFile(page, page.locator(".filter").first(), "Replace file", build("A2"));
    await sees(page, "A2 ran");
    await field(page, "Bucket").first().fill("");
    await press(page, "Save");
    await sees(page.locator("#toasts"), "bucket");
    await field(page, "Bucket").first().fill("*");
    await put("picked", { module: "pick@1" });
    await press(page, "Save");
    await sees(dialog(page), "Someone has saved revision 3");
    assert.deepEqual(await modules(), ["other@1", "pick@1"]);
    await inspect("conflict");
    await press(dialog(page), "Overwrite");
    await sees(page, "Revision 4 of picked is saved.");
    assert.deepEqual(await pinned("picked"), ["pick@2", "other@1"]);
  });

  await step("the list of modules tells which rule is on which version", async () => {
    await visit(page, "Modules");
    const uses = await page
      .getByRole("row", { name: /^pick / })
      .locator(".uses")
      .innerText();
    assert.match(uses, /^version 2\s+picked\s+version 1\s+stays-old$/);
    await chooseFile(page, page, "Upload a module", build("C"));
    await field(dialog(page), "Name").fill("pick");
    await press(dialog(page), "Upload");
    await sees(dialog(page), "Choose another name, or tick the box.");
    await submit(page, { "Add it as a new version": true }, "Upload");
    await sees(page, "pick is at version 3.");
  });

  await step("every version can be picked, and the heading follows", async () => {
    await open(page, token, "/t/globex/workbench/picked");
    const first = page.locator(".filter").first();
    await field(first, "Version").selectOption("pick@1");
    await first.getByRole("heading", { name: "pick@1" }).waitFor();
    await field(first, "Version").selectOption("pick@3");
    await page.getByRole("button", { name: "Remove this filter" }).last().click();
    await saves(5);
    await first.getByRole("heading", { name: "pick@3" }).waitFor();
    await page.reload();
    await field(first, "Version").selectOption("pick@2");
    await sees(page, "A2 ran");
    await press(page, "History");
    await press(revision(3), "Try it");
    await sees(page, "A ran");
    await saves(6);
  });

  await step("a rollback warns of other code under an old name", async () => {
    await call("DELETE", "modules/other");
    await visit(page, "Modules");
    await chooseFile(page, page, "Upload a module", build("impostor"));
    await submit(page, { Name: "other" }, "Upload");
    await open(page, token, "/t/globex/workbench/picked");
    await press(page, "History");
    await sees(revision(4), "other@1 is now other code than this revision ran.");
    await press(revision(4), "Roll back");
    await sees(dialog(page), "Roll back to revision 4 with other code?");
    assert.deepEqual(await pinned("picked"), ["pick@1"]);
    await press(dialog(page), "Roll back anyway");
    await sees(page, "Revision 7 of picked is saved.");
  });

  await step("the history shows lines that only changed places", async () => {
    const script = (first, second) => js(`function filter(e) {\n  if (e.Key)\n${first}\n${second}\n}`);
    await put("swapped", script("return true", "return false"));
    await put("swapped", script("return false", "return true"));
    await open(page, token, "/t/globex/workbench/swapped");
    await press(page, "History");
    await sees(revision(1).locator(".added"), "return");
    await sees(revision(1).locator(".removed"), "return");
    await inspect("history");
  });
}
