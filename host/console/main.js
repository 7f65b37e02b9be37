// Starts the console, and shows the page that the address names.

import { Client } from "./api.js";
import { frame } from "./frame.js";
import { resolve } from "./routes.js";
import { adoptLink, token } from "./session.js";
import { signInPage } from "./sign-in.js";
import { brokenNotices } from "./ui/broken.js";
import { ignoreDoubleClicks } from "./ui/busy.js";
import { fill } from "./ui/dom.js";
import { keepTimesCurrent } from "./ui/format.js";
import { button, empty, header, messageOf } from "./ui/parts.js";
import { restoreTheme } from "./ui/theme.js";

const app = /** @type {HTMLElement} */ (document.getElementById("app"));
/** @type {Api.Caller | null} */
let caller = null;
let visit = new AbortController();
let unsaved = () => false;

/** Ends what the page before was doing. */
function leave() {
  visit.abort();
  visit = new AbortController();
  unsaved = () => false;
  app.removeAttribute("aria-busy");
  return visit.signal;
}

/** @param {string} [reason] */
function showSignIn(reason) {
  leave();
  caller = null;
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  document.title = "Sign in · bucketsieve";
  fill(
    app,
    signInPage(reason, () => show(false)),
  );
  app.querySelector("input")?.focus();
}

/** @param {boolean} again the same page, so the scroll position and the focus stay */
async function show(again) {
  if (adoptLink()) caller = null;
  if (!token()) return showSignIn();
  const signal = leave();
  try {
    caller ??= /** @type {Api.Caller} */ (await new Client(null).get("caller"));
  } catch (error) {
    return showSignIn(messageOf(error));
  }
  if (signal.aborted) return;
  const { page, ...where } = resolve(caller);
  /** @type {Place} */
  const place = {
    ...where,
    signal,
    refresh: () => signal.aborted || show(true),
    guard: (check) => {
      unsaved = check;
    },
  };

  app.setAttribute("aria-busy", "true");
  const asking = brokenNotices(place);
  const content = await page
    .show(place)
    .catch((error) => [
      header(page.title),
      empty("alert", "This page cannot be shown", messageOf(error), button("Try again", place.refresh)),
    ]);
  const notices = await asking;
  if (signal.aborted) return;
  app.removeAttribute("aria-busy");

  const focused = document.activeElement;
  document.title = [place.name ?? page.title, place.tenant, "bucketsieve"].filter(Boolean).join(" · ");
  fill(app, frame(place, page, [notices, content]));
  const twins = [...app.querySelectorAll("main button, main input:checked")].filter(
    (other) => again && (other.isEqualNode(focused) || (other.matches("input") && focused?.matches(":checked"))),
  );
  const next = twins.length === 1 ? twins[0] : app.querySelector("h1");
  if (next instanceof HTMLElement) next.focus({ preventScroll: true });
  if (!again) scrollTo(0, 0);
}

addEventListener("hashchange", (event) => {
  if (unsaved() && !confirm("Leave this page? Your changes are not saved.")) {
    history.replaceState(null, "", event.oldURL);
    return;
  }
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  show(false);
});
addEventListener("beforeunload", (event) => unsaved() && event.preventDefault());
addEventListener("signedout", (event) => showSignIn(/** @type {CustomEvent} */ (event).detail ?? undefined));

restoreTheme();
ignoreDoubleClicks();
keepTimesCurrent();
show(false);
