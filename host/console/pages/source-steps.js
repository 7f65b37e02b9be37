// What connects each kind of store. `bucketsieve source setup` prints the same with the buckets filled in.

/** @typedef {{kind: string, name: string, owner: string, endpoint: string, token: string}} Setup */
/** What to do, and the lines for it. @typedef {[string, string?]} Step */

/** @type {Record<string, (setup: Setup, id: string) => Step[]>} */
const STEPS = {
  minio: ({ endpoint, token }, id) => [
    [
      "Add the webhook and restart MinIO, here under the mc alias store. With a queue_dir, it keeps events while bucketsieve is away.",
      `mc admin config set store notify_webhook:${id} \\
  endpoint=${endpoint} \\
  auth_token=${token} \\
  queue_dir=/var/lib/minio/events
mc admin service restart store --json
sleep 2 && mc ready store`,
    ],
    [
      "Send the events of each bucket.",
      `mc event add store/BUCKET arn:minio:sqs::${id}:webhook \\
  --event put,delete --ignore-existing`,
    ],
  ],
  native: ({ endpoint, token }) => [
    [
      "Post each event as JSON: one object, an array, or one to a line.",
      `curl ${endpoint} -H 'Authorization: Bearer ${token}' \\
  -d '{"event": "put", "bucket": "photos", "key": "red flower.jpg", "size": 48213}'`,
    ],
    ["Or close this, and choose “Send an event”."],
  ],
};

/** @param {Setup} setup @returns {Step[]} */
export function stepsFor(setup) {
  const { kind, name, owner } = setup;
  const id = `sieve_${owner === "default" ? "" : `${owner}_`}${name}`.replaceAll("-", "_");
  return STEPS[kind]?.(setup, id) ?? [["The command line prints the steps.", `bucketsieve source setup ${name}`]];
}
