//! Turning the entries that damage has touched into dead letters.
//!
//! If a segment is damaged, the outbox still says which entries waited for its events, and those are settled as dead. If a
//! row of the outbox is damaged, its segment and the outcomes say which entries it can have held. They are put back and
//! settled as dead in the same commit, so these dead letters have their events and can be replayed.

use std::{borrow::Cow, collections::HashSet, ops::RangeInclusive};

use super::{
    Damaged, Filling, Millis, SegmentId,
    chunk::{Chunk, Waiting},
    damaged, instant,
    segment::Segment,
};
use crate::{
    api::{AttemptResult, ReasonCode, Usage},
    storage::{AttemptRecord, Cause, Entry, Settled, Settlement},
};

pub const EVENT_LOST: &str = "the stored event is damaged, and cannot be replayed";
const ENTRY_LOST: &str = "its place in the backlog is damaged; the event is intact, and may have been delivered";
/// The segment of entries about which nothing is known. No event has this id, so its positions are free.
pub const NO_SEGMENT: i64 = 0;

/// What keeps a lane from being read any further.
#[derive(Clone, PartialEq, Eq)]
pub enum Obstacle {
    /// The positions of entries whose events cannot be read.
    Events(Vec<i64>),
    /// A row of the outbox.
    Row,
}

impl Obstacle {
    /// For a row of which at least one event cannot be read from `segment`.
    pub fn in_segment(chunk: &Chunk, segment: Option<&Segment>) -> Self {
        let lost = chunk.entries.iter().filter(|entry| segment.is_none_or(|segment| segment.entry(entry).is_err()));
        Self::Events(lost.map(|entry| entry.position).collect())
    }
}

/// Keeps a read from trying for ever to clear an obstacle that stays.
#[derive(Default)]
pub struct Progress(Option<Obstacle>);

impl Progress {
    pub fn check(&mut self, obstacle: Obstacle) -> Result<Obstacle, Damaged> {
        match self.0.replace(obstacle.clone()) {
            Some(before) if before == obstacle => Err(damaged("it cannot be set aside; run `bucketsieve check`")),
            _ => Ok(obstacle),
        }
    }
}

impl Filling<Entry> {
    /// Takes the `wanted` entries of a row, and says whether all had room. `segment` is `None` if it is damaged.
    pub fn take_entries<'a>(
        &mut self,
        chunk: &Chunk,
        wanted: impl Iterator<Item = &'a Waiting>,
        segment: Option<&Segment>,
    ) -> Result<bool, Obstacle> {
        for waiting in wanted {
            let entry = segment
                .and_then(|segment| segment.entry(waiting).ok())
                .ok_or_else(|| Obstacle::in_segment(chunk, segment))?;
            if !self.take(entry, waiting.bytes as usize) {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

pub fn cause(reason: &str) -> Cause {
    Cause { rule: None, reason_code: ReasonCode::Damaged, reason: reason.to_owned(), attempts: 0, logs: Vec::new() }
}

/// Settles the entries as dead, for [`ENTRY_LOST`]. If an event cannot be read, its dead letter gets [`EVENT_LOST`].
pub fn settlements(positions: impl IntoIterator<Item = i64>, now: Millis) -> Vec<Settlement> {
    let record = AttemptRecord {
        at: instant(now).unwrap_or_default(),
        result: AttemptResult::DeadLetter,
        reason: Some(ENTRY_LOST.into()),
        filters: Cow::default(),
    };
    let dead = Settlement {
        position: 0,
        outcome: Settled::Dead(Box::new(cause(ENTRY_LOST))),
        note: serde_json::json!(record).to_string().into(),
        used: Usage::default(),
        event_bytes: 0,
    };
    positions.into_iter().map(|position| Settlement { position: position.cast_unsigned(), ..dead.clone() }).collect()
}

/// What a pass over all rows of a lane has found.
#[derive(Default)]
pub struct Survey {
    /// Of the sound rows, and of those that were put back.
    pub entries: i64,
    pub bytes: i64,
    /// The `last` and the `run` of each damaged row. Either may be wrong.
    pub damaged: Vec<(i64, i64)>,
    /// The positions that the sound rows account for.
    covered: Vec<RangeInclusive<i64>>,
    /// One row for each entry that is put back.
    pub restored: Vec<Chunk>,
}

impl Survey {
    pub fn count(&mut self, sound: &Chunk) {
        self.entries += sound.entries.len() as i64;
        self.bytes += sound.entries.iter().map(|entry| entry.bytes).sum::<i64>();
        self.covered.extend(sound.entries.first().map(|first| first.position..=sound.last));
    }

    pub fn damaged_segments(&self) -> HashSet<i64> {
        self.damaged.iter().map(|(_, segment)| *segment).collect()
    }

    /// Puts back the segment's deliveries to `target` that neither a sound row nor an outcome accounts for.
    pub fn restore(&mut self, id: i64, segment: &Segment, target: &str, ended: &HashSet<i64>) {
        for entry in segment.queued_for(target).filter(|entry| !ended.contains(&entry.position)) {
            let next = self.covered.partition_point(|span| *span.end() < entry.position);
            if !self.covered.get(next).is_some_and(|span| span.contains(&entry.position)) {
                self.put_back(id, entry);
            }
        }
    }

    /// Adds an entry without an event for each that the lane has `counted` and that is still not accounted for.
    pub fn make_up_for(&mut self, counted: i64, now: Millis) {
        for position in 1..=(counted - self.entries).min(u16::MAX.into()) {
            self.put_back(NO_SEGMENT, Waiting { position, received_at: now, ..Waiting::default() });
        }
    }

    fn put_back(&mut self, segment: SegmentId, entry: Waiting) {
        self.entries += 1;
        self.bytes += entry.bytes;
        self.restored.push(Chunk { last: entry.position, segment, entries: vec![entry] });
    }

    pub fn settlements(&self, now: Millis) -> Vec<Settlement> {
        settlements(self.restored.iter().map(|chunk| chunk.last), now)
    }
}
