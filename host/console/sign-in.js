// The page for someone without a token.

import { signIn } from "./session.js";
import { h } from "./ui/dom.js";
import { labelled } from "./ui/form.js";
import { sentence } from "./ui/format.js";
import { brand } from "./ui/parts.js";

/** Allows for a browser whose clock is behind the server's. */
const CLOCK_SKEW_MILLISECONDS = 300_000;

/** @param {import("./session.js").Refusal} refusal */
function explain({ reason, caller }) {
  if (!caller) return sentence(reason);
  const signedOut = sentence(`You were signed out: ${reason}`);
  if (!caller.key) return `${signedOut} The admin token has been changed.`;
  const { expires_at } = caller.key;
  if (expires_at && Date.parse(expires_at) < Date.now() + CLOCK_SKEW_MILLISECONDS) return signedOut;
  const deleted = caller.tenant ? `Either your key or the tenant ${caller.tenant}` : "Your key";
  return `You were signed out. ${deleted} has been deleted.`;
}

/** @param {Api.Caller | null | undefined} caller who was signed in before */
function advice(caller) {
  if (caller?.key) return "Sign in with another key, or ask the operator for one.";
  return [
    "A new server keeps its admin token in ",
    h("code", {}, "bucketsieve-data/admin-token"),
    ". A tenant gets its key from the operator.",
  ];
}

/** @param {import("./session.js").Refusal | null} refusal why the last token was refused @param {() => void} done */
export function signInPage(refusal, done) {
  const input = h("input", {
    type: "password",
    required: true,
    autocomplete: "current-password",
    placeholder: "bsk_…",
  });
  const problem = h("p", { class: "notice bad", role: "alert" }, refusal && explain(refusal));
  /** @param {Event} event */
  const onsubmit = (event) => {
    event.preventDefault();
    if (signIn(input.value.trim())) done();
    else problem.textContent = "A token has only ASCII letters, digits and punctuation.";
  };
  return h(
    "main",
    { class: "sign-in" },
    brand(),
    h(
      "form",
      { class: "card stack", onsubmit },
      h("h1", {}, "Sign in"),
      h("p", { class: "muted" }, "See what a rule will do with your buckets’ events before it goes live."),
      labelled("Key or admin token", input),
      problem,
      h("button", { type: "submit", class: "primary" }, "Sign in"),
    ),
    h("p", { class: "muted" }, advice(refusal?.caller)),
  );
}
