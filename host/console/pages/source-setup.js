// Shows how to connect a store to a source, and posts an event as one would.

import { Client, hasStatus, V1 } from "../api.js";
import { copyable } from "../ui/code.js";
import { ask, tell } from "../ui/dialog.js";
import { fill, h } from "../ui/dom.js";
import { FieldError, fields, labelled, PLAIN_TEXT } from "../ui/form.js";
import { messageOf, notice, toast } from "../ui/parts.js";
import { sampleForm } from "../workbench/samples.js";
import { PUSHING_KINDS } from "./source-kinds.js";
import { FALLBACK_QUEUE_DIR, QUEUE_DIR, stepsFor } from "./source-steps.js";

/** @type {import("../ui/form.js").Field} */
const TOKEN = { name: "token", label: "The source’s token", required: true, placeholder: "bss_…", pattern: "[!-~]+" };

/** The server shows a token once. Those made here are known until a reload or a sign-out.
 * @type {Map<string, {token: string, createdAt: string | undefined}>}
 */
const TOKENS = new Map();
addEventListener("signedout", () => TOKENS.clear());

/** A token is forgotten once the source has a newer one, since it may have been revoked.
 * @param {Place} place @param {Api.SavedSource} source as the server has it now
 */
function knownToken({ tenant }, { name, token, tokens_created_at: [createdAt] }) {
  const key = `${tenant}/${name}`;
  if (token) TOKENS.set(key, { token, createdAt });
  if (TOKENS.get(key)?.createdAt !== createdAt) TOKENS.delete(key);
  return TOKENS.get(key)?.token;
}

/** @param {Place} place @param {Api.SavedSource} source as the server has it now, with its token if it has just got one */
export function showSetup(place, source) {
  const { name, kind } = source;
  const known = knownToken(place, source);
  const aboutToken = known
    ? [notice("warn", "Copy the token now. The server cannot show it again."), copyable(known, "the token")]
    : notice("info", "Put the source’s token in place of TOKEN. If it is lost, make a new one.");
  const steps = h("ol", { class: "setup" });
  const paint = () => {
    const queueDir = directory.value.trim();
    const setup = { source, tenant: place.tenant, endpoint: `${V1}/ingest`, token: known ?? "TOKEN", queueDir };
    const items = stepsFor(setup).map(([about, commands]) =>
      h("li", {}, h("p", {}, about), commands && copyable(commands, "these lines")),
    );
    fill(steps, items);
  };
  const directory = h("input", { ...PLAIN_TEXT, placeholder: QUEUE_DIR, oninput: paint });
  const aboutDirectory =
    "MinIO keeps events here while bucketsieve is away. It must be an absolute path that MinIO’s user can write, " +
    `on MinIO’s machine, and in a container on a volume. Left empty, it is ${QUEUE_DIR} if MinIO may write ` +
    `there, or else ${FALLBACK_QUEUE_DIR}.`;
  paint();
  const dialog = tell(
    `Set up ${name}`,
    PUSHING_KINDS.includes(kind) && aboutToken,
    kind === "minio" && labelled("Queue directory", directory, aboutDirectory),
    steps,
  );
  dialog.addEventListener("close", place.refresh);
}

/** @param {Place} place @param {Api.Source} source a native source, as the server has it now */
export function sendEvent(place, source) {
  const sample = sampleForm();
  const credential = fields([TOKEN], { token: knownToken(place, source) });
  const run = async () => {
    // With the source named, the server refuses the token of another source.
    const headers = { authorization: `Bearer ${credential.into().token}`, "bucketsieve-source": source.name };
    const answer = await new Client(null).call("POST", "ingest", { body: sample.event(), headers }).catch((error) => {
      throw hasStatus(error, 401, 403) ? new FieldError(TOKEN, messageOf(error)) : error;
    });
    /** @type {{accepted: number, errors?: {reason: string}[]}} */
    const { accepted, errors } = await answer.json();
    if (accepted === 0) throw new Error(errors?.[0]?.reason ?? "No tenant has a claim on this bucket.");
    toast("The event was accepted.");
  };
  const about = h("p", {}, "This is a real event: the rules that match deliver it.");
  ask({ title: `Send an event from ${source.name}`, body: [about, sample.node, credential.node], verb: "Send", run });
}
