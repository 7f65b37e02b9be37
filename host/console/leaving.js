// Asks before unsaved work is left behind, by a link, by Back, by a reload or by signing out.

import { hasEditedDialog } from "./ui/open-dialogs.js";

let isPageUnsaved = () => false;
/** The history state of the page that is shown. @type {unknown} */
let shownState = null;

/** @param {() => boolean} isUnsaved */
export function guard(isUnsaved) {
  isPageUnsaved = isUnsaved;
}

export function notePageShown() {
  shownState = history.state;
}

export const hasUnsavedWork = () => isPageUnsaved() || hasEditedDialog();

/** @param {string} [question] */
export const mayLeave = (question = "Leave this page?") =>
  !hasUnsavedWork() || confirm(`${question} Your changes are not saved.`);

/** @param {{moved: () => void, repeated: () => void}} on `repeated` is for a link to the address that is open */
export function watchNavigation(on) {
  let isAgreed = false;
  // Asking before the link is followed leaves the browser's history as it is.
  addEventListener("click", (event) => {
    const link = event.target instanceof Element && event.target.closest('a[href^="#"]');
    const opensElsewhere = event.ctrlKey || event.metaKey || event.shiftKey || event.altKey;
    if (!(link instanceof HTMLAnchorElement) || opensElsewhere || event.defaultPrevented) return;
    if (!mayLeave()) return event.preventDefault();
    if (link.hash !== location.hash) isAgreed = true;
    else {
      event.preventDefault();
      on.repeated();
    }
  });
  addEventListener("hashchange", (event) => {
    const moves = isAgreed || mayLeave();
    isAgreed = false;
    if (moves) return on.moved();
    // A link's token must not stay in the history.
    if (location.hash.startsWith("#token=")) history.replaceState(shownState, "", event.oldURL);
    // Replacing the entry would make the next Back skip the page that the user wanted.
    else history.pushState(shownState, "", event.oldURL);
  });
  addEventListener("beforeunload", (event) => hasUnsavedWork() && event.preventDefault());
}
