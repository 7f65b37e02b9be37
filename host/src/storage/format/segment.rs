//! A segment: events of one tenant that follow each other, packed together.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Range,
};

use bytes::Bytes;

use super::{
    Millis, Result, SegmentId,
    chunk::Waiting,
    damaged, hour_of, instant,
    intake::SourceCounts,
    packed,
    record::{Record, event_at, first_position},
};
use crate::{
    id::{EventId, RevisionId, TenantId},
    storage::{Entry, Journalled, StoredSegment},
};

/// A segment is expanded whole to read one event, and leaves the journal whole.
const MAX_BYTES: usize = 64 << 10;
const MAX_EVENTS: usize = 100;
/// Charged for each event beside its record, so that tiny ones are bounded too.
const EVENT_BYTES: usize = 64;

/// Which of the tenant's two allowances a segment and its attempt logs are charged to. Each is as large as `journal_bytes`, so
/// that a replay cannot push out the events that it copies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Originals = 0,
    Copies = 1,
}

impl Kind {
    /// Any other number stands for a segment that has left the journal.
    pub fn from_stored(number: i64) -> Option<Self> {
        [Self::Originals, Self::Copies].into_iter().find(|kind| *kind as i64 == number)
    }
}

/// Bytes for each [`Kind`].
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Charge {
    pub originals: i64,
    pub copies: i64,
}

impl Charge {
    pub fn add(&mut self, kind: Kind, bytes: i64) {
        match kind {
            Kind::Originals => self.originals += bytes,
            Kind::Copies => self.copies += bytes,
        }
    }
}

/// A packed record that is not in a segment yet.
pub struct UnpackedEvent {
    pub id: i64,
    kind: Kind,
    pub bytes: Bytes,
}

impl UnpackedEvent {
    pub fn of(record: &Record<'_>, bytes: Bytes) -> Self {
        Self { id: record.id, kind: if record.copy_of.is_some() { Kind::Copies } else { Kind::Originals }, bytes }
    }
}

/// Cuts records into segments, each of one kind.
pub fn split(mut events: &[UnpackedEvent]) -> impl Iterator<Item = &[UnpackedEvent]> {
    std::iter::from_fn(move || {
        let kind = events.first()?.kind;
        let mut bytes = 0;
        let fits = |record: &&UnpackedEvent| {
            bytes += record.bytes.len();
            bytes <= MAX_BYTES && record.kind == kind
        };
        let length = events.iter().take(MAX_EVENTS).take_while(fits).count().max(1);
        events.split_off(..length)
    })
}

/// Stands in the journal for the `events` of a segment that cannot be read.
pub fn damaged_in_journal(segment: SegmentId, events: i64, newest_at: Millis) -> Journalled {
    Journalled {
        id: EventId::from_column(segment),
        source: String::new(),
        received_at: instant(newest_at).unwrap_or_default(),
        invalid: Some(format!("damaged in storage: this event and those stored with it, {events} in all")),
        replay_of: None,
        routes: Vec::new(),
        damaged: events.max(1).cast_unsigned(),
        body: Bytes::new(),
        parsed_fields: Bytes::new(),
    }
}

/// A segment that is ready to be stored.
pub struct Packed {
    /// The id of its first event, which is also its own.
    pub first: i64,
    pub last: i64,
    pub events: i64,
    pub newest_at: Millis,
    pub kind: Kind,
    /// What the journal is charged.
    pub charge: i64,
    pub bytes: Vec<u8>,
}

/// What the segments of one tenant add to its counters.
#[derive(Default)]
pub struct SegmentCounts<'a> {
    pub activity: BTreeMap<&'a str, SourceCounts>,
    pub events_in_hour: BTreeMap<i64, u64>,
}

impl<'a> SegmentCounts<'a> {
    /// Counts and packs one part from [`split`].
    pub fn pack(&mut self, tenant: TenantId, events: &'a [UnpackedEvent]) -> Result<Packed> {
        let mut newest_at = 0;
        for event in events {
            let record: Record<'_> = packed::read(&event.bytes)?;
            newest_at = record.received_at;
            if record.copy_of.is_none() {
                self.count(&record);
            }
        }
        let plain = Vec::from_iter(events.iter().map(|event| &event.bytes[..])).concat();
        Ok(Packed {
            first: events[0].id,
            last: events[events.len() - 1].id,
            events: events.len() as i64,
            newest_at,
            kind: events[0].kind,
            charge: (plain.len() + EVENT_BYTES * events.len()) as i64,
            bytes: packed::compress(tenant, &plain),
        })
    }

    fn count(&mut self, record: &Record<'a>) {
        let invalid = i64::from(record.invalid.is_some());
        let counts = SourceCounts { last_event_at: record.received_at, accepted: 1 - invalid, invalid, unclaimed: 0 };
        *self.activity.entry(record.source).or_default() += counts;
        if invalid == 0 {
            *self.events_in_hour.entry(hour_of(record.received_at)).or_default() += 1;
        }
    }
}

/// An expanded segment.
#[derive(Default)]
pub struct Segment {
    bytes: Vec<u8>,
    places: Vec<(i64, Range<usize>)>,
}

impl Segment {
    pub fn expand(tenant: TenantId, packed: &[u8]) -> Result<Self> {
        let bytes = packed::expand(tenant, packed)?;
        let mut places = Vec::new();
        let mut end = 0;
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
        self.find(event_at(position))?.ok_or_else(|| damaged("a segment lacks an event"))
    }

    pub fn entry(&self, &Waiting { position, revision, attempts, object, receipt, .. }: &Waiting) -> Result<Entry> {
        let record = self.event_of(position)?;
        let entry = record.entry(
            position,
            Bytes::copy_from_slice(record.body),
            Bytes::copy_from_slice(record.parsed_fields),
        )?;
        Ok(Entry { revision: RevisionId(revision), attempts, object, receipt: receipt.map(Box::new), ..entry })
    }

    /// The entries that its events added to the lane to `target`.
    pub fn queued_for(&self, target: &str) -> impl Iterator<Item = Waiting> {
        let records = self.places.iter().filter_map(|(id, _)| self.find(*id).ok().flatten());
        records.flat_map(move |record| {
            let Record { id, received_at, object, body, deliveries, .. } = record;
            let numbered = deliveries.into_iter().zip(first_position(id)..);
            numbered.filter(move |(it, _)| it.target == target && !it.shed).map(move |(delivery, position)| Waiting {
                position,
                revision: delivery.revision,
                attempts: 0,
                bytes: body.len() as i64,
                received_at,
                object,
                receipt: None,
            })
        })
    }

    /// Those with an id in `wanted`, oldest first.
    pub fn journalled(&self, wanted: Range<i64>) -> impl DoubleEndedIterator<Item = Result<Journalled>> {
        let places = self.places.iter().filter(move |(id, _)| wanted.contains(id));
        places.map(|(_, place)| packed::read::<Record<'_>>(&self.bytes[place.clone()])?.journalled())
    }

    /// Its events that can be read.
    pub fn stored(&self, id: SegmentId) -> StoredSegment {
        StoredSegment { id: EventId::from_column(id), events: self.journalled(0..i64::MAX).flatten().collect() }
    }

    /// Packs all but the `erased` events, and says how many are left.
    pub fn without(&self, tenant: TenantId, erased: &BTreeSet<EventId>) -> (i64, Vec<u8>) {
        let kept = self.places.iter().map(|(id, _)| *id).filter(|id| !erased.contains(&EventId::from_column(*id)));
        self.cut_down(tenant, &kept.collect())
    }

    /// Packs only the `needed` events, and says how many those are.
    pub fn cut_down(&self, tenant: TenantId, needed: &BTreeSet<i64>) -> (i64, Vec<u8>) {
        let kept = self.places.iter().filter(|(id, _)| needed.contains(id));
        let records = Vec::from_iter(kept.map(|(_, place)| &self.bytes[place.clone()]));
        (records.len() as i64, packed::compress(tenant, &records.concat()))
    }
}
