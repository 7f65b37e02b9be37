//! Goes through a tenant's journal, from new to old, for what a replay must know of it.

use std::{collections::VecDeque, sync::Arc};

use jiff::Timestamp;
use parking_lot::Mutex;

use super::{Candidate, Newest};
use crate::{
    api::{Name, Replayed, Skip, Span},
    catalog::Tenant,
    delivery::Delivery,
    event::Event,
    id::EventId,
    rule::{Rule, Subject},
    storage::{Journalled, StorageError, Stored},
    targets::Target,
};

const PAGE_EVENTS: usize = 1000;
/// A page is routed in the tenant's share if its bytes, times the rules and their patterns, come to more than this.
const INLINE_WORK: usize = 2 << 20;
/// Many rules can send each event to one target. So a replay lists this many deliveries, or two for each event.
const MAX_CANDIDATES: usize = 250_000;

#[derive(Default)]
pub struct Gathered {
    /// From new to old. If there are too many, the oldest stay and the others count as `no_room`.
    pub candidates: VecDeque<Candidate>,
    pub newest: Newest,
    pub total: Replayed,
    events: usize,
}

/// What the operator's filters leave of an event.
enum Filtered {
    Untouched,
    Shown(Box<Event>),
    Withheld,
}

struct Gathering {
    tenant: Arc<Tenant>,
    target: Arc<Target>,
    /// `None` if only [`Gathered::newest`] is wanted.
    span: Option<Span>,
    gathered: Mutex<Gathered>,
}

impl Delivery {
    pub(super) async fn gather(
        &self,
        tenant: &Arc<Tenant>,
        target: &Arc<Target>,
        span: Option<&Span>,
    ) -> Result<Gathered, StorageError> {
        let gathering = Arc::new(Gathering {
            tenant: Arc::clone(tenant),
            target: Arc::clone(target),
            span: span.cloned(),
            gathered: Mutex::default(),
        });
        let work_per_byte = tenant.rules.len() + tenant.footprints.total().match_cost / 64;
        let mut before = EventId::MAX;
        loop {
            let page = self.history.journal(tenant.id, before, PAGE_EVENTS).await?;
            let next = page.items.last().filter(|_| page.more).map(|last| last.id);
            let work = work_per_byte * page.items.iter().map(|record| record.body.len()).sum::<usize>();
            let records = self.run_operator_filters(&gathering, page.items).await?;
            if work <= INLINE_WORK {
                records.iter().for_each(|(record, filtered)| gathering.visit(record, filtered));
            } else {
                let gathering = Arc::clone(&gathering);
                let visit =
                    move |_: &_, (record, filtered): (Journalled, Filtered)| gathering.visit(&record, &filtered);
                self.pipeline.budgets().host_work.map(tenant.id, records, visit).await.map_err(transient)?;
            }
            let Some(next) = next else { return Ok(std::mem::take(&mut *gathering.gathered.lock())) };
            before = next;
        }
    }

    async fn run_operator_filters(
        &self,
        gathering: &Gathering,
        records: Vec<Journalled>,
    ) -> Result<Vec<(Journalled, Filtered)>, StorageError> {
        let tenant = &gathering.tenant;
        let needs_filters = |record: &&Journalled| !tenant.operator_filters.is_empty() && gathering.is_in_span(record);
        let events: Vec<_> = records.iter().map(|record| Some(record).filter(needs_filters)?.event()).collect();
        let shown = self.pipeline.apply_operator_filters(tenant, events.iter().flatten().cloned().collect()).await;
        let mut shown = shown.map_err(transient)?.into_iter();
        let filtered = events.iter().map(|event| match event.as_ref().and_then(|_| shown.next()) {
            None => Filtered::Untouched,
            Some(Ok(shown)) => Filtered::Shown(Box::new(shown)),
            Some(Err(_)) => Filtered::Withheld,
        });
        Ok(records.into_iter().zip(filtered).collect())
    }
}

fn transient(cause: impl ToString) -> StorageError {
    StorageError::Transient(cause.to_string())
}

impl Gathering {
    /// The journal keeps milliseconds.
    fn milliseconds(&self) -> Option<[i64; 2]> {
        let Span { since, until, .. } = self.span.as_ref()?;
        Some([since.unwrap_or(Timestamp::MIN), until.unwrap_or(Timestamp::MAX)].map(Timestamp::as_millisecond))
    }

    fn is_in_span(&self, record: &Journalled) -> bool {
        let is_within = |[since, until]: [i64; 2]| (since..=until).contains(&record.received_at.as_millisecond());
        record.replay_of.is_none() && self.milliseconds().is_some_and(is_within)
    }

    fn visit(&self, record: &Journalled, filtered: &Filtered) {
        let gathered = &mut *self.gathered.lock();
        // Of damaged events only the time of the newest is known, so all that may lie in the span are counted.
        if self.milliseconds().is_some_and(|[since, _]| record.received_at.as_millisecond() >= since) {
            gathered.total.skip(Skip::Damaged, record.damaged);
        }
        let Some(event) = &record.event() else { return };
        gathered.newest.note_journalled(&self.target, record, event);
        if !self.is_in_span(record) {
            return;
        }
        gathered.events += 1;
        let object = event.object();
        for rule in self.rules(record, event, filtered).into_iter().rev() {
            let of = Stored::Journalled(record.id);
            let bytes = record.body.len() as u32;
            gathered.candidates.push_back(Candidate {
                origin: record.id,
                of,
                object,
                rule: Arc::clone(rule),
                id: None,
                bytes,
            });
        }
        let surplus = gathered.candidates.len().saturating_sub(MAX_CANDIDATES.max(2 * gathered.events));
        gathered.total.no_room += gathered.candidates.drain(..surplus).count() as u64;
    }

    /// The rules that send the event to the target today.
    fn rules(&self, record: &Journalled, event: &Event, filtered: &Filtered) -> Vec<&Arc<Rule>> {
        let tenant = &*self.tenant;
        let source = Name::reference(&record.source).ok();
        let shown = if let Filtered::Shown(shown) = filtered { shown } else { event };
        let subject = Subject::stored(event, shown, record.received_at, source.as_ref());
        let mut rules = match self.span.as_ref().and_then(|span| span.rule.as_ref()) {
            Some(name) => {
                tenant.rules.get(name).filter(|rule| tenant.check(rule, &subject).is_ok()).into_iter().collect()
            }
            None => tenant.route(&subject),
        };
        // A later rule must learn nothing of an event that is withheld.
        let is_later = |rule: &Rule| rule.revision.saved_at.as_millisecond() > record.received_at.as_millisecond();
        rules.retain(|rule| {
            rule.spec().target == self.target.name && !(matches!(filtered, Filtered::Withheld) && is_later(rule))
        });
        rules
    }
}
