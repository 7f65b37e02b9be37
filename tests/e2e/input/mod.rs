//! Each store's format, and input as people write it.

mod bad;
mod kinds;
mod ordinary;
mod settings;

use std::io::Write;

use bucketsieve_tests::{
    Api, Server, Tenant,
    events::{self, numbered, put, stores},
};
use flate2::{Compression, write::GzEncoder};
use serde_json::{Value, json};

/// Makes a source that is named after its kind, and returns a client with its token.
pub async fn source(server: &Server, tenant: &Tenant, settings: Value) -> Api {
    let name = format!("/sources/{}-store", settings["kind"].as_str().unwrap());
    server.admin.with_token(&tenant.put(&name, settings).await.token())
}

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

/// An upload of `é a+b%2Fc`, of 48,213 bytes, in each format.
fn uploads() -> Vec<(&'static str, Value)> {
    let plain = "é a+b%2Fc";
    let encoded = "%C3%A9+a%2Bb%252Fc";
    vec![
        ("minio", serde_json::from_str(&events::minio(encoded, 1).replacen(encoded, plain, 1)).unwrap()),
        ("native", numbered(events::with(put(plain), json!({"size": 48213})), 1)),
        ("ceph", stores::ceph(plain, "D9E8FA6978AF9B00")),
        ("aws", stores::aws(encoded, "0069FAE8D90A1B2C3D")),
        ("aws", stores::eventbridge(plain)),
        ("seaweedfs", stores::seaweedfs(plain)),
    ]
}

/// Each upload, with a client for a source of its own that takes it.
async fn sources(server: &Server, tenant: &Tenant) -> Vec<(Api, Value)> {
    let mut all = Vec::new();
    for (number, (kind, body)) in uploads().into_iter().enumerate() {
        let token = tenant.put(&format!("/sources/{number}"), json!({"kind": kind})).await.token();
        all.push((server.admin.with_token(&token), body));
    }
    all
}
