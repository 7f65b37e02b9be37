//! Uploads as MinIO posts them, which differ from each other as those of a busy store do.

use std::ops::Range;

use bucketsieve_tests::events::record_of;
use fastrand::Rng;

/// Every key starts with this.
pub const FOLDER: &str = "uploads";

const AGENTS: [&str; 4] = [
    "photo-sync/4.2.0 (linux; x86_64) transfer-manager/2.11.3 mode/multipart retry/standard checksum/crc32",
    "photo-sync/3.9.14 (android 14; arm64) okhttp/4.12.0 mode/single retry/legacy",
    "Boto3/1.35.76 md/Botocore#1.35.76 ua/2.0 os/linux#6.1.0 md/arch#x86_64 lang/python#3.12.7",
    "MinIO (linux; amd64) minio-go/v7.0.82 gallery-import/0.8.1",
];
const CAMERAS: [&str; 4] = ["pinhole, 0.3 mm", "rangefinder, 35 mm f/2", "phone, wide", "flatbed scanner"];

/// About 1.2 KB. The key, the time, the ids, the checksum, the size, the user, the address and the metadata all depend on
/// `number`, and the key ends with it.
pub fn upload(number: u64) -> String {
    let mut rng = Rng::with_seed(number);
    let user = rng.u16(..2000);
    let nanos = 1_778_051_289_000_000_000 + number * 1_000_000 + rng.u64(..1_000_000);
    format!(
        concat!(
            r#"{{"EventName":"s3:ObjectCreated:Put","Key":"photos/{folder}/{user}/{name:016x}-{number:09}.jpg","#,
            r#""Records":[{{"eventVersion":"2.0","eventSource":"minio:s3","awsRegion":"","#,
            r#""eventTime":"2026-05-06T07:{minute:02}:{second:02}.{milli:03}Z","eventName":"s3:ObjectCreated:Put","#,
            r#""userIdentity":{{"principalId":"user-{user}"}},"requestParameters":{{"principalId":"user-{user}","#,
            r#""region":"","sourceIPAddress":"192.0.2.{address}"}},"responseElements":{{"x-amz-id-2":"{host}","#,
            r#""x-amz-request-id":"{request:016X}","x-minio-deployment-id":"5b0e7a52-1c3d-4e8f-9a6b-2d4c6e8f0a1b","#,
            r#""x-minio-origin-endpoint":"http://192.0.2.10:9000"}},"s3":{{"s3SchemaVersion":"1.0","#,
            r#""configurationId":"Config","bucket":{{"name":"photos","ownerIdentity":{{"principalId":"user-{user}"}},"#,
            r#""arn":"arn:aws:s3:::photos"}},"object":{{"key":"{folder}%2F{user}%2F{name:016x}-{number:09}.jpg","#,
            r#""size":{size},"eTag":"{etag_high:016x}{etag_low:016x}","contentType":"image/jpeg","#,
            r#""userMetadata":{{"X-Amz-Meta-Album":"{album:08x}","X-Amz-Meta-Camera":"{camera}","#,
            r#""content-type":"image/jpeg"}},"sequencer":"{nanos:016X}"}}}},"#,
            r#""source":{{"host":"192.0.2.{address}","port":"","userAgent":"{agent}"}}}}]}}"#,
        ),
        folder = FOLDER,
        user = user,
        name = rng.u64(..),
        number = number,
        minute = number / 60_000 % 60,
        second = number / 1000 % 60,
        milli = number % 1000,
        address = user % 250,
        host = "7c1e94b05a3fd2686be0c47f19a5d3e28f64b7a90d1c52e3a8b6f0974d2e5c1b",
        request = nanos - rng.u64(..50_000_000),
        size = rng.u32(2000..8_000_000),
        etag_high = rng.u64(..),
        etag_low = rng.u64(..),
        album = rng.u32(..),
        camera = CAMERAS[rng.usize(..CAMERAS.len())],
        nanos = nanos,
        agent = AGENTS[usize::from(user) % AGENTS.len()],
    )
}

/// One body with a record for each number.
pub fn batch(numbers: Range<u64>) -> String {
    let records = Vec::from_iter(numbers.map(|number| record_of(&upload(number)).to_owned()));
    format!(r#"{{"Records":[{}]}}"#, records.join(","))
}
