// A target's state in words, the same on every page.

import { badge } from "../ui/parts.js";

/** Why nothing is sent, and what follows from that. */
const HOLDS = {
  pause: { label: "paused", text: "It is paused. Its events wait until it is resumed." },
  operator: {
    label: "paused by the operator",
    text: "The operator has paused it. Its events wait until the operator resumes it.",
  },
  suspension: { label: "suspended", text: "The tenant is suspended. Its events wait until the suspension is lifted." },
  broken: { label: "broken", text: "Its events wait until it is created again under the same name." },
  disabled: {
    label: "disabled",
    text: "It is disabled. New events are not queued for it, and are not sent later by themselves.",
  },
};

/** @param {Api.TargetStatus} status */
export const holdText = ({ held_by }) => held_by && HOLDS[held_by].text;

/** @param {Api.TargetStatus} status */
export const troubleText = ({ trouble, last_error }) =>
  [trouble, last_error && `Latest error: ${last_error}`].filter(Boolean).join(" ");

/** @param {Api.TargetStatus} status */
export function stateText({ state, held_by, trouble }) {
  if (held_by) return HOLDS[held_by].label;
  // A lane whose events all become dead letters is idle, but must not look well.
  return trouble && state !== "down" ? "failing" : state;
}

/** @param {Api.TargetStatus} status */
export function stateBadge(status) {
  const text = stateText(status);
  return badge(status.held_by === "operator" ? "paused" : text, text);
}
