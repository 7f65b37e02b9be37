//! The events of a dry run, decoded as ingest would decode them, or taken from the journal.

use std::sync::Arc;

use jiff::Timestamp;

use super::{InspectError, Inspector, see};
use crate::{
    api::{GivenEvents, Invalid, MAX_DRY_RUN_EVENTS, Name, SourceKind, SourceSpec},
    catalog::Tenant,
    event::Event,
    id::EventId,
    source::{Decoded, Defaults},
};

/// The time of an event that has none, so that a dry run gives the same bytes every time. It is 2026-01-01.
pub const FIXED_TIME: Timestamp = Timestamp::constant(1_767_225_600, 0);

/// Where the events of a dry run come from.
pub struct Input {
    pub given: GivenEvents,
    pub recent: Option<usize>,
    pub source_kind: Option<SourceKind>,
    /// The saved source that the events are said to come from.
    pub source: Option<Name>,
}

/// One event of a dry run.
#[derive(Clone)]
pub struct Case {
    pub event: Event,
    /// What the answer may say of it.
    pub shown: Event,
    pub received_at: Timestamp,
    pub source: Option<Name>,
}

/// The tenant's latest events that it may see, newest first.
async fn recent(inspector: &Inspector, tenant: &Tenant, count: usize) -> Result<Vec<Case>, InspectError> {
    const MAX_PAGES: usize = 32;
    if !(1..=MAX_DRY_RUN_EVENTS).contains(&count) {
        return Err(Invalid::new("recent", format!("must be from 1 to {MAX_DRY_RUN_EVENTS}")).into());
    }
    let mut cases = Vec::new();
    let mut before = EventId::MAX;
    for _ in 0..MAX_PAGES {
        let (page, mut events) = inspector.journal(tenant, before, count.max(100)).await?;
        page.items
            .iter()
            .zip(&mut events)
            .for_each(|(record, event)| drop(event.take_if(|_| record.replay_of.is_some())));
        let seen = see(inspector, tenant, events.clone()).await?;
        cases.extend(page.items.iter().zip(events).zip(seen).filter_map(|((record, event), seen)| {
            Some(Case {
                event: event?,
                shown: seen.event()?.clone(),
                received_at: record.received_at,
                source: Name::reference(&record.source).ok(),
            })
        }));
        match page.items.last() {
            Some(last) if page.more && cases.len() < count => before = last.id,
            _ => break,
        }
    }
    cases.truncate(count);
    Ok(cases)
}

impl Input {
    /// An invalid record takes its place among them with its reason.
    pub async fn cases(
        self,
        inspector: &Inspector,
        tenant: &Arc<Tenant>,
        region: &str,
    ) -> Result<Vec<Result<Case, Invalid>>, InspectError> {
        if let (Some(count), None, None, None) = (self.recent, &self.given.event, &self.given.events, &self.given.body)
        {
            return Ok(recent(inspector, tenant, count).await?.into_iter().map(Ok).collect());
        }
        let saved = Arc::clone(tenant);
        let region = region.to_owned();
        let decode = move || {
            let case = |decoded| match decoded {
                Decoded::Event { event, .. } => {
                    Ok(Case { shown: event.clone(), event, received_at: FIXED_TIME, source: self.source.clone() })
                }
                Decoded::Invalid { reason, .. } => Err(reason),
            };
            Ok(self.decode(&saved, &region)?.into_iter().map(case).collect())
        };
        inspector.host_work().run(tenant.id, decode).await
    }

    fn decode(&self, tenant: &Tenant, region: &str) -> Result<Vec<Decoded>, Invalid> {
        let source = self.source.as_ref().map(|name| {
            let found = tenant.sources.get(name).or_else(|| tenant.shared.sources.get(name));
            found.ok_or_else(|| Invalid::unknown("source", name, tenant.source_names()).under("source"))
        });
        let source = source.transpose()?.map(|source| source.spec.clone());
        let native = SourceSpec::of_kind(SourceKind::Native);
        let (field, json, spec) = match (&self.given.event, &self.given.events, &self.given.body, self.recent) {
            (Some(event), None, None, None) => ("event", event, native),
            (None, Some(events), None, None) => ("events", events, native),
            (None, None, Some(body), None) => {
                let spec = self.source_kind.map(SourceSpec::of_kind).or(source);
                (
                    "body",
                    body,
                    spec.ok_or_else(|| {
                        Invalid::new("source_kind", "is required with `body`, unless `source` is given")
                    })?,
                )
            }
            _ => return Err(Invalid::whole("give exactly one of `event`, `events`, `body` and `recent`")),
        };
        let text = serde_json::from_str::<String>(json.get()).unwrap_or_else(|_| json.get().to_owned());
        let defaults = Defaults { region, stamp: &|| FIXED_TIME };
        let records = spec.read(&text.into(), &defaults).map_err(|error| error.under(field))?.records;
        if records.remaining() > MAX_DRY_RUN_EVENTS {
            return Err(Invalid::new(field, format!("a dry run takes at most {MAX_DRY_RUN_EVENTS} events")));
        }
        let decoded = records.into_vec(&defaults);
        match &decoded[..] {
            [Decoded::Invalid { reason, .. }] if field == "event" => Err(reason.clone().under(field)),
            _ => Ok(decoded),
        }
    }
}
