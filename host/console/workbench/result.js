// What becomes of the chosen event: its input beside the bytes that the target would get.

import { block, diffBlock, jsonBlock } from "../ui/code.js";
import { fill, h } from "../ui/dom.js";
import { checkbox } from "../ui/form.js";
import { bytes } from "../ui/format.js";
import { badge, card, notice } from "../ui/parts.js";
import { markTag } from "./comparison.js";
import { STAND_IN } from "./trial.js";

/** By the reason's code, or else by the outcome. @type {Record<string, string>} */
const NOTHING = {
  target_disabled: "The rule’s target is disabled.",
  target_broken: "The rule’s target is broken.",
  no_change: "The event changes nothing in the mirror.",
  no_match: "The rule does not match this event.",
  drop: "The event is dropped.",
  error: "The event becomes a dead letter.",
  duplicate: "Another rule delivers this already.",
};

/** @param {Api.Message} message */
function attributes({ operation, content_type, key, route, routing_key, headers }) {
  const own = {
    operation: operation !== "send" && operation,
    "content type": content_type,
    key,
    route,
    "routing key": routing_key,
  };
  const pairs = [...Object.entries(own), ...Object.entries(headers)].filter(([, value]) => value);
  return h(
    "dl",
    { class: "attributes" },
    pairs.map(([name, value]) => [h("dt", {}, name), h("dd", {}, value)]),
  );
}

/** @param {Api.Message} message */
const sizeOf = ({ body, body_base64 }) => (body == null ? atob(body_base64 ?? "").length : new Blob([body]).size);

export function resultCard() {
  const status = h("div", { class: "row outcome", role: "status" });
  const caveat = h("div");
  const input = h("div", { class: "pane input" });
  const output = h("div", { class: "pane output" });
  const changed = h("div", { class: "stack changes" });
  const timing = h("small");
  const exact = checkbox("Exact bytes", false, () => repaint());
  let repaint = () => {};
  /** @param {string} text */
  const body = (text) => (exact.input.checked ? block(text) : jsonBlock(text));
  /** @param {string} title @param {Child} [aside] */
  const head = (title, aside) => h("div", { class: "pane-head" }, h("h3", {}, title), h("small", {}, aside));
  const panes = h("div", { class: "panes" }, input, output);
  const node = card("Result", [timing, exact.node], caveat, status, panes);
  node.classList.add("result");

  /** @param {Api.EventResult | undefined} result @param {Api.EventChange[]} changes @param {string[]} marks */
  const show = (result, changes, marks) => {
    repaint = () => show(result, changes, marks);
    const own = result?.rules[0];
    const message = own?.message;
    panes.hidden = !own;
    panes.classList.remove("stale");
    const sentence = message
      ? ["to ", message.target === STAND_IN.name ? "a webhook" : h("strong", {}, message.target)]
      : own?.reason;
    const tags = marks.map(markTag);
    fill(
      status,
      own
        ? [badge(own.outcome), h("span", {}, sentence), tags]
        : result
          ? notice("bad", result.invalid)
          : "There is no event to try.",
    );

    const top = input.querySelector("pre")?.scrollTop ?? 0;
    const envelope = result?.input;
    fill(
      input,
      head("Input", envelope && bytes(new Blob([envelope]).size)),
      envelope ? body(envelope) : h("p", {}, "The operator’s filters hold this event back."),
    );
    input.querySelector("pre")?.scrollTo(0, top);
    fill(
      changed,
      own?.warnings?.map((warning) => {
        const [gist, ...diff] = warning.split("\n");
        return [notice("warn", gist), diff.length > 0 && diffBlock(diff.join("\n"))];
      }),
      changes.map(({ diff }) => diff && [head("Against what is saved"), diffBlock(diff)]),
    );
    fill(
      output,
      head("Output", message && [bytes(sizeOf(message)), message.body === undefined && ", in base64"]),
      message
        ? [body(message.body ?? message.body_base64 ?? ""), attributes(message)]
        : h("p", {}, "Nothing is sent. ", NOTHING[own?.reason_code ?? ""] ?? NOTHING[own?.outcome ?? ""]),
      changed,
    );
  };
  return {
    node,
    show,
    /** @param {import("./trial.js").Trial} trial */
    ran(trial) {
      fill(timing, `dry run, ${Math.round(trial.milliseconds)} ms`);
      fill(caveat, trial.caveat && notice("info", trial.caveat));
    },
    /** The last result stays, dimmed, so that the page does not jump while a program is half typed. @param {string} message */
    refused(message) {
      repaint = () => {};
      panes.classList.add("stale");
      panes.hidden = !input.hasChildNodes();
      fill(status, badge("invalid", "cannot run"), h("span", {}, message));
    },
  };
}
