// What the scripts about sources, targets, events and dead letters share.

import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { api, dialog, eventually, newTenant, press, sees } from "./harness.js";

const BATCH = 1000;

/** A tenant with the native source `app`. `post` takes keys or events, in any number. */
export async function tenantWithSource(name) {
  const { token, call } = await newTenant(name);
  const source = await call("PUT", "sources/app", { kind: "native" });
  const post = async (...items) => {
    const events = items.map((item) => ({
      event: "put",
      bucket: "docs",
      ...(typeof item === "string" ? { key: item } : item),
    }));
    for (let start = 0; start < events.length; start += BATCH) {
      await api("POST", "ingest", events.slice(start, start + BATCH), source.token);
    }
  };
  return { token, call, post, sourceToken: source.token };
}

export const numbered = (length, name) => Array.from({ length }, (_, index) => name(index));

/** A webhook that keeps each request's headers. Set `answer` to change what it says, or to `null` to make it hang. */
export async function webhook(answer = [200]) {
  const hook = { answer, requests: [] };
  const server = createServer(async (request, response) => {
    hook.requests.push({ headers: request.headers, body: await text(request) });
    if (hook.answer) response.writeHead(hook.answer[0], { connection: "close" }).end(hook.answer[1]);
    else request.socket.unref();
  });
  await once(server.listen(0, "127.0.0.1").unref(), "listening");
  hook.url = `http://127.0.0.1:${server.address().port}/events`;
  hook.target = { kind: "webhook", url: hook.url };
  return hook;
}

/** Waits for `check`. A page polls at once when its tab is shown again, which saves waiting for its timer. */
export const polled = (page, what, check) =>
  eventually(what, async () => {
    if (await check()) return true;
    await page.evaluate(() => document.dispatchEvent(new Event("visibilitychange")));
    return false;
  });

const shown = (scope, words) => scope.getByText(words).filter({ visible: true }).count();

export const comesToShow = (page, scope, words) => polled(page, words, async () => (await shown(scope, words)) > 0);
export const comesToHide = (page, scope, words) =>
  polled(page, `no ${words}`, async () => (await shown(scope, words)) === 0);

export const card = (page, name) => page.getByRole("region", { name, exact: true });

/** Presses a button of the open dialog, which must stay open and give this reason. */
export async function refused(page, verb, reason) {
  await press(dialog(page), verb);
  await sees(dialog(page).getByRole("alert"), reason);
}
