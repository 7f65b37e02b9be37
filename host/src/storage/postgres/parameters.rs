//! The parameters of the statements that end a commit. Each struct is one row.

use super::connection::row_parameters;
use crate::storage::{
    LaneKey,
    format::chunk::{Chunk, Columns},
};

row_parameters! {
    #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
    pub struct SegmentKey {
        tenant: i64,
        segment: i64,
    }

    pub struct SegmentRow {
        tenant: i64,
        first: i64,
        last: i64,
        events: i64,
        newest_at: i64,
        charge: i64,
        packed: Vec<u8>,
        kind: i64,
    }

    pub struct ChunkRow {
        tenant: i64,
        target: String,
        last: i64,
        segment: i64,
        oldest_at: i64,
        objects: Vec<u8>,
        entries: Vec<u8>,
    }

    pub struct ChunkKey {
        tenant: i64,
        target: String,
        last: i64,
    }

    pub struct LaneRow {
        tenant: i64,
        target: String,
        entries: i64,
        bytes: i64,
        shed: i64,
        last: i64,
        owner: Option<i64>,
        epoch: Option<i64>,
        health: Option<Vec<u8>>,
    }

    pub struct LaneRowKey {
        tenant: i64,
        target: String,
    }

    pub struct OutcomesRow {
        tenant: i64,
        first: i64,
        last: i64,
        charge: i64,
        packed: Vec<u8>,
    }

    pub struct AttemptsRow {
        tenant: i64,
        position: i64,
        count: i64,
        lines: String,
        max_bytes: i64,
        is_copy: bool,
    }

    /// What a commit adds to a tenant's journal.
    pub struct JournalGrowth {
        tenant: i64,
        last_event: i64,
        originals: i64,
        copies: i64,
    }

    pub struct UsageIncrease {
        hour: i64,
        tenant: i64,
        events: i64,
        deliveries: i64,
        bytes: i64,
        fuel: i64,
    }

    pub struct ActivityRow {
        tenant: i64,
        source: String,
        last_event_at: i64,
        accepted: i64,
        invalid: i64,
        unclaimed: i64,
    }

    /// A journal that is over a bound, and how many segments may leave it.
    #[derive(Clone)]
    pub struct TrimRequest {
        tenant: i64,
        max_segments: i64,
    }
}

impl ChunkRow {
    /// `None` for a chunk that has no entry left.
    pub fn of(lane: &LaneKey, chunk: &Chunk) -> Option<Self> {
        let Columns { oldest_at, objects, entries } = chunk.pack()?;
        Some(Self {
            tenant: lane.tenant.0,
            target: lane.target.to_string(),
            last: chunk.last,
            segment: chunk.segment,
            oldest_at,
            objects,
            entries,
        })
    }
}
