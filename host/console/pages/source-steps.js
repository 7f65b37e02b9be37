// What connects each kind of store. `bucketsieve source setup` prints the same with the buckets filled in.

import { isSubscribing, OWN_ENTRIES } from "./source-subscriptions.js";

/** `queueDir` is empty for the default. @typedef {{source: Api.Source, tenant: string | null, endpoint: string, token: string, queueDir: string}} Setup */
/** What to do, and the lines for it. @typedef {[string, string?]} Step */

export const QUEUE_DIR = "/var/lib/minio/events";
/** Only root can make the usual directory. */
export const FALLBACK_QUEUE_DIR = "/var/tmp/minio-events";
const QUEUES = 8;

/** The steps for AWS hold access policies, which the command line works out. @param {Setup} setup @param {string} flags */
function byCommand({ source, tenant, endpoint }, flags) {
  const owner = tenant ? `--tenant ${tenant}` : "--shared";
  const url = endpoint.replace(/\/v1\/ingest$/, "");
  return `bucketsieve source setup ${source.name} ${owner} --url ${url}${flags}`;
}

/** Quotes a word for a shell, if it needs that. @param {string} text */
const quoted = (text) => (/^[\w/.:,-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`);

/** In a subshell, `set -e` does not close the terminal that the lines were pasted into. @param {Setup} setup @param {string[]} ids */
function addWebhooks({ endpoint, token, queueDir }, ids) {
  /** @param {string} directory */
  const add = (directory) => `mc admin config set store notify_webhook:$id \\
    endpoint=${quoted(endpoint)} \\
    auth_token=${token} \\
    queue_dir=${quoted(directory)}`;
  return `(
set -e
for id in ${ids.join(" ")}; do
  ${queueDir ? add(queueDir) : `${add(QUEUE_DIR)} 2>/dev/null ||\n  ${add(FALLBACK_QUEUE_DIR)}`}
done
mc admin service restart store --json
sleep 2; mc ready store
)`;
}

/** @param {Api.Source} source @param {string[]} arns @param {Step} byHand what subscribes one bucket @returns {Step[]} */
function subscribing(source, arns, byHand) {
  const list = arns.join(", ");
  if (isSubscribing(source)) {
    return [
      ["bucketsieve subscribes the buckets itself. If the source’s notification ARNs lack one of these, add it.", list],
    ];
  }
  const remedy = "To have bucketsieve add them, edit the source, connect the store and give these notification ARNs.";
  return [byHand, [`${OWN_ENTRIES} ${remedy}`, list]];
}

const PRINTS = "With a key in BUCKETSIEVE_TOKEN, this prints the aws commands for all of it, with the access policies.";

/** @type {Record<string, (setup: Setup, id: string) => Step[]>} */
const STEPS = {
  minio: (setup, id) => {
    const { source, token } = setup;
    const ids = Array.from({ length: QUEUES }, (_, index) => (index === 0 ? id : `${id}_q${index + 1}`));
    const arns = ids.map((each) => `arn:minio:sqs::${each}:webhook`);
    return [
      [
        `Add ${QUEUES} webhooks and restart MinIO, here under the mc alias store. Each webhook has a queue that sends one event at a time. These lines stop at the first error.`,
        addWebhooks(setup, ids),
      ],
      ...subscribing(source, arns, [
        `Send the events of each bucket. Spread the buckets over the queues, by adding _q2 to _q${QUEUES} to the name in the ARN. Keep each bucket on one queue, which keeps its events in order.`,
        `mc event list store/BUCKET | grep -Eq ':${id}(_q[0-9]+)?:webhook' ||
  mc event add store/BUCKET ${arns[0]} \\
    --event put,delete,get,replica,ilm,scanner --ignore-existing`,
      ]),
      ["For RustFS, this prints the steps.", byCommand(setup, ` --kind rustfs \\\n  --source-token ${token}`)],
    ];
  },
  ceph: ({ source, endpoint, token }, id) => [
    [
      "With aws pointed at the gateway, and the zonegroup’s name as its region, make a topic. A persistent one keeps events while bucketsieve is away.",
      `topic=$(aws sns create-topic --name ${id} --query TopicArn --output text \\
  --attributes '{"push-endpoint": "${endpoint}/${token}", "persistent": "true"}')`,
    ],
    ...subscribing(
      source,
      [`arn:aws:sns:ZONEGROUP::${id}`],
      [
        "Send the events of each bucket. This replaces its notification settings, so merge in any that it has.",
        `aws s3api put-bucket-notification-configuration --bucket BUCKET \\
  --notification-configuration '{"TopicConfigurations": [{"Id": "${id}",
    "TopicArn": "'"$topic"'", "Events": ["s3:ObjectCreated:*", "s3:ObjectRemoved:*"]}]}'`,
      ],
    ),
  ],
  aws: (setup) => {
    const { source, endpoint, token } = setup;
    /** @type {Step[]} */
    const steps = source.topic_arn?.length
      ? [
          [
            "Subscribe this address to the SNS topic; bucketsieve confirms it. SNS retries for under an hour, so use SQS if no event may be lost.",
            `${endpoint}/${token}`,
          ],
          ["Let S3 publish to the topic, and name it in each bucket’s notification settings."],
        ]
      : [
          ["In EventBridge, make an API destination that posts to this address, which must be https.", endpoint],
          ["Give its connection an API key named Authorization, with this value.", `Bearer ${token}`],
          [
            "Add a rule that sends the source aws.s3 there, and turn on EventBridge in each bucket’s notification settings.",
          ],
        ];
    return [...steps, [PRINTS, byCommand(setup, ` \\\n  --source-token ${token}`)]];
  },
  sqs: (setup) => [
    ["Let S3 send to the queue, and name it in each bucket’s notification settings."],
    [
      "Allow the source’s access key sqs:ReceiveMessage and sqs:DeleteMessage. bucketsieve polls, so it needs no public address.",
    ],
    [PRINTS, byCommand(setup, "")],
  ],
  seaweedfs: ({ source, endpoint, token }) => [
    [
      "Add this to notification.toml, in each filer’s working directory or in /etc/seaweedfs. One worker keeps events in order.",
      `[notification.webhook]
enabled = true
endpoint = "${endpoint}"
bearer_token = "${token}"
path_prefixes = [${JSON.stringify((source.buckets_path ?? "/buckets").replace(/\/*$/, "/"))}]
workers = 1`,
    ],
    ["Restart the filers. They send each event once, so it is lost if bucketsieve is away."],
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
  const { source, tenant } = setup;
  const id = `sieve_${tenant === "default" ? "" : `${tenant ?? "shared"}_`}${source.name}`.replaceAll("-", "_");
  return STEPS[source.kind]?.(setup, id) ?? [];
}
