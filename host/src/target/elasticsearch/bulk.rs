//! The `_bulk` request, and the reading of its answer item by item: a 200 can hide failures.

use base64::{Engine, engine::general_purpose::URL_SAFE};
use bytes::Bytes;
use highway::{HighwayHash, HighwayHasher, Key};
use hyper::{Response, StatusCode};
use serde::Deserialize;

use crate::target::{
    Answer, Message, Operation,
    http::{describe, down},
};

pub const PATH: &str = "/_bulk?filter_path=items.*.status,items.*.error.type,items.*.error.reason";

/// The key under which MinIO hashes `bucket/key` to a document id. With it we take over an index that MinIO filled.
const ID_KEY: Key = Key([
    0x4be7_34fa_8e23_8acd_u64.swap_bytes(),
    0x263e_83e6_bb96_8552_u64.swap_bytes(),
    0x040f_935d_a39f_4414_u64.swap_bytes(),
    0x97e0_9d13_22de_36a0_u64.swap_bytes(),
]);

fn document_id(key: &str) -> String {
    URL_SAFE.encode(HighwayHasher::new(ID_KEY).hash256(key.as_bytes()).map(u64::to_le_bytes).as_flattened())
}

pub fn request(messages: &[Message]) -> Bytes {
    let mut body = Vec::with_capacity(messages.iter().map(|message| message.body.len() + 80).sum());
    for message in messages {
        let (action, id) = match message.operation {
            Operation::Set => ("index", document_id(&message.key)),
            Operation::Delete => ("delete", document_id(&message.key)),
            // Under its delivery id, a message that is sent again is stored once.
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
    Delete(Outcome),
}

#[derive(Deserialize)]
struct Outcome {
    status: u16,
    #[serde(default)]
    error: Failure,
}

#[derive(Default, Deserialize)]
struct Failure {
    r#type: String,
    reason: Option<String>,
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
        // Retries are spread out in time, so they come in smaller batches.
        StatusCode::PAYLOAD_TOO_LARGE => Answer::Retry(describe(response)),
        _ => down(response),
    };
    vec![for_all; messages.len()]
}

fn judge(item: &Item, versioned: bool) -> Answer {
    /// Any other 400 may be about the index, as with an alias that has no write index, and so may meet every document.
    const ABOUT_THE_DOCUMENT: [&str; 3] =
        ["document_parsing_exception", "mapper_parsing_exception", "strict_dynamic_mapping_exception"];
    let (Item::Index(Outcome { status, error }) | Item::Delete(Outcome { status, error })) = item;
    let reason = || format!("{status} {}: {}", error.r#type, error.reason.as_deref().unwrap_or_default());
    match (item, status) {
        (_, 200..=299) | (Item::Delete(_), 404) => Answer::Done,
        // The index has something newer.
        (_, 409) if versioned => Answer::Done,
        (_, 400) if ABOUT_THE_DOCUMENT.contains(&error.r#type.as_str()) => Answer::Rejected(reason()),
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
                Answer::Down("429 busy: r".to_owned()),
                Answer::Retry("409 conflict: r".to_owned()),
            ]
        );
    }
}
