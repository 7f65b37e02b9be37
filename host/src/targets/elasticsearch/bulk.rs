//! The `_bulk` request, and the reading of its answer item by item: a 200 can hide failures.

use std::fmt;

use base64::{Engine, engine::general_purpose::URL_SAFE};
use bytes::Bytes;
use highway::{HighwayHash, HighwayHasher, Key};
use hyper::{Response, StatusCode};
use serde::Deserialize;
use serde_json::Value;

use crate::{
    api::Operation,
    targets::{
        Answer, Message,
        http::{busy_or_down, describe},
    },
};

/// The parts of the answer that are read.
pub const FIELDS: &str = "items.*.status,items.*.error.type,items.*.error.reason,items.*.error.shard";

/// The key under which MinIO hashes `bucket/key` to a document id. With it we take over an index that MinIO filled.
const ID_KEY: Key = Key([
    0x4be7_34fa_8e23_8acd_u64.swap_bytes(),
    0x263e_83e6_bb96_8552_u64.swap_bytes(),
    0x040f_935d_a39f_4414_u64.swap_bytes(),
    0x97e0_9d13_22de_36a0_u64.swap_bytes(),
]);

pub fn document_id(key: &str) -> String {
    URL_SAFE.encode(HighwayHasher::new(ID_KEY).hash256(key.as_bytes()).map(u64::to_le_bytes).as_flattened())
}

pub fn request(messages: &[Message], is_data_stream: bool) -> Bytes {
    let mut body = Vec::with_capacity(messages.iter().map(|message| message.body.len() + 80).sum());
    for message in messages {
        let (action, id) = match message.operation {
            Operation::Set => ("index", document_id(&message.key)),
            Operation::Delete => ("delete", document_id(&message.key)),
            // Under its delivery id, a message that is sent again is stored once.
            Operation::Send if is_data_stream => ("create", message.id.to_string()),
            Operation::Send => ("index", message.id.to_string()),
        };
        let version = message.version.map(|version| format!(r#","version":{version},"version_type":"external_gte""#));
        body.extend_from_slice(
            format!("{{\"{action}\":{{\"_id\":\"{id}\"{}}}}}\n", version.unwrap_or_default()).as_bytes(),
        );
        if message.operation != Operation::Delete {
            body.extend_from_slice(&message.body);
            body.push(b'\n');
        }
    }
    body.into()
}

#[derive(Deserialize)]
struct Reply {
    items: Vec<Item>,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Item {
    Index(Outcome),
    Create(Outcome),
    Delete(Outcome),
}

#[derive(Deserialize)]
struct Outcome {
    status: u16,
    #[serde(default)]
    error: Failure,
}

#[derive(Default, Deserialize)]
pub struct Failure {
    r#type: String,
    reason: Option<String>,
    /// The shard's number, as text.
    shard: Option<Value>,
}

impl fmt::Display for Failure {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}: {}", self.r#type, self.reason.as_deref().unwrap_or_default())
    }
}

impl Failure {
    /// The number of the shard that cannot be written. It is empty if the server does not say which shard it is.
    pub fn failed_shard(&self) -> Option<&str> {
        const ABOUT_A_SHARD: [&str; 9] = [
            "unavailable_shards_exception",
            "no_shard_available_action_exception",
            "shard_not_found_exception",
            "illegal_index_shard_state_exception",
            "already_closed_exception",
            "node_closed_exception",
            "node_disconnected_exception",
            "node_not_connected_exception",
            "connect_transport_exception",
        ];
        // Some versions name the shard only in the reason, which then starts with `[index][2]`.
        let in_reason = || Some(self.reason.as_deref()?.strip_prefix('[')?.split_once("][")?.1.split_once(']')?.0);
        let is_number = |text: &&str| text.parse::<u16>().is_ok();
        match self.shard.as_ref().and_then(Value::as_str).filter(is_number) {
            Some(shard) => Some(shard),
            None if ABOUT_A_SHARD.contains(&self.r#type.as_str()) => {
                Some(in_reason().filter(is_number).unwrap_or_default())
            }
            None => None,
        }
    }
}

pub fn answers(messages: &[Message], response: &Response<Bytes>) -> Vec<Answer> {
    let for_all = match response.status() {
        StatusCode::OK => match serde_json::from_slice::<Reply>(response.body()) {
            Ok(reply) => {
                let versioned = messages.iter().any(|message| message.version.is_some());
                return reply.items.iter().map(|item| judge(item, versioned)).collect();
            }
            Err(_) => Answer::Down(format!("this is no `_bulk` result; {}", describe(response))),
        },
        StatusCode::PAYLOAD_TOO_LARGE if messages.len() == 1 => Answer::Rejected(describe(response)),
        // One of the documents may be the cause. The lane finds it by sending each alone.
        StatusCode::PAYLOAD_TOO_LARGE
        | StatusCode::REQUEST_TIMEOUT
        | StatusCode::INTERNAL_SERVER_ERROR
        | StatusCode::GATEWAY_TIMEOUT => Answer::Retry(describe(response)),
        _ => busy_or_down(response),
    };
    vec![for_all; messages.len()]
}

fn judge(item: &Item, versioned: bool) -> Answer {
    /// Any other 400 may be about the index, as with an alias that has no write index, and so may meet every document.
    const ABOUT_THE_DOCUMENT: [&str; 3] =
        ["document_parsing_exception", "mapper_parsing_exception", "strict_dynamic_mapping_exception"];
    let (Item::Index(Outcome { status, error })
    | Item::Create(Outcome { status, error })
    | Item::Delete(Outcome { status, error })) = item;
    let reason = || format!("{status} {error}");
    if let (404 | 500..=599, Some(shard)) = (status, error.failed_shard()) {
        return Answer::Unavailable { destination: format!("shard {shard}"), reason: reason() };
    }
    match (item, status) {
        (_, 200..=299) | (Item::Delete(_), 404) => Answer::Done,
        // An earlier attempt has stored it.
        (Item::Create(_), 409) => Answer::Done,
        // The index has something newer.
        (_, 409) if versioned => Answer::Done,
        (_, 400) if ABOUT_THE_DOCUMENT.contains(&error.r#type.as_str()) => Answer::Rejected(reason()),
        (_, 400) if error.r#type == "index_closed_exception" => Answer::Down(reason()),
        // A full queue, a circuit breaker, a full disk, or a change of the mapping that takes long.
        (_, 429 | 503) => Answer::Busy(reason(), None),
        (_, 400 | 409 | 500) => Answer::Retry(reason()),
        _ => Answer::Down(reason()),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn document_ids_are_those_of_minio() {
        assert_eq!(document_id("photos/never"), "3Dd9NABkZG3g8b_PKa5liFPTryX9FASJ4zV0QoPG6DQ=");
        assert_eq!(document_id("photos/dir/a b+é.txt"), "KhVN4YS4AAUJ6r_H-C_F2PzY4iXbDGSfXpN-pWTBx0w=");
    }

    #[test]
    fn each_item_of_a_200_is_judged_on_its_own() {
        let failed =
            |status: u16, kind: &str| json!({"index": {"status": status, "error": {"type": kind, "reason": "r"}}});
        let items = json!({"items": [
            {"index": {"status": 201}},
            {"delete": {"status": 404}},
            failed(400, "mapper_parsing_exception"),
            failed(400, "document_parsing_exception"),
            failed(400, "illegal_argument_exception"),
            failed(429, "busy"),
            failed(409, "conflict"),
        ]});
        assert_eq!(
            answers(&[], &Response::new(items.to_string().into())),
            [
                Answer::Done,
                Answer::Done,
                Answer::Rejected("400 mapper_parsing_exception: r".to_owned()),
                Answer::Rejected("400 document_parsing_exception: r".to_owned()),
                Answer::Retry("400 illegal_argument_exception: r".to_owned()),
                Answer::Busy("429 busy: r".to_owned(), None),
                Answer::Retry("409 conflict: r".to_owned()),
            ]
        );
    }

    #[test]
    fn a_fault_of_a_shard_or_the_index_is_not_the_documents() {
        let inactive = "[files][2] primary shard is not active Timeout: [1s], request: [BulkShardRequest [[files][2]]]";
        for (action, status, error, scope) in [
            ("index", 503, json!({"type": "unavailable_shards_exception", "reason": inactive}), "destination shard 2"),
            ("index", 500, json!({"type": "translog_exception", "shard": "4"}), "destination shard 4"),
            ("index", 500, json!({"type": "node_closed_exception", "reason": "node closed"}), "destination shard "),
            ("delete", 404, json!({"type": "shard_not_found_exception", "shard": "1"}), "destination shard 1"),
            ("delete", 404, json!({"type": "index_not_found_exception"}), "done"),
            ("index", 409, json!({"type": "version_conflict_engine_exception", "shard": "1"}), "retry"),
            ("create", 409, json!({"type": "version_conflict_engine_exception", "shard": "1"}), "done"),
            ("index", 500, json!({"type": "null_pointer_exception"}), "retry"),
            ("index", 429, json!({"type": "cluster_block_exception"}), "busy"),
            ("index", 503, json!({"type": "process_cluster_event_timeout_exception"}), "busy"),
            ("index", 403, json!({"type": "cluster_block_exception"}), "down"),
            ("index", 400, json!({"type": "index_closed_exception"}), "down"),
        ] {
            let item = serde_json::from_value(json!({action: {"status": status, "error": error}})).unwrap();
            assert_eq!(judge(&item, false).scope(), scope, "{error}");
        }
    }

    #[test]
    fn a_refusal_of_the_whole_request_rejects_only_a_lone_document_that_is_too_large() {
        let scope = |status: u16, count: usize| {
            let response = Response::builder().status(status).body(Bytes::new()).unwrap();
            answers(&vec![Message::sample(""); count], &response)[count - 1].scope()
        };
        assert_eq!(
            [scope(413, 1), scope(413, 2), scope(500, 2), scope(504, 2)],
            ["rejected", "retry", "retry", "retry"]
        );
        assert_eq!([429, 503, 200, 400, 401].map(|status| scope(status, 1)), ["busy", "busy", "down", "down", "down"]);
    }
}
