// The page for a token that may be good, while its tenant is suspended or the server does not answer.

import { Client, hasStatus } from "./api.js";
import { signOut } from "./session.js";
import { h } from "./ui/dom.js";
import { sentence } from "./ui/format.js";
import { brand, button, messageOf } from "./ui/parts.js";
import { poll } from "./ui/poll.js";

const RETRY_MILLISECONDS = 3000;

/** @returns {Promise<Api.Caller>} */
export const askForCaller = () => new Client(null).get("caller");

/** @param {unknown} error why `askForCaller` failed @param {AbortSignal} signal @param {() => void} recovered */
export function waitingPage(error, signal, recovered) {
  const title = h("h1", { tabindex: -1 });
  const reason = h("p", { class: "notice warn", role: "alert" });
  /** @param {unknown} failure */
  const explain = (failure) => {
    const text = sentence(messageOf(failure));
    if (reason.textContent === text) return;
    title.textContent = hasStatus(failure, 403) ? "The tenant is not available" : "The server is not available";
    reason.textContent = text;
  };
  const retry = () => askForCaller().then(() => signal.aborted || recovered(), explain);
  explain(error);
  poll(signal, RETRY_MILLISECONDS, retry);
  return h(
    "main",
    { class: "sign-in" },
    brand(),
    h(
      "div",
      { class: "card stack" },
      title,
      reason,
      h("p", { class: "muted" }, "You are still signed in. The console opens again by itself as soon as it can."),
      h(
        "div",
        { class: "row end" },
        button("Sign out", () => signOut()),
        button("Try again", retry, "primary"),
      ),
    ),
  );
}
