//! What decoding one upload costs for each kind of source, in this process and on one thread.

use std::{hint::black_box, time::Instant};

use bucketsieve::ingest_test_support::decoder;
use bucketsieve_tests::events::{self, stores};
use bytes::Bytes;
use serde_json::json;

use crate::report::{Report, head, median, spread};

const ROUNDS: usize = 31;
const BODIES_PER_ROUND: u32 = if cfg!(debug_assertions) { 100 } else { 10_000 };

/// MinIO's comes first.
fn bodies() -> Vec<(&'static str, &'static str, String)> {
    let plain = "2026/May day/IMG_0042.jpg";
    let in_aws = "2026/May+day/IMG_0042.jpg";
    let in_minio = "2026%2FMay+day%2FIMG_0042.jpg";
    let minio = events::minio(in_minio, 0x18F4_0000_0000_0001).replacen(in_minio, plain, 1);
    let native = json!({
        "event": "put", "bucket": "photos", "key": plain, "size": 48213, "etag": "3e25960a79dbc69b674cd4ec67a72c62",
        "content_type": "image/jpeg", "metadata": {"album": "Fish & chips"}, "time": "2026-05-06T07:08:09.010Z",
    });
    let aws = stores::aws(in_aws, "0069FAE8D90A1B2C3D");
    vec![
        ("minio", "", minio),
        ("native", "", native.to_string()),
        ("ceph", "", stores::ceph(plain, "D9E8FA6978AF9B00").to_string()),
        ("aws", "", aws.to_string()),
        ("aws", " in SNS", stores::sns(&aws).to_string()),
        ("aws", " from EventBridge", stores::eventbridge(plain).to_string()),
        ("sqs", "", aws.to_string()),
        ("seaweedfs", "", stores::seaweedfs(plain).to_string()),
    ]
}

pub fn run(report: &mut Report) {
    let cases = bodies()
        .into_iter()
        .map(|(kind, form, body)| (format!("`{kind}`{form}"), decoder(kind).unwrap(), Bytes::from(body)));
    let cases: Vec<_> = cases.collect();
    let mut times = vec![Vec::new(); cases.len()];
    // In turns, so that a busy moment is the same for all.
    for _ in 0..ROUNDS {
        for ((_, decode, body), times) in cases.iter().zip(&mut times) {
            let started = Instant::now();
            (0..BODIES_PER_ROUND).for_each(|_| assert_eq!(decode(black_box(body)), 1));
            times.push((started.elapsed() / BODIES_PER_ROUND).as_secs_f64() * 1e6);
        }
    }
    head(&["kind", "bytes", "µs for each body", "against `minio`"]);
    for ((name, _, body), own) in cases.iter().zip(&times) {
        let ratio = median(&Vec::from_iter(own.iter().zip(&times[0]).map(|(own, minio)| own / minio)));
        println!("| {name} | {} | {} | {ratio:.2} |", body.len(), spread(own, 2));
        if *name != cases[0].0 {
            report.at_most(&format!("decoding {name} against `minio`"), ratio, 2.0);
        }
    }
}
