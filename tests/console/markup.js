// Keys, logs, payloads and a target's answers that hold markup are shown as text.

import assert from "node:assert/strict";
import { browse, eventually, field, js, newTenant, open, press, receiver, sees, turning, visit } from "./harness.js";

const markup = (what) => `<img class=planted src=x onerror=alert(1)><b class=planted>${what}</b>`;
const { token, call, source } = await newTenant("acme");
const hook = await receiver(() => [503, markup("answer")]);
const script = `function filter(event) {
  console.warn("${markup("log")}");
  if (event.Key.includes("broken")) throw new Error("${markup("error")}");
  return "${markup("payload")}";
}`;
await call("PUT", "targets/hook", hook.target);
await call("PUT", "rules/all", { bucket: "photos", prefix: "<img", filters: [js(script)], target: "hook" });
const post = await source("store");

await browse(async (page) => {
  const showsAsText = async (scope, ...texts) => {
    for (const text of texts) await sees(scope, markup(text));
    assert.equal(await page.locator(".planted").count(), 0);
  };
  await open(page, token, "/t/acme/live");
  await sees(page, "listening");
  await post({ key: markup("broken") });
  await showsAsText(page, "broken");
  // What comes during a pause is shown after it.
  await press(page, "Pause");
  await post({ key: markup("key") });
  await press(page, "Resume");
  await showsAsText(page, "key");
  assert.equal(await page.locator(".entry").count(), 2);

  await eventually("both outcomes", async () => {
    const { items } = await call("GET", "events");
    return items.every(({ rules }) => rules[0].attempts.length > 0);
  });
  await visit(page, "Overview");
  await showsAsText(page, "key", "broken");
  await visit(page, "Events");
  await field(page, "Object key").fill(markup("key"));
  await turning(page, () => press(page, "Search"));
  await showsAsText(page, "key", "log", "answer");
  await visit(page, "Dead letters");
  await showsAsText(page, "broken", "log", "error");
  await visit(page, "Targets");
  await press(page, "Test");
  await showsAsText(page.getByRole("main").getByRole("status"), "answer");

  await open(page, token, "/t/acme/workbench/all");
  await showsAsText(page.locator(".picks"), "key", "broken");
  await showsAsText(page.locator(".verdict"), "log");
  await sees(page.locator(".input"), "img class=planted");
  await showsAsText(page.locator(".output"), "payload");
});
