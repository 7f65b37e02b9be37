// What the API takes and answers. `scripts/generate` writes this file, so do not edit it.

declare namespace Api {
  type EnvelopeStyle = "minio" | "minio-2017" | "aws" | "cloudevents";
  type Reference = string;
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
    "done" | "retry" | "down" | "rejected" | "dropped" | "dead_letter" | "host_fault" | "purged" | "requeued";
  /**
   * How a store writes an object's key in its events.
   */
  type KeyEncoding = "form" | "raw";
  /**
   * What ingest does with an event whose target has a full backlog.
   */
  type OnFull = "refuse" | "shed";
  type Name = string;
  /**
   * What a key may do. Each role includes those before it.
   */
  type Role = "test" | "read" | "write";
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
    | MqttTarget;
  type SourceSpec =
    MinioSourceSpec | NativeSourceSpec | CephSourceSpec | AwsSourceSpec | SqsSourceSpec | SeaweedfsSourceSpec;
  type TargetKind = "webhook" | "amqp" | "redis" | "elasticsearch" | "nats" | "kafka" | "postgresql" | "mysql" | "mqtt";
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
    | MqttTargetSpec;
  type TargetState = "idle" | "sending" | "down" | "paused";
  type UsageColumns = "all";
  type UsageFormat = "json" | "csv";

  interface Schemas {
    [k: string]: never;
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
     * Each is PEM text.
     */
    tls?: {
      /**
       * Trusted in place of the system's authorities.
       */
      ca?: string | null;
      cert?: string | null;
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
    envelope?: EnvelopeStyle | null;
    /**
     * What the ARN calls the target. By default that is its name.
     */
    arn_id?: string | null;
    /**
     * Each is PEM text.
     */
    tls?: {
      /**
       * Trusted in place of the system's authorities.
       */
      ca?: string | null;
      cert?: string | null;
      key?: string | null;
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
     * The tenants that may use a shared target, or `*` for all.
     */
    tenants?: string | string[] | null;
    name?: unknown;
    url_display?: unknown;
    header_names?: unknown;
    secrets?: unknown;
    arn?: unknown;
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
    action: string;
    /**
     * The kind and the name, such as `rule/images`.
     */
    resource: string;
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
    admin: boolean;
    tenant: Name | null;
    role: Role | null;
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
  interface ElasticsearchTarget {
    kind: "elasticsearch";
    enabled: boolean;
    envelope?: EnvelopeStyle;
    /**
     * What the ARN calls the target. By default that is its name.
     */
    arn_id?: string | null;
    /**
     * Each is PEM text.
     */
    tls?: {
      /**
       * Trusted in place of the system's authorities.
       */
      ca?: string | null;
      cert?: string | null;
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
    envelope?: EnvelopeStyle | null;
    /**
     * What the ARN calls the target. By default that is its name.
     */
    arn_id?: string | null;
    /**
     * Each is PEM text.
     */
    tls?: {
      /**
       * Trusted in place of the system's authorities.
       */
      ca?: string | null;
      cert?: string | null;
      key?: string | null;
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
     * The tenants that may use a shared target, or `*` for all.
     */
    tenants?: string | string[] | null;
    name?: unknown;
    url_display?: unknown;
    header_names?: unknown;
    secrets?: unknown;
    arn?: unknown;
    saved_at?: unknown;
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
     * Each is PEM text.
     */
    tls?: {
      /**
       * Trusted in place of the system's authorities.
       */
      ca?: string | null;
      cert?: string | null;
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
    envelope?: EnvelopeStyle | null;
    /**
     * What the ARN calls the target. By default that is its name.
     */
    arn_id?: string | null;
    /**
     * Each is PEM text.
     */
    tls?: {
      /**
       * Trusted in place of the system's authorities.
       */
      ca?: string | null;
      cert?: string | null;
      key?: string | null;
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
    saved_at?: unknown;
  }
  /**
   * A key's settings, without its credential.
   */
  interface Key {
    id: Name;
    role: Role;
    name: Name | null;
    expires_at: string | null;
    access_key: string;
    created_at: string;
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
    listeners?: number | null;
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
    listeners?: number | null;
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
    listeners: number;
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
     * Each is PEM text.
     */
    tls?: {
      /**
       * Trusted in place of the system's authorities.
       */
      ca?: string | null;
      cert?: string | null;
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
    envelope?: EnvelopeStyle | null;
    /**
     * What the ARN calls the target. By default that is its name.
     */
    arn_id?: string | null;
    /**
     * Each is PEM text.
     */
    tls?: {
      /**
       * Trusted in place of the system's authorities.
       */
      ca?: string | null;
      cert?: string | null;
      key?: string | null;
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
     * The tenants that may use a shared target, or `*` for all.
     */
    tenants?: string | string[] | null;
    name?: unknown;
    url_display?: unknown;
    header_names?: unknown;
    secrets?: unknown;
    arn?: unknown;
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
     * Each is PEM text.
     */
    tls?: {
      /**
       * Trusted in place of the system's authorities.
       */
      ca?: string | null;
      cert?: string | null;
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
    envelope?: EnvelopeStyle | null;
    /**
     * What the ARN calls the target. By default that is its name.
     */
    arn_id?: string | null;
    /**
     * Each is PEM text.
     */
    tls?: {
      /**
       * Trusted in place of the system's authorities.
       */
      ca?: string | null;
      cert?: string | null;
      key?: string | null;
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
     * Each is PEM text.
     */
    tls?: {
      /**
       * Trusted in place of the system's authorities.
       */
      ca?: string | null;
      cert?: string | null;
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
    envelope?: EnvelopeStyle | null;
    /**
     * What the ARN calls the target. By default that is its name.
     */
    arn_id?: string | null;
    /**
     * Each is PEM text.
     */
    tls?: {
      /**
       * Trusted in place of the system's authorities.
       */
      ca?: string | null;
      cert?: string | null;
      key?: string | null;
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
     * The tenants that may use a shared target, or `*` for all.
     */
    tenants?: string | string[] | null;
    name?: unknown;
    url_display?: unknown;
    header_names?: unknown;
    secrets?: unknown;
    arn?: unknown;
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
    access_key: string;
    created_at: string;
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
  interface RuleWarning {
    rule: Name;
    warning: string;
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
     * Each is PEM text.
     */
    tls?: {
      /**
       * Trusted in place of the system's authorities.
       */
      ca?: string | null;
      cert?: string | null;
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
    envelope?: EnvelopeStyle | null;
    /**
     * What the ARN calls the target. By default that is its name.
     */
    arn_id?: string | null;
    /**
     * Each is PEM text.
     */
    tls?: {
      /**
       * Trusted in place of the system's authorities.
       */
      ca?: string | null;
      cert?: string | null;
      key?: string | null;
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
  }
  interface Purged {
    purged: number;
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
     * Each is PEM text.
     */
    tls?: {
      /**
       * Trusted in place of the system's authorities.
       */
      ca?: string | null;
      cert?: string | null;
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
    envelope?: EnvelopeStyle | null;
    /**
     * What the ARN calls the target. By default that is its name.
     */
    arn_id?: string | null;
    /**
     * Each is PEM text.
     */
    tls?: {
      /**
       * Trusted in place of the system's authorities.
       */
      ca?: string | null;
      cert?: string | null;
      key?: string | null;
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
     * The tenants that may use a shared target, or `*` for all.
     */
    tenants?: string | string[] | null;
    name?: unknown;
    url_display?: unknown;
    header_names?: unknown;
    secrets?: unknown;
    arn?: unknown;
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
  interface RulePage {
    items: Rule[];
    /**
     * Give this as `after` to get the next page. It is `null` on the last page.
     */
    next: string | null;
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
    /**
     * When each token that still works was made, newest first.
     */
    tokens_created_at: string[];
    /**
     * A new token, which is shown only now.
     */
    token?: string | null;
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
  }
  /**
   * Which dead letters are meant. They must meet everything that is given.
   */
  interface Selection {
    ids?: number[] | null;
    rule?: Name | null;
    target?: Reference | null;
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
     * Each is PEM text.
     */
    tls?: {
      /**
       * Trusted in place of the system's authorities.
       */
      ca?: string | null;
      cert?: string | null;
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
  }
  /**
   * Which of the journal's events are meant, by the time at which they were accepted. Both ends are included.
   */
  interface Span {
    since?: string | null;
    until?: string | null;
    rule?: Name | null;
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
    envelope?: EnvelopeStyle | null;
    /**
     * What the ARN calls the target. By default that is its name.
     */
    arn_id?: string | null;
    /**
     * Each is PEM text.
     */
    tls?: {
      /**
       * Trusted in place of the system's authorities.
       */
      ca?: string | null;
      cert?: string | null;
      key?: string | null;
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
    auth_token?: string | null;
    headers?: {
      [k: string]: string;
    } | null;
    /**
     * Each signs every message, as Standard Webhooks has it.
     */
    signing_secrets?: string | string[] | null;
    /**
     * The tenants that may use a shared target, or `*` for all.
     */
    tenants?: string | string[] | null;
    name?: unknown;
    url_display?: unknown;
    header_names?: unknown;
    secrets?: unknown;
    arn?: unknown;
    saved_at?: unknown;
  }
  interface TargetStatus {
    state: TargetState;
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
     * This count starts again from 0 when the lane has been idle, or moves to another node.
     */
    delivered: number;
    last_error: string | null;
    last_error_at: string | null;
  }
  interface Tenant {
    name: Name;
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
    limits_in_force?: unknown;
    broken?: unknown;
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
}
