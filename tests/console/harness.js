// A browser, a webhook receiver and the API, for the scripts beside this file.

import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { chromium } from "playwright-core";

export const { CONSOLE_SERVER: SERVER, CONSOLE_ADMIN_TOKEN: ADMIN, CONSOLE_MODULES: MODULES } = process.env;

/** Far above what anything should take. It only turns a hang into a failure. */
export const PATIENCE = Number(process.env.CONSOLE_PATIENCE_SECONDS ?? 120) * 1000;
const FLAGS = [
  "--disable-gpu",
  "--disable-quic",
  "--no-first-run",
  "--disable-background-networking",
  "--disable-component-update",
  "--disable-sync",
];

async function launch() {
  if (process.env.CONSOLE_BROWSER === "firefox") return (await import("./firefox/launch.js")).launchFirefox(PATIENCE);
  return chromium.launch({ executablePath: process.env.CHROMIUM, args: FLAGS, timeout: PATIENCE });
}

/** Runs `scenario`, and fails on an uncaught error, a breach of the content security policy, or a request elsewhere. */
export async function browse(scenario) {
  const browser = await launch();
  const page = await browser.newPage({
    viewport: { width: 1440, height: 900 },
    deviceScaleFactor: process.env.CONSOLE_SCREENSHOTS ? 1.5 : 1,
  });
  page.setDefaultTimeout(PATIENCE);
  const faults = [];
  page.on("pageerror", (error) => faults.push(error.stack));
  page.on("console", (message) => {
    // The browser logs each answer that is not a success.
    if (message.type() === "error" && !message.text().startsWith("Failed to load resource"))
      faults.push(message.text());
  });
  page.on("request", (request) => {
    if (new URL(request.url()).origin !== SERVER || /bs[ks]_/.test(request.url()))
      faults.push(`asked for ${request.url()}`);
  });
  try {
    await scenario(page);
    assert.deepEqual(faults, []);
  } catch (error) {
    console.error(faults, page.url(), await page.locator("body").ariaSnapshot());
    throw error;
  } finally {
    await browser.close();
  }
}

export async function eventually(what, check) {
  for (const deadline = Date.now() + PATIENCE; Date.now() < deadline; await sleep(25)) {
    const value = await check();
    if (value) return value;
  }
  assert.fail(`gave up waiting for ${what}`);
}

export async function api(method, path, body, token = ADMIN) {
  const headers = { authorization: `Bearer ${token}` };
  const response = await fetch(`${SERVER}/v1/${path}`, {
    method,
    headers,
    body: Buffer.isBuffer(body) ? body : JSON.stringify(body),
  });
  const answer = await response.text();
  assert.ok(response.ok, `${method} ${path}: ${answer}`);
  return answer && JSON.parse(answer);
}

/** A tenant that may reach loopback, with a write key. */
export async function newTenant(name) {
  await api("PUT", `tenants/${name}`, { allow_egress: ["127.0.0.0/8"] });
  const call = (method, path, body) => api(method, `tenants/${name}/${path}`, body);
  const { token } = await call("POST", "keys", { role: "write", name: "console" });
  const source = async (named) => {
    const made = await call("PUT", `sources/${named}`, { kind: "native" });
    return (event) => api("POST", "ingest", { event: "put", bucket: "photos", ...event }, made.token);
  };
  return { token, call, source };
}

/** `taken` has the bodies that it answered with 200. */
export async function receiver(reply = () => [200]) {
  const taken = [];
  const server = createServer(async (request, response) => {
    const body = await text(request);
    const [status, answer] = reply(body);
    if (status === 200) taken.push(body);
    response.writeHead(status, { connection: "close" }).end(answer);
  });
  await once(server.listen(0, "127.0.0.1").unref(), "listening");
  const url = `http://127.0.0.1:${server.address().port}/events`;
  return {
    url,
    taken,
    target: { kind: "webhook", url },
    got: (count) => eventually(`${count} deliveries`, () => taken.length >= count),
  };
}

export const jq = (program) => ({ module: "builtin:jq", params: { program } });
export const js = (script) => ({ module: "builtin:js", params: { script } });

export const press = (scope, name) => scope.getByRole("button", { name, exact: true }).click();
export const field = (scope, label) => scope.getByLabel(label, { exact: true });
export const sees = (scope, words) => scope.getByText(words).filter({ visible: true }).first().waitFor();
export const dialog = (page) => page.getByRole("dialog").last();

/** Fills in the open dialog, presses its button, and waits for it to close. */
export async function submit(page, values, verb) {
  for (const [label, value] of Object.entries(values)) {
    const control = field(dialog(page), label);
    await control.evaluate((node) => node.closest("details")?.setAttribute("open", ""));
    if (typeof value === "boolean") await control.setChecked(value);
    else if (await control.evaluate(({ tagName }) => tagName === "SELECT")) await control.selectOption(value);
    else await control.fill(value);
  }
  const button = await dialog(page).getByRole("button", { name: verb, exact: true }).elementHandle();
  await button.click();
  await button.waitForElementState("hidden");
}

/** Waits until another page has replaced the one that `act` starts on. */
export async function turning(page, act) {
  const before = await page.$("main");
  await act();
  await before?.waitForElementState("hidden");
  await page.locator("#app:not([aria-busy]) h1").waitFor();
}

export const visit = (page, name) =>
  turning(page, () => page.getByRole("navigation").getByRole("link", { name, exact: true }).click());

export async function open(page, token, to) {
  await page.goto("about:blank");
  await page.goto(`${SERVER}/ui/#token=${token}&to=${encodeURIComponent(to)}`);
  await page.locator("h1").waitFor();
}

/** For a page that does not follow what the server does later. */
export const reloadUntil = (page, words) =>
  eventually(words, async () => {
    await page.reload();
    await page.locator("h1").waitFor();
    return (await page.getByText(words).count()) > 0;
  });

/** Presses a button that opens the file chooser, and chooses `file`. */
export async function chooseFile(page, scope, name, file) {
  const [chooser] = await Promise.all([page.waitForEvent("filechooser"), press(scope, name)]);
  await chooser.setFiles(file);
}

/** A script module, as the file chooser takes it. */
export const scriptFile = (name, text) => ({ name, mimeType: "", buffer: Buffer.from(text) });

/** An answer's exact text. */
export async function apiText(path) {
  return (await fetch(`${SERVER}/v1/${path}`, { headers: { authorization: `Bearer ${ADMIN}` } })).text();
}

/** Names a part of a scenario in the error if that part fails. */
export async function step(name, run) {
  try {
    await run();
  } catch (error) {
    throw new Error(`in “${name}”`, { cause: error });
  }
}
