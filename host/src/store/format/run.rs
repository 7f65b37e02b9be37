//! A run: events of one tenant that follow each other, packed together.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Range,
};

use bytes::Bytes;

use super::{
    Result, damaged, hour_of, packed,
    record::{Record, event_at},
    slice::Waiting,
};
use crate::{
    rule::RevisionId,
    store::{Entry, Journalled},
};

/// A run is expanded whole to read one event, and leaves the journal whole.
const MAX_BYTES: usize = 64 << 10;
const MAX_EVENTS: usize = 100;
/// Charged for each event beside its record, so that tiny ones are bounded too.
const EVENT_BYTES: usize = 64;

/// Cuts ids and records into runs.
pub fn split(mut events: &[(i64, Bytes)]) -> impl Iterator<Item = &[(i64, Bytes)]> {
    std::iter::from_fn(move || {
        let mut bytes = 0;
        let fits = |(_, record): &&(i64, Bytes)| {
            bytes += record.len();
            bytes <= MAX_BYTES
        };
        let length = events.iter().take(MAX_EVENTS).take_while(fits).count().max(1);
        events.split_off(..length)
    })
}

/// A run that is ready to be stored.
pub struct Packed {
    /// The id of its first event, which is also its own.
    pub first: i64,
    pub last: i64,
    pub events: i64,
    pub newest_at: i64,
    /// What the journal is charged.
    pub charge: i64,
    pub bytes: Vec<u8>,
}

/// What the runs of one tenant add to its counters.
#[derive(Default)]
pub struct Tally<'a> {
    /// For each source its last event's time, and how many were valid and invalid.
    pub activity: BTreeMap<&'a str, [i64; 3]>,
    pub events_in_hour: BTreeMap<i64, u64>,
}

impl<'a> Tally<'a> {
    /// Counts and packs one part from [`split`].
    pub fn pack(&mut self, events: &'a [(i64, Bytes)]) -> Result<Packed> {
        let (first, last, mut newest_at) = (events[0].0, events[events.len() - 1].0, 0);
        for (_, bytes) in events {
            let record: Record<'_> = packed::read(bytes)?;
            newest_at = record.received_at;
            if record.copy_of.is_none() {
                self.count(&record);
            }
        }
        let plain = Vec::from_iter(events.iter().map(|(_, bytes)| &bytes[..])).concat();
        let charge = (plain.len() + EVENT_BYTES * events.len()) as i64;
        Ok(Packed { first, last, events: events.len() as i64, newest_at, charge, bytes: packed::compress(&plain) })
    }

    fn count(&mut self, record: &Record<'a>) {
        let (seen, invalid) = (self.activity.entry(record.source).or_default(), i64::from(record.invalid.is_some()));
        *seen = [record.received_at, seen[1] + 1 - invalid, seen[2] + invalid];
        if invalid == 0 {
            *self.events_in_hour.entry(hour_of(record.received_at)).or_default() += 1;
        }
    }
}

/// An expanded run.
#[derive(Default)]
pub struct Run {
    bytes: Vec<u8>,
    places: Vec<(i64, Range<usize>)>,
}

impl Run {
    pub fn expand(packed: &[u8]) -> Result<Self> {
        let (bytes, mut places, mut end) = (packed::expand(packed)?, Vec::new(), 0);
        for value in packed::values::<Record<'_>>(&bytes) {
            let (record, own) = value?;
            places.push((record.id, end..end + own.len()));
            end += own.len();
        }
        Ok(Self { bytes, places })
    }

    pub fn find(&self, event: i64) -> Result<Option<Record<'_>>> {
        let index = self.places.binary_search_by_key(&event, |(id, _)| *id).ok();
        index.map(|index| packed::read(&self.bytes[self.places[index].1.clone()])).transpose()
    }

    /// The event of the outbox entry at `position`, which must be there.
    pub fn event_of(&self, position: i64) -> Result<Record<'_>> {
        self.find(event_at(position))?.ok_or_else(|| damaged("a run lacks an event"))
    }

    pub fn entry(&self, &Waiting { position, revision, attempts, object, .. }: &Waiting) -> Result<Entry> {
        let record = self.event_of(position)?;
        let entry =
            record.entry(position, Bytes::copy_from_slice(record.body), Bytes::copy_from_slice(record.outline))?;
        Ok(Entry { revision: RevisionId(revision), attempts, object, ..entry })
    }

    /// Those with an id in `wanted`, oldest first.
    pub fn journalled(&self, wanted: Range<i64>) -> impl DoubleEndedIterator<Item = Result<Journalled>> {
        let places = self.places.iter().filter(move |(id, _)| wanted.contains(id));
        places.map(|(_, place)| packed::read::<Record<'_>>(&self.bytes[place.clone()])?.journalled())
    }

    /// Packs only the `needed` events, and says how many those are.
    pub fn cut_down(&self, needed: &BTreeSet<i64>) -> (i64, Vec<u8>) {
        let kept = self.places.iter().filter(|(id, _)| needed.contains(id));
        let records = Vec::from_iter(kept.map(|(_, place)| &self.bytes[place.clone()]));
        (records.len() as i64, packed::compress(&records.concat()))
    }
}
