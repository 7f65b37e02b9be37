//! A staged step of a POST, as its row has it.

use bytes::Bytes;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{
    Millis, Result, damaged, instant,
    packed::{self, ANYONE, at_once},
};
use crate::{
    api::{Name, OnFull},
    digest::ShortId,
    id::{ObjectId, TenantId},
    rule::RevisionId,
    storage::{Append, MatchedRule, NewDelivery, NewEvent, Portion, StepId},
};

#[derive(Serialize, Deserialize)]
struct Step<'a> {
    source: &'a str,
    may_shed: bool,
    received_at: Millis,
    unclaimed: u64,
    events: Vec<StepEvent<'a>>,
}

#[derive(Serialize, Deserialize)]
struct StepEvent<'a> {
    tenant: i64,
    #[serde(serialize_with = "at_once")]
    body: &'a [u8],
    #[serde(serialize_with = "at_once")]
    parsed_fields: &'a [u8],
    invalid: Option<&'a str>,
    object: u64,
    deliveries: Vec<StepDelivery<'a>>,
}

#[derive(Serialize, Deserialize)]
struct StepDelivery<'a> {
    revision: i64,
    rule: &'a str,
    revision_number: u32,
    target: &'a str,
    id: [u8; 16],
}

pub fn pack(append: &Append) -> Vec<u8> {
    let step = Step {
        source: &append.source,
        may_shed: append.on_full == OnFull::Shed,
        received_at: append.received_at.as_millisecond(),
        unclaimed: append.unclaimed,
        events: append.events.iter().map(StepEvent::of).collect(),
    };
    let mut bytes = Vec::new();
    packed::push(&mut bytes, &step);
    packed::compress(ANYONE, &bytes)
}

pub fn unpack(id: StepId, column: &[u8]) -> Result<Append> {
    let bytes = packed::expand(ANYONE, column)?;
    let step: Step<'_> = packed::read(&bytes)?;
    Ok(Append {
        source: name(step.source)?,
        on_full: if step.may_shed { OnFull::Shed } else { OnFull::Refuse },
        received_at: instant(step.received_at)?,
        events: step.events.iter().map(StepEvent::read).collect::<Result<_>>()?,
        unclaimed: step.unclaimed,
        portion: Portion::Step(id),
    })
}

/// Stands for a damaged step. Applying it only removes its row.
pub fn nothing(id: StepId) -> Append {
    Append {
        source: "damaged".parse().expect("it is a valid name"),
        on_full: OnFull::Shed,
        received_at: Timestamp::now(),
        events: Vec::new(),
        unclaimed: 0,
        portion: Portion::Step(id),
    }
}

fn name(text: &str) -> Result<Name> {
    Name::reference(text).map_err(damaged)
}

impl<'a> StepEvent<'a> {
    fn of(event: &'a NewEvent) -> Self {
        let delivery = |NewDelivery { revision, route }: &'a NewDelivery| StepDelivery {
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
        let delivery = |stored: &StepDelivery<'_>| {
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
