// A target's card says what is true now, and offers only the buttons that would work.

import assert from "node:assert/strict";
import { ADMIN, api, browse, dialog, eventually, field, open, press, sees, submit, visit } from "./harness.js";
import { card, comesToHide, comesToShow, numbered, refused, tenantWithSource, webhook } from "./watching.js";

const { token, call, post } = await tenantWithSource("acme");
const hook = await webhook();
await call("PUT", "targets/hook", hook.target);
await call("PUT", "rules/all", { bucket: "docs", target: "hook" });

const status = () => call("GET", "targets/hook/status");
const drained = () => eventually("an empty backlog", async () => (await status()).backlog === 0);
const offers = async (scope, name) => (await scope.getByRole("button", { name, exact: true }).count()) > 0;

async function dropsMessagesThatNoLongerHold(page, target) {
  await press(target, "Test");
  await sees(target, "The target took the test message.");
  hook.answer = [404, "no such hook"];
  await post("refused");
  await comesToShow(page, target, "no such hook");
  await comesToHide(page, target, "The target took the test message.");

  await press(target, "Purge");
  await sees(dialog(page), "Purge 1 event waiting for hook?");
  await post("unseen");
  await refused(page, "Purge", "The backlog has grown to 2 events");
  await press(dialog(page), "Purge them all");
  await sees(page, "Purged 2 events.");
  hook.answer = [200];
  await press(target, "Test");
  await sees(target, "The target took the test message.");
  await comesToHide(page, target, "no such hook");
}

async function forgetsTheErrorOfAnOldAddress(page, target) {
  const old = await webhook([503, "the old address"]);
  await call("PUT", "targets/hook", old.target);
  await post("moved");
  await comesToShow(page, target, "the old address");
  await call("PUT", "targets/hook", hook.target);
  await drained();
  await comesToShow(page, target, /^idle$/);

  // The first click is done before the second comes, as with a fast server.
  await press(target, "Pause");
  const resume = target.getByRole("button", { name: "Resume" }).and(page.locator(":not([aria-disabled])"));
  await resume.dispatchEvent("click", { detail: 2 });
  await post("held");
  await comesToShow(page, target.locator("dd").first(), /^1 /);
  assert.equal((await status()).held_by, "pause");
  assert.equal(await target.getByText("the old address").count(), 0);
  await press(target, "Resume");
  await drained();
}

async function tellsADisabledTargetFromAPausedOne(page, target) {
  await call("PUT", "targets/hook", { kind: "webhook", enabled: false });
  await post("missed");
  await visit(page, "Overview");
  await sees(page.getByRole("listitem").filter({ hasText: "hook" }), /^disabled$/);
  await visit(page, "Targets");
  await sees(target, "New events are not queued for it");
  assert.equal(await offers(target, "Resume"), false);
  await press(target, "Enable");
  await press(target, "Replay missed events");
  await submit(page, {}, "Count");
  await sees(dialog(page), "Replay 1 event to hook?");
  await submit(page, {}, "Replay");
  await eventually("the missed event", () => hook.requests.at(-1).body.includes("docs/missed"));

  await open(page, token, "/t/acme/events?key=missed&outcome=no_match");
  await sees(page, "The event was not queued.");
  await visit(page, "Targets");
}

async function countsAReplayFirst(page, target) {
  await post(...numbered(448, (index) => `many/${index}`));
  await drained();
  await press(target, "Replay");
  await field(dialog(page), "Since").fill("2030-01-02T00:00");
  await field(dialog(page), "Until").fill("2030-01-01T00:00");
  await refused(page, "Count", "This is earlier than Since.");
  await submit(page, { Since: "", Until: "" }, "Count");
  await sees(dialog(page), "Replay 453 events to hook?");
  await submit(page, {}, "Replay");
  await sees(page, "Queued 453 events again.");
  await drained();
}

async function offersResumeOnlyWhereItHelps(page, target) {
  await api("PUT", "targets/bus", { ...hook.target, tenants: "acme" });
  await api("POST", "targets/bus/pause");
  const shared = card(page, "shared:bus");
  await comesToShow(page, shared, "The operator has paused it.");
  assert.equal(await offers(shared, "Resume"), false);

  await api("PUT", "tenants/acme", { allow_egress: ["127.0.0.0/8"], suspended: true });
  await open(page, ADMIN, "/t/acme/targets");
  await sees(target, "The tenant is suspended.");
  assert.equal(await offers(target, "Resume"), false);
  await api("PUT", "tenants/acme", { allow_egress: ["127.0.0.0/8"] });
  await comesToShow(page, target, /^idle$/);
}

async function saysWhenTheServerIsFrozen(page, target) {
  const thawed = Promise.withResolvers();
  await page.route("**/v1/tenants/acme/health", (route) => thawed.promise.then(() => route.continue().catch(() => {})));
  await eventually("the warning", async () => {
    await page.clock.fastForward(5000);
    return page.getByText("This page is not current.").count();
  });
  await sees(target, /^unknown$/);
  await page.clock.fastForward(30_000);
  await sees(page, "did not answer within 30 s");
  thawed.resolve();
  await comesToHide(page, page, "This page is not current.");
  await sees(target, /^idle$/);
}

async function refusesToDeleteWhatHasChanged(page, target) {
  await press(target, "Delete hook");
  await sees(dialog(page), "its backlog of 0 events becomes dead letters");
  await call("PUT", "targets/hook", { kind: "webhook", max_attempts: 5 });
  await refused(page, "Delete", "This has changed since the page showed it");
  await press(dialog(page), "Cancel");
}

await browse(async (page) => {
  const target = card(page, "hook");
  await page.clock.install();
  await open(page, token, "/t/acme/targets");
  await dropsMessagesThatNoLongerHold(page, target);
  await forgetsTheErrorOfAnOldAddress(page, target);
  await tellsADisabledTargetFromAPausedOne(page, target);
  await countsAReplayFirst(page, target);
  await offersResumeOnlyWhereItHelps(page, target);
  await refusesToDeleteWhatHasChanged(page, target);
  await saysWhenTheServerIsFrozen(page, target);
});
