// A tenant with something on every page.

import { readFileSync } from "node:fs";
import { api, eventually, jq, js, MODULES, newTenant, receiver } from "./harness.js";

export const PROGRAM = `# What the thumbnailer needs, and no more.
.Records[0].s3.object
| (.key | decode_key | debug) as $path
| {
    file: ($path | split("/") | last),
    bytes: .size
  }`;

const SCRIPT = `function filter(event) {
  const object = event.Records[0].s3.object;
  console.info("invoice", decodeKey(object.key));
  return { customer: object.userMetadata["X-Amz-Meta-Customer"], size: object.size };
}`;

const EVENTS = [
  { bucket: "invoices", key: "2026/12/0041.pdf", size: 90_112, metadata: { customer: "41" } },
  { bucket: "invoices", key: "2026/12/0042.pdf", size: 88_310 },
  { bucket: "logs", key: `web/${"0123456789abcdef".repeat(8)}.log`, size: 7500 },
  { key: "uploads/harbour at dusk.jpg", size: 3_120_455, content_type: "image/jpeg" },
  { key: "uploads/notes.txt", size: 1802, content_type: "text/plain" },
  { key: "uploads/favicon.png", size: 318, content_type: "image/png" },
  { key: "uploads/team/offsite.webp", size: 402_118, content_type: "image/webp" },
  { key: "uploads/red flower.jpg", size: 48_213, content_type: "image/jpeg" },
];

/** A name of the greatest length. */
export const longName = (start) => `${start}-${"regionalcompliancearchive".repeat(3)}`.slice(0, 63);

/** One of everything under a long name, with a target that is down and a filter that fails. */
async function addLongNames(call, down) {
  const target = longName("target");
  const module = longName("module");
  const bucket = longName("bucket");
  const headers = { [longName("X-Header")]: "secret" };
  const alert = { target: "thumbnailer", after_seconds: 0 };
  await call("PUT", `targets/${target}`, { ...down.target, auth_token: "secret", headers });
  await call("PUT", `modules/${module}`, readFileSync(`${MODULES}/first.wasm`));
  await call("PUT", `alerts/${longName("alert")}`, alert);
  await call("POST", "keys", { role: "read", name: longName("key") });
  const prefix = [`${longName("prefix")}/`, `${longName("other")}/`];
  await call("PUT", `rules/${longName("rule")}`, { bucket, prefix, filters: [{ module }], target });
  await call("PUT", `rules/${longName("waiting")}`, { bucket, target });
  await call("PUT", `rules/${longName("failing")}`, { bucket, filters: [jq('error("no owner")')], target });
  const { token } = await call("PUT", `sources/${longName("source")}`, { kind: "native" });
  const event = {
    event: "s3:ObjectCreated:CompleteMultipartUpload",
    bucket,
    key: `${prefix[0]}${longName("key")}.mp4`,
  };
  await api("POST", "ingest", event, token);

  await api("PUT", `targets/${longName("shared")}`, { ...down.target, tenants: ["acme", longName("tenant")] });
  await api("PUT", `modules/${module}`, readFileSync(`${MODULES}/first.wasm`));
  await api("PUT", `sources/cluster/buckets/${bucket}`, { tenant: longName("tenant") });
  await api("PUT", `alerts/${longName("alert")}`, { ...alert, target: "archive" });
  await api("POST", "keys", { role: "read", name: longName("operator") });
}

/** It needs the tenant `longName("tenant")`. */
export async function busyTenant() {
  const { token, call, source } = await newTenant("acme");
  const [up, down] = await Promise.all([receiver(), receiver(() => [503, "in maintenance"])]);
  await call("PUT", "targets/thumbnailer", up.target);
  await call("PUT", "targets/billing", down.target);
  await call("PUT", "modules/watermark", readFileSync(`${MODULES}/first.wasm`));
  await call("PUT", "sources/minio", { kind: "minio" });
  const images = {
    bucket: "photos",
    events: "put",
    prefix: "uploads/",
    suffix: [".jpg", ".png"],
    size: { min: 1024 },
    target: "thumbnailer",
  };
  await call("PUT", "rules/thumbnails", images);
  await call("PUT", "rules/thumbnails", { ...images, filters: [jq(PROGRAM)] });
  await call("PUT", "rules/invoices", { bucket: "invoices", suffix: ".pdf", filters: [js(SCRIPT)], target: "billing" });
  await call("PUT", "rules/stamps", {
    bucket: "scans",
    filters: [{ module: "watermark" }],
    target: "thumbnailer",
    enabled: false,
  });

  await api("PUT", "sources/cluster", { kind: "minio" });
  await api("PUT", "sources/cluster/buckets/acme-*", { tenant: "acme" });
  await api("PUT", "targets/archive", { ...up.target, tenants: "acme" });
  await api("PUT", "tenants/globex", { suspended: true, limits: { rules: 50 } });

  await addLongNames(call, down);

  const post = await source("scripts");
  await post({ event: "putt", key: "typo" });
  for (const event of EVENTS) await post(event);
  await up.got(2);
  await eventually("the dead letters", async () => (await call("GET", "dead-letters")).items.length > 1);
  return { token, post };
}
