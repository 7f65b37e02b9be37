// The token. It is kept for this tab only, and sent only as a header.

import { tabStorage } from "./storage.js";

const TOKEN = "bucketsieve-token";
const CALLER = "bucketsieve-caller";

export const token = () => tabStorage.get(TOKEN);

/** Returns false for a token that an HTTP header cannot hold. @param {string} text */
export function signIn(text) {
  if (!/^[ -~]+$/.test(text)) return false;
  tabStorage.set(TOKEN, text);
  tabStorage.set(CALLER, null);
  return true;
}

/** Once a token is refused, the server no longer says whose it was. @param {Api.Caller} caller */
export const rememberCaller = (caller) => tabStorage.set(CALLER, JSON.stringify(caller));

/** @typedef {{reason: string, caller: Api.Caller | null}} Refusal `caller` is set if the token had worked before */

/** @param {string} [reason] why the server refused the token; without it, the user chose to sign out */
export function signOut(reason) {
  // Several calls may be refused at once, and only the first knows the caller.
  if (!token()) return;
  const caller = JSON.parse(tabStorage.get(CALLER) ?? "null");
  tabStorage.set(TOKEN, null);
  tabStorage.set(CALLER, null);
  dispatchEvent(new CustomEvent("signedout", { detail: reason === undefined ? null : { reason, caller } }));
}

/** Signs in with a link's `#token=…&to=…`, and takes the token out of the address and of the Back button's list. */
export function adoptLink() {
  if (!location.hash.startsWith("#token=")) return false;
  // A token in base64 may hold a plus sign.
  const link = new URLSearchParams(location.hash.slice(1).replaceAll("+", "%2B"));
  const to = link.get("to");
  history.replaceState(null, "", to?.startsWith("/") ? `#${to}` : "#/");
  return signIn(link.get("token") ?? "");
}
