// What can be done with a target and its backlog.

import { ask, askToDelete } from "../ui/dialog.js";
import { fill, h } from "../ui/dom.js";
import { fields } from "../ui/form.js";
import { count } from "../ui/format.js";
import { button, iconButton, notice, toast } from "../ui/parts.js";
import { describeReplay } from "./dead-letters.js";
import { editTarget } from "./target-form.js";

/** @param {Place} place @param {string} name @param {HTMLElement} answer shows a test's result @param {() => Promise<void>} update */
export function targetActions(place, name, answer, update) {
  const { api, tenant } = place;
  const path = `targets/${name}`;
  let paused = false;

  const toggle = button("Pause", async () => {
    await api.post(`${path}/${paused ? "resume" : "pause"}`);
    await update();
  });
  const test = async () => {
    fill(answer, notice("info", "Sending a test message…"));
    /** @type {{ok: boolean, result: string, reason: string | null}} */
    const { ok, result, reason } = await api.post(`${path}/test`).finally(() => fill(answer));
    fill(
      answer,
      ok ? notice("good", "The target took the test message.") : notice("bad", `Test: ${result}: ${reason}`),
    );
  };
  /** @param {"Purge" | "Requeue"} verb @param {string} consequence */
  const onBacklog = (verb, consequence) => {
    const run = async () => {
      /** @type {Record<string, number>} */
      const counts = await api.post(`${path}/${verb.toLowerCase()}`);
      toast(`${verb}d ${count(counts[`${verb.toLowerCase()}d`] ?? 0, "event")}.`);
      await update();
    };
    return button(verb, () =>
      ask({
        title: `${verb} the backlog of ${name}?`,
        body: h("p", {}, consequence),
        verb,
        danger: verb === "Purge",
        run,
      }),
    );
  };
  const replay = () => {
    const span = fields([
      { name: "since", label: "Since", type: "time" },
      { name: "until", label: "Until", type: "time" },
      { name: "rule", label: "Rule", placeholder: "all of this target’s" },
    ]);
    const run = async () => toast(describeReplay(await api.post(`${path}/replay`, span.into())));
    const about = h(
      "p",
      {},
      "Sends the journal’s events again, through today’s rules and under new ids. Without times, all of them.",
    );
    ask({ title: `Replay to ${name}`, body: [about, span.node], verb: "Replay", run });
  };

  const own = !name.startsWith("shared:") && [
    button("Edit", () => editTarget(place, name, place.refresh)),
    iconButton("trash", `Delete ${name}`, () =>
      askToDelete(place, `the target ${name}`, path, "Its backlog becomes dead letters."),
    ),
  ];
  const backlog = tenant && [
    button("Replay", replay),
    onBacklog(
      "Requeue",
      "What waits moves to the current revisions of its rules, for example after a filter is mended.",
    ),
    onBacklog("Purge", "What waits is dropped for good, and never delivered."),
  ];
  return {
    node: place.canWrite && h("div", { class: "row tight" }, button("Test", test), toggle, backlog, own),
    /** @param {Api.TargetStatus} status */
    show({ state }) {
      paused = state === "paused";
      toggle.textContent = paused ? "Resume" : "Pause";
    },
  };
}
