//! Signs a call of SQS's JSON protocol, by AWS's Signature Version 4.

use bytes::Bytes;
use hyper::Request;
use jiff::Timestamp;
use ring::{digest, hmac};

use crate::net::Queue;

fn sha256_hex(text: &str) -> String {
    hex::encode(digest::digest(&digest::SHA256, text.as_bytes()))
}

pub fn request(queue: &Queue, action: &str, body: String, now: Timestamp) -> hyper::http::Result<Request<Bytes>> {
    let Queue { settings, endpoint, region } = queue;
    let (time, host, target) =
        (now.strftime("%Y%m%dT%H%M%SZ").to_string(), endpoint.authority(), format!("AmazonSQS.{action}"));
    // In order of name.
    let headers = [
        ("content-type", Some("application/x-amz-json-1.0")),
        ("host", Some(&*host)),
        ("x-amz-date", Some(&*time)),
        ("x-amz-security-token", settings.session_token.as_deref()),
        ("x-amz-target", Some(&*target)),
    ];
    let headers: Vec<_> = headers.into_iter().filter_map(|(name, value)| Some((name, value?))).collect();
    let names = headers.iter().map(|(name, _)| *name).collect::<Vec<_>>().join(";");
    let lines: String = headers.iter().map(|(name, value)| format!("{name}:{value}\n")).collect();
    let canonical = format!("POST\n/\n\n{lines}\n{names}\n{}", sha256_hex(&body));

    let scope = format!("{}/{region}/sqs/aws4_request", &time[..8]);
    let to_sign = format!("AWS4-HMAC-SHA256\n{time}\n{scope}\n{}", sha256_hex(&canonical));
    let sign = |key: Vec<u8>, text: &str| {
        hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, &key), text.as_bytes()).as_ref().to_vec()
    };
    let signature = scope.split('/').chain([&*to_sign]).fold(format!("AWS4{}", settings.secret_key).into_bytes(), sign);
    let authorization = format!(
        "AWS4-HMAC-SHA256 Credential={}/{scope}, SignedHeaders={names}, Signature={}",
        settings.access_key,
        hex::encode(signature)
    );
    let request = headers.into_iter().fold(Request::post("/"), |request, (name, value)| request.header(name, value));
    request.header("authorization", authorization).body(body.into())
}
