// Signs in a tab that was opened from a link of the console. Such a tab starts with an empty `sessionStorage`, so it
// asks the other tabs. Only the tab in which that very link was just used answers, and only once.

import { signIn, token } from "./session.js";
import { sleep } from "./ui/poll.js";

/** Long enough to choose "Open link in new tab" from a menu. */
const OFFER_MILLISECONDS = 30_000;
/** A tab that gets no answer shows the sign-in page after this long. It still accepts a later answer. */
const WAIT_MILLISECONDS = 300;

const channel = new BroadcastChannel(`bucketsieve${location.pathname}`);

export function offerTokenToNewTabs() {
  /** When each address was last opened elsewhere. @type {Map<string, number>} */
  const offers = new Map();
  /** @param {MouseEvent} event */
  const note = (event) => {
    const isPlainClick = event.type === "click" && !(event.ctrlKey || event.metaKey || event.shiftKey);
    const link = event.target instanceof Element && event.target.closest('a[href^="#/"]');
    if (link instanceof HTMLAnchorElement && !isPlainClick) offers.set(link.hash, Date.now());
  };
  addEventListener("click", note, true);
  addEventListener("auxclick", note, true);
  addEventListener("contextmenu", note, true);
  addEventListener("signedout", () => offers.clear());
  channel.addEventListener("message", ({ data }) => {
    const offeredAt = offers.get(data.opened) ?? 0;
    offers.delete(data.opened);
    if (Date.now() - offeredAt < OFFER_MILLISECONDS && token()) channel.postMessage({ id: data.id, token: token() });
  });
}

/** @param {() => void} signedInLate is called if the answer comes after this function has returned */
export async function askOpenerForToken(signedInLate) {
  if (token() || !location.hash.startsWith("#/")) return;
  const id = Math.random();
  const answered = new Promise((resolve) => {
    channel.addEventListener("message", ({ data }) => {
      if (data.id === id && data.token && !token() && signIn(data.token)) resolve(true);
    });
  });
  channel.postMessage({ id, opened: location.hash });
  const isInTime = await Promise.race([answered, sleep(WAIT_MILLISECONDS)]);
  if (!isInTime) answered.then(signedInLate);
}
