//! An event as it is stored, in the log and in a segment.

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::{
    Millis, Result, damaged, instant,
    packed::{self, as_bytes},
};
use crate::{
    api::Name,
    digest::ShortId,
    id::{EventId, ObjectId, RevisionId},
    storage::{Entry, Journalled, MatchedRule},
};

/// A position is the event's id, shifted by this much, plus the delivery's number.
const EVENT_SHIFT: u32 = 16;

pub fn event_at(position: i64) -> i64 {
    position >> EVENT_SHIFT
}

pub const fn first_position(event: i64) -> i64 {
    event << EVENT_SHIFT
}

#[derive(Serialize, Deserialize)]
pub struct Record<'a> {
    pub id: i64,
    pub source: &'a str,
    pub received_at: Millis,
    pub invalid: Option<&'a str>,
    /// For a replay, the id of the event that it is a copy of. For an event of a sync, its own.
    pub copy_of: Option<i64>,
    pub object: ObjectId,
    /// In the order of their numbers.
    pub deliveries: Vec<Delivery<'a>>,
    #[serde(serialize_with = "as_bytes")]
    pub parsed_fields: &'a [u8],
    #[serde(serialize_with = "as_bytes")]
    pub body: &'a [u8],
}

#[derive(Serialize, Deserialize)]
pub struct Delivery<'a> {
    pub rule: &'a str,
    pub revision_number: u32,
    pub revision: i64,
    pub target: &'a str,
    pub id: [u8; 16],
    pub shed: bool,
}

impl Record<'_> {
    /// The id under which it was first accepted.
    pub fn origin(&self) -> i64 {
        self.copy_of.unwrap_or(self.id)
    }

    pub fn pack(&self) -> Bytes {
        let mut bytes =
            Vec::with_capacity(self.body.len() + self.parsed_fields.len() + 64 + 64 * self.deliveries.len());
        packed::push(&mut bytes, self);
        bytes.into()
    }

    /// For each delivery its target and, unless it was shed, its entry. `bytes` are the record's own.
    pub fn entries(&self, bytes: &Bytes) -> impl Iterator<Item = Result<(&str, Option<Entry>)>> {
        // The body comes last. An entry must not keep much more alive than it is charged for.
        let start = bytes.len() - self.body.len();
        let event = if start <= self.body.len() { bytes.slice(start..) } else { Bytes::copy_from_slice(self.body) };
        let parsed_fields = Bytes::copy_from_slice(self.parsed_fields);
        self.deliveries.iter().zip(first_position(self.id)..).map(move |(delivery, position)| {
            let entry = (!delivery.shed).then(|| self.entry(position, event.clone(), parsed_fields.clone()));
            Ok((delivery.target, entry.transpose()?))
        })
    }

    pub fn delivery(&self, position: i64) -> Result<&Delivery<'_>> {
        let delivery = self.deliveries.get((position - first_position(self.id)) as usize);
        delivery.ok_or_else(|| damaged("an event lacks a delivery"))
    }

    /// The entry as it was queued, with copies of the body and the parsed fields.
    pub fn entry(&self, position: i64, event: Bytes, parsed_fields: Bytes) -> Result<Entry> {
        let delivery = self.delivery(position)?;
        Ok(Entry {
            position: position.cast_unsigned(),
            id: ShortId(delivery.id),
            revision: RevisionId(delivery.revision),
            object: self.object,
            attempts: 0,
            receipt: None,
            origin: EventId::from_column(self.origin()),
            accepted_at: instant(self.received_at)?,
            event,
            parsed_fields,
        })
    }

    pub fn journalled(&self) -> Result<Journalled> {
        let name = |text| Name::reference(text).map_err(damaged);
        let mut routes = Vec::with_capacity(self.deliveries.len());
        for &Delivery { rule, revision_number: revision, target, id, shed, .. } in &self.deliveries {
            routes.push(MatchedRule { rule: name(rule)?, revision, target: name(target)?, id: ShortId(id), shed });
        }
        Ok(Journalled {
            id: EventId::from_column(self.id),
            source: self.source.to_owned(),
            received_at: instant(self.received_at)?,
            invalid: self.invalid.map(str::to_owned),
            replay_of: self.copy_of.map(EventId::from_column),
            routes,
            damaged: 0,
            body: Bytes::copy_from_slice(self.body),
            parsed_fields: Bytes::copy_from_slice(self.parsed_fields),
        })
    }
}
