// The token. It is kept for this tab only, and sent only as a header.

const KEY = "bucketsieve-token";

export const token = () => sessionStorage.getItem(KEY);

/** Only what a header can hold. @param {string} text */
export function signIn(text) {
  const usable = /^[ -~]+$/.test(text);
  if (usable) sessionStorage.setItem(KEY, text);
  return usable;
}

/** @param {string} [reason] */
export function signOut(reason) {
  sessionStorage.removeItem(KEY);
  dispatchEvent(new CustomEvent("signedout", { detail: reason }));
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
