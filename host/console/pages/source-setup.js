// Shows how to connect a store to a source, and posts an event as one would.

import { Client, V1 } from "../api.js";
import { copyable } from "../ui/code.js";
import { ask, tell } from "../ui/dialog.js";
import { h } from "../ui/dom.js";
import { fields } from "../ui/form.js";
import { notice, toast } from "../ui/parts.js";
import { sampleForm } from "../workbench/samples.js";
import { PUSHING_KINDS } from "./source-kinds.js";
import { stepsFor } from "./source-steps.js";

/** The server shows a token once. Those made here are known until a reload or a sign-out. @type {Map<string, string>} */
const TOKENS = new Map();
addEventListener("signedout", () => TOKENS.clear());

/** @param {Place} place @param {Api.SavedSource} source with its token, if it has just got one */
export function showSetup(place, source) {
  const { name, kind, token } = source;
  const key = `${place.tenant}/${name}`;
  if (token) TOKENS.set(key, token);
  const known = TOKENS.get(key);
  const steps = stepsFor({ source, tenant: place.tenant, endpoint: `${V1}/ingest`, token: known ?? "TOKEN" });
  const aboutToken = known
    ? [notice("warn", "Copy the token now. The server cannot show it again."), copyable(known, "the token")]
    : notice("info", "Put the source’s token in place of TOKEN. If it is lost, make a new one.");
  const items = steps.map(([about, commands]) =>
    h("li", {}, h("p", {}, about), commands && copyable(commands, "these lines")),
  );
  const dialog = tell(`Set up ${name}`, PUSHING_KINDS.includes(kind) && aboutToken, h("ol", { class: "setup" }, items));
  dialog.addEventListener("close", place.refresh);
}

/** @param {Place} place @param {string} name a native source */
export function sendEvent(place, name) {
  const sample = sampleForm();
  const known = TOKENS.get(`${place.tenant}/${name}`);
  const credential = fields(
    [{ name: "token", label: "The source’s token", required: true, placeholder: "bss_…", pattern: "[!-~]+" }],
    { token: known },
  );
  const run = async () => {
    const headers = { authorization: `Bearer ${credential.into().token}` };
    /** @type {{accepted: number, errors?: {reason: string}[]}} */
    const { accepted, errors } = await (
      await new Client(null).call("POST", "ingest", { body: sample.event(), headers })
    ).json();
    if (accepted === 0) throw new Error(errors?.[0]?.reason ?? "No tenant has a claim on this bucket.");
    toast("The event was accepted.");
  };
  const about = h("p", {}, "This is a real event: the rules that match deliver it.");
  ask({ title: `Send an event from ${name}`, body: [about, sample.node, credential.node], verb: "Send", run });
}
