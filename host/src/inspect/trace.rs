//! The trace: a tenant's recent events, each with what every rule, filter and attempt did.
//!
//! What matched is on record. Why a rule did not is worked out again, from the revision that was in force.

use std::collections::HashMap;

use jiff::Timestamp;
use serde_json::{Value, json};

use super::{InspectError, Seen, Summary, see};
use crate::{
    catalog::Tenant,
    event::Event,
    model::Name,
    pipeline::Pipeline,
    rule::{RevisionId, Rule, Subject},
    store::{Journalled, Route, StoreError, Trail},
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
    pub before: u64,
    pub limit: usize,
}

impl Search<'_> {
    /// What was found, and where to go on if the journal has more.
    pub async fn run(&self, pipeline: &Pipeline, tenant: &Tenant) -> Result<(Vec<Value>, Option<u64>), InspectError> {
        let mut tracer = Tracer { pipeline, tenant, earlier: HashMap::new() };
        let (mut found, mut bytes, mut before) = (Vec::new(), 0, self.before);
        for _ in 0..PAGES_PER_SEARCH {
            let page = pipeline.store.journal(tenant.id, before, PAGE_EVENTS).await?;
            let events = page.items.iter().map(Journalled::event).collect();
            for (record, seen) in page.items.iter().zip(see(pipeline, tenant, events).await?) {
                if found.len() == self.limit || bytes > MAX_ANSWER_BYTES {
                    return Ok((found, Some(before)));
                }
                let is = |wanted: Option<&str>, field: fn(&Event) -> &str| {
                    wanted.is_none_or(|wanted| seen.event().map(field) == Some(wanted))
                };
                if !matches!(seen, Seen::Hidden) && is(self.bucket, Event::bucket) && is(self.key, Event::key) {
                    let trace = tracer.trace(record, &seen).await?;
                    bytes += trace.to_string().len();
                    found.push(trace);
                }
                before = record.id;
            }
            if !page.more {
                return Ok((found, None));
            }
        }
        Ok((found, Some(before)))
    }
}

struct Tracer<'a> {
    pipeline: &'a Pipeline,
    tenant: &'a Tenant,
    /// Earlier revisions that have been loaded.
    earlier: HashMap<RevisionId, Option<Rule>>,
}

impl Tracer<'_> {
    async fn trace(&mut self, record: &Journalled, seen: &Seen) -> Result<Value, StoreError> {
        let trails = self.pipeline.store.trails(self.tenant.id, record.id, record.routes.len()).await?;
        let mut rules: Vec<_> = record.routes.iter().zip(trails).map(|(route, trail)| matched(route, &trail)).collect();
        // A replay was never held against the other rules.
        if let (None, Some(accepted), Some(shown)) = (record.replay_of, record.event(), seen.event()) {
            for rule in
                self.tenant.rules.values().filter(|rule| record.routes.iter().all(|route| route.rule != *rule.name()))
            {
                rules.push(self.unmatched(rule, record, &accepted, shown).await);
            }
        }
        Ok(json!({
            "id": record.id,
            "received_at": record.received_at,
            "source": record.source,
            "replay_of": record.replay_of,
            "event": seen.event().map(Summary::from),
            // The reason may quote the record.
            "invalid": record.invalid.as_deref().map(|reason| if seen.is_withheld() { "withheld" } else { reason }),
            "withheld": seen.is_withheld(),
            "rules": rules,
            "body": seen.body(&record.body),
        }))
    }

    async fn unmatched(&mut self, current: &Rule, record: &Journalled, accepted: &Event, shown: &Event) -> Value {
        let tenant = self.tenant;
        let then = self.in_force(current, record.received_at).await;
        let source = Name::reference(&record.source).ok();
        let (outcome, code, reason) = match then {
            None => (
                "no_match",
                "not_saved",
                "the rule was saved after the event came, or its revision of that time is gone".to_owned(),
            ),
            Some(rule) => match (tenant.check(rule, &Subject::new(accepted, source.as_ref())), twin(rule, record)) {
                (Err(miss), _) => ("no_match", miss.code(), miss.explain(rule.spec(), shown)),
                (Ok(_), Some(twin)) => {
                    ("duplicate", "duplicate", format!("the rule `{}` sent it to the same target", twin.rule))
                }
                (Ok(_), None) => {
                    ("no_match", "changed", "it matches now, so the rule or its target was not as it is now".to_owned())
                }
            },
        };
        let revision = then.map(|rule| rule.revision.number);
        json!({"rule": current.name(), "revision": revision, "outcome": outcome, "reason": reason, "reason_code": code})
    }

    /// The newest revision of a rule that was saved by `at`.
    async fn in_force<'a>(&'a mut self, current: &'a Rule, at: Timestamp) -> Option<&'a Rule> {
        let was_saved = |rule: &Rule| rule.revision.saved_at.as_millisecond() <= at.as_millisecond();
        if was_saved(current) {
            return Some(current);
        }
        for id in &current.revision.earlier {
            if !self.earlier.contains_key(id) {
                let revision = self.pipeline.revision(self.tenant.id, *id).await.ok();
                self.earlier.insert(*id, revision.and_then(|revision| Rule::new(revision).ok()));
            }
            if self.earlier[id].as_ref().is_some_and(was_saved) {
                return self.earlier[id].as_ref();
            }
        }
        None
    }
}

fn twin<'a>(rule: &Rule, record: &'a Journalled) -> Option<&'a Route> {
    record.routes.iter().find(|route| route.target == rule.spec().target)
}

fn matched(route: &Route, trail: &Trail) -> Value {
    let mut notes: Vec<Value> = trail.notes.lines().filter_map(|line| serde_json::from_str(line).ok()).collect();
    let filters = notes
        .iter_mut()
        .filter_map(|note| note.as_object_mut()?.shift_remove("filters"))
        .fold(json!([]), |_, later| later);
    let last = notes.last().unwrap_or(&Value::Null);
    let (outcome, reason) = match last["result"].as_str() {
        _ if route.shed => ("shed", &json!("the target's backlog was full")),
        Some("done") => ("delivered", &Value::Null),
        Some(end @ ("dropped" | "dead_letter" | "purged")) => (end, &last["reason"]),
        _ => ("pending", &last["reason"]),
    };
    json!({
        "rule": route.rule,
        "revision": route.revision,
        "outcome": outcome,
        "reason": reason,
        "target": route.target,
        "delivery_id": route.id,
        "filters": filters,
        "attempts": notes,
        "attempts_not_shown": trail.count.saturating_sub(notes.len() as u64),
    })
}
