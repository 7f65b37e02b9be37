//! The trace: a tenant's recent events, each with what every rule, filter and attempt did.
//!
//! What matched is on record. Why a rule did not is worked out again, from the revision that was in force.

use std::{borrow::Cow, collections::HashMap};

use jiff::Timestamp;
use serde_json::json;

use super::{InspectError, Inspector, Seen, see};
use crate::{
    api::{Attempt, AttemptResult, DeliveryTrace, Listing, Name, ReasonCode, RuleTrace, Trace, TraceOutcome},
    catalog::Tenant,
    event::Event,
    id::EventId,
    rule::{RevisionId, Rule, Subject},
    storage::{AttemptLog, Journalled, MatchedRule, StorageError},
};

/// The journal has no index on keys, so a search reads it in pages, and this many for one request.
const PAGES_PER_SEARCH: usize = 128;
const PAGE_EVENTS: usize = 1000;
/// A page of the answer ends after the event that takes it beyond this.
const MAX_ANSWER_BYTES: usize = 4 << 20;

/// A search of a tenant's journal, from new to old.
pub struct Search<'a> {
    pub bucket: Option<&'a str>,
    pub key: Option<&'a str>,
    pub before: EventId,
    pub limit: usize,
}

impl Search<'_> {
    /// The `next` of the page says where to go on if the journal has more.
    pub async fn run(&self, inspector: &Inspector, tenant: &Tenant) -> Result<Listing<Trace>, InspectError> {
        let mut tracer = Tracer { inspector, tenant, earlier: HashMap::new() };
        let mut found = Vec::new();
        let mut bytes = 0;
        let mut before = self.before;
        for _ in 0..PAGES_PER_SEARCH {
            let page = inspector.history.journal(tenant.id, before, PAGE_EVENTS).await?;
            let events = page.items.iter().map(Journalled::event).collect();
            for (record, seen) in page.items.iter().zip(see(inspector, tenant, events).await?) {
                if found.len() == self.limit || bytes > MAX_ANSWER_BYTES {
                    return Ok(Listing { items: found, next: Some(before.to_string()) });
                }
                let is = |wanted: Option<&str>, field: fn(&Event) -> &str| {
                    wanted.is_none_or(|wanted| seen.event().map(field) == Some(wanted))
                };
                if !matches!(seen, Seen::Hidden) && is(self.bucket, Event::bucket) && is(self.key, Event::key) {
                    let trace = tracer.trace(record, &seen).await?;
                    bytes += json!(trace).to_string().len();
                    found.push(trace);
                }
                before = record.id;
            }
            if !page.more {
                return Ok(Listing::whole(found));
            }
        }
        Ok(Listing { items: found, next: Some(before.to_string()) })
    }
}

struct Tracer<'a> {
    inspector: &'a Inspector,
    tenant: &'a Tenant,
    /// Earlier revisions that have been loaded.
    earlier: HashMap<RevisionId, Option<Rule>>,
}

impl Tracer<'_> {
    async fn trace(&mut self, record: &Journalled, seen: &Seen) -> Result<Trace, StorageError> {
        let attempt_logs = self.inspector.history.attempt_logs(self.tenant.id, record.id, record.routes.len()).await?;
        let mut rules: Vec<_> =
            record.routes.iter().zip(attempt_logs).map(|(route, attempt_log)| matched(route, &attempt_log)).collect();
        // A replay was never held against the other rules.
        if let (None, Some(accepted), Some(shown)) = (record.replay_of, record.event(), seen.event()) {
            for rule in
                self.tenant.rules.values().filter(|rule| record.routes.iter().all(|route| route.rule != *rule.name()))
            {
                rules.push(self.unmatched(rule, record, &accepted, shown).await);
            }
        }
        // The reason may quote the record.
        let invalid = record.invalid.as_deref().map(|reason| if seen.is_withheld() { "withheld" } else { reason });
        Ok(Trace {
            id: record.id,
            received_at: record.received_at,
            source: record.source.clone(),
            replay_of: record.replay_of,
            event: seen.event().map(Event::summary),
            invalid: invalid.map(str::to_owned),
            withheld: seen.is_withheld(),
            rules,
            body: seen.body(&record.body).map(Cow::into_owned),
        })
    }

    async fn unmatched(&mut self, current: &Rule, record: &Journalled, accepted: &Event, shown: &Event) -> RuleTrace {
        let tenant = self.tenant;
        let then = self.in_force(current, record.received_at).await;
        let source = Name::reference(&record.source).ok();
        let (code, reason) = match then {
            None => (
                ReasonCode::NotSaved,
                "the rule was saved after the event came, or its revision of that time is gone".to_owned(),
            ),
            Some(rule) => match (tenant.check(rule, &Subject::new(accepted, source.as_ref())), twin(rule, record)) {
                (Err(miss), _) => (miss.code(), miss.explain(rule.spec(), shown)),
                (Ok(_), Some(twin)) => {
                    (ReasonCode::Duplicate, format!("the rule `{}` sent it to the same target", twin.rule))
                }
                (Ok(_), None) => {
                    (ReasonCode::Changed, "it matches now, so the rule or its target was not as it is now".to_owned())
                }
            },
        };
        RuleTrace {
            rule: current.name().clone(),
            revision: then.map(|rule| rule.revision.number),
            outcome: if code == ReasonCode::Duplicate { TraceOutcome::Duplicate } else { TraceOutcome::NoMatch },
            reason: Some(reason),
            reason_code: Some(code),
            delivery: None,
        }
    }

    /// The newest revision of a rule that was saved by `at`.
    async fn in_force<'a>(&'a mut self, current: &'a Rule, at: Timestamp) -> Option<&'a Rule> {
        let was_saved = |rule: &Rule| rule.revision.saved_at.as_millisecond() <= at.as_millisecond();
        if was_saved(current) {
            return Some(current);
        }
        for id in &current.revision.earlier {
            if !self.earlier.contains_key(id) {
                let revision = self.inspector.pipeline.revision(self.tenant.id, *id).await.ok();
                self.earlier.insert(*id, revision.and_then(|revision| Rule::new(revision).ok()));
            }
            if self.earlier[id].as_ref().is_some_and(was_saved) {
                return self.earlier[id].as_ref();
            }
        }
        None
    }
}

fn twin<'a>(rule: &Rule, record: &'a Journalled) -> Option<&'a MatchedRule> {
    record.routes.iter().find(|route| route.target == rule.spec().target)
}

fn matched(route: &MatchedRule, attempt_log: &AttemptLog) -> RuleTrace {
    let mut filters = Vec::new();
    let mut attempts = Vec::new();
    for record in attempt_log.records() {
        if !record.filters.is_empty() {
            filters = record.filters.into_owned();
        }
        attempts.push(Attempt { at: record.at, result: record.result, reason: record.reason.map(Cow::into_owned) });
    }
    let last = attempts.last();
    let outcome = match last.map(|attempt| attempt.result) {
        _ if route.shed => TraceOutcome::Shed,
        Some(AttemptResult::Done) => TraceOutcome::Delivered,
        Some(AttemptResult::Dropped) => TraceOutcome::Dropped,
        Some(AttemptResult::DeadLetter) => TraceOutcome::DeadLetter,
        Some(AttemptResult::Purged) => TraceOutcome::Purged,
        _ => TraceOutcome::Pending,
    };
    let reason = match route.shed {
        true => Some("the target's backlog was full".to_owned()),
        false => last.and_then(|attempt| attempt.reason.clone()),
    };
    let delivery = DeliveryTrace {
        target: (&route.target).into(),
        delivery_id: route.id,
        filters,
        attempts_not_shown: attempt_log.count.saturating_sub(attempts.len() as u64),
        attempts,
    };
    RuleTrace {
        rule: route.rule.clone(),
        revision: Some(route.revision),
        outcome,
        reason,
        reason_code: None,
        delivery: Some(delivery),
    }
}
