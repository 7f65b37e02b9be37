//! The `_mget` request that asks documents which versions of their objects they are of.

use bytes::Bytes;
use hyper::{Response, StatusCode};
use serde::Deserialize;
use serde_json::{Value, json};

use super::bulk::{Failure, document_id};
use crate::targets::{
    Answer,
    http::{busy_or_down, describe},
    old_versions::{Findings, PATHS, Removal},
};

pub fn path() -> String {
    // Elasticsearch looks through arrays by itself.
    let fields = PATHS.map(|path| path.join(".").replace(".0.", "."));
    format!("/_mget?_source_includes={}", fields.join(","))
}

pub fn request(removals: &[Removal<'_>]) -> Bytes {
    json!({"ids": Vec::from_iter(removals.iter().map(|removal| document_id(removal.key)))}).to_string().into()
}

#[derive(Deserialize)]
struct Reply {
    docs: Vec<Document>,
}

#[derive(Deserialize)]
struct Document {
    #[serde(default, rename = "_source")]
    source: Value,
    error: Option<Failure>,
}

pub fn findings(removals: &[Removal<'_>], response: &Response<Bytes>) -> Result<Findings, Answer> {
    match response.status() {
        StatusCode::OK => {}
        StatusCode::FORBIDDEN | StatusCode::NOT_FOUND => return Ok(vec![Ok(false); removals.len()]),
        _ => return Err(busy_or_down(response)),
    }
    let reply: Reply = serde_json::from_slice(response.body())
        .map_err(|_| Answer::Retry(format!("this is no `_mget` result; {}", describe(response))))?;
    Ok(removals.iter().zip(reply.docs).map(|(removal, document)| finding(removal, &document)).collect())
}

fn finding(removal: &Removal<'_>, Document { source, error }: &Document) -> Result<bool, Answer> {
    if let Some(error) = error
        && let Some(shard) = error.failed_shard()
    {
        return Err(Answer::Unavailable { destination: format!("shard {shard}"), reason: error.to_string() });
    }
    let at = |path: &&[&str]| source.pointer(&format!("/{}", path.join("/")))?.as_str().filter(|id| !id.is_empty());
    Ok(PATHS.iter().find_map(at).is_some_and(|id| id != removal.version_id))
}
