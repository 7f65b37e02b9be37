// The keys of a tenant, or of the operator.

import { h } from "../ui/dom.js";
import { ago, dateTime } from "../ui/format.js";
import { list } from "../ui/list.js";
import { adder, badge, empty, header, iconButton, tag } from "../ui/parts.js";
import { deleteKey, makeKey, makerOf } from "./key-dialogs.js";

/** @param {Child} text */
const under = (text) => h("small", { class: "under" }, text);

/** @param {Api.Key} key */
function expiry({ expires_at }) {
  if (!expires_at) return "never";
  return [Date.parse(expires_at) < Date.now() ? badge("expired") : ago(expires_at), under(dateTime(expires_at))];
}

/** @param {Place} place @param {Api.Key[]} keys */
function keyList(place, keys) {
  /** @param {Api.Key} key */
  const identity = ({ id, name, access_key }) => [
    h("strong", {}, name ?? "unnamed"),
    id === place.caller.key?.id && [" ", badge("active", "in use here")],
    under(id),
    access_key && under(["S3 access key ", h("code", {}, access_key)]),
  ];
  /** @param {Api.Key} key */
  const origin = (key) => [dateTime(key.created_at), makerOf(key) && under(`by ${makerOf(key)}`)];
  /** @param {Api.Key} key */
  const actions = (key) => [
    h("a", { href: place.link("audit", { actor: `key/${key.id}` }) }, "Its changes"),
    place.canWrite && iconButton("trash", `Delete ${key.name ?? key.id}`, () => deleteKey(place, key)),
  ];
  /** @type {import("../ui/list.js").Column<Api.Key>[]} */
  const columns = [
    { title: "Name", cell: identity, sort: ({ name }) => name ?? "" },
    { title: "Role", cell: ({ role }) => tag(role), sort: ({ role }) => role },
    { title: "Made", cell: origin, sort: ({ created_at }) => Date.parse(created_at) },
    {
      title: "Expires",
      cell: expiry,
      sort: ({ expires_at }) => (expires_at ? Date.parse(expires_at) : Number.MAX_VALUE),
    },
    { title: "", cell: actions },
  ];
  return list(place, {
    items: keys.toSorted((one, other) => Date.parse(other.created_at) - Date.parse(one.created_at)),
    noun: "key",
    text: (key) => [key.name, key.id, key.role, key.access_key, makerOf(key)].join(" "),
    columns,
  }).node;
}

const OF_TENANT = {
  title: "Keys",
  about: "They sign in here, and authorise the command line, the API and S3 clients.",
  advice: "Make one, and give it to whoever manages this tenant.",
};
const OF_OPERATOR = {
  title: "Operator keys",
  about: "They reach every tenant, as the admin token does. The audit log names them, and each can be deleted alone.",
  advice: "Make one for each person, and a read key for Prometheus.",
};

/** @param {Place} place */
export async function keysPage(place) {
  /** @type {Api.Key[]} */
  const keys = await place.api.all("keys");
  const { title, about, advice } = place.tenant ? OF_TENANT : OF_OPERATOR;
  const add = adder(place, "New key", () => makeKey(place));
  return [
    header(title, about, keys.length > 0 && add),
    keys.length > 0 ? keyList(place, keys) : empty("key", "No keys yet", advice, add),
  ];
}
