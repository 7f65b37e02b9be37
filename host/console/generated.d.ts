// What the API takes and answers. `scripts/generate` writes this file, so do not edit it.

declare namespace Api {
  type Name = string;
  type Reference = string;
  type AlertCondition = "target_down" | "dead_letters" | "backlog_full";
  type EnvelopeStyle = "minio" | "minio-2017" | "aws" | "cloudevents";
  /**
   * How closely a server's certificate is checked. `ca` checks who has signed it, and `full` its name too.
   */
  type VerifyMode = "full" | "ca" | "none";
  /**
   * Rules or targets as their PUT takes them: an object by name, or a list in which each has its `name`.
   */
  type Section =
    | {
        [k: string]: unknown;
      }
    | unknown[];
  type GivenModule = string | KeptModule;
  /**
   * A target's answer, or something else that happened to a delivery.
   */
  type AttemptResult =
    | "done"
    | "retry"
    | "down"
    | "rejected"
    | "dropped"
    | "dead_letter"
    | "host_fault"
    | "purged"
    | "requeued"
    | "received";
  /**
   * How a store writes an object's key in its events.
   */
  type KeyEncoding = "form" | "raw";
  /**
   * What ingest does with an event whose target has a full backlog.
   */
  type OnFull = "refuse" | "shed";
  /**
   * What a key may do. `consume` may only take messages from queues. `read` includes `test`, and `write` includes all.
   */
  type Role = "consume" | "test" | "read" | "write";
  type ChangeKind = "newly_delivered" | "no_longer_delivered" | "different_bytes" | "newly_failing";
  type DryRunOutcome = "deliver" | "drop" | "error" | "duplicate" | "no_match";
  /**
   * The cause in a dry run, a trace or a dead letter, for programs to branch on.
   */
  type ReasonCode =
    | "target_disabled"
    | "target_broken"
    | "max_attempts"
    | "max_age"
    | "target_deleted"
    | "damaged"
    | "disabled"
    | "no_change"
    | "duplicate"
    | "not_saved"
    | "changed"
    | "filter"
    | "operator_filter"
    | "encode"
    | "rejected"
    | "host"
    | Condition
    | FaultKind;
  /**
   * A field of a rule that an event is tested against. Matching tries them in this order.
   */
  type Condition =
    | "bucket"
    | "source"
    | "events"
    | "prefix"
    | "suffix"
    | "glob"
    | "exclude"
    | "size"
    | "content_type"
    | "metadata"
    | "tags";
  /**
   * How a filter failed.
   */
  type FaultKind = "fuel" | "memory" | "stack" | "output" | "trap" | "fail" | "abi";
  type FilterVerdict = "keep" | "drop" | "rewrite" | "emit" | "fail" | "error";
  type LogLevel = "debug" | "info" | "warn" | "error";
  /**
   * What a message does at its target.
   */
  type Operation = "send" | "set" | "delete";
  type Compression = "none" | "gzip" | "snappy" | "lz4" | "zstd";
  type SourceKind = "minio" | "native" | "ceph" | "aws" | "sqs" | "seaweedfs";
  /**
   * How a database keeps events.
   */
  type TargetFormat = "namespace" | "access" | "mirror" | "stream";
  /**
   * Values by name, which the module gets as `params.secrets`. An answer has only the list of names. A name in a list, or with `true` as its value, keeps its saved value.
   */
  type FilterSecrets =
    | {
        [k: string]: string | true;
      }
    | string[];
  type HealthStatus = "ok" | "ready";
  /**
   * What keeps a lane from sending.
   */
  type Hold = "pause" | "operator" | "suspension" | "disabled" | "broken";
  type HttpMethod = "POST" | "PUT" | "PATCH";
  type SaslMechanism = "plain" | "scram-sha-256" | "scram-sha-512";
  /**
   * What becomes of an event on which a filter fails.
   */
  type OnError = "dead_letter" | "drop" | "keep";
  type PlannedAction = "create" | "update" | "delete";
  type PlannedKind = "target" | "module" | "rule";
  /**
   * What the source's kind of store sends.
   */
  type Posted = unknown;
  type RuleProblemKind = "target_disabled" | "target_broken" | "target_down" | "target_withdrawn" | "filter_fails";
  type TraceOutcome =
    "no_match" | "duplicate" | "shed" | "pending" | "delivered" | "dropped" | "dead_letter" | "purged";
  /**
   * What a target's server said about a message.
   */
  type SendResult = "done" | "retry" | "down" | "rejected";
  type Target =
    | WebhookTarget
    | AmqpTarget
    | RedisTarget
    | ElasticsearchTarget
    | NatsTarget
    | KafkaTarget
    | PostgresqlTarget
    | MysqlTarget
    | MqttTarget
    | QueueTarget;
  type SourceSpec =
    MinioSourceSpec | NativeSourceSpec | CephSourceSpec | AwsSourceSpec | SqsSourceSpec | SeaweedfsSourceSpec;
  type SyncState = "running" | "failed" | "done";
  type TargetState = "idle" | "sending" | "down" | "paused";
  type TargetKind =
    "webhook" | "amqp" | "redis" | "elasticsearch" | "nats" | "kafka" | "postgresql" | "mysql" | "mqtt" | "queue";
  /**
   * A secret that is left out stays as it is, and `null` clears it.
   */
  type TargetSpec =
    | WebhookTargetSpec
    | AmqpTargetSpec
    | RedisTargetSpec
    | ElasticsearchTargetSpec
    | NatsTargetSpec
    | KafkaTargetSpec
    | PostgresqlTargetSpec
    | MysqlTargetSpec
    | MqttTargetSpec
    | QueueTargetSpec;
  type UsageColumns = "all";
  type UsageFormat = "json" | "csv";

  interface Schemas {
    [k: string]: never;
  }
  interface Alert {
    name: Name;
    target: Reference;
    /**
     * By default, all of them.
     *
     * @minItems 1
     */
    when: [AlertCondition, ...AlertCondition[]];
    /**
     * How long a condition must last before the alert fires.
     */
    after_seconds: number;
  }
  interface AlertPage {
    items: Alert[];
    /**
     * Give this as `after` to get the next page. It is `null` on the last page.
     */
    next: string | null;
  }
  interface AlertSpec {
    target: Reference;
    /**
     * By default, all of them.
     *
     * @minItems 1
     */
    when?: [AlertCondition, ...AlertCondition[]];
    /**
     * How long a condition must last before the alert fires.
     */
    after_seconds?: number;
    name?: unknown;
  }
  interface AlertStatus {
    firing: FiringAlert[];
    /**
     * Why a notice that waits could not be sent.
     */
    last_error: string | null;
  }
  interface FiringAlert {
    alert: AlertCondition;
    tenant: Name;
    target: Reference;
    /**
     * When the condition was first seen.
     */
    since: string;
    /**
     * A sentence for people.
     */
    text: string;
  }
  interface AmqpTarget {
    kind: "amqp";
    enabled: boolean;
    envelope?: EnvelopeStyle;
    /**
     * What the ARN calls the target. By default that is its name.
     */
    arn_id?: string | null;
    /**
     * `ca`, `cert` and `key` are PEM text.
     */
    tls?: {
      /**
       * Trusted in place of the system's authorities.
       */
      ca?: string | null;
      cert?: string | null;
      /**
       * The name to ask the server for and to find in its certificate, in place of the host.
       */
      server_name?: string | null;
      /**
       * By default `full`.
       */
      verify?: VerifyMode | null;
    };
    timeout_seconds?: number;
    /**
     * How many sends run at once. The default depends on the kind.
     */
    concurrency?: number | null;
    /**
     * Messages a second.
     */
    rate_limit?: number | null;
    max_attempts?: number;
    max_age_seconds?: number | null;
    exchange?: string;
    exchange_type?: string;
    routing_key?: string;
    durable?: boolean;
    internal?: boolean;
    auto_deleted?: boolean;
    no_wait?: boolean;
    mandatory?: boolean;
    delivery_mode?: number;
    /**
     * Without it, the exchange must exist, and the user needs only the right to write.
     */
    declare?: boolean;
    /**
     * Further servers, each as `HOST:PORT`.
     */
    hosts?: string[];
    name: Reference;
    /**
     * The scheme, host and port of `url`.
     */
    url_display?: string | null;
    /**
     * The names in a webhook's `headers`.
     */
    header_names?: string[] | null;
    /**
     * The secrets that are set.
     */
    secrets?: string[] | null;
    arn: string;
    /**
     * Where consumers find a `queue`.
     */
    queue_url?: string | null;
    /**
     * Who may use a shared target.
     */
    tenants?: string[] | null;
    saved_at?: string | null;
  }
  interface AmqpTargetSpec {
    kind: "amqp";
    /**
     * The server, with the user and password if it needs them.
     */
    url?: string | null;
    enabled?: boolean | null;
    /**
     * By default it is `aws` for a `queue`, and `minio` for other kinds.
     */
    envelope?: EnvelopeStyle | null;
    /**
     * What the ARN calls the target. By default that is its name.
     */
    arn_id?: string | null;
    /**
     * `ca`, `cert` and `key` are PEM text.
     */
    tls?: {
      /**
       * Trusted in place of the system's authorities.
       */
      ca?: string | null;
      cert?: string | null;
      key?: string | null;
      /**
       * The name to ask the server for and to find in its certificate, in place of the host.
       */
      server_name?: string | null;
      /**
       * By default `full`.
       */
      verify?: VerifyMode | null;
    } | null;
    timeout_seconds?: number | null;
    /**
     * How many sends run at once. The default depends on the kind.
     */
    concurrency?: number | null;
    /**
     * Messages a second.
     */
    rate_limit?: number | null;
    max_attempts?: number | null;
    max_age_seconds?: number | null;
    exchange?: string | null;
    exchange_type?: string | null;
    routing_key?: string | null;
    durable?: boolean | null;
    internal?: boolean | null;
    auto_deleted?: boolean | null;
    no_wait?: boolean | null;
    mandatory?: boolean | null;
    delivery_mode?: number | null;
    /**
     * Without it, the exchange must exist, and the user needs only the right to write.
     */
    declare?: boolean | null;
    /**
     * Further servers, each as `HOST:PORT`.
     */
    hosts?: string | string[] | null;
    /**
     * The tenants that may use a shared target, or `*` for all.
     */
    tenants?: string | string[] | null;
    name?: unknown;
    url_display?: unknown;
    header_names?: unknown;
    secrets?: unknown;
    arn?: unknown;
    queue_url?: unknown;
    saved_at?: unknown;
  }
  interface ApplyRequest {
    targets?: Section | null;
    /**
     * By `NAME`, or by `NAME@VERSION` for an earlier version that a rule uses.
     */
    modules?: {
      [k: string]: GivenModule;
    } | null;
    rules?: Section | null;
    /**
     * Makes every check and gives the plan, but changes nothing.
     */
    check?: boolean;
    /**
     * Deletes the targets, modules and rules that the request does not have.
     */
    prune?: boolean;
  }
  /**
   * A module whose bytes the tenant has already.
   */
  interface KeptModule {
    /**
     * A SHA-256 hash, written in hex.
     */
    sha256: string;
    /**
     * An export gives the version, and `apply` ignores it.
     */
    version?: number | null;
  }
  interface Attempt {
    at: string;
    result: AttemptResult;
    reason?: string | null;
  }
  /**
   * Who did what.
   */
  interface AuditEntry {
    id: number;
    at: string;
    /**
     * `null` for a change to what the operator shares.
     */
    tenant: string | null;
    actor: string;
    /**
     * The name of the key in `actor`, if that has one.
     */
    actor_name: string | null;
    action: string;
    /**
     * The kind and the name, such as `rule/images`.
     */
    resource: string;
    /**
     * What changed. It holds no secret.
     */
    detail: string | null;
  }
  interface AuditEntryPage {
    items: AuditEntry[];
    /**
     * Give this as `after` to get the next page. It is `null` on the last page.
     */
    next: string | null;
  }
  interface AwsSourceSpec {
    kind: "aws";
    /**
     * By default, as the kind of store has it.
     */
    key_encoding?: KeyEncoding | null;
    on_full?: OnFull;
    /**
     * The SNS topics whose messages are accepted.
     */
    topic_arn?: string | string[] | null;
    name?: unknown;
    secrets?: unknown;
    saved_at?: unknown;
    tokens_created_at?: unknown;
    store?: {
      url: string;
      /**
       * By default the region in `url`, or else `us-east-1`.
       */
      region?: string | null;
      access_key: string;
      /**
       * If it is left out, the saved one stays.
       */
      secret_key?: string | null;
      /**
       * The PEM text of the certificate authorities to trust in place of the system's.
       */
      ca?: string | null;
      /**
       * The ARNs that lead to this source. Each bucket is kept subscribed to one of them.
       */
      notify?: string | string[] | null;
      secrets?: unknown;
      saved_at?: unknown;
    } | null;
  }
  /**
   * A stored document that the server cannot load.
   */
  interface Broken {
    /**
     * `null` for a document of the operator.
     */
    tenant: Name | null;
    kind: string;
    name: string;
    error: string;
  }
  interface BrokenPage {
    items: Broken[];
    /**
     * Give this as `after` to get the next page. It is `null` on the last page.
     */
    next: string | null;
  }
  /**
   * Whose token a request has.
   */
  interface Caller {
    /**
     * Whether it is an admin token or an operator's key.
     */
    admin: boolean;
    tenant: Name | null;
    tenant_id: string | null;
    role: Role | null;
    key: Key | null;
  }
  /**
   * A key's settings, without its credential.
   */
  interface Key {
    id: Name;
    role: Role;
    name: Name | null;
    expires_at: string | null;
    /**
     * It is empty for an operator's key, which the S3 API does not accept.
     */
    access_key: string;
    created_at: string;
    /**
     * `admin` or `key/ID`. It is `null` for a key from release 0.1.0.
     */
    created_by: string | null;
    /**
     * The name of the key in `created_by`, if that had one.
     */
    created_by_name: string | null;
  }
  interface CephSourceSpec {
    kind: "ceph";
    /**
     * By default, as the kind of store has it.
     */
    key_encoding?: KeyEncoding | null;
    on_full?: OnFull;
    name?: unknown;
    secrets?: unknown;
    saved_at?: unknown;
    tokens_created_at?: unknown;
    store?: {
      url: string;
      /**
       * By default the region in `url`, or else `us-east-1`.
       */
      region?: string | null;
      access_key: string;
      /**
       * If it is left out, the saved one stays.
       */
      secret_key?: string | null;
      /**
       * The PEM text of the certificate authorities to trust in place of the system's.
       */
      ca?: string | null;
      /**
       * The ARNs that lead to this source. Each bucket is kept subscribed to one of them.
       */
      notify?: string | string[] | null;
      secrets?: unknown;
      saved_at?: unknown;
    } | null;
  }
  interface Claim {
    source: Reference;
    /**
     * A bucket's name, or the start of a name followed by `*`.
     */
    bucket: string;
    tenant: Name;
    since: string | null;
  }
  interface ClaimPage {
    items: Claim[];
    /**
     * Give this as `after` to get the next page. It is `null` on the last page.
     */
    next: string | null;
  }
  interface ClaimSpec {
    tenant: Name;
    /**
     * Events from before this time go nowhere. By default it is now, if the buckets had another owner.
     */
    since?: string | null;
    /**
     * If it is given, it must be the source in the path.
     */
    source?: Name | null;
    /**
     * If it is given, it must be the bucket in the path.
     */
    bucket?: string | null;
  }
  /**
   * What the drafts change, as the targets would notice it.
   */
  interface Comparison {
    events: number;
    changed_events: number;
    newly_delivered: number;
    no_longer_delivered: number;
    different_bytes: number;
    newly_failing: number;
    changes: EventChange[];
  }
  interface EventChange {
    /**
     * The event's place in `results`.
     */
    index: number;
    event: Event;
    change: ChangeKind;
    rule: Name;
    target: Reference;
    before: Outcome | null;
    after: Outcome | null;
    diff: string | null;
  }
  /**
   * What tells one event from another at a glance.
   */
  interface Event {
    name: string;
    bucket: string;
    key: string;
  }
  /**
   * What would become of an event under one rule.
   */
  interface Outcome {
    rule: Name;
    outcome: DryRunOutcome;
    reason: string | null;
    reason_code: ReasonCode | null;
    filters: FilterRun[];
    message: Message | null;
    /**
     * What is valid about this result, but probably not what was meant.
     */
    warnings?: string[];
    conditions?: ConditionResult[] | null;
  }
  /**
   * What one filter did with one event.
   */
  interface FilterRun {
    module: string;
    verdict: FilterVerdict;
    error?: string | null;
    fuel: number;
    /**
     * The size of the filter's memory at the end, in bytes.
     */
    memory: number;
    logs: LogLine[];
  }
  interface LogLine {
    level: LogLevel;
    /**
     * Control characters are escaped.
     */
    message: string;
  }
  /**
   * The message that a target would get.
   */
  interface Message {
    target: Reference;
    operation: Operation;
    content_type: string;
    body?: string | null;
    /**
     * A body that is not UTF-8 comes here instead.
     */
    body_base64?: string | null;
    key: string;
    route: string | null;
    /**
     * The routing key, subject or topic.
     */
    routing_key?: string | null;
    headers: {
      [k: string]: string;
    };
  }
  interface ConditionResult {
    field: Condition;
    met: boolean;
    reason: string | null;
  }
  interface DayUsage {
    day: string;
    events: number;
    deliveries: number;
    /**
     * The size of the messages that were delivered.
     */
    bytes: number;
    fuel: number;
    filter_microseconds: number;
  }
  interface DeadLetter {
    /**
     * The id of a dead letter. A tenant's later dead letters have higher ids.
     */
    id: number;
    /**
     * An id of 32 hex digits.
     */
    delivery_id: string;
    rule: Name | null;
    target: string;
    source: string;
    event: Event | null;
    /**
     * Whether the operator's filters keep the event from the tenant.
     */
    withheld: boolean;
    reason_code: ReasonCode;
    reason: string;
    attempts: number;
    logs: LogLine[];
    accepted_at: string;
    failed_at: string;
    /**
     * Whether a later event of the same object has settled on the same target.
     */
    superseded: boolean;
    body: string | null;
  }
  interface DeadLetterCount {
    rule: Name | null;
    target: string;
    reason_code: ReasonCode;
    count: number;
  }
  interface DeadLetterListing {
    items: DeadLetter[];
    /**
     * Give this as `after` to get the next page. It is `null` on the last page.
     */
    next: string | null;
    /**
     * How many have been removed to stay within `dead_letter_bytes`.
     */
    evicted: number;
  }
  interface DeadLetterSummary {
    total: number;
    /**
     * The newest that is counted. Give it to a replay or a purge as `until_id`.
     */
    last_id: number | null;
    /**
     * The largest count first.
     */
    items: DeadLetterCount[];
  }
  /**
   * Give exactly one of `event`, `events`, `body` and `recent`.
   */
  interface DryRun {
    /**
     * One native event.
     */
    event?: unknown;
    /**
     * Several native events.
     */
    events?: unknown;
    /**
     * What a store would post.
     */
    body?: unknown;
    /**
     * The kind of store that `body` is from. By default it is the kind of `source`.
     */
    source_kind?: SourceKind | null;
    /**
     * The saved source that the events are said to come from.
     */
    source?: Reference | null;
    /**
     * How many of the tenant's latest events to use.
     */
    recent?: number | null;
    /**
     * Draft rules. `null` in place of a rule leaves the saved rule out.
     */
    rules?: Section | null;
    /**
     * Draft targets.
     */
    targets?: Section | null;
    /**
     * Draft modules and scripts, each in base64.
     */
    modules?: {
      /**
       * This interface was referenced via the `patternProperty` "^[a-z0-9-]{1,63}$".
       */
      [k: string]: string;
    } | null;
    /**
     * Leaves the saved rules out.
     */
    isolated?: boolean | null;
    /**
     * Adds what the drafts change. That is the default for drafts with `recent`.
     */
    compare?: boolean | null;
    /**
     * Adds the filters' input, and the result of each condition.
     */
    explain?: boolean | null;
    /**
     * The rules whose results are wanted.
     */
    only?: string | string[] | null;
  }
  interface DryRunReport {
    results: EventResult[];
    comparison?: Comparison | null;
    /**
     * What is valid in the draft rules, but probably not what was meant.
     */
    warnings?: RuleWarning[];
  }
  interface EventResult {
    event: Event | null;
    /**
     * Why ingest would count the record as invalid.
     */
    invalid?: string | null;
    /**
     * With `explain`, what the rule's first filter gets. It is `null` if the operator's filters withhold the event.
     */
    input?: string | null;
    rules: Outcome[];
  }
  interface RuleWarning {
    rule: Name;
    warning: string;
  }
  interface ElasticsearchTarget {
    kind: "elasticsearch";
    enabled: boolean;
    envelope?: EnvelopeStyle;
    /**
     * What the ARN calls the target. By default that is its name.
     */
    arn_id?: string | null;
    /**
     * `ca`, `cert` and `key` are PEM text.
     */
    tls?: {
      /**
       * Trusted in place of the system's authorities.
       */
      ca?: string | null;
      cert?: string | null;
      /**
       * The name to ask the server for and to find in its certificate, in place of the host.
       */
      server_name?: string | null;
      /**
       * By default `full`.
       */
      verify?: VerifyMode | null;
    };
    timeout_seconds?: number;
    /**
     * How many sends run at once. The default depends on the kind.
     */
    concurrency?: number | null;
    /**
     * Messages a second.
     */
    rate_limit?: number | null;
    max_attempts?: number;
    max_age_seconds?: number | null;
    index?: string;
    format?: TargetFormat;
    /**
     * Whether `index` is a data stream. It needs the format `access`.
     */
    data_stream?: boolean;
    /**
     * Further servers, each as `HOST:PORT`.
     */
    hosts?: string[];
    name: Reference;
    /**
     * The scheme, host and port of `url`.
     */
    url_display?: string | null;
    /**
     * The names in a webhook's `headers`.
     */
    header_names?: string[] | null;
    /**
     * The secrets that are set.
     */
    secrets?: string[] | null;
    arn: string;
    /**
     * Where consumers find a `queue`.
     */
    queue_url?: string | null;
    /**
     * Who may use a shared target.
     */
    tenants?: string[] | null;
    saved_at?: string | null;
  }
  interface ElasticsearchTargetSpec {
    kind: "elasticsearch";
    /**
     * The server, with the user and password if it needs them.
     */
    url?: string | null;
    enabled?: boolean | null;
    /**
     * By default it is `aws` for a `queue`, and `minio` for other kinds.
     */
    envelope?: EnvelopeStyle | null;
    /**
     * What the ARN calls the target. By default that is its name.
     */
    arn_id?: string | null;
    /**
     * `ca`, `cert` and `key` are PEM text.
     */
    tls?: {
      /**
       * Trusted in place of the system's authorities.
       */
      ca?: string | null;
      cert?: string | null;
      key?: string | null;
      /**
       * The name to ask the server for and to find in its certificate, in place of the host.
       */
      server_name?: string | null;
      /**
       * By default `full`.
       */
      verify?: VerifyMode | null;
    } | null;
    timeout_seconds?: number | null;
    /**
     * How many sends run at once. The default depends on the kind.
     */
    concurrency?: number | null;
    /**
     * Messages a second.
     */
    rate_limit?: number | null;
    max_attempts?: number | null;
    max_age_seconds?: number | null;
    index: string;
    format?: TargetFormat | null;
    auth_token?: string | null;
    /**
     * Whether `index` is a data stream. It needs the format `access`.
     */
    data_stream?: boolean | null;
    /**
     * Further servers, each as `HOST:PORT`.
     */
    hosts?: string | string[] | null;
    /**
     * The tenants that may use a shared target, or `*` for all.
     */
    tenants?: string | string[] | null;
    name?: unknown;
    url_display?: unknown;
    header_names?: unknown;
    secrets?: unknown;
    arn?: unknown;
    queue_url?: unknown;
    saved_at?: unknown;
  }
  /**
   * Give either `key` or `prefix`. Both are compared exactly.
   */
  interface EraseRequest {
    bucket: string;
    /**
     * An object's plain key.
     */
    key?: string | null;
    prefix?: string | null;
    /**
     * Only counts.
     */
    check?: boolean;
  }
  interface Erased {
    /**
     * Stored events, in the journal or behind a backlog.
     */
    events: number;
    /**
     * Deliveries that waited in a backlog.
     */
    deliveries: number;
    dead_letters: number;
  }
  /**
   * A target's settings as they were given.
   *
   * This interface was referenced via the `patternProperty` "^[a-z0-9-]{1,63}$".
   */
  interface ExportedTarget {
    /**
     * The secrets that are set.
     *
     * Items: Where a secret lies in an object of settings, written as `url` or `sasl.password`.
     */
    secrets?: string[];
    /**
     * The names in a webhook's `headers`.
     */
    header_names?: string[];
    [k: string]: unknown;
  }
  /**
   * A filter as a rule, a listener or the operator names it.
   */
  interface Filter {
    /**
     * `name`, `name@version`, the same after `shared:`, or `builtin:NAME`.
     */
    module: string;
    params: unknown;
    /**
     * Only a rule's filters can have them. If this is left out, the saved ones stay.
     */
    secrets?: FilterSecrets | null;
  }
  /**
   * A filter as a rule, a listener or the operator names it.
   */
  interface FilterInput {
    /**
     * `name`, `name@version`, the same after `shared:`, or `builtin:NAME`.
     */
    module: string;
    params?: unknown;
    /**
     * Only a rule's filters can have them. If this is left out, the saved ones stay.
     */
    secrets?: FilterSecrets | null;
  }
  interface Health {
    status: HealthStatus;
  }
  interface KafkaTarget {
    kind: "kafka";
    enabled: boolean;
    envelope?: EnvelopeStyle;
    /**
     * What the ARN calls the target. By default that is its name.
     */
    arn_id?: string | null;
    /**
     * `ca`, `cert` and `key` are PEM text.
     */
    tls?: {
      /**
       * Trusted in place of the system's authorities.
       */
      ca?: string | null;
      cert?: string | null;
      /**
       * The name to ask the server for and to find in its certificate, in place of the host.
       */
      server_name?: string | null;
      /**
       * By default `full`.
       */
      verify?: VerifyMode | null;
    };
    timeout_seconds?: number;
    /**
     * How many sends run at once. The default depends on the kind.
     */
    concurrency?: number | null;
    /**
     * Messages a second.
     */
    rate_limit?: number | null;
    max_attempts?: number;
    max_age_seconds?: number | null;
    brokers?: string[];
    topic?: string;
    secure?: boolean;
    sasl?: {
      mechanism?: SaslMechanism;
      username?: string;
    } | null;
    compression?: Compression;
    name: Reference;
    /**
     * The scheme, host and port of `url`.
     */
    url_display?: string | null;
    /**
     * The names in a webhook's `headers`.
     */
    header_names?: string[] | null;
    /**
     * The secrets that are set.
     */
    secrets?: string[] | null;
    arn: string;
    /**
     * Where consumers find a `queue`.
     */
    queue_url?: string | null;
    /**
     * Who may use a shared target.
     */
    tenants?: string[] | null;
    saved_at?: string | null;
  }
  interface KafkaTargetSpec {
    kind: "kafka";
    /**
     * The server, with the user and password if it needs them.
     */
    url?: string | null;
    enabled?: boolean | null;
    /**
     * By default it is `aws` for a `queue`, and `minio` for other kinds.
     */
    envelope?: EnvelopeStyle | null;
    /**
     * What the ARN calls the target. By default that is its name.
     */
    arn_id?: string | null;
    /**
     * `ca`, `cert` and `key` are PEM text.
     */
    tls?: {
      /**
       * Trusted in place of the system's authorities.
       */
      ca?: string | null;
      cert?: string | null;
      key?: string | null;
      /**
       * The name to ask the server for and to find in its certificate, in place of the host.
       */
      server_name?: string | null;
      /**
       * By default `full`.
       */
      verify?: VerifyMode | null;
    } | null;
    timeout_seconds?: number | null;
    /**
     * How many sends run at once. The default depends on the kind.
     */
    concurrency?: number | null;
    /**
     * Messages a second.
     */
    rate_limit?: number | null;
    max_attempts?: number | null;
    max_age_seconds?: number | null;
    brokers?: string | string[] | null;
    topic: string;
    secure?: boolean | null;
    sasl?: {
      mechanism?: SaslMechanism;
      username: string;
      password?: string;
    } | null;
    compression?: Compression | null;
    /**
     * The tenants that may use a shared target, or `*` for all.
     */
    tenants?: string | string[] | null;
    name?: unknown;
    url_display?: unknown;
    header_names?: unknown;
    secrets?: unknown;
    arn?: unknown;
    queue_url?: unknown;
    saved_at?: unknown;
  }
  interface KeyPage {
    items: Key[];
    /**
     * Give this as `after` to get the next page. It is `null` on the last page.
     */
    next: string | null;
  }
  interface KeyRequest {
    role: Role;
    /**
     * What the key is for.
     */
    name?: Name | null;
    expires_at?: string | null;
    /**
     * For the S3 API: the access key that the tenant has at its store. By default the server makes a new one.
     */
    access_key?: string | null;
    /**
     * The secret key that goes with `access_key`.
     */
    secret_key?: string | null;
  }
  /**
   * The limits that the operator changed, for a tenant or for all.
   */
  interface LimitOverrides {
    module_bytes?: number;
    compile_seconds?: number | null;
    memory_bytes?: number;
    fuel?: number | null;
    configure_fuel?: number | null;
    output_bytes?: number;
    params_bytes?: number;
    log_bytes?: number;
    filters_per_rule?: number | null;
    rules?: number | null;
    targets?: number | null;
    modules?: number | null;
    sources?: number | null;
    keys?: number | null;
    alerts?: number | null;
    listeners?: number | null;
    polls?: number | null;
    connections?: number | null;
    backlog_bytes?: number;
    dead_letter_bytes?: number;
    journal_bytes?: number;
    journal_seconds?: number | null;
    dry_runs_per_second?: number | null;
    uploads_per_minute?: number | null;
    stored_bytes?: number | null;
    total_backlog_bytes?: number | null;
    writes_per_minute?: number | null;
    match_cost?: number | null;
    events_per_second?: number | null;
    deliveries_per_second?: number | null;
  }
  /**
   * The limits that the operator changed, for a tenant or for all.
   */
  interface LimitOverridesInput {
    /**
     * Bytes, or text such as `10MB` or `4 MiB`.
     */
    module_bytes?: number | string | null;
    compile_seconds?: number | null;
    /**
     * Bytes, or text such as `10MB` or `4 MiB`.
     */
    memory_bytes?: number | string | null;
    fuel?: number | null;
    configure_fuel?: number | null;
    /**
     * Bytes, or text such as `10MB` or `4 MiB`.
     */
    output_bytes?: number | string | null;
    /**
     * Bytes, or text such as `10MB` or `4 MiB`.
     */
    params_bytes?: number | string | null;
    /**
     * Bytes, or text such as `10MB` or `4 MiB`.
     */
    log_bytes?: number | string | null;
    filters_per_rule?: number | null;
    rules?: number | null;
    targets?: number | null;
    modules?: number | null;
    sources?: number | null;
    keys?: number | null;
    alerts?: number | null;
    listeners?: number | null;
    polls?: number | null;
    connections?: number | null;
    /**
     * Bytes, or text such as `10MB` or `4 MiB`.
     */
    backlog_bytes?: number | string | null;
    /**
     * Bytes, or text such as `10MB` or `4 MiB`.
     */
    dead_letter_bytes?: number | string | null;
    /**
     * Bytes, or text such as `10MB` or `4 MiB`.
     */
    journal_bytes?: number | string | null;
    journal_seconds?: number | null;
    dry_runs_per_second?: number | null;
    uploads_per_minute?: number | null;
    /**
     * Bytes, or text such as `10MB` or `4 MiB`. `null` or `none` lifts the limit.
     */
    stored_bytes?: number | string | null;
    /**
     * Bytes, or text such as `10MB` or `4 MiB`. `null` or `none` lifts the limit.
     */
    total_backlog_bytes?: number | string | null;
    /**
     * A number. `null` or `none` lifts the limit.
     */
    writes_per_minute?: number | string | null;
    /**
     * A number. `null` or `none` lifts the limit.
     */
    match_cost?: number | string | null;
    /**
     * A number. `null` or `none` lifts the limit.
     */
    events_per_second?: number | string | null;
    /**
     * A number. `null` or `none` lifts the limit.
     */
    deliveries_per_second?: number | string | null;
  }
  /**
   * The limits in force for a tenant.
   */
  interface Limits {
    module_bytes: number;
    compile_seconds: number;
    memory_bytes: number;
    fuel: number;
    configure_fuel: number;
    output_bytes: number;
    params_bytes: number;
    log_bytes: number;
    filters_per_rule: number;
    rules: number;
    targets: number;
    modules: number;
    sources: number;
    keys: number;
    alerts: number;
    listeners: number;
    polls: number;
    connections: number;
    backlog_bytes: number;
    dead_letter_bytes: number;
    journal_bytes: number;
    journal_seconds: number;
    dry_runs_per_second: number;
    uploads_per_minute: number;
    stored_bytes: number | null;
    total_backlog_bytes: number | null;
    writes_per_minute: number | null;
    match_cost: number | null;
    events_per_second: number | null;
    deliveries_per_second: number | null;
  }
  /**
   * The filter failed on the event of the object `key`.
   */
  interface ListenError {
    key: string;
    reason: string;
  }
  /**
   * One line of a listener's answer. MinIO's clients skip a line whose `Records` is `null`.
   */
  interface ListenLine {
    /**
     * One S3 record, with its object's key decoded.
     */
    Records: ListenedRecord[] | null;
    /**
     * Events were missed at this point.
     */
    Gap?: boolean;
    /**
     * What the filter emitted.
     */
    Output?: string | null;
    /**
     * What the filter emitted, if that is not UTF-8.
     */
    OutputBase64?: string | null;
    Error?: ListenError | null;
    Cursor?: string | null;
  }
  /**
   * The fields of an S3 record that bucketsieve itself relies on. A record has many more.
   */
  interface ListenedRecord {
    eventName: string;
    eventTime?: string | null;
    s3: {
      bucket: {
        name: string;
      };
      object: {
        key: string;
        size?: number | null;
      };
    };
  }
  /**
   * A JSON merge patch (RFC 7396) over the settings that a PUT takes. A `null` removes a setting.
   */
  interface MergePatch {
    [k: string]: unknown;
  }
  interface MinioSourceSpec {
    kind: "minio";
    /**
     * By default, as the kind of store has it.
     */
    key_encoding?: KeyEncoding | null;
    on_full?: OnFull;
    name?: unknown;
    secrets?: unknown;
    saved_at?: unknown;
    tokens_created_at?: unknown;
    store?: {
      url: string;
      /**
       * By default the region in `url`, or else `us-east-1`.
       */
      region?: string | null;
      access_key: string;
      /**
       * If it is left out, the saved one stays.
       */
      secret_key?: string | null;
      /**
       * The PEM text of the certificate authorities to trust in place of the system's.
       */
      ca?: string | null;
      /**
       * The ARNs that lead to this source. Each bucket is kept subscribed to one of them.
       */
      notify?: string | string[] | null;
      secrets?: unknown;
      saved_at?: unknown;
    } | null;
  }
  /**
   * A module with its newest version.
   */
  interface Module {
    name: Reference;
    version: number;
    /**
     * A SHA-256 hash, written in hex.
     */
    sha256: string;
    size: number;
    created_at: string;
    /**
     * Whether it is JavaScript, and not WebAssembly.
     */
    script?: boolean;
  }
  interface ModulePage {
    items: Module[];
    /**
     * Give this as `after` to get the next page. It is `null` on the last page.
     */
    next: string | null;
  }
  /**
   * A filter that runs a module.
   */
  interface ModuleUse {
    tenant: Name;
    /**
     * `null` for a filter that the operator has set on the tenant.
     */
    rule: Name | null;
    version: number;
  }
  interface ModuleUsePage {
    items: ModuleUse[];
    /**
     * Give this as `after` to get the next page. It is `null` on the last page.
     */
    next: string | null;
  }
  interface ModuleVersion {
    version: number;
    /**
     * A SHA-256 hash, written in hex.
     */
    sha256: string;
    size: number;
    created_at: string;
    /**
     * Whether it is JavaScript, and not WebAssembly.
     */
    script?: boolean;
  }
  interface ModuleVersionPage {
    items: ModuleVersion[];
    /**
     * Give this as `after` to get the next page. It is `null` on the last page.
     */
    next: string | null;
  }
  interface MqttTarget {
    kind: "mqtt";
    enabled: boolean;
    envelope?: EnvelopeStyle;
    /**
     * What the ARN calls the target. By default that is its name.
     */
    arn_id?: string | null;
    /**
     * `ca`, `cert` and `key` are PEM text.
     */
    tls?: {
      /**
       * Trusted in place of the system's authorities.
       */
      ca?: string | null;
      cert?: string | null;
      /**
       * The name to ask the server for and to find in its certificate, in place of the host.
       */
      server_name?: string | null;
      /**
       * By default `full`.
       */
      verify?: VerifyMode | null;
    };
    timeout_seconds?: number;
    /**
     * How many sends run at once. The default depends on the kind.
     */
    concurrency?: number | null;
    /**
     * Messages a second.
     */
    rate_limit?: number | null;
    max_attempts?: number;
    max_age_seconds?: number | null;
    topic?: string;
    qos?: number;
    /**
     * By default, each connection makes one up.
     */
    client_id?: string | null;
    /**
     * Further servers, each as `HOST:PORT`.
     */
    hosts?: string[];
    name: Reference;
    /**
     * The scheme, host and port of `url`.
     */
    url_display?: string | null;
    /**
     * The names in a webhook's `headers`.
     */
    header_names?: string[] | null;
    /**
     * The secrets that are set.
     */
    secrets?: string[] | null;
    arn: string;
    /**
     * Where consumers find a `queue`.
     */
    queue_url?: string | null;
    /**
     * Who may use a shared target.
     */
    tenants?: string[] | null;
    saved_at?: string | null;
  }
  interface MqttTargetSpec {
    kind: "mqtt";
    /**
     * The server, with the user and password if it needs them.
     */
    url?: string | null;
    enabled?: boolean | null;
    /**
     * By default it is `aws` for a `queue`, and `minio` for other kinds.
     */
    envelope?: EnvelopeStyle | null;
    /**
     * What the ARN calls the target. By default that is its name.
     */
    arn_id?: string | null;
    /**
     * `ca`, `cert` and `key` are PEM text.
     */
    tls?: {
      /**
       * Trusted in place of the system's authorities.
       */
      ca?: string | null;
      cert?: string | null;
      key?: string | null;
      /**
       * The name to ask the server for and to find in its certificate, in place of the host.
       */
      server_name?: string | null;
      /**
       * By default `full`.
       */
      verify?: VerifyMode | null;
    } | null;
    timeout_seconds?: number | null;
    /**
     * How many sends run at once. The default depends on the kind.
     */
    concurrency?: number | null;
    /**
     * Messages a second.
     */
    rate_limit?: number | null;
    max_attempts?: number | null;
    max_age_seconds?: number | null;
    topic: string;
    qos?: number | null;
    /**
     * By default, each connection makes one up.
     */
    client_id?: string | null;
    /**
     * Further servers, each as `HOST:PORT`.
     */
    hosts?: string | string[] | null;
    /**
     * The tenants that may use a shared target, or `*` for all.
     */
    tenants?: string | string[] | null;
    name?: unknown;
    url_display?: unknown;
    header_names?: unknown;
    secrets?: unknown;
    arn?: unknown;
    queue_url?: unknown;
    saved_at?: unknown;
  }
  interface MysqlTarget {
    kind: "mysql";
    enabled: boolean;
    envelope?: EnvelopeStyle;
    /**
     * What the ARN calls the target. By default that is its name.
     */
    arn_id?: string | null;
    /**
     * `ca`, `cert` and `key` are PEM text.
     */
    tls?: {
      /**
       * Trusted in place of the system's authorities.
       */
      ca?: string | null;
      cert?: string | null;
      /**
       * The name to ask the server for and to find in its certificate, in place of the host.
       */
      server_name?: string | null;
      /**
       * By default `full`.
       */
      verify?: VerifyMode | null;
    };
    timeout_seconds?: number;
    /**
     * How many sends run at once. The default depends on the kind.
     */
    concurrency?: number | null;
    /**
     * Messages a second.
     */
    rate_limit?: number | null;
    max_attempts?: number;
    max_age_seconds?: number | null;
    table?: string;
    format?: TargetFormat;
    name: Reference;
    /**
     * The scheme, host and port of `url`.
     */
    url_display?: string | null;
    /**
     * The names in a webhook's `headers`.
     */
    header_names?: string[] | null;
    /**
     * The secrets that are set.
     */
    secrets?: string[] | null;
    arn: string;
    /**
     * Where consumers find a `queue`.
     */
    queue_url?: string | null;
    /**
     * Who may use a shared target.
     */
    tenants?: string[] | null;
    saved_at?: string | null;
  }
  interface MysqlTargetSpec {
    kind: "mysql";
    /**
     * The server, with the user and password if it needs them.
     */
    url?: string | null;
    enabled?: boolean | null;
    /**
     * By default it is `aws` for a `queue`, and `minio` for other kinds.
     */
    envelope?: EnvelopeStyle | null;
    /**
     * What the ARN calls the target. By default that is its name.
     */
    arn_id?: string | null;
    /**
     * `ca`, `cert` and `key` are PEM text.
     */
    tls?: {
      /**
       * Trusted in place of the system's authorities.
       */
      ca?: string | null;
      cert?: string | null;
      key?: string | null;
      /**
       * The name to ask the server for and to find in its certificate, in place of the host.
       */
      server_name?: string | null;
      /**
       * By default `full`.
       */
      verify?: VerifyMode | null;
    } | null;
    timeout_seconds?: number | null;
    /**
     * How many sends run at once. The default depends on the kind.
     */
    concurrency?: number | null;
    /**
     * Messages a second.
     */
    rate_limit?: number | null;
    max_attempts?: number | null;
    max_age_seconds?: number | null;
    table: string;
    format?: TargetFormat | null;
    /**
     * The tenants that may use a shared target, or `*` for all.
     */
    tenants?: string | string[] | null;
    name?: unknown;
    url_display?: unknown;
    header_names?: unknown;
    secrets?: unknown;
    arn?: unknown;
    queue_url?: unknown;
    saved_at?: unknown;
  }
  interface NativeSourceSpec {
    kind: "native";
    /**
     * By default, as the kind of store has it.
     */
    key_encoding?: KeyEncoding | null;
    on_full?: OnFull;
    name?: unknown;
    secrets?: unknown;
    saved_at?: unknown;
    tokens_created_at?: unknown;
    store?: {
      url: string;
      /**
       * By default the region in `url`, or else `us-east-1`.
       */
      region?: string | null;
      access_key: string;
      /**
       * If it is left out, the saved one stays.
       */
      secret_key?: string | null;
      /**
       * The PEM text of the certificate authorities to trust in place of the system's.
       */
      ca?: string | null;
      /**
       * The ARNs that lead to this source. Each bucket is kept subscribed to one of them.
       */
      notify?: string | string[] | null;
      secrets?: unknown;
      saved_at?: unknown;
    } | null;
  }
  interface NatsTarget {
    kind: "nats";
    enabled: boolean;
    envelope?: EnvelopeStyle;
    /**
     * What the ARN calls the target. By default that is its name.
     */
    arn_id?: string | null;
    /**
     * `ca`, `cert` and `key` are PEM text.
     */
    tls?: {
      /**
       * Trusted in place of the system's authorities.
       */
      ca?: string | null;
      cert?: string | null;
      /**
       * The name to ask the server for and to find in its certificate, in place of the host.
       */
      server_name?: string | null;
      /**
       * By default `full`.
       */
      verify?: VerifyMode | null;
    };
    timeout_seconds?: number;
    /**
     * How many sends run at once. The default depends on the kind.
     */
    concurrency?: number | null;
    /**
     * Messages a second.
     */
    rate_limit?: number | null;
    max_attempts?: number;
    max_age_seconds?: number | null;
    subject?: string;
    jetstream?: boolean;
    tls_first?: boolean;
    /**
     * Where JetStream's acknowledgements come, in place of `_INBOX`.
     */
    inbox_prefix?: string | null;
    /**
     * Further servers, each as `HOST:PORT`.
     */
    hosts?: string[];
    name: Reference;
    /**
     * The scheme, host and port of `url`.
     */
    url_display?: string | null;
    /**
     * The names in a webhook's `headers`.
     */
    header_names?: string[] | null;
    /**
     * The secrets that are set.
     */
    secrets?: string[] | null;
    arn: string;
    /**
     * Where consumers find a `queue`.
     */
    queue_url?: string | null;
    /**
     * Who may use a shared target.
     */
    tenants?: string[] | null;
    saved_at?: string | null;
  }
  interface NatsTargetSpec {
    kind: "nats";
    /**
     * The server, with the user and password if it needs them.
     */
    url?: string | null;
    enabled?: boolean | null;
    /**
     * By default it is `aws` for a `queue`, and `minio` for other kinds.
     */
    envelope?: EnvelopeStyle | null;
    /**
     * What the ARN calls the target. By default that is its name.
     */
    arn_id?: string | null;
    /**
     * `ca`, `cert` and `key` are PEM text.
     */
    tls?: {
      /**
       * Trusted in place of the system's authorities.
       */
      ca?: string | null;
      cert?: string | null;
      key?: string | null;
      /**
       * The name to ask the server for and to find in its certificate, in place of the host.
       */
      server_name?: string | null;
      /**
       * By default `full`.
       */
      verify?: VerifyMode | null;
    } | null;
    timeout_seconds?: number | null;
    /**
     * How many sends run at once. The default depends on the kind.
     */
    concurrency?: number | null;
    /**
     * Messages a second.
     */
    rate_limit?: number | null;
    max_attempts?: number | null;
    max_age_seconds?: number | null;
    subject: string;
    jetstream?: boolean | null;
    tls_first?: boolean | null;
    auth_token?: string | null;
    /**
     * The text of a `.creds` file.
     */
    credentials?: string | null;
    nkey_seed?: string | null;
    /**
     * Where JetStream's acknowledgements come, in place of `_INBOX`.
     */
    inbox_prefix?: string | null;
    /**
     * Further servers, each as `HOST:PORT`.
     */
    hosts?: string | string[] | null;
    /**
     * The tenants that may use a shared target, or `*` for all.
     */
    tenants?: string | string[] | null;
    name?: unknown;
    url_display?: unknown;
    header_names?: unknown;
    secrets?: unknown;
    arn?: unknown;
    queue_url?: unknown;
    saved_at?: unknown;
  }
  /**
   * A key with the secrets that are shown only when it is made.
   */
  interface NewKey {
    id: Name;
    role: Role;
    name: Name | null;
    expires_at: string | null;
    /**
     * It is empty for an operator's key, which the S3 API does not accept.
     */
    access_key: string;
    created_at: string;
    /**
     * `admin` or `key/ID`. It is `null` for a key from release 0.1.0.
     */
    created_by: string | null;
    /**
     * The name of the key in `created_by`, if that had one.
     */
    created_by_name: string | null;
    token: string;
    /**
     * It is left out if the request gave it.
     */
    secret_key?: string | null;
  }
  /**
   * A bucket's notification configuration.
   */
  interface Notifications {
    /**
     * The configuration as the S3 API gives it.
     */
    xml: string;
    /**
     * The rule behind each entry of `xml`.
     */
    rules: Name[];
  }
  interface OperatorFilter {
    module: string;
    /**
     * Only the operator sees the params, since they may hold a secret.
     */
    params?: unknown;
  }
  /**
   * What applying does, for people to review. It shows no secret.
   */
  interface Plan {
    applied: boolean;
    changes: PlannedChange[];
    unchanged: number;
    warnings: RuleWarning[];
  }
  interface PlannedChange {
    action: PlannedAction;
    kind: PlannedKind;
    name: Name;
    diff: string;
  }
  interface PostgresqlTarget {
    kind: "postgresql";
    enabled: boolean;
    envelope?: EnvelopeStyle;
    /**
     * What the ARN calls the target. By default that is its name.
     */
    arn_id?: string | null;
    /**
     * `ca`, `cert` and `key` are PEM text.
     */
    tls?: {
      /**
       * Trusted in place of the system's authorities.
       */
      ca?: string | null;
      cert?: string | null;
      /**
       * The name to ask the server for and to find in its certificate, in place of the host.
       */
      server_name?: string | null;
      /**
       * By default `full`.
       */
      verify?: VerifyMode | null;
    };
    timeout_seconds?: number;
    /**
     * How many sends run at once. The default depends on the kind.
     */
    concurrency?: number | null;
    /**
     * Messages a second.
     */
    rate_limit?: number | null;
    max_attempts?: number;
    max_age_seconds?: number | null;
    table?: string;
    format?: TargetFormat;
    /**
     * Further servers, each as `HOST:PORT`.
     */
    hosts?: string[];
    name: Reference;
    /**
     * The scheme, host and port of `url`.
     */
    url_display?: string | null;
    /**
     * The names in a webhook's `headers`.
     */
    header_names?: string[] | null;
    /**
     * The secrets that are set.
     */
    secrets?: string[] | null;
    arn: string;
    /**
     * Where consumers find a `queue`.
     */
    queue_url?: string | null;
    /**
     * Who may use a shared target.
     */
    tenants?: string[] | null;
    saved_at?: string | null;
  }
  interface PostgresqlTargetSpec {
    kind: "postgresql";
    /**
     * The server, with the user and password if it needs them.
     */
    url?: string | null;
    enabled?: boolean | null;
    /**
     * By default it is `aws` for a `queue`, and `minio` for other kinds.
     */
    envelope?: EnvelopeStyle | null;
    /**
     * What the ARN calls the target. By default that is its name.
     */
    arn_id?: string | null;
    /**
     * `ca`, `cert` and `key` are PEM text.
     */
    tls?: {
      /**
       * Trusted in place of the system's authorities.
       */
      ca?: string | null;
      cert?: string | null;
      key?: string | null;
      /**
       * The name to ask the server for and to find in its certificate, in place of the host.
       */
      server_name?: string | null;
      /**
       * By default `full`.
       */
      verify?: VerifyMode | null;
    } | null;
    timeout_seconds?: number | null;
    /**
     * How many sends run at once. The default depends on the kind.
     */
    concurrency?: number | null;
    /**
     * Messages a second.
     */
    rate_limit?: number | null;
    max_attempts?: number | null;
    max_age_seconds?: number | null;
    table: string;
    format?: TargetFormat | null;
    /**
     * Further servers, each as `HOST:PORT`.
     */
    hosts?: string | string[] | null;
    /**
     * The tenants that may use a shared target, or `*` for all.
     */
    tenants?: string | string[] | null;
    name?: unknown;
    url_display?: unknown;
    header_names?: unknown;
    secrets?: unknown;
    arn?: unknown;
    queue_url?: unknown;
    saved_at?: unknown;
  }
  /**
   * A refusal, as RFC 9457 has it.
   */
  interface Problem {
    type: string;
    title: string;
    status: number;
    detail: string;
    /**
     * The path of the field that is wrong, such as `filters[0].module`.
     */
    field?: string;
    /**
     * If several fields are wrong in the same way, the paths of all of them.
     */
    fields?: string[];
  }
  interface Purged {
    purged: number;
  }
  interface QueueTarget {
    kind: "queue";
    enabled: boolean;
    envelope?: EnvelopeStyle;
    /**
     * What the ARN calls the target. By default that is its name.
     */
    arn_id?: string | null;
    /**
     * `ca`, `cert` and `key` are PEM text.
     */
    tls?: {
      /**
       * Trusted in place of the system's authorities.
       */
      ca?: string | null;
      cert?: string | null;
      /**
       * The name to ask the server for and to find in its certificate, in place of the host.
       */
      server_name?: string | null;
      /**
       * By default `full`.
       */
      verify?: VerifyMode | null;
    };
    timeout_seconds?: number;
    /**
     * How many sends run at once. The default depends on the kind.
     */
    concurrency?: number | null;
    /**
     * Messages a second.
     */
    rate_limit?: number | null;
    max_attempts?: number;
    max_age_seconds?: number | null;
    /**
     * How long a received message stays hidden from other consumers, unless its consumer asks for another time.
     */
    visibility_timeout_seconds?: number;
    name: Reference;
    /**
     * The scheme, host and port of `url`.
     */
    url_display?: string | null;
    /**
     * The names in a webhook's `headers`.
     */
    header_names?: string[] | null;
    /**
     * The secrets that are set.
     */
    secrets?: string[] | null;
    arn: string;
    /**
     * Where consumers find a `queue`.
     */
    queue_url?: string | null;
    /**
     * Who may use a shared target.
     */
    tenants?: string[] | null;
    saved_at?: string | null;
  }
  interface QueueTargetSpec {
    kind: "queue";
    /**
     * The server, with the user and password if it needs them.
     */
    url?: string | null;
    enabled?: boolean | null;
    /**
     * By default it is `aws` for a `queue`, and `minio` for other kinds.
     */
    envelope?: EnvelopeStyle | null;
    /**
     * What the ARN calls the target. By default that is its name.
     */
    arn_id?: string | null;
    /**
     * `ca`, `cert` and `key` are PEM text.
     */
    tls?: {
      /**
       * Trusted in place of the system's authorities.
       */
      ca?: string | null;
      cert?: string | null;
      key?: string | null;
      /**
       * The name to ask the server for and to find in its certificate, in place of the host.
       */
      server_name?: string | null;
      /**
       * By default `full`.
       */
      verify?: VerifyMode | null;
    } | null;
    timeout_seconds?: number | null;
    /**
     * How many sends run at once. The default depends on the kind.
     */
    concurrency?: number | null;
    /**
     * Messages a second.
     */
    rate_limit?: number | null;
    max_attempts?: number | null;
    max_age_seconds?: number | null;
    /**
     * How long a received message stays hidden from other consumers, unless its consumer asks for another time.
     */
    visibility_timeout_seconds?: number | null;
    /**
     * The tenants that may use a shared target, or `*` for all.
     */
    tenants?: string | string[] | null;
    name?: unknown;
    url_display?: unknown;
    header_names?: unknown;
    secrets?: unknown;
    arn?: unknown;
    queue_url?: unknown;
    saved_at?: unknown;
  }
  /**
   * What became of the records of one POST.
   */
  interface Receipt {
    accepted: number;
    duplicate: number;
    invalid: number;
    /**
     * The records of a shared source whose bucket belongs to no tenant.
     */
    unclaimed: number;
    /**
     * Why the first few invalid records are invalid.
     */
    errors?: RecordError[];
  }
  interface RecordError {
    /**
     * The record's place in the body, from 0.
     */
    index: number;
    reason: string;
  }
  interface RedisTarget {
    kind: "redis";
    enabled: boolean;
    envelope?: EnvelopeStyle;
    /**
     * What the ARN calls the target. By default that is its name.
     */
    arn_id?: string | null;
    /**
     * `ca`, `cert` and `key` are PEM text.
     */
    tls?: {
      /**
       * Trusted in place of the system's authorities.
       */
      ca?: string | null;
      cert?: string | null;
      /**
       * The name to ask the server for and to find in its certificate, in place of the host.
       */
      server_name?: string | null;
      /**
       * By default `full`.
       */
      verify?: VerifyMode | null;
    };
    timeout_seconds?: number;
    /**
     * How many sends run at once. The default depends on the kind.
     */
    concurrency?: number | null;
    /**
     * Messages a second.
     */
    rate_limit?: number | null;
    max_attempts?: number;
    max_age_seconds?: number | null;
    key?: string;
    format?: TargetFormat;
    /**
     * About how many entries a stream keeps.
     */
    max_len?: number | null;
    /**
     * Whether `url` and `hosts` are nodes of a Redis Cluster.
     */
    cluster?: boolean;
    /**
     * With it, `url` and `hosts` are Sentinels, which know the primary by this name.
     */
    sentinel_master?: string | null;
    /**
     * Further servers, each as `HOST:PORT`.
     */
    hosts?: string[];
    name: Reference;
    /**
     * The scheme, host and port of `url`.
     */
    url_display?: string | null;
    /**
     * The names in a webhook's `headers`.
     */
    header_names?: string[] | null;
    /**
     * The secrets that are set.
     */
    secrets?: string[] | null;
    arn: string;
    /**
     * Where consumers find a `queue`.
     */
    queue_url?: string | null;
    /**
     * Who may use a shared target.
     */
    tenants?: string[] | null;
    saved_at?: string | null;
  }
  interface RedisTargetSpec {
    kind: "redis";
    /**
     * The server, with the user and password if it needs them.
     */
    url?: string | null;
    enabled?: boolean | null;
    /**
     * By default it is `aws` for a `queue`, and `minio` for other kinds.
     */
    envelope?: EnvelopeStyle | null;
    /**
     * What the ARN calls the target. By default that is its name.
     */
    arn_id?: string | null;
    /**
     * `ca`, `cert` and `key` are PEM text.
     */
    tls?: {
      /**
       * Trusted in place of the system's authorities.
       */
      ca?: string | null;
      cert?: string | null;
      key?: string | null;
      /**
       * The name to ask the server for and to find in its certificate, in place of the host.
       */
      server_name?: string | null;
      /**
       * By default `full`.
       */
      verify?: VerifyMode | null;
    } | null;
    timeout_seconds?: number | null;
    /**
     * How many sends run at once. The default depends on the kind.
     */
    concurrency?: number | null;
    /**
     * Messages a second.
     */
    rate_limit?: number | null;
    max_attempts?: number | null;
    max_age_seconds?: number | null;
    key: string;
    format?: TargetFormat | null;
    /**
     * About how many entries a stream keeps.
     */
    max_len?: number | null;
    /**
     * Whether `url` and `hosts` are nodes of a Redis Cluster.
     */
    cluster?: boolean | null;
    /**
     * With it, `url` and `hosts` are Sentinels, which know the primary by this name.
     */
    sentinel_master?: string | null;
    /**
     * Further servers, each as `HOST:PORT`.
     */
    hosts?: string | string[] | null;
    /**
     * The tenants that may use a shared target, or `*` for all.
     */
    tenants?: string | string[] | null;
    name?: unknown;
    url_display?: unknown;
    header_names?: unknown;
    secrets?: unknown;
    arn?: unknown;
    queue_url?: unknown;
    saved_at?: unknown;
  }
  interface Replayed {
    replayed: number;
    /**
     * The sum of `skipped_because`.
     */
    skipped: number;
    /**
     * A count for each reason that occurred.
     */
    skipped_because: {
      [k: string]: number;
    };
    /**
     * How many were left as they were, because the backlog is full.
     */
    no_room: number;
  }
  interface Requeued {
    requeued: number;
  }
  interface Rotation {
    /**
     * Ends the previous token at once. Otherwise it works until the next rotation, so that the store can be switched.
     */
    revoke_previous?: boolean;
  }
  /**
   * One revision of a rule.
   */
  interface Rule {
    name: Name;
    revision: number;
    /**
     * A bucket's name, or a pattern with `*`.
     */
    bucket: string;
    source: string[];
    /**
     * By default, creations and removals.
     */
    events: string[];
    prefix: string[];
    suffix: string[];
    glob: string[];
    /**
     * Globs that the key must not match.
     */
    exclude: string[];
    /**
     * Applies to the conditions on the key.
     */
    ignore_case: boolean;
    size: SizeRange | null;
    content_type: string[];
    metadata: {
      [k: string]: string[];
    };
    /**
     * Like `metadata`, for the object's tags. Their names are compared exactly.
     */
    tags?: {
      [k: string]: string[];
    };
    filters: Filter[];
    on_error: OnError;
    target: Reference;
    enabled: boolean;
    saved_at: string;
    /**
     * The entry behind a rule that was made through the S3 API.
     */
    s3?: S3Entry | null;
    /**
     * The indexes of the `builtin:jq` filters that run on jaq.
     */
    on_jaq?: number[];
    /**
     * For each filter, the hash of the module that it runs, or `null` for a built-in one.
     *
     * Items: A SHA-256 hash, written in hex.
     */
    module_sha256: (string | null)[];
    /**
     * What is valid, but probably not what was meant.
     */
    warnings?: string[];
  }
  /**
   * Both ends are included.
   */
  interface SizeRange {
    min?: number;
    max?: number;
  }
  interface S3Entry {
    id: string;
  }
  interface RuleHour {
    hour: string;
    matched: number;
    delivered: number;
    dropped: number;
    dead_letters: number;
    /**
     * The events on which a filter failed, whatever `on_error` made of that.
     */
    failed: number;
    fuel: number;
    filter_micros: number;
  }
  /**
   * What one filter said about one event. Long texts are cut.
   */
  interface RuleLog {
    at: string;
    module: string;
    error?: string | null;
    logs: LogLine[];
  }
  interface RulePage {
    items: Rule[];
    /**
     * Give this as `after` to get the next page. It is `null` on the last page.
     */
    next: string | null;
  }
  interface RuleProblem {
    name: Name;
    problem: RuleProblemKind;
    /**
     * A sentence for people.
     */
    text: string;
  }
  /**
   * What `apply` takes, without defaults and without secrets.
   */
  interface RuleSet {
    targets: {
      [k: string]: ExportedTarget;
    };
    modules: {
      [k: string]: KeptModule;
    };
    rules: {
      /**
       * This interface was referenced via the `patternProperty` "^[a-z0-9-]{1,63}$".
       */
      [k: string]: {
        [k: string]: unknown;
      };
    };
  }
  /**
   * A rule's settings. An event must meet every condition, and an empty list is no condition.
   */
  interface RuleSpec {
    /**
     * A bucket's name, or a pattern with `*`.
     */
    bucket: string;
    source?: string | string[] | null;
    /**
     * By default, creations and removals.
     */
    events?: string | string[] | null;
    prefix?: string | string[] | null;
    suffix?: string | string[] | null;
    glob?: string | string[] | null;
    /**
     * Globs that the key must not match.
     */
    exclude?: string | string[] | null;
    /**
     * Applies to the conditions on the key.
     */
    ignore_case?: boolean;
    size?: SizeRangeInput | null;
    content_type?: string | string[] | null;
    metadata?: {
      [k: string]: string | string[] | null;
    };
    /**
     * Like `metadata`, for the object's tags. Their names are compared exactly.
     */
    tags?: {
      [k: string]: string | string[] | null;
    };
    filters?: FilterInput[];
    on_error?: OnError;
    target: Reference;
    enabled?: boolean;
    name?: unknown;
    revision?: unknown;
    saved_at?: unknown;
    s3?: unknown;
    on_jaq?: unknown;
    module_sha256?: unknown;
    warnings?: unknown;
  }
  /**
   * Both ends are included.
   */
  interface SizeRangeInput {
    /**
     * Bytes, or text such as `10MB` or `4 MiB`.
     */
    min?: number | string | null;
    /**
     * Bytes, or text such as `10MB` or `4 MiB`.
     */
    max?: number | string | null;
  }
  interface RuleStats {
    /**
     * Oldest first. An hour in which the rule did nothing is left out.
     */
    items: RuleHour[];
    /**
     * The latest runs of its filters that logged or failed, newest first.
     */
    logs: RuleLog[];
    /**
     * Why it cannot deliver now.
     */
    problem: RuleProblem | null;
  }
  /**
   * What one rule did with the event.
   */
  interface RuleTrace {
    rule: Name;
    /**
     * The revision that was in force, if it is known.
     */
    revision: number | null;
    outcome: TraceOutcome;
    reason: string | null;
    /**
     * Why the rule did not match.
     */
    reason_code?: ReasonCode | null;
    target?: Reference;
    /**
     * An id of 32 hex digits.
     */
    delivery_id?: string;
    filters?: FilterRun[];
    attempts?: Attempt[];
    attempts_not_shown?: number;
    /**
     * For the outcome `dead_letter`. It is `null` once the letter is purged, replayed or pushed out by newer ones.
     */
    dead_letter_id?: number | null;
  }
  /**
   * A source without its tokens and secrets.
   */
  interface SavedSource {
    name: Name;
    kind: SourceKind;
    /**
     * By default, as the kind of store has it.
     */
    key_encoding: KeyEncoding | null;
    on_full: OnFull;
    /**
     * The SNS topics whose messages are accepted.
     */
    topic_arn?: string[];
    /**
     * The directory of a SeaweedFS filer that holds the buckets.
     */
    buckets_path?: string | null;
    queue_url?: string;
    region?: string | null;
    access_key?: string;
    ca?: string | null;
    /**
     * The secrets that are set.
     *
     * Items: Where a secret lies in an object of settings, written as `url` or `sasl.password`.
     */
    secrets?: string[];
    saved_at?: string | null;
    store?: StoreView | null;
    /**
     * When each token that still works was made, newest first.
     */
    tokens_created_at: string[];
    /**
     * A new token, which is shown only now.
     */
    token?: string | null;
  }
  interface StoreView {
    url: string;
    region: string | null;
    access_key: string;
    ca: string | null;
    notify: string[];
    /**
     * The secrets that are set.
     *
     * Items: Where a secret lies in an object of settings, written as `url` or `sasl.password`.
     */
    secrets: string[];
    saved_at: string;
  }
  interface SavedTenant {
    name: Name;
    /**
     * It tells the tenant from an earlier one of the same name.
     */
    tenant_id: string;
    limits: LimitOverrides;
    allow_egress: string[];
    trusted: boolean;
    filters: OperatorFilter[];
    suspended: boolean;
    limits_in_force: Limits;
    /**
     * Why the tenant's settings cannot be loaded.
     */
    broken?: string | null;
    /**
     * The settings that it had and has no longer, such as `limits.rules` or `filters`.
     */
    removed?: string[];
    /**
     * What is valid, but probably not what was meant.
     */
    warnings?: string[];
  }
  interface SeaweedfsSourceSpec {
    kind: "seaweedfs";
    /**
     * By default, as the kind of store has it.
     */
    key_encoding?: KeyEncoding | null;
    on_full?: OnFull;
    /**
     * The directory of a SeaweedFS filer that holds the buckets.
     */
    buckets_path?: string | null;
    name?: unknown;
    secrets?: unknown;
    saved_at?: unknown;
    tokens_created_at?: unknown;
    store?: {
      url: string;
      /**
       * By default the region in `url`, or else `us-east-1`.
       */
      region?: string | null;
      access_key: string;
      /**
       * If it is left out, the saved one stays.
       */
      secret_key?: string | null;
      /**
       * The PEM text of the certificate authorities to trust in place of the system's.
       */
      ca?: string | null;
      /**
       * The ARNs that lead to this source. Each bucket is kept subscribed to one of them.
       */
      notify?: string | string[] | null;
      secrets?: unknown;
      saved_at?: unknown;
    } | null;
  }
  /**
   * Which dead letters are meant. They must meet everything that is given.
   */
  interface Selection {
    ids?: number[] | null;
    rule?: Name | null;
    target?: Reference | null;
    reason_code?: ReasonCode | null;
    /**
     * Only those up to this id. A summary's `last_id` leaves out the letters that have come since.
     */
    until_id?: number | null;
  }
  /**
   * What the operator shares with a tenant.
   */
  interface Shared {
    targets: Target[];
    modules: Module[];
    buckets: Claim[];
  }
  interface WebhookTarget {
    kind: "webhook";
    enabled: boolean;
    envelope?: EnvelopeStyle;
    /**
     * What the ARN calls the target. By default that is its name.
     */
    arn_id?: string | null;
    /**
     * `ca`, `cert` and `key` are PEM text.
     */
    tls?: {
      /**
       * Trusted in place of the system's authorities.
       */
      ca?: string | null;
      cert?: string | null;
      /**
       * The name to ask the server for and to find in its certificate, in place of the host.
       */
      server_name?: string | null;
      /**
       * By default `full`.
       */
      verify?: VerifyMode | null;
    };
    timeout_seconds?: number;
    /**
     * How many sends run at once. The default depends on the kind.
     */
    concurrency?: number | null;
    /**
     * Messages a second.
     */
    rate_limit?: number | null;
    max_attempts?: number;
    max_age_seconds?: number | null;
    method?: HttpMethod;
    oauth2?: {
      token_url?: string;
      client_id?: string;
      scopes?: string[];
    } | null;
    /**
     * With it, a request carries several messages.
     */
    batch?: {
      max_events?: number;
      /**
       * Of the request's body. A larger message goes alone.
       */
      max_bytes?: number;
      /**
       * How long an event may wait for others.
       */
      max_wait_ms?: number;
    } | null;
    name: Reference;
    /**
     * The scheme, host and port of `url`.
     */
    url_display?: string | null;
    /**
     * The names in a webhook's `headers`.
     */
    header_names?: string[] | null;
    /**
     * The secrets that are set.
     */
    secrets?: string[] | null;
    arn: string;
    /**
     * Where consumers find a `queue`.
     */
    queue_url?: string | null;
    /**
     * Who may use a shared target.
     */
    tenants?: string[] | null;
    saved_at?: string | null;
  }
  /**
   * A source without its tokens and secrets.
   */
  interface Source {
    name: Name;
    kind: SourceKind;
    /**
     * By default, as the kind of store has it.
     */
    key_encoding: KeyEncoding | null;
    on_full: OnFull;
    /**
     * The SNS topics whose messages are accepted.
     */
    topic_arn?: string[];
    /**
     * The directory of a SeaweedFS filer that holds the buckets.
     */
    buckets_path?: string | null;
    queue_url?: string;
    region?: string | null;
    access_key?: string;
    ca?: string | null;
    /**
     * The secrets that are set.
     *
     * Items: Where a secret lies in an object of settings, written as `url` or `sasl.password`.
     */
    secrets?: string[];
    saved_at?: string | null;
    store?: StoreView | null;
    /**
     * When each token that still works was made, newest first.
     */
    tokens_created_at: string[];
  }
  interface SourcePage {
    items: Source[];
    /**
     * Give this as `after` to get the next page. It is `null` on the last page.
     */
    next: string | null;
  }
  interface SqsSourceSpec {
    kind: "sqs";
    /**
     * By default, as the kind of store has it.
     */
    key_encoding?: KeyEncoding | null;
    on_full?: OnFull;
    /**
     * The SNS topics whose messages are accepted.
     */
    topic_arn?: string | string[] | null;
    queue_url: string;
    /**
     * By default, the region in `queue_url`.
     */
    region?: string | null;
    access_key: string;
    secret_key?: string;
    session_token?: string | null;
    /**
     * The PEM text of the certificate authorities to trust in place of the system's.
     */
    ca?: string | null;
    name?: unknown;
    secrets?: unknown;
    saved_at?: unknown;
    tokens_created_at?: unknown;
    store?: {
      url: string;
      /**
       * By default the region in `url`, or else `us-east-1`.
       */
      region?: string | null;
      access_key: string;
      /**
       * If it is left out, the saved one stays.
       */
      secret_key?: string | null;
      /**
       * The PEM text of the certificate authorities to trust in place of the system's.
       */
      ca?: string | null;
      /**
       * The ARNs that lead to this source. Each bucket is kept subscribed to one of them.
       */
      notify?: string | string[] | null;
      secrets?: unknown;
      saved_at?: unknown;
    } | null;
  }
  interface SourceStatus {
    last_event_at: string | null;
    /**
     * When the store last called, with or without an event.
     */
    last_seen_at: string | null;
    last_error: string | null;
    last_error_at: string | null;
    accepted: number;
    invalid: number;
    unclaimed: number;
    /**
     * The first 100 of the buckets that should be subscribed and are not, by name.
     */
    unsubscribed: Unsubscribed[];
    unsubscribed_total: number;
    subscribed: number;
    /**
     * How many buckets have not been looked at yet.
     */
    unchecked: number;
    /**
     * Why the store's buckets cannot be listed.
     */
    store_error: string | null;
  }
  interface Unsubscribed {
    bucket: string;
    reason: string;
  }
  /**
   * Which of the journal's events are meant, by the time at which they were accepted. Both ends are included.
   */
  interface Span {
    since?: string | null;
    until?: string | null;
    rule?: Name | null;
    /**
     * Only counts. The count does not foresee a full backlog.
     */
    check?: boolean;
  }
  interface SyncRequest {
    source: Reference;
    bucket: string;
    prefix?: string;
    /**
     * Also removes the entries of objects that are gone.
     */
    prune?: boolean;
    /**
     * Only counts.
     */
    check?: boolean;
  }
  interface SyncStatus {
    state: SyncState;
    source: Reference;
    bucket: string;
    prefix: string;
    prune: boolean;
    check: boolean;
    /**
     * How many objects the store has listed.
     */
    listed: number;
    /**
     * How many of them a rule has matched, and no live event has overtaken.
     */
    queued: number;
    /**
     * How many removals a prune has queued.
     */
    removed: number;
    /**
     * How many entries a prune has left, because they do not say which object they are of.
     */
    unidentified: number;
    /**
     * What a running sync waits for.
     */
    waiting: string | null;
    /**
     * Why it has failed.
     */
    error: string | null;
    started_at: string;
    ended_at: string | null;
  }
  interface TargetHealth {
    name: Reference;
    kind: string;
    state: TargetState;
    /**
     * Why the state is `paused`.
     */
    held_by: Hold | null;
    /**
     * What is wrong, in sentences for people. It is `null` if nothing is.
     */
    trouble: string | null;
    backlog: number;
    backlog_bytes: number;
    oldest_age_seconds: number | null;
    /**
     * The deliveries that were skipped because the backlog was full.
     */
    shed: number;
    /**
     * The messages that wait for a retry.
     */
    failing: number;
    dead_letters: number;
    /**
     * Those of `dead_letters` that were given up in the last hour.
     */
    dead_letters_last_hour: number;
    /**
     * This count starts again from 0 when the lane has been idle, or moves to another node.
     */
    delivered: number;
    last_error: string | null;
    last_error_at: string | null;
  }
  interface TargetPage {
    items: Target[];
    /**
     * Give this as `after` to get the next page. It is `null` on the last page.
     */
    next: string | null;
  }
  interface WebhookTargetSpec {
    kind: "webhook";
    /**
     * The server, with the user and password if it needs them.
     */
    url?: string | null;
    enabled?: boolean | null;
    /**
     * By default it is `aws` for a `queue`, and `minio` for other kinds.
     */
    envelope?: EnvelopeStyle | null;
    /**
     * What the ARN calls the target. By default that is its name.
     */
    arn_id?: string | null;
    /**
     * `ca`, `cert` and `key` are PEM text.
     */
    tls?: {
      /**
       * Trusted in place of the system's authorities.
       */
      ca?: string | null;
      cert?: string | null;
      key?: string | null;
      /**
       * The name to ask the server for and to find in its certificate, in place of the host.
       */
      server_name?: string | null;
      /**
       * By default `full`.
       */
      verify?: VerifyMode | null;
    } | null;
    timeout_seconds?: number | null;
    /**
     * How many sends run at once. The default depends on the kind.
     */
    concurrency?: number | null;
    /**
     * Messages a second.
     */
    rate_limit?: number | null;
    max_attempts?: number | null;
    max_age_seconds?: number | null;
    method?: HttpMethod | null;
    auth_token?: string | null;
    headers?: {
      [k: string]: string;
    } | null;
    /**
     * Each signs every message, as Standard Webhooks has it.
     */
    signing_secrets?: string | string[] | null;
    oauth2?: {
      token_url: string;
      client_id: string;
      client_secret?: string;
      scopes?: string | string[] | null;
    } | null;
    /**
     * With it, a request carries several messages.
     */
    batch?: {
      max_events?: number;
      /**
       * Of the request's body. A larger message goes alone.
       */
      max_bytes?: number | string | null;
      /**
       * How long an event may wait for others.
       */
      max_wait_ms?: number;
    } | null;
    /**
     * The tenants that may use a shared target, or `*` for all.
     */
    tenants?: string | string[] | null;
    name?: unknown;
    url_display?: unknown;
    header_names?: unknown;
    secrets?: unknown;
    arn?: unknown;
    queue_url?: unknown;
    saved_at?: unknown;
  }
  interface TargetStatus {
    state: TargetState;
    /**
     * Why the state is `paused`.
     */
    held_by: Hold | null;
    /**
     * What is wrong, in sentences for people. It is `null` if nothing is.
     */
    trouble: string | null;
    backlog: number;
    backlog_bytes: number;
    oldest_age_seconds: number | null;
    /**
     * The deliveries that were skipped because the backlog was full.
     */
    shed: number;
    /**
     * The messages that wait for a retry.
     */
    failing: number;
    dead_letters: number;
    /**
     * Those of `dead_letters` that were given up in the last hour.
     */
    dead_letters_last_hour: number;
    /**
     * This count starts again from 0 when the lane has been idle, or moves to another node.
     */
    delivered: number;
    last_error: string | null;
    last_error_at: string | null;
  }
  interface Tenant {
    name: Name;
    /**
     * It tells the tenant from an earlier one of the same name.
     */
    tenant_id: string;
    limits: LimitOverrides;
    allow_egress: string[];
    trusted: boolean;
    filters: OperatorFilter[];
    suspended: boolean;
    limits_in_force: Limits;
    /**
     * Why the tenant's settings cannot be loaded.
     */
    broken?: string | null;
  }
  interface TenantHealth {
    /**
     * Whether no target has `trouble`, no rule has a problem, and nothing is broken.
     */
    ok: boolean;
    suspended: boolean;
    /**
     * Its own, and then the shared ones that it may use.
     */
    targets: TargetHealth[];
    /**
     * The enabled rules that cannot deliver.
     */
    rules: RuleProblem[];
    /**
     * With those of targets that no longer exist.
     */
    dead_letters: number;
    dead_letters_last_hour: number;
  }
  interface TenantPage {
    items: Tenant[];
    /**
     * Give this as `after` to get the next page. It is `null` on the last page.
     */
    next: string | null;
  }
  interface TenantSpec {
    limits?: LimitOverridesInput;
    /**
     * Networks that the tenant's targets may reach although they are not public.
     */
    allow_egress?: string | string[] | null;
    /**
     * Lifts the egress guard.
     */
    trusted?: boolean;
    /**
     * The operator's filters, which run first on everything that the tenant can receive or see.
     */
    filters?: FilterInput[];
    /**
     * Refuses the tenant's keys and events, and holds its backlog.
     */
    suspended?: boolean;
    name?: unknown;
    tenant_id?: unknown;
    limits_in_force?: unknown;
    broken?: unknown;
    removed?: unknown;
    warnings?: unknown;
  }
  /**
   * A tenant that is in trouble.
   */
  interface TenantTrouble {
    tenant: Name;
    targets_down: number;
    /**
     * The targets that have any trouble.
     */
    targets: Reference[];
    backlog: number;
    oldest_age_seconds: number | null;
    dead_letters_last_hour: number;
    /**
     * The messages that wait for a retry.
     */
    failing: number;
    /**
     * Whether a backlog has reached nine tenths of a limit.
     */
    full: boolean;
    /**
     * How many of its settings cannot be loaded.
     */
    broken: number;
  }
  interface TenantTroublePage {
    items: TenantTrouble[];
    /**
     * Give this as `after` to get the next page. It is `null` on the last page.
     */
    next: string | null;
  }
  interface TenantUsage {
    tenant: string;
    /**
     * It tells a deleted tenant from a new one of the same name.
     */
    tenant_id: string;
    deleted: boolean;
    /**
     * The first and the last hour of the period in which it used anything.
     */
    first_hour: string;
    last_hour: string;
    events: number;
    deliveries: number;
    /**
     * The size of the messages that were delivered.
     */
    bytes: number;
    fuel: number;
    filter_microseconds: number;
  }
  interface TestResult {
    ok: boolean;
    result: SendResult;
    reason: string | null;
  }
  interface Trace {
    /**
     * The id of an event. A tenant's later events have higher ids.
     */
    id: number;
    received_at: string;
    source: string;
    /**
     * For a replay, the id of the event that it is a copy of.
     */
    replay_of: number | null;
    /**
     * Whether a sync has made it from a listing.
     */
    synced: boolean;
    event: Event | null;
    /**
     * Why the record is invalid.
     */
    invalid: string | null;
    /**
     * Whether the operator's filters keep the event from the tenant.
     */
    withheld: boolean;
    rules: RuleTrace[];
    body: string | null;
  }
  interface TracePage {
    items: Trace[];
    /**
     * Give this as `after` to get the next page. It is `null` on the last page.
     */
    next: string | null;
  }
  /**
   * What one tenant used in one hour.
   */
  interface Usage {
    hour: string;
    tenant: string;
    /**
     * It tells a deleted tenant from a new one of the same name.
     */
    tenant_id: string;
    events: number;
    deliveries: number;
    /**
     * The size of the messages that were delivered.
     */
    bytes: number;
    fuel: number;
    /**
     * The CPU time of all its filters, also in set-ups, dry runs, traces and listeners.
     */
    filter_microseconds: number;
  }
  interface UsagePage {
    items: Usage[];
    /**
     * Give this as `after` to get the next page. It is `null` on the last page.
     */
    next: string | null;
  }
  interface UsageSum {
    events: number;
    deliveries: number;
    /**
     * The size of the messages that were delivered.
     */
    bytes: number;
    fuel: number;
    filter_microseconds: number;
  }
  interface UsageTotals {
    /**
     * The start of the first hour that is counted. Usage is kept by hours of UTC.
     */
    from: string;
    /**
     * The end of the last hour that is counted.
     */
    to: string;
    zone: string;
    total: UsageSum;
    /**
     * In order of name. A tenant that used nothing is left out.
     */
    tenants: TenantUsage[];
    /**
     * The calendar days of `zone` on which anything was used.
     */
    days: DayUsage[];
  }
}
