//! A dead letter as it is stored.

use super::{
    Millis, Result,
    chunk::Waiting,
    damaged, instant,
    packed::checksum,
    record::{Record, event_at},
    replay::Original,
    salvage,
    segment::Segment,
};
use crate::{
    api::{Name, Skip},
    digest::ShortId,
    id::{DeadLetterId, EventId, ObjectId, TenantId},
    storage::{Cause, DeadLetter},
};

/// The columns that never change, which are those that the checksum covers.
#[derive(Clone)]
pub struct Letter {
    pub target: String,
    pub source: String,
    pub delivery_id: Vec<u8>,
    pub accepted_at: Millis,
    pub failed_at: Millis,
    pub object: i64,
    pub origin: i64,
    /// A [`Cause`] as JSON.
    pub cause: String,
    /// Empty if damage has destroyed it.
    pub event: Vec<u8>,
}

impl Letter {
    /// For an entry that is given up. `record` is its event, unless that is damaged.
    pub fn of(target: &str, entry: &Waiting, record: Option<&Record<'_>>, cause: &Cause, now: Millis) -> Self {
        let lost = Self {
            accepted_at: entry.received_at,
            object: entry.object.to_column(),
            origin: event_at(entry.position),
            ..Self::without_event(target, now)
        };
        let Some((record, delivery)) = record.and_then(|it| Some((it, it.delivery(entry.position).ok()?))) else {
            return lost;
        };
        let rule = cause.rule.clone().or_else(|| Name::reference(delivery.rule).ok());
        Self {
            source: record.source.to_owned(),
            delivery_id: delivery.id.to_vec(),
            origin: record.origin(),
            cause: serde_json::json!(Cause { rule, ..cause.clone() }).to_string(),
            event: record.body.to_vec(),
            ..lost
        }
    }

    /// What is left when nothing else can be trusted.
    pub fn without_event(target: &str, failed_at: Millis) -> Self {
        let failed_at = instant(failed_at).map_or(0, |_| failed_at);
        Self {
            target: target.to_owned(),
            source: String::new(),
            delivery_id: vec![0; 16],
            accepted_at: failed_at,
            failed_at,
            object: 0,
            origin: 0,
            cause: serde_json::json!(salvage::cause(salvage::EVENT_LOST)).to_string(),
            event: Vec::new(),
        }
    }

    pub fn crc(&self, tenant: TenantId) -> i64 {
        let numbers = [tenant.0, self.accepted_at, self.failed_at, self.object, self.origin].map(i64::to_le_bytes);
        let [target, source, cause] = [&self.target, &self.source, &self.cause].map(String::as_bytes);
        checksum(&[numbers.as_flattened(), target, source, &self.delivery_id, cause, &self.event]).into()
    }

    pub fn is_sound(&self, tenant: TenantId, crc: i64) -> bool {
        self.crc(tenant) == crc && self.delivery_id.len() == 16 && self.cause().is_ok()
    }

    /// What the tenant is charged.
    pub fn bytes(&self) -> i64 {
        (self.cause.len() + self.event.len()) as i64
    }

    fn cause(&self) -> Result<Cause> {
        serde_json::from_str(&self.cause).map_err(damaged)
    }

    pub fn rule(&self) -> Option<String> {
        Some(self.cause().ok()?.rule?.to_string())
    }

    /// Takes the rule from the event that `segment` has, for a letter that 0.1.0 stored without one.
    pub fn fill_in_rule(&mut self, segment: &Segment) -> Option<()> {
        let record = segment.find(self.origin).ok()??;
        let delivery = record.deliveries.iter().find(|delivery| delivery.id[..] == self.delivery_id)?;
        let cause = Cause { rule: Name::reference(delivery.rule).ok(), ..self.cause().ok()? };
        self.cause = serde_json::json!(cause).to_string();
        Some(())
    }

    pub fn shown(self, id: i64, superseded: bool) -> Result<DeadLetter> {
        Ok(DeadLetter {
            id: DeadLetterId::from_column(id),
            delivery_id: ShortId(self.delivery_id[..].try_into().map_err(damaged)?),
            accepted_at: instant(self.accepted_at)?,
            failed_at: instant(self.failed_at)?,
            object: ObjectId::from_column(self.object),
            origin: EventId::from_column(self.origin),
            superseded,
            cause: self.cause()?,
            target: self.target,
            source: self.source,
            event: self.event.into(),
        })
    }

    pub fn original(self, superseded: bool) -> Result<Original, Skip> {
        if self.event.is_empty() {
            return Err(Skip::Damaged);
        }
        Ok(Original { source: self.source, origin: self.origin, superseded, body: self.event.into() })
    }
}
