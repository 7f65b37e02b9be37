// The settings of each kind of source.

/** @import { Field } from "../ui/form.js" */

/** @type {Record<string, Field[]>} */
export const KINDS = { minio: [], native: [] };

/** Those that post to us, with a token. */
export const PUSHING_KINDS = Object.keys(KINDS).filter((kind) => kind !== "sqs");

/** @type {Field[]} */
export const MORE = [
  {
    name: "on_full",
    label: "When a backlog is full",
    options: ["", "refuse", "shed"],
    hint: "refuse leaves the event with the store; shed skips that target.",
  },
  {
    name: "key_encoding",
    label: "Key encoding",
    options: ["", "form", "raw"],
    hint: "By default, as the kind of store has it.",
  },
];
