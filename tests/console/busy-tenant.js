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

  const post = await source("scripts");
  await post({ event: "putt", key: "typo" });
  for (const event of EVENTS) await post(event);
  await up.got(2);
  await eventually("a dead letter", async () => (await call("GET", "dead-letters")).items.length > 0);
  return { token, post };
}
