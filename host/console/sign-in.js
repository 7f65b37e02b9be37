// The page for someone without a token.

import { signIn } from "./session.js";
import { h } from "./ui/dom.js";
import { labelled } from "./ui/form.js";
import { brand } from "./ui/parts.js";

/** @param {string | undefined} reason why the last token was refused @param {() => void} done */
export function signInPage(reason, done) {
  const input = h("input", {
    type: "password",
    required: true,
    autocomplete: "current-password",
    placeholder: "bsk_…",
  });
  const problem = h("p", { class: "notice bad", role: "alert" }, reason);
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
    h(
      "p",
      { class: "muted" },
      "A new server keeps its admin token in ",
      h("code", {}, "bucketsieve-data/admin-token"),
      ". A tenant gets its key from the operator.",
    ),
  );
}
