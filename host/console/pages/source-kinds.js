// The settings of each kind of source.

/** @import { Field } from "../ui/form.js" */

/** @param {string} hint @returns {Field} */
const topics = (hint) => ({
  name: "topic_arn",
  label: "SNS topics",
  type: "list",
  placeholder: "arn:aws:sns:REGION:ACCOUNT:NAME",
  hint,
});

/** @type {Record<Api.SourceKind, Field[]>} */
export const KINDS = {
  minio: [],
  ceph: [],
  aws: [topics("Leave it empty for EventBridge.")],
  sqs: [
    {
      name: "queue_url",
      label: "Queue URL",
      required: true,
      placeholder: "https://sqs.REGION.amazonaws.com/ACCOUNT/NAME",
    },
    { name: "access_key", label: "Access key", required: true },
    { name: "secret_key", label: "Secret key", required: true },
    { name: "session_token", label: "Session token" },
    { name: "region", label: "Region", placeholder: "the URL’s" },
    topics("Only if SNS feeds the queue."),
    { name: "ca", label: "Certificate authority (PEM)", type: "area" },
  ],
  seaweedfs: [{ name: "buckets_path", label: "The filer’s directory of buckets", placeholder: "/buckets" }],
  native: [],
};

/** The kinds whose store posts events to the server, with a token. */
export const PUSHING_KINDS = Object.keys(KINDS).filter((kind) => kind !== "sqs");

/** The server can subscribe the buckets of these kinds at their store. */
export const SUBSCRIBING_KINDS = ["minio", "ceph"];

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
