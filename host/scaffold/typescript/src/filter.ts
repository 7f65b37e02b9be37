import type { Envelope, Result } from "./bucketsieve";

/** What a rule gives this filter as its `params`. */
interface Params {
  min_size?: number;
}

interface Upload {
  bucket: string;
  key: string;
  size: number;
}

/** Sends three fields of each object that is large enough, and drops the other events. */
export default function filter(event: Envelope, params: Params): Result<Upload> {
  const { bucket, object } = event.Records[0].s3;
  const size = object.size ?? 0;
  if (size < (params.min_size ?? 0)) return false;
  return { bucket: bucket.name, key: decodeKey(object.key), size };
}
