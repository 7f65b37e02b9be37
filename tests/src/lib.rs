//! The harness of the end-to-end tests and the benchmarks: real processes, driven as a user would drive them.
#![allow(clippy::unwrap_used, reason = "a harness fails the test at the first surprise")]

mod api;
mod database;
mod disk;
pub mod events;
pub mod greed;
pub mod guests;
mod lines;
pub mod manual;
pub mod minio;
pub mod outside;
mod process;
mod proxy;
mod receiver;
pub mod redis_nodes;
mod senders;
mod server;
mod shell;
pub mod sqs;

use std::{
    path::Path,
    time::{Duration, Instant},
};

pub use self::{
    api::{Answer, Api, Tenant},
    database::{Database, Postgres},
    disk::SmallDisk,
    lines::Lines,
    process::{Process, free_ports},
    proxy::Proxy,
    receiver::{Received, Receiver, Reply},
    senders::Senders,
    server::{ADMIN_TOKEN, Server, bucketsieve},
    shell::Shell,
};

/// The checksum of a stored row. `id` is the tenant of a document or a blob, or the column `last` of the outbox.
pub fn stored_crc(id: i64, parts: &[&[u8]]) -> u32 {
    let mut crc = flate2::Crc::new();
    for part in [&id.to_le_bytes()[..]].iter().chain(parts) {
        crc.update(&(part.len() as u64).to_le_bytes());
        crc.update(part);
    }
    crc.sum()
}

/// Far above what anything should take. It only turns a hang into a failure.
const PATIENCE: Duration = Duration::from_secs(120);

pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

/// Waits until `check` gives something.
pub async fn eventually<T>(what: &str, check: impl AsyncFnMut() -> Option<T>) -> T {
    within(PATIENCE, what, check).await
}

async fn within<T>(patience: Duration, what: &str, mut check: impl AsyncFnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + patience;
    loop {
        if let Some(value) = check().await {
            return value;
        }
        assert!(Instant::now() < deadline, "gave up waiting for {what}");
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
}

/// A name that no other test uses on a shared server.
pub fn unique(prefix: &str) -> String {
    format!("{prefix}-{:x}", fastrand::u64(..))
}

/// The sum of one field over all rows. Usage and statistics have a row for each hour, and a test may run across two.
pub fn sum_of(rows: &[serde_json::Value], field: &str) -> u64 {
    rows.iter().map(|row| row[field].as_u64().unwrap()).sum()
}

/// Fails unless `text` holds each of `parts`.
#[track_caller]
pub fn assert_mentions(text: impl ToString, parts: &[&str]) {
    let text = text.to_string();
    for part in parts {
        assert!(text.contains(part), "`{part}` is missing from: {text}");
    }
}
