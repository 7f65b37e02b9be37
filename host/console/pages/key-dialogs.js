// Makes and deletes the keys of a tenant or of the operator.

import { hasStatus } from "../api.js";
import { copyable } from "../ui/code.js";
import { ask, tell } from "../ui/dialog.js";
import { h } from "../ui/dom.js";
import { checkbox, FieldError, fields, NAME } from "../ui/form.js";
import { count, dateText } from "../ui/format.js";
import { messageOf, notice, toast } from "../ui/parts.js";

/** @import { Field } from "../ui/form.js" */

/** @type {Field[]} */
const OF_TENANT = [
  { ...NAME, required: false, placeholder: "ci" },
  {
    name: "role",
    label: "Role",
    options: ["write", "read", "test", "consume"],
    hint: "test may only run dry runs, as in CI. consume may only take messages from queues.",
  },
];
/** @type {Field[]} */
const OF_OPERATOR = [
  { ...NAME, placeholder: "prometheus" },
  { name: "role", label: "Role", options: ["read", "write"], hint: "read sees every tenant, and changes nothing." },
];
/** @type {Field} */
const LIFETIME = { name: "lifetime", label: "Expires after", type: "duration", placeholder: "such as 30 days" };
/** @type {Field} */
const EXPIRY = { name: "expires_at", label: "Or expires at", type: "time" };

/** Two keys may have the same name, so the id goes with it. @param {Api.Key} key */
const keyName = ({ name, id }) => (name ? `${name} (${id})` : id);

/** @param {Api.Key} key */
export function makerOf({ created_by, created_by_name }) {
  if (!created_by) return null;
  if (created_by === "admin") return "the admin token";
  return created_by_name ? `${created_by_name} (${created_by.replace("key/", "")})` : created_by;
}

/** @param {Place} place @param {Api.NewKey} key */
function showNewKey(place, { token, access_key, secret_key, expires_at }) {
  const s3 = `AWS_ACCESS_KEY_ID=${access_key}\nAWS_SECRET_ACCESS_KEY=${secret_key}`;
  const dialog = tell(
    "The new key",
    notice("warn", "Copy it now. It is not shown again."),
    h("p", {}, expires_at ? `It expires on ${dateText(expires_at)}.` : "It does not expire."),
    h("h3", {}, "For the console, the command line and the API"),
    copyable(token, "the token"),
    place.tenant && [h("h3", {}, "For S3 clients"), copyable(s3, "the S3 credentials")],
  );
  dialog.addEventListener("close", place.refresh);
}

/** @param {Place} place */
export function makeKey(place) {
  const form = fields([...(place.tenant ? OF_TENANT : OF_OPERATOR), LIFETIME, EXPIRY]);
  const run = async () => {
    const { lifetime, ...body } = form.into();
    if (typeof lifetime === "number") {
      if (body.expires_at) throw new FieldError(LIFETIME, "Give either a duration or a time, not both.");
      const expiry = new Date(Date.now() + lifetime * 1000);
      if (!(expiry.getUTCFullYear() <= 9999)) throw new FieldError(LIFETIME, "This is too long.");
      body.expires_at = expiry.toISOString();
    }
    showNewKey(place, await place.api.post("keys", body));
  };
  const latest = place.caller.key?.expires_at;
  const inherited =
    latest && notice("info", `Your key expires on ${dateText(latest)}. The new key expires then at the latest.`);
  ask({ title: "New key", body: [inherited, form.node], verb: "Make key", run });
}

/** The keys that `key` made, and those that they made. @param {Api.Key} key @param {Api.Key[]} keys @returns {Api.Key[]} */
function descendants(key, keys) {
  const children = keys.filter(({ created_by }) => created_by === `key/${key.id}`);
  return children.flatMap((child) => [child, ...descendants(child, keys)]);
}

/** @param {Place} place @param {Api.Key} key */
export async function deleteKey(place, key) {
  // A leaked key may have made more keys since the page was loaded.
  const made = descendants(key, await place.api.all("keys"));
  const also = checkbox(
    `Also delete ${made.length === 1 ? "the key that it made" : `these ${made.length} keys`}`,
    false,
  );
  /** @param {Api.Key} each */
  const isInUse = (each) => each.id === place.caller.key?.id;
  const run = async () => {
    // No call succeeds after the key in use is gone, so that key goes last.
    const doomed = [key, ...(also.input.checked ? made : [])].toSorted((a, b) => +isInUse(a) - +isInUse(b));
    for (const [index, each] of doomed.entries()) {
      await place.api.call("DELETE", `keys/${each.id}`).catch((error) => {
        if (hasStatus(error, 404)) return;
        if (index === 0) throw error;
        place.refresh();
        throw new Error(`Deleted ${index} of ${doomed.length} keys, but not ${keyName(each)}: ${messageOf(error)}`);
      });
    }
    toast(`Deleted ${doomed.length > 1 ? count(doomed.length, "key") : `the key ${keyName(key)}`}.`);
    place.refresh();
  };
  const maker = makerOf(key);
  const origin = `This ${key.role} key was made on ${dateText(key.created_at)}${maker ? ` by ${maker}` : ""}.`;
  const items = made.map((each) =>
    h("li", {}, `${keyName(each)}, ${each.role}${isInUse(each) ? ", in use here" : ""}`),
  );
  const body = [
    h("p", {}, `${origin} It stops working at once.`),
    !place.tenant &&
      key.role === "write" &&
      h("p", {}, "Keys that it made for tenants keep working. The audit log lists them."),
    isInUse(key) && notice("warn", "You are signed in with this key, so you will be signed out."),
    made.length > 0 && [
      h("p", {}, "The keys that were made with it keep working:"),
      h("ul", { class: "bullets" }, items),
      also.node,
    ],
  ];
  ask({ title: `Delete the key ${keyName(key)}?`, body, verb: "Delete", danger: true, run });
}
