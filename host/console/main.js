// Starts the console, and shows the page that the address names.

import { hasStatus } from "./api.js";
import { frame } from "./frame.js";
import { guard, hasUnsavedWork, notePageShown, watchNavigation } from "./leaving.js";
import { askOpenerForToken, offerTokenToNewTabs } from "./new-tab.js";
import { suspensionNotice } from "./pages/suspension.js";
import { resolve } from "./routes.js";
import { adoptLink, rememberCaller, token } from "./session.js";
import { signInPage } from "./sign-in.js";
import { brokenNotices } from "./ui/broken.js";
import { ignoreDoubleClicks } from "./ui/busy.js";
import { fill } from "./ui/dom.js";
import { keepTimesCurrent, sentence } from "./ui/format.js";
import { closeDialogs, keepToastsOnTop, setDialogsAside } from "./ui/open-dialogs.js";
import { button, empty, header, messageOf } from "./ui/parts.js";
import { restoreTheme } from "./ui/theme.js";
import { askForCaller, waitingPage } from "./waiting.js";

const app = /** @type {HTMLElement} */ (document.getElementById("app"));
/** @type {Api.Caller | null} */
let caller = null;
let visit = new AbortController();
/** Counts the moves to another address. A dialog may outlast a refresh, and can refresh its page until the next move. */
let moves = 0;
/** The dialogs that a refused token interrupted. @type {{owner: Api.Caller | null, reopen: () => void} | null} */
let interrupted = null;

/** Stops the calls and timers of the previous page, and returns the signal for the next one. */
function leave() {
  visit.abort();
  visit = new AbortController();
  guard(() => false);
  app.removeAttribute("aria-busy");
  return visit.signal;
}

/** @param {import("./session.js").Refusal | null} refusal */
function showSignIn(refusal) {
  leave();
  if (!refusal) closeDialogs();
  else interrupted ??= { owner: caller, reopen: setDialogsAside() };
  caller = null;
  document.title = "Sign in · bucketsieve";
  fill(
    app,
    signInPage(refusal, () => show(false)),
  );
  app.querySelector("input")?.focus();
}

/** @param {unknown} error */
function showWaiting(error) {
  caller = null;
  document.title = "Not available · bucketsieve";
  fill(
    app,
    waitingPage(error, leave(), () => show(false)),
  );
  app.querySelector("h1")?.focus();
}

/** A refusal may mean that the tenant was suspended. A page with work in it stays, and shows the refusal itself. */
async function checkSuspension() {
  if (!caller?.tenant) return;
  const asked = caller;
  await askForCaller().catch((error) => {
    const isIdle = !hasUnsavedWork() && !document.querySelector("dialog[open]");
    if (hasStatus(error, 403) && caller === asked && isIdle) showWaiting(error);
  });
}

/** @param {Place} place @param {import("./routes.js").Page} page */
function contentOf(place, page) {
  /** @param {unknown} error */
  const failed = (error) => [
    header(page.title),
    empty("alert", "This page cannot be shown", sentence(messageOf(error)), button("Try again", place.refresh)),
  ];
  return Promise.all([suspensionNotice(place), brokenNotices(place), page.show(place).catch(failed)]);
}

/** Gives the focus to the control that equals the one that had it before a refresh, or else to the heading. @param {Element | null} focused */
function restoreFocus(focused) {
  const twins = [...app.querySelectorAll("main button, main input:checked")].filter(
    (other) => other.isEqualNode(focused) || (other.matches("input") && focused?.matches(":checked")),
  );
  const next = twins.length === 1 ? twins[0] : app.querySelector("h1");
  if (next instanceof HTMLElement) next.focus({ preventScroll: true });
}

/** @param {boolean} again the same page, so the scroll position and the focus stay */
async function show(again) {
  if (adoptLink()) caller = null;
  if (!token()) return showSignIn(null);
  const signal = leave();
  try {
    const identified = caller ?? (await askForCaller());
    if (signal.aborted) return;
    caller = identified;
  } catch (error) {
    return signal.aborted || showWaiting(error);
  }
  rememberCaller(caller);
  const { page, ...where } = resolve(caller);
  const move = moves;
  /** @type {Place} */
  const place = {
    ...where,
    signal,
    refresh: () => move === moves && caller && show(true),
    guard: (check) => signal.aborted || guard(check),
  };

  app.setAttribute("aria-busy", "true");
  // The buttons of the previous page would act on something other than what the address says.
  if (!again) app.querySelector(".frame > main")?.setAttribute("inert", "");
  const content = await contentOf(place, page);
  if (signal.aborted) return;
  app.removeAttribute("aria-busy");

  const focused = again ? document.activeElement : null;
  document.title = [place.name ?? page.title, place.tenant, "bucketsieve"].filter(Boolean).join(" · ");
  fill(app, frame(place, page, content));
  restoreFocus(focused);
  if (!again) scrollTo(0, 0);
  notePageShown();
  // The dialogs may hold secrets, so they are not for another tenant or for a reader.
  if (place.canWrite && interrupted && interrupted.owner?.tenant_id === place.caller.tenant_id) interrupted.reopen();
  interrupted = null;
}

/** @param {boolean} again */
function navigate(again) {
  moves += 1;
  interrupted = null;
  closeDialogs();
  show(again);
}

watchNavigation({ moved: () => navigate(false), repeated: () => navigate(true) });
addEventListener("signedout", (event) => showSignIn(/** @type {CustomEvent} */ (event).detail));
addEventListener("forbidden", checkSuspension);
restoreTheme();
ignoreDoubleClicks();
keepTimesCurrent();
keepToastsOnTop();
offerTokenToNewTabs();
askOpenerForToken(() => show(false)).then(() => show(false));
