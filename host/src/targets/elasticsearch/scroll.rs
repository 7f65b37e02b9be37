//! Going through an index's documents. An id is only the hash of a key, so the key is looked for in the document.

use bytes::Bytes;
use hyper::{Response, StatusCode};
use serde::Deserialize;
use serde_json::{Value, json};

use super::bulk::document_id;
use crate::{
    event::key,
    targets::{
        Answer, EntryPage,
        entries::PAGE_ENTRIES,
        http::{busy_or_down, describe},
    },
};

/// How long the server keeps its place between two pages.
pub const KEEP: &str = "10m";

/// The fields that may name a bucket or a key, in a record, a CloudEvent, or what a filter has emitted.
const BUCKETS: [&str; 3] = ["Records.s3.bucket.name", "data.s3.bucket.name", "bucket"];
const KEYS: [&str; 5] = ["Records.s3.object.key", "data.s3.object.key", "key", "Key", "path"];

pub fn first_request() -> Bytes {
    let fields = Vec::from_iter(BUCKETS.into_iter().chain(KEYS));
    json!({"size": PAGE_ENTRIES, "sort": ["_doc"], "_source": fields}).to_string().into()
}

#[derive(Deserialize)]
struct Reply {
    #[serde(rename = "_scroll_id")]
    scroll_id: String,
    #[serde(rename = "_shards")]
    shards: Shards,
    hits: Hits,
}

#[derive(Deserialize)]
struct Shards {
    total: u32,
    successful: u32,
}

#[derive(Deserialize)]
struct Hits {
    hits: Vec<Hit>,
}

#[derive(Deserialize)]
struct Hit {
    #[serde(rename = "_id")]
    id: String,
    #[serde(default, rename = "_source")]
    source: Value,
}

/// The page, whose cursor is set even if it is the last, and whether it is. `bucket` is tried for a document that names none.
pub fn page(response: &Response<Bytes>, bucket: &str) -> Result<(EntryPage, bool), Answer> {
    if response.status() != StatusCode::OK {
        return Err(busy_or_down(response));
    }
    let Reply { scroll_id, shards, hits: Hits { hits } } = serde_json::from_slice(response.body())
        .map_err(|_| Answer::Down(format!("this is no result of a search; {}", describe(response))))?;
    if shards.successful < shards.total {
        return Err(Answer::Down("some shards of the index cannot be searched".to_owned()));
    }
    let keys = Vec::from_iter(hits.iter().filter_map(|hit| key_of(hit, bucket)));
    let unidentified = (hits.len() - keys.len()) as u64;
    Ok((EntryPage { keys, unidentified, cursor: Some(scroll_id) }, hits.is_empty()))
}

fn key_of(Hit { id, source }: &Hit, bucket: &str) -> Option<String> {
    let text = |field: &str| {
        let pointer = format!("/{}", field.replace("Records.", "Records.0.").replace('.', "/"));
        source.pointer(&pointer)?.as_str()
    };
    let bucket = BUCKETS.into_iter().find_map(text).unwrap_or(bucket);
    let spellings =
        |given: &str| [format!("{bucket}/{}", key::decode(given)), format!("{bucket}/{given}"), given.to_owned()];
    KEYS.into_iter().filter_map(text).flat_map(spellings).find(|key| document_id(key) == *id)
}
