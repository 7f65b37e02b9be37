//! Appends that wait in a row: a staged step of a POST, or what the intake holds of one commit.

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::{
    Millis, Result, damaged, instant,
    packed::{self, as_bytes},
};
use crate::{
    api::{Name, OnFull},
    digest::ShortId,
    id::{ObjectId, RevisionId, TenantId},
    storage::{Append, MatchedRule, NewDelivery, NewEvent, Portion},
};

#[derive(Serialize, Deserialize)]
struct StoredAppend<'a> {
    source: &'a str,
    may_shed: bool,
    received_at: Millis,
    unclaimed: u64,
    events: Vec<StoredEvent<'a>>,
}

#[derive(Serialize, Deserialize)]
struct StoredEvent<'a> {
    tenant: i64,
    #[serde(serialize_with = "as_bytes")]
    body: &'a [u8],
    #[serde(serialize_with = "as_bytes")]
    parsed_fields: &'a [u8],
    invalid: Option<&'a str>,
    object: u64,
    deliveries: Vec<StoredDelivery<'a>>,
}

#[derive(Serialize, Deserialize)]
struct StoredDelivery<'a> {
    revision: i64,
    rule: &'a str,
    revision_number: u32,
    target: &'a str,
    id: [u8; 16],
}

pub fn pack(owner: TenantId, appends: &[Append]) -> Vec<u8> {
    let mut bytes = Vec::new();
    for append in appends {
        let stored = StoredAppend {
            source: &append.source,
            may_shed: append.on_full == OnFull::Shed,
            received_at: append.received_at.as_millisecond(),
            unclaimed: append.unclaimed,
            events: append.events.iter().map(StoredEvent::of).collect(),
        };
        packed::push(&mut bytes, &stored);
    }
    packed::compress(owner, &bytes)
}

pub fn unpack(owner: TenantId, column: &[u8]) -> Result<Vec<Append>> {
    let bytes = packed::expand(owner, column)?;
    let read = |stored: StoredAppend<'_>| {
        Ok(Append {
            source: name(stored.source)?,
            on_full: if stored.may_shed { OnFull::Shed } else { OnFull::Refuse },
            received_at: instant(stored.received_at)?,
            events: stored.events.iter().map(StoredEvent::read).collect::<Result<_>>()?,
            unclaimed: stored.unclaimed,
            portion: Portion::Whole,
        })
    };
    packed::values(&bytes).map(|value| read(value?.0)).collect()
}

/// An append that no source has sent, such as one in place of a row that cannot be read.
pub fn stand_in(events: Vec<NewEvent>) -> Append {
    Append {
        source: "damaged".parse().expect("it is a valid name"),
        on_full: OnFull::Shed,
        received_at: jiff::Timestamp::now(),
        events,
        unclaimed: 0,
        portion: Portion::Whole,
    }
}

fn name(text: &str) -> Result<Name> {
    Name::reference(text).map_err(damaged)
}

impl<'a> StoredEvent<'a> {
    fn of(event: &'a NewEvent) -> Self {
        let delivery = |NewDelivery { revision, route }: &'a NewDelivery| StoredDelivery {
            revision: revision.0,
            rule: &route.rule,
            revision_number: route.revision,
            target: &route.target,
            id: route.id.0,
        };
        Self {
            tenant: event.tenant.0,
            body: &event.body,
            parsed_fields: &event.parsed_fields,
            invalid: event.invalid.as_deref(),
            object: event.object.0,
            deliveries: event.deliveries.iter().map(delivery).collect(),
        }
    }

    fn read(&self) -> Result<NewEvent> {
        let delivery = |stored: &StoredDelivery<'_>| {
            let route = MatchedRule {
                rule: name(stored.rule)?,
                revision: stored.revision_number,
                target: name(stored.target)?,
                id: ShortId(stored.id),
                shed: false,
            };
            Ok(NewDelivery { revision: RevisionId(stored.revision), route })
        };
        Ok(NewEvent {
            tenant: TenantId(self.tenant),
            body: Bytes::copy_from_slice(self.body),
            parsed_fields: self.parsed_fields.to_vec(),
            invalid: self.invalid.map(str::to_owned),
            object: ObjectId(self.object),
            deliveries: self.deliveries.iter().map(delivery).collect::<Result<_>>()?,
        })
    }
}
