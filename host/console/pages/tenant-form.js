// The dialog that makes a tenant, or changes some of its settings and leaves the others as they are.

import { Client, etagOf, hasStatus } from "../api.js";
import { indent, jsonBody, membersOf, parseExactly, withMember } from "../json.js";
import { ask, Objection } from "../ui/dialog.js";
import { h } from "../ui/dom.js";
import { FieldError, fields, NAME } from "../ui/form.js";
import { sentence } from "../ui/format.js";
import { button, messageOf, toast } from "../ui/parts.js";
import { warningGate } from "../ui/warnings.js";
import { limitFields } from "./limits.js";
import { changesBetween } from "./tenant-changes.js";

/** @import { Field } from "../ui/form.js" */
/** @import { Tagged } from "../api.js" */

/** @type {Field[]} */
const ACCESS = [
  {
    name: "allow_egress",
    label: "Private networks",
    type: "list",
    placeholder: "10.1.0.0/16",
    hint: "Its targets may reach these, besides public addresses.",
  },
  { name: "trusted", label: "Trusted", type: "check", hint: "Any kind of target, at any address." },
];
/** @type {Field} */
const SUSPENDED = { name: "suspended", label: "Suspended", type: "check" };
/** @type {Field} */
const FILTERS = {
  name: "filters",
  label: "Your filters on all its events",
  type: "area",
  placeholder: '[{"module": "builtin:redact", "params": {"remove": "source"}}]',
  hint: "They may keep, rewrite or drop an event. If one fails or emits, the event is withheld from the tenant.",
};

/** @param {(name: string) => void} done */
export function newTenant(done) {
  const form = fields([NAME, ...ACCESS]);
  const run = async () => {
    const body = form.into();
    const name = String(body.name);
    await new Client(name).save("", body).catch((error) => {
      throw hasStatus(error, 412) ? new FieldError(NAME, `There is a tenant ${name} already.`) : error;
    });
    toast(`Saved ${name}.`);
    done(name);
  };
  ask({ title: "New tenant", body: form.node, verb: "Save tenant", run });
}

/** The filters are edited and sent as text, because parsing would turn `1.0` in their params into `1`.
 * @param {JsonObject} settings
 */
function bodyOf({ filters, ...others }) {
  if (typeof filters !== "string") return jsonBody(JSON.stringify({ ...others, filters }));
  try {
    JSON.parse(filters);
  } catch (error) {
    throw new FieldError(FILTERS, `This is not valid JSON. ${messageOf(error)}`);
  }
  return jsonBody(withMember(JSON.stringify(others), "filters", filters));
}

/** @param {Client} api */
async function readTenant(api) {
  const response = await api.call("GET", "");
  const text = await response.text();
  const filters = membersOf(text).get("filters") ?? "[]";
  return {
    value: /** @type {Api.Tenant} */ (parseExactly(text)),
    etag: etagOf(response),
    filters: filters === "[]" ? undefined : indent(filters),
  };
}

/** @param {Api.Tenant} before @param {Api.Tenant} now @param {() => void} agree */
function conflict(before, now, agree) {
  if (now.tenant_id !== before.tenant_id) {
    return new Error(
      `${now.name} was deleted since you opened this, and a new tenant has its name. Nothing was saved.`,
    );
  }
  const goOn = button("Save my changes on top", () => {
    agree();
    goOn.form?.requestSubmit();
  });
  const theirs = changesBetween(before, now) || "its settings";
  return new Objection(`Nothing was saved. Since you opened this, someone else has changed ${theirs}.`, goOn);
}

/** @param {Place} place @param {string} name */
export async function editTenant(place, name) {
  const api = new Client(name);
  let saved = await readTenant(api);
  const opened = saved.value;
  const list = opened.broken ? [...ACCESS, SUSPENDED, FILTERS] : [...ACCESS, FILTERS];
  const settings = fields(list, { ...opened, filters: saved.filters });
  const own = limitFields(opened);
  const limits = fields(own.list, own.values);
  const stopFor = warningGate("Save anyway");

  /** @returns {Promise<Tagged<Api.Tenant>>} */
  const change = async () => {
    // A broken tenant has no settings to patch.
    if (opened.broken) return api.save("", bodyOf(limits.into(settings.into())), saved.etag);
    const patch = limits.patch(settings.patch());
    if (Object.keys(patch).length === 0) return saved;
    if (patch.filters) {
      /** @type {Tagged<Api.SavedTenant>} */
      const tried = await api.patch("", bodyOf(patch), saved.etag, { check: "true" });
      stopFor((tried.value.warnings ?? []).map((text) => ({ about: text, text: sentence(text) })));
    }
    return api.patch("", bodyOf(patch), saved.etag);
  };
  const run = async () => {
    const { value } = await change().catch(async (error) => {
      if (!hasStatus(error, 412)) throw error;
      const current = await readTenant(api);
      throw conflict(saved.value, current.value, () => {
        saved = current;
      });
    });
    const changes = changesBetween(saved.value, value);
    toast(changes ? `Saved ${name}. You changed ${changes}.` : `Saved ${name}.`);
    place.refresh();
  };
  const about = h("p", { class: "muted" }, "An empty field has the default. Units are understood: 2 GiB, 7 days.");
  const more = h(
    "details",
    { open: Object.keys(opened.limits).length > 0 || place.tenant !== null },
    h("summary", {}, "Limits"),
    h("div", { class: "stack" }, about, limits.node),
  );
  ask({ title: `Edit ${name}`, body: [settings.node, more], verb: "Save tenant", run });
}
