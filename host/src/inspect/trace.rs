//! The trace: a tenant's recent events, each with what every rule, filter and attempt did.
//!
//! What matched is on record. Why a rule did not is worked out again, from the revision that was in force.

use std::{
    borrow::Cow,
    collections::{HashMap, HashSet},
    sync::Arc,
};

use jiff::Timestamp;

use super::{InspectError, Inspector, Seen, see};
use crate::{
    api::{Attempt, AttemptResult, DeliveryTrace, Listing, Name, ReasonCode, RuleTrace, Trace, TraceOutcome},
    catalog::{Tenant, to_json},
    event::Event,
    id::EventId,
    rule::{Revision, Rule, Subject},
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
    pub async fn run(&self, inspector: &Inspector, tenant: &Arc<Tenant>) -> Result<Listing<Trace>, InspectError> {
        let mut tracer = Tracer { inspector, tenant, earlier: HashMap::new() };
        let mut found = Vec::new();
        let mut bytes = 0;
        let mut before = self.before;
        for _ in 0..PAGES_PER_SEARCH {
            let (page, events) = inspector.journal(tenant, before, PAGE_EVENTS).await?;
            let seen = see(inspector, tenant, events).await?;
            for (record, seen) in page.items.into_iter().zip(seen) {
                let id = record.id;
                if found.len() == self.limit || bytes > MAX_ANSWER_BYTES {
                    return Ok(Listing { items: found, next: Some(before.to_string()) });
                }
                let is = |wanted: Option<&str>, field: fn(&Event) -> &str| {
                    wanted.is_none_or(|wanted| seen.event().map(field) == Some(wanted))
                };
                if !matches!(seen, Seen::Hidden) && is(self.bucket, Event::bucket) && is(self.key, Event::key) {
                    let (trace, size) = tracer.trace(record, seen).await?;
                    bytes += size;
                    found.push(trace);
                }
                before = id;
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
    tenant: &'a Arc<Tenant>,
    /// For each rule, the one earlier revision that was needed last.
    earlier: HashMap<Name, Earlier>,
}

struct Earlier {
    /// How many of the rule's earlier revisions have been looked at.
    passed: usize,
    /// The time of the event that it was found for.
    needed_at: Timestamp,
    /// Without its filters, which matching does not need.
    rule: Option<Arc<Rule>>,
}

/// A rule that did not match, with its revision of that time.
type Unmatched = (Name, Option<Arc<Rule>>);

impl Tracer<'_> {
    /// With its size as JSON.
    async fn trace(&mut self, record: Journalled, seen: Seen) -> Result<(Trace, usize), StorageError> {
        let tenant = Arc::clone(self.tenant);
        let attempt_logs = self.inspector.history.attempt_logs(tenant.id, record.id, record.routes.len()).await?;
        let mut others = Vec::new();
        // A replay was never held against the other rules.
        if record.replay_of.is_none() && seen.event().is_some() {
            let routed: HashSet<_> = record.routes.iter().map(|route| &route.rule).collect();
            for rule in tenant.rules.values().filter(|rule| !routed.contains(rule.name())) {
                others.push((rule.name().clone(), self.in_force(rule, record.received_at).await));
            }
        }
        let id = tenant.id;
        let build = move || {
            let trace = build(&tenant, &record, &seen, &attempt_logs, others);
            let bytes = to_json(&trace).len();
            (trace, bytes)
        };
        Ok(self.inspector.host_work().run(id, build).await)
    }

    /// The newest revision of a rule that was saved by `at`. Events come from new to old, so it seldom looks twice.
    async fn in_force(&mut self, current: &Arc<Rule>, at: Timestamp) -> Option<Arc<Rule>> {
        let was_saved = |revision: &Revision| revision.saved_at.as_millisecond() <= at.as_millisecond();
        if was_saved(&current.revision) {
            return Some(Arc::clone(current));
        }
        let known = self.earlier.remove(current.name()).filter(|known| at <= known.needed_at);
        let (mut passed, mut rule) = known.map_or((0, None), |known| (known.passed, known.rule));
        rule.take_if(|rule| !was_saved(&rule.revision));
        while rule.is_none()
            && let Some(id) = current.revision.earlier.get(passed)
        {
            passed += 1;
            let found = self.inspector.pipeline.revision(self.tenant.id, *id).await;
            if let Some(mut revision) = found.ok().filter(was_saved) {
                revision.spec.filters.clear();
                rule = self.inspector.host_work().run(self.tenant.id, || Rule::new(revision).ok().map(Arc::new)).await;
            }
        }
        self.earlier.insert(current.name().clone(), Earlier { passed, needed_at: at, rule: rule.clone() });
        rule
    }
}

fn build(
    tenant: &Tenant,
    record: &Journalled,
    seen: &Seen,
    attempt_logs: &[AttemptLog],
    others: Vec<Unmatched>,
) -> Trace {
    let mut rules: Vec<_> =
        record.routes.iter().zip(attempt_logs).map(|(route, attempt_log)| matched(route, attempt_log)).collect();
    if let (Some(accepted), Some(shown)) = (record.event(), seen.event()) {
        let source = Name::reference(&record.source).ok();
        let subject = Subject::new(&accepted, source.as_ref());
        rules.extend(others.into_iter().map(|other| unmatched(tenant, other, record, &subject, shown)));
    }
    // The reason may quote the record.
    let invalid = record.invalid.as_deref().map(|reason| if seen.is_withheld() { "withheld" } else { reason });
    Trace {
        id: record.id,
        received_at: record.received_at,
        source: record.source.clone(),
        replay_of: record.replay_of,
        event: seen.event().map(Event::summary),
        invalid: invalid.map(str::to_owned),
        withheld: seen.is_withheld(),
        rules,
        body: seen.body(&record.body).map(Cow::into_owned),
    }
}

fn unmatched(
    tenant: &Tenant,
    (name, then): Unmatched,
    record: &Journalled,
    subject: &Subject<'_>,
    shown: &Event,
) -> RuleTrace {
    let (code, reason) = match &then {
        None => (
            ReasonCode::NotSaved,
            "the rule was saved after the event came, or its revision of that time is gone".to_owned(),
        ),
        Some(rule) => match tenant.check(rule, subject).map(|_| twin(rule, record)) {
            Err(miss) => (miss.code(), miss.explain(rule.spec(), shown)),
            Ok(Some(twin)) => (ReasonCode::Duplicate, format!("the rule `{}` sent it to the same target", twin.rule)),
            Ok(None) => {
                (ReasonCode::Changed, "it matches now, so the rule or its target was not as it is now".to_owned())
            }
        },
    };
    RuleTrace {
        rule: name,
        revision: then.map(|rule| rule.revision.number),
        outcome: if code == ReasonCode::Duplicate { TraceOutcome::Duplicate } else { TraceOutcome::NoMatch },
        reason: Some(reason),
        reason_code: Some(code),
        delivery: None,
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
