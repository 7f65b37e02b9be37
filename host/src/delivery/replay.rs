//! Sending journalled events and dead letters again, under the current rules.
//!
//! A target that keeps one entry for each object must not get an event that a later one has overtaken: that would
//! revive a deleted object, or undo an update. A later event is in the journal, in the backlog, or has left its mark
//! on the dead letter. The lane is held, so none can slip from one of these places to another unseen.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
    time::Duration,
};

use jiff::Timestamp;

use super::Delivery;
use crate::{
    api::{Name, Replayed, Selection, Skip, Span},
    catalog::{Tenant, random},
    digest::Digest,
    event::{Event, names},
    id::{DeadLetterId, EventId, ObjectId, Position},
    rule::{Rule, Subject},
    storage::{DeadLetter, Journalled, LaneKey, LaneRead, NewDelivery, Replay, StorageError, Stored},
    targets::Target,
};

const BATCH: usize = 250;
/// Well within the minute for which the storage keeps a journal.
const KEEP_INTERVAL: Duration = Duration::from_secs(15);

struct Candidate {
    /// The id under which the event was first accepted.
    origin: EventId,
    replay: Replay,
}

/// The first id of the newest event of each object.
#[derive(Default)]
struct Newest(HashMap<ObjectId, EventId>);

impl Newest {
    fn note(&mut self, event: &Event, origin: EventId) {
        let newest = self.0.entry(event.object()).or_default();
        *newest = origin.max(*newest);
    }

    fn note_journalled(&mut self, target: &Target, record: &Journalled, event: &Event) {
        let went_there = record.routes.iter().any(|route| route.target == target.name);
        if target.keeps_rows() && (went_there || names::is_removal(event.name())) {
            self.note(event, record.replay_of.unwrap_or(record.id));
        }
    }

    fn has_overtaken(&self, Candidate { origin, replay }: &Candidate) -> bool {
        self.0.get(&replay.object).is_some_and(|newest| newest > origin)
    }
}

impl Delivery {
    /// Sends the journalled events that today's rules route to `target`, under new ids.
    pub async fn replay_journal(
        self: &Arc<Self>,
        tenant: &Tenant,
        target: &Target,
        span: &Span,
    ) -> Result<Replayed, StorageError> {
        // On a busy tenant, new events would otherwise push out the oldest before the replay has got to them.
        let keep = || self.history.keep_journal(tenant.id);
        keep().await?;
        let keeping = async {
            loop {
                tokio::time::sleep(KEEP_INTERVAL).await;
                // Whatever is lost for want of this is counted as `gone`.
                let _ = keep().await;
            }
        };
        tokio::select! {
            replayed = self.copy_journal(tenant, target, span) => replayed,
            never = keeping => never,
        }
    }

    async fn copy_journal(
        self: &Arc<Self>,
        tenant: &Tenant,
        target: &Target,
        span: &Span,
    ) -> Result<Replayed, StorageError> {
        let key = LaneKey { tenant: tenant.id, target: target.name.clone() };
        let _lock = if target.keeps_rows() { Some(self.lock_lane(key.clone()).await?) } else { None };
        let salt = random::<16>();
        let mut newest = Newest::default();
        let mut candidates = Vec::new();
        let mut total = Replayed::default();
        // The journal keeps milliseconds.
        let [since, until] =
            [span.since.unwrap_or(Timestamp::MIN), span.until.unwrap_or(Timestamp::MAX)].map(Timestamp::as_millisecond);
        let visit = |record: &Journalled| {
            // Of damaged events only the time of the newest is known, so those that may be meant are counted.
            if record.received_at.as_millisecond() >= since {
                total.skip(Skip::Damaged, record.damaged);
            }
            let Some(event) = &record.event() else { return };
            newest.note_journalled(target, record, event);
            if record.replay_of.is_some() || !(since..=until).contains(&record.received_at.as_millisecond()) {
                return;
            }
            let source = Name::reference(&record.source).ok();
            let subject = Subject::new(event, source.as_ref());
            let rules = match &span.rule {
                Some(name) => {
                    tenant.rules.get(name).filter(|rule| tenant.check(rule, &subject).is_ok()).into_iter().collect()
                }
                None => tenant.route(&subject),
            };
            for rule in rules.into_iter().rev().filter(|rule| rule.spec().target == target.name) {
                let id = Digest::of_parts(&[&salt, &record.id.0.to_le_bytes(), &rule.chain.0]).short();
                let delivery = NewDelivery::under(rule, id);
                let replay = Replay { of: Stored::Journalled(record.id), object: event.object(), delivery };
                candidates.push(Candidate { origin: record.id, replay });
            }
        };
        self.walk_journal(tenant, visit).await?;
        candidates.reverse();
        total += self.queue(&key, target, candidates, newest).await?;
        Ok(total)
    }

    /// Sends dead letters again, under their old ids, to where their rules now lead. Those that are skipped stay.
    pub async fn replay_dead_letters(
        self: &Arc<Self>,
        tenant: &Tenant,
        which: Selection,
    ) -> Result<Replayed, StorageError> {
        let mut total = Replayed::default();
        let mut by_target = BTreeMap::<_, Vec<Candidate>>::new();
        let mut after = DeadLetterId::default();
        // Those that fail from now on are not meant, or the replay might never end.
        let mut end = DeadLetterId::MAX;
        loop {
            let found = self.outbox.dead_letters(tenant.id, which.clone(), after, 1000).await?;
            end = end.min(found.last_id);
            for letter in found.page.items.iter().filter(|letter| letter.id <= end) {
                match rule_for(tenant, letter) {
                    Ok(rule) => {
                        let delivery = NewDelivery::under(rule, letter.delivery_id);
                        let replay = Replay { of: Stored::DeadLetter(letter.id), object: letter.object, delivery };
                        by_target
                            .entry(&rule.spec().target)
                            .or_default()
                            .push(Candidate { origin: letter.origin, replay });
                    }
                    Err(reason) => total.skip(reason, 1),
                }
            }
            match found.page.items.last() {
                Some(last) if found.page.more && last.id < end => after = last.id,
                _ => break,
            }
        }
        for (target, mut candidates) in
            by_target.into_iter().filter_map(|(name, all)| Some((tenant.target(name)?, all)))
        {
            let key = LaneKey { tenant: tenant.id, target: target.name.clone() };
            let mut newest = Newest::default();
            let _lock = if target.keeps_rows() { Some(self.lock_lane(key.clone()).await?) } else { None };
            if target.keeps_rows() {
                let note = |record: &Journalled| {
                    record.event().into_iter().for_each(|event| newest.note_journalled(target, record, &event));
                };
                self.walk_journal(tenant, note).await?;
            }
            candidates.sort_by_key(|candidate| candidate.origin);
            total += self.queue(&key, target, candidates, newest).await?;
        }
        Ok(total)
    }

    /// From new to old.
    async fn walk_journal(&self, tenant: &Tenant, mut visit: impl FnMut(&Journalled)) -> Result<(), StorageError> {
        let mut before = EventId::MAX;
        loop {
            let page = self.history.journal(tenant.id, before, 1000).await?;
            page.items.iter().for_each(&mut visit);
            match page.items.last() {
                Some(last) if page.more => before = last.id,
                _ => return Ok(()),
            }
        }
    }

    async fn queue(
        &self,
        key: &LaneKey,
        target: &Target,
        candidates: Vec<Candidate>,
        mut newest: Newest,
    ) -> Result<Replayed, StorageError> {
        let storage = &*self.outbox;
        let mut total = Replayed::default();
        let mut rest = candidates.into_iter();
        let mut seen = 0;
        while rest.len() > 0 && total.no_room == 0 {
            // The storage checks what comes after `seen`, in the commit that queues the slice.
            if target.keeps_rows() {
                seen = self.note_backlog(key, seen, &mut newest).await?;
            }
            let (overtaken, batch): (Vec<_>, Vec<_>) =
                rest.by_ref().take(BATCH).partition(|candidate| newest.has_overtaken(candidate));
            total.skip(Skip::Overtaken, overtaken.len() as u64);
            let replays = batch.into_iter().map(|candidate| candidate.replay).collect();
            total += storage.replay(key.clone(), replays, target.keeps_rows().then_some(seen)).await?;
        }
        total.no_room += rest.len() as u64;
        Ok(total)
    }

    /// Notes the entries that now wait beyond the position `seen`, and returns the position of the last.
    async fn note_backlog(
        &self,
        key: &LaneKey,
        mut seen: Position,
        newest: &mut Newest,
    ) -> Result<Position, StorageError> {
        let storage = &*self.outbox;
        let last = storage.backlog(key.clone()).await?.last;
        while seen < last {
            let read = LaneRead { positions: seen + 1..=last, object: None, limit: 1000 };
            let entries = storage.read_lane(key.clone(), read).await?.items;
            for entry in &entries {
                if let Ok(event) = Event::from_stored(&entry.event, &entry.parsed_fields) {
                    newest.note(&event, entry.origin);
                }
            }
            let Some(entry) = entries.last() else { break };
            seen = entry.position;
        }
        Ok(seen)
    }
}

/// The rule under which a dead letter goes again.
fn rule_for<'a>(tenant: &'a Tenant, letter: &DeadLetter) -> Result<&'a Rule, Skip> {
    if letter.event.is_empty() {
        return Err(Skip::Damaged);
    }
    let name = letter.cause.rule.clone().or_else(|| only_rule_for(tenant, letter));
    let rule = name.and_then(|name| tenant.rules.get(&name)).ok_or(Skip::NoRule)?;
    // A rule outlasts the grant of its shared target.
    tenant.target(&rule.spec().target).ok_or(Skip::NoTarget)?;
    Ok(rule)
}

/// For a dead letter that 0.1.0 stored without a rule: the rule that sends its event to its target today, unless
/// several do.
fn only_rule_for(tenant: &Tenant, letter: &DeadLetter) -> Option<Name> {
    let event = Event::from_envelope(&letter.event).ok()?;
    let source = Name::reference(&letter.source).ok();
    let rules = tenant.route(&Subject::new(&event, source.as_ref()));
    let mut its_rules = rules.into_iter().filter(|rule| *rule.spec().target == *letter.target);
    its_rules.next().filter(|_| its_rules.next().is_none()).map(|rule| rule.name().clone())
}
