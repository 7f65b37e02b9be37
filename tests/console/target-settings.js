// Editing a target changes one secret at a time, and warns before a password or a tenant's grant is lost.

import assert from "node:assert/strict";
import {
  ADMIN,
  api,
  browse,
  dialog,
  eventually,
  field,
  newTenant,
  open,
  press,
  sees,
  submit,
  turning,
} from "./harness.js";
import { card, refused, tenantWithSource, webhook } from "./watching.js";

const SIGNING = `whsec_${"A".repeat(32)}`;
const { token, call, post } = await tenantWithSource("acme");
const hook = await webhook();
await call("PUT", "targets/hook", {
  ...hook.target,
  auth_token: "first",
  signing_secrets: [SIGNING],
  headers: { "X-Api-Key": "secret" },
});
await call("PUT", "targets/cache", { kind: "redis", url: "redis://:password@127.0.0.1:6379/0", key: "events" });

const edit = (page, name) => press(card(page, name), "Edit");
const save = (page, values = {}) => turning(page, () => submit(page, values, "Save target"));
const saveAnyway = (page) => turning(page, () => press(dialog(page), "Save anyway"));

async function replace(page, secret, value) {
  await press(dialog(page), `Replace ${secret}`);
  await field(dialog(page), `New ${secret}`).fill(value);
}

async function headersSentTo(receiver) {
  await call("POST", "targets/hook/test");
  return receiver.requests.at(-1).headers;
}

async function addsAHeaderBesideTheStoredOne(page) {
  await sees(card(page, "hook"), /Stored secrets: .*header X-Api-Key/);
  await edit(page, "hook");
  await press(dialog(page), "Add header");
  await field(dialog(page), "Header name").fill("x-api-key: again");
  await refused(page, "Save target", "There is a header x-api-key already.");
  await field(dialog(page), "Header name").fill("X-Env");
  await field(dialog(page), "Header value").fill("café");
  await refused(page, "Save target", "only ASCII characters");
  await save(page, { "Header value": "prod" });
  const headers = await headersSentTo(hook);
  assert.deepEqual([headers["x-api-key"], headers["x-env"], headers.authorization], ["secret", "prod", "Bearer first"]);
}

async function changesOneSecretAndAddsItToAnothersEdit(page) {
  await edit(page, "hook");
  await press(dialog(page), "Remove header X-Env");
  await press(dialog(page), "Remove auth token");
  await replace(page, "auth token", "second");
  await call("PUT", "targets/hook", { kind: "webhook", max_attempts: 7 });
  await refused(page, "Save target", "max attempts is now 7");
  await save(page);
  const headers = await headersSentTo(hook);
  assert.deepEqual(
    [headers["x-api-key"], headers["x-env"], headers.authorization],
    ["secret", undefined, "Bearer second"],
  );
  assert.equal((await call("GET", "targets/hook")).max_attempts, 7);
}

async function asksOnceForEverySecretOfAMovedTarget(page) {
  const moved = await webhook();
  await edit(page, "hook");
  await replace(page, "URL", moved.url);
  await refused(
    page,
    "Save target",
    /Enter again, or remove: (?=.*auth token)(?=.*signing secrets)(?=.*header X-Api-Key)/,
  );
  assert.equal(await dialog(page).getByText("enter it again", { exact: true }).count(), 3);
  await field(dialog(page), "New auth token").fill("null");
  await field(dialog(page), "New header X-Api-Key").fill("other");
  await press(dialog(page), "Remove signing secrets");
  await refused(page, "Save target", "press Remove");
  await press(dialog(page), "Remove auth token");
  await save(page);
  const headers = await headersSentTo(moved);
  assert.deepEqual(
    [headers["x-api-key"], headers.authorization, headers["webhook-signature"]],
    ["other", undefined, undefined],
  );
}

async function warnsOfADroppedPassword(page) {
  await edit(page, "cache");
  await replace(page, "URL", "redis://:pass/word@127.0.0.1:6379/1");
  await refused(page, "Save target", /%2F|percent/i);
  await field(dialog(page), "New URL").fill("redis://127.0.0.1:6379/1");
  await refused(page, "Save target", "The new URL has no password.");
  await saveAnyway(page);
}

async function guidesANewTarget(page) {
  await press(page, "New target");
  await field(dialog(page), "URL").fill(hook.url);
  await field(dialog(page), "Kind").selectOption("elasticsearch");
  await field(dialog(page), "Kind").selectOption("webhook");
  assert.equal(await field(dialog(page), "URL").inputValue(), hook.url);
  const offLimits = await field(dialog(page), "Kind").locator("option:disabled").allTextContents();
  assert.deepEqual(offLimits.sort(), ["kafka", "mqtt", "mysql", "nats"]);
  await field(dialog(page), "Name").fill("hook");
  await refused(page, "Save target", "There is already a target named hook.");
  await press(dialog(page), "Cancel");
}

async function deliversAtOnceWhenAHangingTargetIsFixed(page) {
  const hanging = await webhook(null);
  const fixed = await webhook();
  await call("PUT", "targets/slow", { ...hanging.target, timeout_seconds: 300 });
  await call("PUT", "rules/slow", { bucket: "slow", target: "slow" });
  await post({ bucket: "slow", key: "one" });
  await eventually("a hanging send", () => hanging.requests.length > 0);
  await open(page, token, "/t/acme/targets");
  await edit(page, "slow");
  await replace(page, "URL", fixed.url);
  await save(page);
  await eventually("the delivery", () => fixed.requests.length > 0);
}

async function checksAndShowsGrants(page) {
  await newTenant("globex");
  await api("PUT", "targets/bus", { ...hook.target, tenants: ["acme", "initech"] });
  await call("PUT", "rules/bus", { bucket: "bus", target: "shared:bus" });
  await api("POST", "targets/bus/pause");
  await post({ bucket: "bus", key: "one" }, { bucket: "bus", key: "two" });

  await open(page, ADMIN, "/operator/targets");
  await sees(card(page, "bus"), "Shared with acme and initech.");
  await sees(card(page, "bus"), "There is no tenant named initech.");
  await edit(page, "bus");
  await field(dialog(page), "Tenants").fill("acme, globex, globx");
  await refused(page, "Save target", "There is no tenant named globx.");
  await field(dialog(page), "Tenants").fill("globex");
  await refused(page, "Save target", /away from acme and initech.*becomes dead letters.*has 2 events/);
  assert.deepEqual((await api("GET", "targets/bus")).tenants, ["acme", "initech"]);
  await saveAnyway(page);
  await sees(card(page, "bus"), "Shared with globex.");

  await open(page, token, "/t/acme/overview");
  await sees(card(page, "Health"), /^Rule bus: /);
}

await browse(async (page) => {
  await open(page, token, "/t/acme/targets");
  await addsAHeaderBesideTheStoredOne(page);
  await changesOneSecretAndAddsItToAnothersEdit(page);
  await asksOnceForEverySecretOfAMovedTarget(page);
  await warnsOfADroppedPassword(page);
  await guidesANewTarget(page);
  await deliversAtOnceWhenAHangingTargetIsFixed(page);
  await checksAndShowsGrants(page);
});
