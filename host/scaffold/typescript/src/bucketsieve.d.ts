/** What a filter gets. It has exactly one record. */
export interface Envelope {
  EventName: string;
  /** The plain `bucket/key`. */
  Key: string;
  Records: [EventRecord];
}

/** Stores differ in what they report, and a record may have more fields than these. */
export interface EventRecord {
  eventName: string;
  /** As in `2030-01-02T03:04:05.678Z`. */
  eventTime: string;
  eventSource?: string;
  eventVersion?: string;
  awsRegion?: string;
  userIdentity?: { principalId?: string };
  requestParameters?: Record<string, string>;
  responseElements?: Record<string, string>;
  s3: { bucket: Bucket; object: S3Object; configurationId?: string };
  source?: { host?: string; port?: string; userAgent?: string };
}

export interface Bucket {
  name: string;
  arn?: string;
  ownerIdentity?: { principalId?: string };
}

export interface S3Object {
  /** Form-encoded. `decodeKey` gives the plain key. */
  key: string;
  /** A removal has none, and MinIO leaves out a size of 0. */
  size?: number;
  eTag?: string;
  contentType?: string;
  /** With names as in `X-Amz-Meta-Owner`. */
  userMetadata?: Record<string, string>;
  tags?: { key: string; val: string }[];
  versionId?: string;
  sequencer?: string;
}

/** The result under `"mode": "message"`. */
export interface Message {
  /** A string is sent as it is, and any other value as JSON. Without it the event is sent. */
  body?: unknown;
  content_type?: string;
  /** Fills `{route}` in the target's routing key, subject or topic. */
  route?: string;
  /** The message key or row key. */
  key?: string;
  headers?: Record<string, string>;
}

/**
 * `true` keeps the event, and `false` or nothing drops it. `T` depends on the param `mode`: the payload by default,
 * an `Envelope` under `rewrite`, and a `Message` under `message`. A filter may also return a promise of this.
 */
export type Result<T = unknown> = T | boolean | null | undefined;

type Bytes = ArrayBuffer | ArrayBufferView;
type Hmac = "HMAC" | { name: "HMAC" };

declare global {
  /** Decodes a form-encoded key. */
  function decodeKey(key: string): string;
  /** In lower-case hex. Text is hashed as UTF-8. */
  function sha256(data: string | Bytes): string;
  /** In lower-case hex. Text is hashed as UTF-8. */
  function hmacSha256(key: string | Bytes, data: string | Bytes): string;
  function structuredClone<T>(value: T): T;
  function atob(base64: string): string;
  function btoa(text: string): string;
  function queueMicrotask(task: () => void): void;

  /** Writes to the filter's log, which dry runs, traces and dead letters show. */
  const console: Record<"debug" | "log" | "info" | "warn" | "error", (...values: unknown[]) => void>;

  interface CryptoKey {
    readonly type: "secret";
  }

  const crypto: {
    subtle: {
      digest(algorithm: "SHA-256", data: Bytes): Promise<ArrayBuffer>;
      importKey(
        format: "raw",
        key: Bytes,
        algorithm: { name: "HMAC"; hash: "SHA-256" },
        extractable: boolean,
        usages: string[],
      ): Promise<CryptoKey>;
      sign(algorithm: Hmac, key: CryptoKey, data: Bytes): Promise<ArrayBuffer>;
      verify(algorithm: Hmac, key: CryptoKey, signature: Bytes, data: Bytes): Promise<boolean>;
    };
  };

  class TextEncoder {
    encode(text?: string): Uint8Array;
    encodeInto(text: string, destination: Uint8Array): { read: number; written: number };
  }

  class TextDecoder {
    constructor(label?: "utf-8", options?: { fatal?: boolean; ignoreBOM?: boolean });
    decode(data?: Bytes, options?: { stream?: boolean }): string;
  }

  class URLSearchParams {
    constructor(init?: string | Record<string, string> | Iterable<[string, string]>);
    readonly size: number;
    append(name: string, value: string): void;
    delete(name: string, value?: string): void;
    get(name: string): string | null;
    getAll(name: string): string[];
    has(name: string, value?: string): boolean;
    set(name: string, value: string): void;
    sort(): void;
    forEach(callback: (value: string, name: string) => void): void;
    entries(): IterableIterator<[string, string]>;
    keys(): IterableIterator<string>;
    values(): IterableIterator<string>;
    [Symbol.iterator](): IterableIterator<[string, string]>;
  }

  class URL {
    constructor(url: string | URL, base?: string | URL);
    static canParse(url: string | URL, base?: string | URL): boolean;
    static parse(url: string | URL, base?: string | URL): URL | null;
    href: string;
    protocol: string;
    username: string;
    password: string;
    host: string;
    hostname: string;
    port: string;
    pathname: string;
    search: string;
    hash: string;
    readonly origin: string;
    readonly searchParams: URLSearchParams;
  }
}
