//! A row of the outbox: a few entries of one lane, whose events are in one segment.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::{Millis, Result, SegmentId, packed, signed};
use crate::{
    id::{ObjectId, Position, RevisionId},
    storage::{Entry, Listed, Receipt, Settled, Settlement},
};

/// The fields of an entry that can change, or that are needed without reading its event.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Waiting {
    pub position: i64,
    pub revision: i64,
    pub attempts: u32,
    pub bytes: i64,
    pub received_at: Millis,
    #[serde(skip)]
    pub object: ObjectId,
    /// Few entries have one, so the receipts follow the entries in their column, each with its entry's position.
    #[serde(skip)]
    pub receipt: Option<Receipt>,
}

impl Waiting {
    pub fn listed(&self) -> Listed {
        Listed { position: self.position.cast_unsigned(), revision: RevisionId(self.revision), object: self.object }
    }
}

pub struct Chunk {
    /// The position of the last entry that it had when it was written.
    pub last: i64,
    pub segment: SegmentId,
    /// Ascending.
    pub entries: Vec<Waiting>,
}

/// The columns of a row that is not empty.
pub struct Columns {
    pub oldest_at: Millis,
    pub objects: Vec<u8>,
    pub entries: Vec<u8>,
}

/// What a settlement did.
pub enum Applied {
    Stays,
    Ended(Waiting),
}

impl Chunk {
    /// Cuts the entries of one segment into rows of up to `length`.
    pub fn of<'a>(segment: SegmentId, entries: impl Iterator<Item = &'a Entry>, length: usize) -> Vec<Self> {
        let waiting = Vec::from_iter(entries.map(|entry| Waiting {
            position: entry.position.cast_signed(),
            revision: entry.revision.0,
            attempts: entry.attempts,
            bytes: entry.event.len() as i64,
            received_at: entry.accepted_at.as_millisecond(),
            object: entry.object,
            receipt: entry.receipt.as_deref().copied(),
        }));
        let chunk = |some: &[Waiting]| Self { last: some[some.len() - 1].position, segment, entries: some.to_vec() };
        waiting.chunks(length).map(chunk).collect()
    }

    /// The checksum that follows the entries. It covers the row's other columns too.
    pub fn trailer(last: i64, segment: SegmentId, objects: &[u8], entries: &[u8]) -> [u8; 4] {
        packed::checksum(&[&last.to_le_bytes(), &segment.to_le_bytes(), objects, entries]).to_le_bytes()
    }

    pub fn unpack(last: i64, segment: SegmentId, objects: &[u8], entries: &[u8]) -> Result<Self> {
        let entries = packed::verified(entries, |entries| Self::trailer(last, segment, objects, entries))?;
        let objects = objects.as_chunks().0.iter().copied().map(u64::from_le_bytes).map(ObjectId);
        let (mut entries, receipts): (Vec<Waiting>, _) = packed::read_first(entries)?;
        entries.iter_mut().zip(objects).for_each(|(entry, object)| entry.object = object);
        for value in packed::values::<(i64, Receipt)>(receipts) {
            let ((position, receipt), _) = value?;
            if let Some(entry) = entries.iter_mut().find(|entry| entry.position == position) {
                entry.receipt = Some(receipt);
            }
        }
        Ok(Self { last, segment, entries })
    }

    pub fn pack(&self) -> Option<Columns> {
        let oldest_at = self.entries.first()?.received_at;
        let mut entries = Vec::with_capacity(32 * self.entries.len());
        packed::push(&mut entries, &self.entries);
        for receipt in self.entries.iter().filter_map(|entry| Some((entry.position, entry.receipt?))) {
            packed::push(&mut entries, &receipt);
        }
        let objects = Vec::from_iter(self.entries.iter().flat_map(|entry| entry.object.0.to_le_bytes()));
        entries.extend(Self::trailer(self.last, self.segment, &objects, &entries));
        Some(Columns { oldest_at, objects, entries })
    }

    pub fn within(&self, positions: &Range<Position>) -> impl DoubleEndedIterator<Item = &Waiting> {
        self.entries.iter().filter(move |entry| positions.contains(&entry.position.cast_unsigned()))
    }

    /// The highest position that waits.
    pub fn newest(&self) -> i64 {
        self.entries.last().map_or(self.last, |entry| entry.position)
    }

    /// The objects of the entries after this position.
    pub fn objects_beyond(&self, position: i64) -> impl Iterator<Item = ObjectId> {
        self.entries.iter().filter(move |entry| entry.position > position).map(|entry| entry.object)
    }

    /// `None` if the entry is already gone.
    pub fn settle(&mut self, one: &Settlement) -> Option<Applied> {
        let index = self.entries.binary_search_by_key(&signed(one.position), |entry| entry.position).ok()?;
        let entry = &mut self.entries[index];
        match one.outcome {
            Settled::Finished | Settled::Dead(_) => return Some(Applied::Ended(self.entries.remove(index))),
            Settled::Attempts(attempts) => entry.attempts = attempts,
            Settled::Received(attempts, ref receipt) => {
                entry.attempts = attempts;
                entry.receipt = Some(**receipt);
            }
            Settled::Requeued(revision) => {
                entry.attempts = 0;
                entry.receipt = None;
                entry.revision = revision.0;
            }
        }
        Some(Applied::Stays)
    }
}
