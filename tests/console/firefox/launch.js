// Starts an ordinary Firefox through WebDriver BiDi, with the Playwright of this directory.

import { firefox } from "playwright-core";

export function launchFirefox(timeout) {
  // Without DNS, Firefox cannot call its own services. The tests use only addresses on loopback.
  const firefoxUserPrefs = { "network.dns.disabled": true };
  return firefox.launch({ channel: "moz-firefox", executablePath: process.env.FIREFOX, firefoxUserPrefs, timeout });
}
