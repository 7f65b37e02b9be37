//! Several messages in one request.

use std::time::Duration;

use bytes::Bytes;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::{
    api::{Invalid, size},
    digest::{Digest, ShortId},
    event::json,
    targets::{Message, Pace},
};

const OPENING: &[u8] = br#"{"items":["#;
const CLOSING: &[u8] = b"]}";

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(inline)]
pub struct Batching {
    max_events: usize,
    /// Of the request's body. A larger message goes alone.
    #[serde(deserialize_with = "size::required")]
    #[schemars(schema_with = "size::schema")]
    max_bytes: u64,
    /// How long an event may wait for others.
    max_wait_ms: u64,
}

impl Default for Batching {
    fn default() -> Self {
        Self { max_events: 100, max_bytes: 1 << 20, max_wait_ms: 50 }
    }
}

/// A message as it stands in a request's body.
pub struct Item<'a> {
    /// Its place in the send.
    pub index: usize,
    pub message: &'a Message,
    json: Vec<u8>,
}

impl Batching {
    pub fn check(&self) -> Result<(), Invalid> {
        for (field, value, allowed) in [
            ("batch.max_events", self.max_events as u64, 1..=1000),
            ("batch.max_bytes", self.max_bytes, 1024..=2 << 20),
            ("batch.max_wait_ms", self.max_wait_ms, 0..=60_000),
        ] {
            if !allowed.contains(&value) {
                return Err(Invalid::new(field, format!("must be from {} to {}", allowed.start(), allowed.end())));
            }
        }
        Ok(())
    }

    pub fn pace(&self) -> Pace {
        Pace { batch: self.max_events, concurrency: 4, max_wait: Duration::from_millis(self.max_wait_ms) }
    }

    /// The requests for one send. Only messages with the same URL and headers can share one. A send has at most one
    /// message of each object, so the order of the requests does not matter.
    pub fn split<'a>(&self, messages: &'a [Message]) -> Vec<Vec<Item<'a>>> {
        let head = |message: &'a Message| (&message.path, &message.headers);
        let mut items = Vec::from_iter(messages.iter().enumerate().map(|(index, message)| Item::new(index, message)));
        items.sort_by_key(|item| head(item.message));
        let mut requests: Vec<Vec<Item<'a>>> = Vec::new();
        let mut bytes = 0;
        for item in items {
            bytes += item.json.len() + 1;
            match requests.last_mut() {
                Some(open) if bytes as u64 <= self.max_bytes && head(open[0].message) == head(item.message) => {
                    open.push(item);
                }
                _ => {
                    bytes = OPENING.len() + item.json.len() + CLOSING.len();
                    requests.push(vec![item]);
                }
            }
        }
        requests
    }
}

impl<'a> Item<'a> {
    /// The message's body must be UTF-8.
    fn new(index: usize, message: &'a Message) -> Self {
        let text = String::from_utf8_lossy(&message.body);
        let body = match serde_json::from_str::<&RawValue>(&text) {
            Ok(_) => text,
            Err(_) => json::to_string(&text).into(),
        };
        Self { index, message, json: format!(r#"{{"id":"{}","body":{body}}}"#, message.id).into() }
    }
}

/// The same messages always get the same id.
pub fn id(items: &[Item<'_>]) -> ShortId {
    Digest::of_parts(&Vec::from_iter(items.iter().map(|item| &item.message.id.0[..]))).short()
}

pub fn body(items: &[Item<'_>]) -> Bytes {
    let joined = Vec::from_iter(items.iter().map(|item| &item.json[..])).join(&b',');
    [OPENING, &joined, CLOSING].concat().into()
}
