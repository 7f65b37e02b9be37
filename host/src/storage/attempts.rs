//! The attempt log: one line of JSON for everything that happens to a delivery.

use std::{borrow::Cow, sync::Arc};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::format::attempt_log;
use crate::{
    api::{AttemptResult, FilterRun},
    id::Position,
};

#[derive(Serialize, Deserialize)]
pub struct AttemptRecord<'a> {
    pub at: Timestamp,
    pub result: AttemptResult,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<Cow<'a, str>>,
    #[serde(default, skip_serializing_if = "<[_]>::is_empty")]
    pub filters: Cow<'a, [FilterRun]>,
}

impl<'a> AttemptRecord<'a> {
    /// The line for something that has happened just now.
    pub fn line(result: AttemptResult, reason: Option<&'a str>, filters: &'a [FilterRun]) -> Arc<str> {
        let record = Self { at: Timestamp::now(), result, reason: reason.map(Cow::Borrowed), filters: filters.into() };
        crate::event::json::to_string(&record).into()
    }
}

/// What happened to one delivery.
#[derive(Debug, Default)]
pub struct AttemptLog {
    /// How many lines were written, which may be more than `notes` has kept.
    pub count: u64,
    /// JSON Lines.
    pub notes: String,
}

impl AttemptLog {
    pub fn records(&self) -> impl Iterator<Item = AttemptRecord<'static>> {
        self.notes.lines().filter_map(|line| serde_json::from_str(line).ok())
    }
}

/// A stored row with the last lines of some attempt logs. Unpacking it is left to the caller, who has the CPU for that.
pub struct PackedOutcomes(pub(super) Vec<u8>);

impl PackedOutcomes {
    /// There are none if the row is damaged.
    pub fn results(&self) -> Vec<(Position, AttemptResult)> {
        #[derive(Deserialize)]
        struct Line {
            result: AttemptResult,
        }
        let mut results = Vec::new();
        let _ = attempt_log::visit(&self.0, |position, note| {
            results.extend(serde_json::from_str(note).ok().map(|Line { result }| (position.cast_unsigned(), result)));
        });
        results
    }
}
