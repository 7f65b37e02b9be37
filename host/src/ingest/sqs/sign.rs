//! Signs a call of SQS's JSON protocol.

use bytes::Bytes;
use hyper::Request;
use jiff::Timestamp;

use crate::{
    aws::sigv4::{ALGORITHM, CanonicalRequest, SigningKey, TIME_FORMAT, sha256_hex},
    catalog::Queue,
};

pub fn request(queue: &Queue, action: &str, body: String, now: Timestamp) -> hyper::http::Result<Request<Bytes>> {
    let Queue { settings, endpoint, region, .. } = queue;
    let time = now.strftime(TIME_FORMAT).to_string();
    let host = endpoint.authority();
    let target = format!("AmazonSQS.{action}");
    // The signature needs these in order of name.
    let headers = [
        ("content-type", Some("application/x-amz-json-1.0")),
        ("host", Some(&*host)),
        ("x-amz-date", Some(&*time)),
        ("x-amz-security-token", settings.session_token.expose().as_deref()),
        ("x-amz-target", Some(&*target)),
    ];
    let headers: Vec<_> = headers.into_iter().filter_map(|(name, value)| Some((name, value?))).collect();
    let names = headers.iter().map(|(name, _)| *name).collect::<Vec<_>>().join(";");
    let lines: String = headers.iter().map(|(name, value)| format!("{name}:{value}\n")).collect();
    let canonical = CanonicalRequest {
        method: "POST",
        path: "/",
        query: "",
        headers: lines.as_bytes(),
        header_names: &names,
        payload_hash: &sha256_hex(body.as_bytes()),
    };

    let scope = format!("{}/{region}/sqs/aws4_request", &time[..8]);
    let key = SigningKey::new(settings.secret_key.expose().as_bytes(), &scope);
    let signature = key.sign(&canonical.string_to_sign(&time, &scope));
    let credential = format!("{}/{scope}", settings.access_key);
    let authorization = format!("{ALGORITHM} Credential={credential}, SignedHeaders={names}, Signature={signature}");
    let request = headers.into_iter().fold(Request::post("/"), |request, (name, value)| request.header(name, value));
    request.header("authorization", authorization).body(body.into())
}
