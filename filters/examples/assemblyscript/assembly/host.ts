// The host's imports, with strings in place of pointers.

@external("bucketsieve_v1", "event")
declare function hostEvent(ptr: usize, cap: i32): i32;
@external("bucketsieve_v1", "params")
declare function hostParams(ptr: usize, cap: i32): i32;
@external("bucketsieve_v1", "drop")
export declare function drop(): void;
@external("bucketsieve_v1", "emit")
declare function hostEmit(ptr: ArrayBuffer, len: i32): void;
@external("bucketsieve_v1", "fail")
declare function hostFail(ptr: ArrayBuffer, len: i32): void;
@external("bucketsieve_v1", "log")
declare function hostLog(level: i32, ptr: ArrayBuffer, len: i32): void;

const ERROR = 3;

/** Asks for the length first, and then for the bytes. */
function fetch(source: (ptr: usize, cap: i32) => i32): string {
  const len = source(0, 0);
  const ptr = heap.alloc(len);
  return String.UTF8.decodeUnsafe(ptr, source(ptr, len));
}

export function event(): string {
  return fetch((ptr, cap) => hostEvent(ptr, cap));
}

export function params(): string {
  return fetch((ptr, cap) => hostParams(ptr, cap));
}

export function emit(payload: string): void {
  const bytes = String.UTF8.encode(payload);
  hostEmit(bytes, bytes.byteLength);
}

export function fail(message: string): void {
  const bytes = String.UTF8.encode(message);
  hostFail(bytes, bytes.byteLength);
}

/** Replaces the import `env.abort`, which the host refuses. The line becomes part of the trap's reason. */
export function logAbort(message: string | null, file: string | null, line: u32, column: u32): void {
  const bytes = String.UTF8.encode(`${file ? file : "?"}:${line}:${column}: ${message ? message : "aborted"}`);
  hostLog(ERROR, bytes, bytes.byteLength);
  unreachable();
}
