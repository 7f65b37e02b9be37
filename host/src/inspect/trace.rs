//! The trace: a tenant's recent events, each with what every rule, filter and attempt did.
//!
//! What matched is on record. Why a rule did not is worked out again, from the revision that was in force.

use std::{
    borrow::Cow,
    collections::{HashMap, HashSet},
    sync::Arc,
};

use jiff::Timestamp;

use super::{Inspector, Seen};
use crate::{
    api::{Attempt, AttemptResult, DeliveryTrace, Name, ReasonCode, RuleTrace, Trace, TraceOutcome},
    catalog::{Tenant, to_json},
    event::Event,
    rule::{Revision, Rule, Subject},
    storage::{AttemptLog, Journalled, MatchedRule, StorageError},
};

pub struct Tracer<'a> {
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

impl<'a> Tracer<'a> {
    pub fn new(inspector: &'a Inspector, tenant: &'a Arc<Tenant>) -> Self {
        Self { inspector, tenant, earlier: HashMap::new() }
    }

    /// Returns the record's trace, and the trace's size as JSON. Records must come from new to old.
    pub async fn trace(&mut self, record: Journalled, seen: Seen) -> Result<(Trace, usize), StorageError> {
        let tenant = Arc::clone(self.tenant);
        let attempt_logs = self.inspector.history.attempt_logs(tenant.id, record.id, record.routes.len()).await?;
        let mut others = Vec::new();
        // A replay was never matched against the other rules.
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
        let (mut trace, bytes) = self.inspector.host_work().run(id, build).await;
        self.link_dead_letters(&mut trace).await?;
        Ok((trace, bytes))
    }

    async fn link_dead_letters(&self, trace: &mut Trace) -> Result<(), StorageError> {
        if trace.rules.iter().all(|rule| rule.outcome != TraceOutcome::DeadLetter) {
            return Ok(());
        }
        let letters =
            self.inspector.history.dead_letters_of(self.tenant.id, trace.replay_of.unwrap_or(trace.id)).await?;
        let its_own = letters.iter().filter(|letter| letter.accepted_at == trace.received_at.as_millisecond());
        let ids: HashMap<_, _> = its_own.map(|letter| (&letter.delivery_id[..], letter.id)).collect();
        for delivery in trace.rules.iter_mut().filter_map(|rule| rule.delivery.as_mut()) {
            delivery.dead_letter_id = ids.get(&delivery.delivery_id.0[..]).copied();
        }
        Ok(())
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
        replay_of: record.replay_of.filter(|of| *of != record.id),
        synced: record.replay_of == Some(record.id),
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
            Ok(None) => (
                ReasonCode::Changed,
                "it would match now; its target was probably disabled or not shared when the event came".to_owned(),
            ),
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

/// `last` is the last line of its attempt log.
pub fn outcome_of(route: &MatchedRule, last: Option<AttemptResult>) -> TraceOutcome {
    match last {
        _ if route.shed => TraceOutcome::Shed,
        Some(AttemptResult::Done) => TraceOutcome::Delivered,
        Some(AttemptResult::Dropped) => TraceOutcome::Dropped,
        Some(AttemptResult::DeadLetter) => TraceOutcome::DeadLetter,
        Some(AttemptResult::Purged) => TraceOutcome::Purged,
        _ => TraceOutcome::Pending,
    }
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
    let outcome = outcome_of(route, last.map(|attempt| attempt.result));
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
        dead_letter_id: None,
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
