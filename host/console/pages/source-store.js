// The part of a source's form that connects its store.

import { isObject } from "../json.js";
import { h } from "../ui/dom.js";
import { checkbox, fields } from "../ui/form.js";
import { notice } from "../ui/parts.js";
import { SUBSCRIBING_KINDS } from "./source-kinds.js";
import { storedSecrets } from "./stored-secrets.js";

/** @import { Field } from "../ui/form.js" */

/** @type {Field[]} */
const LOGIN = [
  { name: "store.url", label: "Store URL", required: true, placeholder: "https://s3.example.com" },
  { name: "store.region", label: "Store region", placeholder: "the URL’s, or us-east-1" },
  { name: "store.access_key", label: "Store access key", required: true },
];
/** @type {Field} */
const SECRET = { name: "store.secret_key", label: "Store secret key", required: true };
/** @type {Field} */
const NOTIFY = {
  name: "store.notify",
  label: "Notification ARNs",
  type: "list",
  hint: "The set-up steps list them. Without them, each bucket needs its own entry at the store.",
};
/** @type {Field} */
const CA = { name: "store.ca", label: "Store certificate authority (PEM)", type: "area" };

const ABOUT = "With a credential, bucketsieve can list the store’s buckets to sync a target.";
const ABOUT_SUBSCRIBING = " It can also keep the buckets subscribed.";
const DISCONNECTING =
  "Saving disconnects the store and deletes its stored secret key. No more buckets are subscribed, and syncs " +
  "from this source fail. Buckets that are subscribed go on sending events.";

/** @param {string} firstKind @param {JsonObject} opened the source when the form opened @returns {import("./kind-form.js").Section} */
export function storeSection(firstKind, opened) {
  const wasConnected = isObject(opened.store);
  const login = fields(wasConnected ? LOGIN : [...LOGIN, SECRET], opened);
  const secrets = storedSecrets(wasConnected ? [SECRET] : [], opened);
  const notify = fields([NOTIFY], opened);
  const ca = fields([CA], opened);
  const about = h("small");
  const warning = notice("warn", DISCONNECTING);
  const settings = h(
    "fieldset",
    { class: "boxed stack" },
    h("legend", {}, "Store"),
    login.node,
    secrets.node,
    notify.node,
    ca.node,
  );
  let kind = firstKind;

  const paint = () => {
    const isConnected = connect.input.checked;
    const canSubscribe = SUBSCRIBING_KINDS.includes(kind);
    about.textContent = canSubscribe ? ABOUT + ABOUT_SUBSCRIBING : ABOUT;
    notify.node.hidden = !canSubscribe;
    settings.hidden = !isConnected;
    // The browser would otherwise demand the required fields that are hidden.
    settings.disabled = !isConnected;
    warning.hidden = isConnected || !wasConnected;
  };
  const connect = checkbox("Connect the store", wasConnected, paint);
  paint();
  return {
    node: [h("div", { class: "field" }, connect.node, about), warning, settings],
    changeKind(chosen) {
      kind = chosen;
      paint();
    },
    patch(saved) {
      if (!connect.input.checked) return wasConnected ? { store: null } : {};
      const typed = secrets.patch(ca.patch(login.patch()));
      const { store: changes } = notify.node.hidden ? typed : notify.patch(typed);
      if (!isObject(changes)) return {};
      // The server replaces a store as a whole, apart from a secret key that is left out.
      const base = saved.store ?? opened.store;
      return { store: { ...(isObject(base) ? base : {}), ...changes } };
    },
    demand: secrets.demand,
  };
}
