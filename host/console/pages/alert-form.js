// Makes or edits an alert.

import { hasStatus, usable } from "../api.js";
import { ask } from "../ui/dialog.js";
import { h } from "../ui/dom.js";
import { checkbox, FieldError, fields, NAME } from "../ui/form.js";
import { toast } from "../ui/parts.js";

/** @type {Record<string, string>} */
export const CONDITIONS = {
  target_down: "A target is down",
  dead_letters: "Events become dead letters",
  backlog_full: "A backlog is full",
};

const DEFAULTS = { when: Object.keys(CONDITIONS), after_seconds: 300 };

/** @param {Api.Target[]} targets @returns {import("../ui/form.js").Field[]} */
const settings = (targets) => [
  {
    name: "target",
    label: "Send to",
    options: [["", "choose a target"], ...targets.map(({ name }) => name)],
    hint: "A target that is down cannot report itself, so choose one that your rules do not use.",
  },
  {
    name: "after_seconds",
    label: "After",
    type: "duration",
    required: true,
    hint: "How long the trouble must last before the alert fires.",
  },
];

/** @param {Place} place @param {string | null} name `null` for a new one */
export async function editAlert(place, name) {
  const { api } = place;
  /** @type {[Api.Target[], import("../api.js").Tagged<Api.Alert> | null]} */
  const [targets, saved] = await Promise.all([usable(place, "targets"), name ? api.read(`alerts/${name}`) : null]);
  if (targets.length === 0)
    throw new Error("An alert is sent through a target. Add a target first, such as a chat’s webhook.");
  /** @type {{when?: string[]}} */
  const values = saved?.value ?? DEFAULTS;
  const naming = fields([NAME]);
  const form = fields(settings(targets), { ...values });
  const boxes = Object.entries(CONDITIONS).map(([code, label]) => ({
    code,
    ...checkbox(label, values.when?.includes(code) ?? false),
  }));
  let etag = saved?.etag;

  /** @param {string} chosen */
  const conflict = async (chosen) => {
    if (!saved) return new FieldError(NAME, `There is already an alert named ${chosen}.`);
    const now = await api.read(`alerts/${chosen}`).catch((error) => {
      if (hasStatus(error, 404)) return null;
      throw error;
    });
    etag = now?.etag;
    if (!now) return new Error("Someone has deleted this alert since you opened it. Save again to create it anew.");
    return new Error(
      "Someone has changed this alert since you opened it. Save again to replace their settings with these.",
    );
  };
  const run = async () => {
    const ticked = boxes.filter(({ input }) => input.checked).map(({ code }) => code);
    if (ticked.length === 0) throw new Error("Choose at least one kind of trouble.");
    if (!form.into().target) throw new FieldError({ name: "target", label: "Send to" }, "Choose a target.");
    // Conditions that stay keep their order.
    const when = [...new Set([...(values.when ?? []).filter((code) => ticked.includes(code)), ...ticked])];
    const chosen = name ?? String(naming.into().name);
    await api.save(`alerts/${chosen}`, { ...form.into(), when }, etag).catch(async (error) => {
      throw hasStatus(error, 412) ? await conflict(chosen) : error;
    });
    toast(`Saved the alert ${chosen}.`);
    place.refresh();
  };
  const conditions = h(
    "fieldset",
    { class: "boxed stack tight" },
    h("legend", {}, "Fire when"),
    boxes.map(({ node }) => node),
  );
  ask({
    title: name ? `Edit ${name}` : "New alert",
    body: [!saved && naming.node, conditions, form.node],
    verb: "Save alert",
    run,
  });
}
