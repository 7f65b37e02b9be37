// The settings of each kind of target.

/** @import { Field } from "../ui/form.js" */

/** @param {string} placeholder @returns {Field} */
const url = (placeholder) => ({ name: "url", label: "URL", placeholder, required: true });
/** @param {string} name @param {string} label @returns {Field} */
const needed = (name, label) => ({ name, label, required: true });
/** @param {string} name @param {string} label @returns {Field} */
const flag = (name, label) => ({ name, label, type: "check" });
/** @param {string} name @param {string} label @param {string} placeholder @param {Field["type"]} type @returns {Field} */
const amount = (name, label, placeholder, type = "count") => ({ name, label, type, placeholder });
/** @param {...string} more @returns {Field} */
const format = (...more) => ({
  name: "format",
  label: "Format",
  options: ["namespace", "mirror", "access", ...more],
  hint: "namespace and mirror keep an entry for each object; the others, for each event.",
});
/** @type {Field} */
const TOKEN = { name: "auth_token", label: "Auth token" };

/** @type {Field} */
const HOSTS = { name: "hosts", label: "Further hosts", type: "list", placeholder: "host:port, other:port" };

/** @type {Record<Api.TargetKind, Field[]>} */
export const KINDS = {
  webhook: [
    { ...url("https://example.com/events"), hint: "Its path may hold {bucket}, {key}, {event} and {route}." },
    { name: "method", label: "Method", options: ["POST", "PUT", "PATCH"] },
    TOKEN,
    { name: "signing_secrets", label: "Signing secrets", type: "list", placeholder: "whsec_…" },
    { name: "headers", label: "Headers" },
    { name: "oauth2.token_url", label: "OAuth2 token endpoint" },
    { name: "oauth2.client_id", label: "OAuth2 client id" },
    { name: "oauth2.client_secret", label: "OAuth2 client secret" },
    { name: "oauth2.scopes", label: "OAuth2 scopes", type: "list" },
    amount("batch.max_events", "Events in a batch", "no batches"),
    amount("batch.max_bytes", "Largest batch", "1 MiB", "size"),
    amount("batch.max_wait_ms", "Milliseconds to fill a batch", "50"),
  ],
  amqp: [
    url("amqps://user:password@host/vhost"),
    { name: "exchange", label: "Exchange" },
    { name: "exchange_type", label: "Exchange type", placeholder: "direct" },
    { name: "routing_key", label: "Routing key", hint: "It may hold {bucket}, {event} and {route}." },
    amount("delivery_mode", "Delivery mode", "2, persistent"),
    HOSTS,
    flag("declare", "Declare the exchange"),
    flag("durable", "Durable exchange"),
    flag("mandatory", "Hold unroutable messages"),
    flag("internal", "Internal exchange"),
    flag("auto_deleted", "Auto-deleted exchange"),
  ],
  redis: [
    url("rediss://user:password@host:6379/0"),
    needed("key", "Key"),
    format("stream"),
    amount("max_len", "Longest stream", "no limit"),
    { name: "sentinel_master", label: "Primary’s name at the Sentinels" },
    HOSTS,
    flag("cluster", "Redis Cluster"),
  ],
  elasticsearch: [
    url("https://host:9200"),
    needed("index", "Index"),
    format(),
    TOKEN,
    HOSTS,
    flag("data_stream", "Data stream"),
  ],
  postgresql: [url("postgres://user:password@host/database"), needed("table", "Table"), format(), HOSTS],
  mysql: [url("mysqls://user:password@host/database"), needed("table", "Table"), format()],
  nats: [
    url("nats://host:4222"),
    needed("subject", "Subject"),
    TOKEN,
    { name: "nkey_seed", label: "NKey seed" },
    { name: "credentials", label: "Credentials", type: "area" },
    { name: "inbox_prefix", label: "Inbox prefix", placeholder: "_INBOX" },
    HOSTS,
    flag("jetstream", "Wait for JetStream"),
    flag("tls_first", "TLS before the greeting"),
  ],
  kafka: [
    { name: "brokers", label: "Brokers", type: "list", placeholder: "host:9092, other:9092" },
    needed("topic", "Topic"),
    { name: "compression", label: "Compression", options: ["none", "gzip", "snappy", "lz4", "zstd"] },
    { name: "sasl.mechanism", label: "SASL mechanism", options: ["", "plain", "scram-sha-256", "scram-sha-512"] },
    { name: "sasl.username", label: "SASL user" },
    { name: "sasl.password", label: "SASL password" },
    flag("secure", "TLS"),
  ],
  mqtt: [
    url("mqtts://user:password@host"),
    needed("topic", "Topic"),
    amount("qos", "QoS", "1"),
    { name: "client_id", label: "Client id" },
    HOSTS,
  ],
  queue: [
    {
      ...amount("visibility_timeout_seconds", "Visibility timeout", "30 s", "duration"),
      hint: "Consumers take the messages with any SQS client. One that is not deleted in this time comes back.",
    },
  ],
};

/** Only trusted tenants and the operator may use these. */
export const TRUSTED_KINDS = ["nats", "kafka", "mqtt", "mysql"];

/** What a new target's check boxes start as. */
export const DEFAULTS = { enabled: true, mandatory: true, declare: true };

/** @type {Field[]} */
export const COMMON = [
  {
    name: "envelope",
    label: "Envelope",
    options: ["", "minio", "minio-2017", "aws", "cloudevents"],
    hint: "The default is aws for a queue, and minio for other kinds.",
  },
  amount("timeout_seconds", "Timeout", "30 s", "duration"),
  amount("concurrency", "Connections", "the kind’s default"),
  amount("rate_limit", "Messages a second", "no limit", "number"),
  amount("max_attempts", "Attempts", "20"),
  amount("max_age_seconds", "Longest wait", "no limit", "duration"),
  { name: "arn_id", label: "Id in the ARN", placeholder: "the name" },
  { ...flag("enabled", "Enabled"), hint: "A disabled target misses new events. To hold them, pause it." },
  { name: "tls.verify", label: "Certificate check", options: ["", "full", "ca", "none"] },
  { name: "tls.server_name", label: "Name in the certificate", placeholder: "the host" },
  { name: "tls.ca", label: "Certificate authority (PEM)", type: "area" },
  { name: "tls.cert", label: "Client certificate (PEM)", type: "area" },
  { name: "tls.key", label: "Client key (PEM)", type: "area" },
];
