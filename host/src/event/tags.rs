//! An object's tags, which stand in `s3.object.tags` in the form that Ceph gives them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Event;

#[derive(Serialize, Deserialize)]
pub struct Tag {
    pub key: String,
    pub val: String,
}

#[derive(Deserialize)]
struct Record {
    s3: S3,
}

#[derive(Deserialize)]
struct S3 {
    object: Object,
}

#[derive(Deserialize)]
struct Object {
    tags: Vec<Tag>,
}

impl Event {
    /// Parsed on each call, since few rules ask.
    pub fn tags(&self) -> BTreeMap<String, String> {
        let tags = serde_json::from_slice::<Record>(self.record()).map(|record| record.s3.object.tags);
        tags.unwrap_or_default().into_iter().map(|Tag { key, val }| (key, val)).collect()
    }
}
