// Chooses the events that the draft is tried on.

import { PUSHING_KINDS } from "../pages/source-kinds.js";
import { fill, h } from "../ui/dom.js";
import { labelled, PLAIN_TEXT, segments, select } from "../ui/form.js";
import { number } from "../ui/format.js";
import { button, card } from "../ui/parts.js";
import { sampleForm } from "./samples.js";

/** An envelope that another page has sent here. @type {string | null} */
let handed = null;

/** Opens a rule in the workbench, on this event. @param {Place} place @param {string | null} rule @param {string} envelope */
export function tryInWorkbench(place, rule, envelope) {
  handed = envelope;
  location.hash = place.link(rule ? `workbench/${rule}` : "workbench");
}

/** What the card holds, to be kept with a draft.
 * @typedef {{mode: string, sample: Record<string, string>, body: string, kind: string, amount: string}} Input
 */

/**
 * @param {import("./draft.js").Draft} draft @param {{hasRecent: boolean, kept: Input | null}} start
 * @param {Node} list the recent events @param {() => void} changed
 */
export function inputCard({ place, rule }, { hasRecent, kept }, list, changed) {
  let mode = handed ? "pasted" : (kept?.mode ?? (hasRecent ? "recent" : "sample"));
  if (mode === "recent" && place.caller.role === "test") mode = "sample";
  const sample = sampleForm(rule);
  sample.fill(kept?.sample ?? {});
  const body = h("textarea", { ...PLAIN_TEXT, rows: 3, placeholder: "What the store posts" }, handed ?? kept?.body);
  const kind = select(PUSHING_KINDS, (!handed && kept?.kind) || "minio");
  handed = null;
  const amount = select(
    [20, 100, 1000].map((n) => [String(n), `latest ${number(n)}`]),
    kept?.amount ?? "20",
    changed,
  );
  amount.ariaLabel = "Number of events";

  /** @type {Record<string, {node: Child, tools?: Child, request(): JsonObject}>} */
  const modes = {
    sample: {
      node: h("div", { class: "sample", oninput: changed }, sample.node),
      request: () => ({ event: sample.event() }),
    },
    recent: {
      node: list,
      tools: [amount, button("Reload", changed, "quiet")],
      request: () => ({ recent: Number(amount.value) }),
    },
    pasted: {
      node: h("div", { class: "pasted", oninput: changed }, labelled("Body", body), labelled("Format", kind)),
      request() {
        if (!body.value.trim()) throw new Error("Paste an event above, as a store posts it.");
        return { body: body.value, source_kind: kind.value };
      },
    },
  };
  const tools = h("div", { class: "row tight" });
  const shown = h("div");
  const paint = () => {
    fill(tools, modes[mode]?.tools);
    fill(shown, modes[mode]?.node);
  };
  /** @type {[string, string][]} */
  const tabs = [
    ["recent", "Recent"],
    ["sample", "Sample"],
    ["pasted", "Pasted"],
  ];
  const switcher = segments("Events to try", tabs.slice(place.caller.role === "test" ? 1 : 0), mode, (chosen) => {
    mode = chosen;
    paint();
    changed();
  });
  paint();
  return {
    node: card("Try it on", [tools, switcher], shown),
    request: () => modes[mode]?.request() ?? {},
    /** @returns {Input} */
    state: () => ({ mode, sample: sample.texts(), body: body.value, kind: kind.value, amount: amount.value }),
  };
}
