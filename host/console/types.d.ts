// The console's own types. Only the type checker reads this file.

type JsonObject = Record<string, unknown>;
type Page<T> = { items: T[]; next: string | null; evicted?: number };
/** A rule's settings with every default filled in, as an answer has them. */
type RuleSettings = Omit<Api.Rule, "name" | "revision" | "saved_at" | "s3" | "on_jaq" | "warnings">;
/** The conditions that are a list of text. */
type ListCondition = { [C in Api.Condition]: Api.Rule[C] extends string[] ? C : never }[Api.Condition];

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
