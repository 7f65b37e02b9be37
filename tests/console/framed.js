// The console in a frame of a provider's portal. The server's `frame_ancestors` is `PORTAL`.

import assert from "node:assert/strict";
import { browse, newTenant, press, SERVER, sees, step, submit } from "./harness.js";
import { newContext } from "./tabs.js";

/** Nothing listens at these origins: the script answers for them. They are on another site than the server. */
const PORTAL = "http://localhost:4180";
const STRANGER = "http://localhost:4181";

const { token, call } = await newTenant("acme");
const body = `<iframe title="Events" width="1100" height="700" src="${SERVER}/ui/#token=${token}&to=/t/acme/keys"></iframe>`;

await browse(async (first) => {
  const context = await newContext(first);
  await context.route(/^http:\/\/localhost:418[01]\//, (route) => route.fulfill({ contentType: "text/html", body }));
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
    await page.goto(PORTAL);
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
    await other.goto(STRANGER);
    await refused;
  });
});
