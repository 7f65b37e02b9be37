//! Journalled events and dead letters, as the API shows them.

use serde_json::{Value, json};

use super::Summary;
use crate::{
    event::Event,
    model::TenantId,
    store::{DeadLetter, Journalled, Store, StoreError},
};

/// The journal has no index on keys, so a search reads it in pages, and this many for one request.
const PAGES_PER_SEARCH: usize = 16;
const PAGE_EVENTS: usize = 1000;

pub fn dead_letter(letter: &DeadLetter) -> Value {
    let cause = &letter.cause;
    json!({
        "id": letter.id,
        "delivery_id": letter.delivery_id,
        "rule": cause.rule,
        "target": letter.target,
        "source": letter.source,
        "event": Event::from_envelope(&letter.event).ok().as_ref().map(Summary::from),
        "reason_code": cause.reason_code,
        "reason": cause.reason,
        "attempts": cause.attempts,
        "logs": cause.logs,
        "accepted_at": letter.accepted_at,
        "failed_at": letter.failed_at,
        "body": String::from_utf8_lossy(&letter.event),
    })
}

/// A search of a tenant's journal, from new to old.
pub struct Search<'a> {
    pub bucket: Option<&'a str>,
    pub key: Option<&'a str>,
    pub before: u64,
    pub limit: usize,
}

impl Search<'_> {
    /// What was found, and where to go on if the journal has more.
    pub async fn run(&self, store: &dyn Store, tenant: TenantId) -> Result<(Vec<Value>, Option<u64>), StoreError> {
        let (mut found, mut before) = (Vec::new(), self.before);
        for _ in 0..PAGES_PER_SEARCH {
            let page = store.journal(tenant, before, PAGE_EVENTS).await?;
            for record in &page.items {
                if found.len() == self.limit {
                    return Ok((found, Some(before)));
                }
                found.extend(self.show(record));
                before = record.id;
            }
            if !page.more {
                return Ok((found, None));
            }
        }
        Ok((found, Some(before)))
    }

    fn show(&self, record: &Journalled) -> Option<Value> {
        let event = record.invalid.is_none().then(|| Event::from_envelope(&record.body).ok()).flatten();
        let is = |wanted: Option<&str>, field: fn(&Event) -> &str| {
            wanted.is_none_or(|wanted| event.as_ref().map(field) == Some(wanted))
        };
        (is(self.bucket, Event::bucket) && is(self.key, Event::key)).then(|| {
            json!({
                "received_at": record.received_at,
                "source": record.source,
                "event": event.as_ref().map(Summary::from),
                "invalid": record.invalid,
                "body": String::from_utf8_lossy(&record.body),
            })
        })
    }
}
