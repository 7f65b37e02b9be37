// What the API takes and answers, as far as the console uses it. Only the type checker reads this file.

declare namespace Api {
  type Document = Record<string, unknown>;
  type Page<T> = { items: T[]; next: string | null; evicted?: number };
  type Caller = { admin: boolean; tenant: string | null; role: "test" | "read" | "write" | null };
  type Tenant = {
    name: string;
    limits: Record<string, number>;
    limits_in_force: Record<string, number>;
    allow_egress: string[];
    trusted: boolean;
    suspended: boolean;
    filters: Filter[];
    /** Why its settings cannot be loaded. */
    broken?: string;
  };
  type Broken = { tenant: string | null; kind: string; name: string; error: string };
  type Key = {
    id: string;
    role: string;
    name: string | null;
    access_key: string;
    created_at: string;
    expires_at: string | null;
    token?: string;
    secret_key?: string;
  };
  type Source = {
    name: string;
    kind: string;
    on_full: string;
    token?: string;
    topic_arn?: string[];
    buckets_path?: string;
  };
  type SourceStatus = {
    accepted: number;
    invalid: number;
    unclaimed: number;
    last_event_at: string | null;
    last_seen_at?: string | null;
    last_error?: string | null;
    last_error_at?: string | null;
  };
  type Claim = { source: string; bucket: string; tenant: string; since: string | null };
  type Target = { name: string; kind: string; enabled: boolean; url_display?: string; secrets?: string[] };
  type TargetStatus = {
    state: string;
    backlog: number;
    backlog_bytes: number;
    oldest_age_seconds: number | null;
    failing: number;
    dead_letters: number;
    shed: number;
    delivered: number;
    last_error: string | null;
    last_error_at: string | null;
  };
  type Module = { name: string; version: number; sha256: string; size: number; created_at: string };
  type Shared = { targets: Target[]; modules: Module[]; buckets: Claim[] };

  type Filter = { module: string; params?: unknown };
  type ListCondition = "events" | "source" | "prefix" | "suffix" | "glob" | "exclude" | "content_type";
  type RuleSpec = Record<ListCondition, string[]> & {
    bucket: string;
    ignore_case: boolean;
    size: { min?: number; max?: number } | null;
    metadata: Record<string, string[]>;
    filters: Filter[];
    on_error: string;
    target: string;
    enabled: boolean;
  };
  type Rule = RuleSpec & { name: string; revision: number; saved_at: string; warnings?: string[] };

  type Summary = { name: string; bucket: string; key: string };
  type Log = { level: string; message: string };
  type FilterRun = { module: string; verdict: string; error?: string; fuel: number; memory: number; logs: Log[] };
  type Message = {
    target: string;
    operation: string;
    content_type: string;
    body?: string;
    body_base64?: string;
    key: string;
    route: string | null;
    routing_key?: string;
    headers: Record<string, string>;
  };
  type Condition = { field: string; met: boolean; reason: string | null };
  type Outcome = {
    outcome: string;
    reason: string | null;
    filters: FilterRun[];
    message: Message | null;
    conditions?: Condition[];
  };
  type Result = { event: Summary | null; invalid?: string; input?: string | null; rules: Outcome[] };
  type Change = { index: number; change: string; rule: string; target: string; diff: string | null };
  type Report = { results: Result[]; comparison?: { changes: Change[] } };

  type Attempt = { at: string; result: string; reason: string | null };
  type Route = {
    rule: string;
    outcome: string;
    reason: string | null;
    revision?: number;
    target?: string;
    delivery_id?: string;
    filters?: FilterRun[];
    attempts?: Attempt[];
    attempts_not_shown?: number;
  };
  type Trace = {
    id: number;
    received_at: string;
    source: string;
    replay_of: number | null;
    event: Summary | null;
    invalid: string | null;
    withheld: boolean;
    body: string | null;
    rules: Route[];
  };
  type DeadLetter = {
    id: number;
    rule: string | null;
    target: string;
    event: Summary | null;
    reason_code: string;
    reason: string;
    logs: Log[];
    failed_at: string;
    superseded: boolean;
    body: string | null;
  };
  type Replayed = { replayed: number; skipped: number; skipped_because: Record<string, number>; no_room: number };
  type Heard = {
    Records:
      | {
          eventName: string;
          eventTime?: string;
          s3: { bucket: { name: string }; object: { key: string; size?: number } };
        }[]
      | null;
    Cursor?: string;
    Gap?: boolean;
    Output?: string;
    OutputBase64?: string;
    Error?: { key: string; reason: string };
  };
  type Usage = { hour: string; tenant: string; events: number; deliveries: number; bytes: number; fuel: number };
  type AuditEntry = { at: string; tenant: string | null; actor: string; action: string; resource: string };
}

/** What an element may hold. A string always becomes text. */
type Child = Node | string | number | false | null | undefined | Child[];
type Query = Record<string, string | number | string[] | null | undefined>;

/** Where a page is shown, and for whom. */
type Place = {
  /** The tenant's part of the API, or on the operator's pages all of it. */
  api: import("./api.js").Client;
  caller: Api.Caller;
  /** `null` on the operator's pages. */
  tenant: string | null;
  canWrite: boolean;
  /** The resource that the address names after the page. */
  name: string | undefined;
  query: URLSearchParams;
  /** Aborted when the page is left. */
  signal: AbortSignal;
  link(path: string, query?: Query): string;
  refresh(): void;
  /** Asks before the page is left while `unsaved` holds. */
  guard(unsaved: () => boolean): void;
};
