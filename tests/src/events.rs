//! Events to post.

pub mod stores;

use serde_json::{Value, json};

/// `base` with `fields` laid over it.
pub fn with(mut base: Value, fields: Value) -> Value {
    base.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    base
}

/// A native upload to the bucket `photos`.
pub fn put(key: &str) -> Value {
    json!({"event": "put", "bucket": "photos", "key": key, "size": 5, "content_type": "image/jpeg"})
}

/// An upload of at least this size, which hardly shrinks when it is stored.
pub fn bulky(key: &str, bytes: usize) -> Value {
    let mut rng = fastrand::Rng::with_seed(key.bytes().fold(0, |seed, byte| seed << 8 | u64::from(byte)));
    with(put(key), json!({"user_agent": String::from_iter((0..bytes).map(|_| rng.alphanumeric()))}))
}

pub fn delete(key: &str) -> Value {
    json!({"event": "delete", "bucket": "photos", "key": key})
}

/// The same event in another bucket.
pub fn in_bucket(bucket: &str, event: Value) -> Value {
    with(event, json!({"bucket": bucket}))
}

pub fn bucket_removed(bucket: &str) -> Value {
    json!({"event": "s3:BucketRemoved:*", "bucket": bucket, "key": ""})
}

/// An event with a fixed time, which carries `number` as its sequencer.
pub fn numbered(event: Value, number: u64) -> Value {
    with(event, json!({"time": "2026-05-06T07:08:09.010Z", "sequencer": format!("{number:016X}")}))
}

/// The number of a [`numbered`] event, from its record.
pub fn number_of(record: &Value) -> u64 {
    u64::from_str_radix(record["s3"]["object"]["sequencer"].as_str().unwrap(), 16).unwrap()
}

/// An upload as MinIO posts it, of about 1.2 KB. `key` must need no encoding.
pub fn minio(key: &str, number: u64) -> String {
    format!(
        concat!(
            r#"{{"EventName":"s3:ObjectCreated:Put","Key":"photos/{key}","Records":[{{"eventVersion":"2.0","#,
            r#""eventSource":"minio:s3","awsRegion":"","eventTime":"2026-05-06T07:08:09.010Z","#,
            r#""eventName":"s3:ObjectCreated:Put","userIdentity":{{"principalId":"uploader"}},"#,
            r#""requestParameters":{{"principalId":"uploader","region":"","sourceIPAddress":"192.0.2.17"}},"#,
            r#""responseElements":{{"x-amz-id-2":"{host:064x}","x-amz-request-id":"{number:016X}","#,
            r#""x-minio-deployment-id":"5b0e7a52-1c3d-4e8f-9a6b-2d4c6e8f0a1b","#,
            r#""x-minio-origin-endpoint":"http://192.0.2.10:9000"}},"s3":{{"s3SchemaVersion":"1.0","#,
            r#""configurationId":"Config","bucket":{{"name":"photos","ownerIdentity":{{"principalId":"uploader"}},"#,
            r#""arn":"arn:aws:s3:::photos"}},"object":{{"key":"{key}","size":48213,"eTag":"{number:032x}","#,
            r#""contentType":"image/jpeg","userMetadata":{{"X-Amz-Meta-Album":"Fish \u0026 chips","#,
            r#""X-Amz-Meta-Camera":"pinhole, 0.3 mm","content-type":"image/jpeg"}},"sequencer":"{number:016X}"}}}},"#,
            r#""source":{{"host":"192.0.2.17","port":"","userAgent":"photo-sync/4.2.0 (linux; x86_64) "#,
            r#"transfer-manager/2.11.3 mode/multipart retry/standard checksum/crc32"}}}}]}}"#,
        ),
        key = key,
        number = number,
        host = u128::MAX / 7,
    )
}

/// The bytes of the record in a body from [`minio`].
pub fn record_of(body: &str) -> &str {
    body.split_once(r#""Records":["#).unwrap().1.strip_suffix("]}").unwrap()
}

/// One body with a record from [`minio`] for each number, each with a key of its own.
pub fn minio_batch(numbers: std::ops::Range<u64>) -> String {
    let record = |number: u64| record_of(&minio(&format!("{number:09}.jpg"), number)).to_owned();
    format!(r#"{{"Records":[{}]}}"#, numbers.map(record).collect::<Vec<_>>().join(","))
}
