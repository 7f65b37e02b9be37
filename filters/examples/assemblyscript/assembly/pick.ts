// Drops small objects, and sends only the bucket, key and size of the others.
// The stub runtime frees nothing, which suits a host that restores memory after each event.

import { drop, emit, event, fail, params } from "./host";
import { Value, quote } from "./json";

let minSize: u64 = 0;

export function configure(): void {
  let name = new Value(params()).first();
  while (name) {
    const value = name.next()!;
    minSize = u64.parse(value.source());
    if (name.string() != "min_size" || minSize.toString() != value.source()) {
      fail("params: only min_size is known, and it must be a whole number");
      return;
    }
    name = value.next();
  }
}

export function filter(): void {
  const s3 = new Value(event()).get("Records")!.first()!.get("s3")!;
  const object = s3.get("object")!;
  const sizeField = object.get("size");
  const size: u64 = sizeField ? u64.parse(sizeField.source()) : 0;
  if (size < minSize) {
    drop();
    return;
  }
  const bucket = s3.get("bucket")!.get("name")!.source();
  const key = decodeURIComponent(object.get("key")!.string().replaceAll("+", " "));
  emit(`{"bucket":${bucket},"key":${quote(key)},"size":${size}}`);
}
