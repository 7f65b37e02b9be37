// A tenant's keys.

import { copyable } from "../ui/code.js";
import { ask, askToDelete, tell } from "../ui/dialog.js";
import { h } from "../ui/dom.js";
import { fields, NAME } from "../ui/form.js";
import { ago } from "../ui/format.js";
import { adder, badge, empty, header, iconButton, notice, table, tag } from "../ui/parts.js";

/** @param {Place} place */
function makeKey(place) {
  const form = fields([
    { ...NAME, required: false, placeholder: "ci" },
    { name: "role", label: "Role", options: ["write", "read", "test"], hint: "test may only run dry runs, as in CI." },
    { name: "expires_at", label: "Expires", type: "time" },
  ]);
  const run = async () => {
    /** @type {Api.NewKey} */
    const { token, access_key, secret_key } = await place.api.post("keys", form.into());
    tell(
      "The new key",
      notice("warn", "Copy it now. It is not shown again."),
      h("h3", {}, "For the console, the command line and the API"),
      copyable(token, "the token"),
      h("h3", {}, "For S3 clients"),
      copyable(`AWS_ACCESS_KEY_ID=${access_key}\nAWS_SECRET_ACCESS_KEY=${secret_key}`, "the S3 credentials"),
    ).addEventListener("close", place.refresh);
  };
  ask({ title: "New key", body: form.node, verb: "Make key", run });
}

/** @param {Place} place */
export async function keysPage(place) {
  /** @type {Api.Key[]} */
  const keys = await place.api.all("keys");
  /** @param {Api.Key} key */
  const row = ({ id, name, role, access_key, created_at, expires_at }) => [
    [h("strong", {}, name ?? "unnamed"), h("small", { class: "under" }, id)],
    tag(role),
    h("code", {}, access_key),
    ago(created_at),
    expires_at && Date.parse(expires_at) < Date.now() ? badge("expired") : ago(expires_at),
    place.canWrite &&
      iconButton("trash", `Delete ${name ?? id}`, () =>
        askToDelete(
          place,
          `the key ${name ?? id}`,
          `keys/${id}`,
          "It stops working at once. If you signed in with it, you are signed out.",
        ),
      ),
  ];
  const add = adder(place, "New key", () => makeKey(place));
  return [
    header(
      "Keys",
      "They sign in here, and authorise the command line, the API and S3 clients.",
      keys.length > 0 && add,
    ),
    keys.length
      ? table(["Name", "Role", "S3 access key", "Made", "Expires", ""], keys.map(row))
      : empty("key", "No keys yet", "Make one, and give it to whoever manages this tenant.", add),
  ];
}
