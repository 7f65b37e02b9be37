//! One line of an event's trace.

use std::sync::Arc;

use jiff::Timestamp;
use serde::Serialize;

use crate::{event::json, pipeline::FilterRun};

#[derive(Serialize)]
pub struct Note<'a> {
    at: Timestamp,
    /// A target's answer, or `dropped`, `dead_letter`, `host_fault`, `purged` or `requeued`.
    result: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<&'a str>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    filters: &'a [FilterRun],
}

impl<'a> Note<'a> {
    pub fn line(result: &'static str, reason: Option<&'a str>, filters: &'a [FilterRun]) -> Arc<str> {
        json::to_string(&Self { at: Timestamp::now(), result, reason, filters }).into()
    }
}
