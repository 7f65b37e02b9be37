//! Searching a tenant's journal, from new to old. The journal has no index, so a search reads it in pages.

use std::{sync::Arc, time::Duration};

use foldhash::HashMap;
use tokio::time::Instant;

use super::{
    Criteria, InspectError, Inspector, Seen, see,
    trace::{Tracer, outcome_of},
};
use crate::{
    api::{Listing, Trace},
    catalog::Tenant,
    id::EventId,
    storage::{Journalled, PackedOutcomes},
};

const PAGES_PER_SEARCH: usize = 128;
const PAGE_EVENTS: usize = 1000;
/// A page of the answer ends after the event that takes it beyond this.
const MAX_ANSWER_BYTES: usize = 4 << 20;

pub struct Search {
    pub criteria: Arc<Criteria>,
    pub before: EventId,
    pub limit: usize,
    /// After this long it answers with what it has found.
    pub time_limit: Duration,
}

impl Search {
    /// The `next` of the page says where to go on if the journal has more.
    pub async fn run(&self, inspector: &Inspector, tenant: &Arc<Tenant>) -> Result<Listing<Trace>, InspectError> {
        let started = Instant::now();
        let mut tracer = Tracer::new(inspector, tenant);
        let mut found = Vec::new();
        let mut bytes = 0;
        let mut before = self.before;
        for _ in 0..PAGES_PER_SEARCH {
            let page = inspector.journal_page(tenant, before, PAGE_EVENTS).await?;
            let Some(oldest) = page.items.last().map(|record| record.id) else { return Ok(Listing::whole(found)) };
            for (record, seen) in self.admitted(inspector, tenant, page.items).await? {
                if found.len() == self.limit || bytes > MAX_ANSWER_BYTES {
                    return Ok(Listing { items: found, next: Some(before.to_string()) });
                }
                before = record.id;
                let (trace, size) = tracer.trace(record, seen).await?;
                bytes += size;
                found.extend(Some(trace).filter(|trace| self.criteria.admits_trace(trace)));
            }
            if !page.more {
                return Ok(Listing::whole(found));
            }
            before = oldest;
            if found.len() == self.limit || started.elapsed() >= self.time_limit {
                break;
            }
        }
        Ok(Listing { items: found, next: Some(before.to_string()) })
    }

    /// Those of `records` that meet the criteria, each with what the tenant may see of it.
    async fn admitted(
        &self,
        inspector: &Inspector,
        tenant: &Tenant,
        mut records: Vec<Journalled>,
    ) -> Result<Vec<(Journalled, Seen)>, InspectError> {
        let packed = match (records.last(), records.first()) {
            (Some(oldest), Some(newest)) if self.criteria.needs_outcomes() => {
                inspector.history.outcomes(tenant.id, oldest.id, newest.id).await?
            }
            _ => Vec::new(),
        };
        let criteria = Arc::clone(&self.criteria);
        let narrow = move || {
            let results = HashMap::from_iter(packed.iter().flat_map(PackedOutcomes::results));
            records.retain(|record| {
                let outcome = |index| outcome_of(&record.routes[index], results.get(&record.position(index)).copied());
                criteria.admits_record(record, outcome)
            });
            let events = records.iter().map(Journalled::event).collect();
            (records, events)
        };
        let (records, events) = inspector.host_work().run(tenant.id, narrow).await;
        let seen = see(inspector, tenant, events).await?;
        let criteria = Arc::clone(&self.criteria);
        let is_admitted =
            move |(_, seen): &(Journalled, Seen)| !matches!(seen, Seen::Hidden) && criteria.admits_event(seen.event());
        Ok(inspector
            .host_work()
            .run(tenant.id, move || records.into_iter().zip(seen).filter(is_admitted).collect())
            .await)
    }
}
