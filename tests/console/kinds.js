// Every kind that the server has can be made in the console, and an edit that changes nothing changes nothing.

import assert from "node:assert/strict";
import { ADMIN, api, browse, dialog, open, press, receiver, sees, submit, turning, visit } from "./harness.js";

// Saving a target does not contact it. Only the `sqs` source calls this.
const { host } = new URL((await receiver(() => [403, "no such key"])).url);
const TARGETS = {
  webhook: {
    URL: `https://${host}`,
    "Signing secrets": `whsec_${"A".repeat(32)}`,
    Method: "PUT",
    "OAuth2 token endpoint": `http://${host}/token`,
    "OAuth2 client id": "app",
    "OAuth2 client secret": "secret",
    "Events in a batch": "20",
    "Certificate check": "ca",
  },
  amqp: { URL: `amqp://${host}`, Exchange: "events", "Durable exchange": true, "Further hosts": host },
  redis: { URL: `redis://${host}`, Key: "events", Format: "stream", "Longest stream": "1000" },
  elasticsearch: { URL: `http://${host}`, Index: "events", "Auth token": "ApiKey secret" },
  postgresql: { URL: `postgres://user@${host}/db`, Table: "events", Format: "mirror" },
  mysql: { URL: `mysql://user@${host}/db`, Table: "events" },
  nats: { URL: `nats://${host}`, Subject: "events", "Wait for JetStream": true },
  kafka: { Brokers: host, Topic: "events", "SASL user": "user", "SASL password": "secret" },
  mqtt: { URL: `mqtt://${host}`, Topic: "events", QoS: "2" },
  queue: { "Visibility timeout": "2 min" },
};
/** Each with what its steps must say. */
const SOURCES = {
  minio: [{}, /auth_token=bss_/],
  ceph: [{}, /"push-endpoint": "http.*\/v1\/ingest\/bss_/],
  aws: [{ "SNS topics": "arn:aws:sns:eu-west-1:123456789012:events" }, /^http.*\/v1\/ingest\/bss_/],
  sqs: [
    { "Queue URL": `http://${host}/1/events`, Region: "eu-west-1", "Access key": "id", "Secret key": "secret" },
    "sqs:ReceiveMessage",
  ],
  seaweedfs: [{ "The filer’s directory of buckets": "/data" }, 'path_prefixes = ["/data/"]'],
  native: [{}, /Bearer bss_/],
};

const { schemas } = (await api("GET", "openapi.json")).components;
assert.deepEqual(Object.keys(TARGETS).sort(), schemas.TargetKind.enum.sort());
assert.deepEqual(Object.keys(SOURCES).sort(), schemas.SourceKind.enum.sort());

await browse(async (page) => {
  const settings = async (noun, name) => ({
    ...(await api("GET", `tenants/default/${noun}s/${name}`)),
    saved_at: null,
  });
  const edit = async (noun, name, values, removed) => {
    await press(page.getByRole("region", { name, exact: true }), "Edit");
    if (removed) await press(dialog(page), `Remove ${removed}`);
    await turning(page, () => submit(page, values, `Save ${noun}`));
    return settings(noun, name);
  };
  await open(page, ADMIN, "/t/default/targets");
  for (const [kind, values] of Object.entries(TARGETS)) {
    await press(page, "New target");
    await turning(page, () => submit(page, { Name: kind, Kind: kind, ...values }, "Save target"));
    const before = await settings("target", kind);
    assert.deepEqual(await edit("target", kind, {}), before);
  }
  const { envelope, visibility_timeout_seconds, queue_url } = await settings("target", "queue");
  assert.deepEqual([envelope, visibility_timeout_seconds], ["aws", 120]);
  const card = page.getByRole("region", { name: "queue", exact: true });
  await sees(card, queue_url);
  await card.getByText("A consumer in Python").click();
  await sees(card, `endpoint_url="${new URL(queue_url).origin}"`);
  const { mandatory, declare, hosts } = await settings("target", "amqp");
  assert.deepEqual([mandatory, declare, hosts], [true, true, [host]]);
  const withoutBatches = { "Events in a batch": "", "Largest batch": "", "Milliseconds to fill a batch": "" };
  assert.equal((await settings("target", "webhook")).batch.max_events, 20);
  assert.equal((await edit("target", "webhook", withoutBatches)).batch, null);
  assert.deepEqual((await edit("target", "elasticsearch", {}, "auth token")).secrets, ["url"]);
  const withoutSasl = { "SASL mechanism": "", "SASL user": "" };
  assert.deepEqual((await edit("target", "kafka", withoutSasl, "SASL password")).secrets, []);

  await visit(page, "Sources");
  for (const [kind, [values, steps]] of Object.entries(SOURCES)) {
    await press(page, "New source");
    await submit(page, { Name: kind, Kind: kind, ...values }, "Save source");
    await sees(dialog(page), steps);
    await turning(page, () => press(page, "Close"));
    const before = await settings("source", kind);
    assert.deepEqual(await edit("source", kind, {}), before);
  }
  const queue = page.getByRole("region", { name: "sqs" });
  await sees(queue, "failing");
  await sees(queue, "403");
  const changed = await edit("source", "sqs", { Region: "eu-west-2" });
  assert.deepEqual([changed.region, changed.secrets], ["eu-west-2", ["secret_key"]]);
});
