// The console in a frame of a provider's portal. CONSOLE_PORTAL is the server's `frame_ancestors`:
// `http://localhost:PORT`, with a port that is free for this script.

import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { browse, newTenant, press, SERVER, sees, step, submit } from "./harness.js";
import { newContext } from "./tabs.js";

const { token, call } = await newTenant("acme");
const body = `<iframe title="Events" width="1100" height="700" src="${SERVER}/ui/#token=${token}&to=/t/acme/keys"></iframe>`;

/** Serves the frame from localhost, which to a browser is another site than the server's 127.0.0.1. */
async function portal(port) {
  const server = createServer((_, response) =>
    response.writeHead(200, { "content-type": "text/html", connection: "close" }).end(body),
  );
  await once(server.listen(port, "127.0.0.1").unref(), "listening");
  return `http://localhost:${server.address().port}`;
}
const allowed = await portal(Number(new URL(process.env.CONSOLE_PORTAL).port));
const stranger = await portal(0);

await browse(async (first) => {
  const context = await newContext(first);
  // A browser that blocks third-party cookies refuses a frame its storage in the same way.
  await context.addInitScript(() => {
    const get = () => {
      throw new DOMException("Access is denied for this document.", "SecurityError");
    };
    for (const name of ["sessionStorage", "localStorage"]) Object.defineProperty(window, name, { get });
  });
  const page = await context.newPage();
  const frame = page.frameLocator("iframe");

  await step("the portal's link signs in, and the console works without storage", async () => {
    await page.goto(allowed);
    await press(frame, "New key");
    await submit(frame, { Name: "framed" }, "Make key");
    await press(frame, "Close");
    await sees(frame.getByRole("table"), "framed");
    assert.equal((await call("GET", "keys")).items.length, 2);
    await press(frame, "Switch between light and dark");
    await frame.getByRole("link", { name: "Workbench" }).click();
    await press(frame, "Add jq");
    await sees(frame.locator(".output"), "red flower.jpg");
  });

  await step("another site cannot frame it", async () => {
    const other = await context.newPage();
    const refused = other.waitForEvent("console", (message) => message.text().includes("frame-ancestors"));
    await other.goto(stranger);
    await refused;
  });
});
