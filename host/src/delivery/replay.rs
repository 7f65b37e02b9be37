//! Sending journalled events and dead letters again, under the current rules.
//!
//! A target that keeps one entry for each object must not get an event that a later one has overtaken: that would
//! revive a deleted object, or undo an update. A later event is in the journal, in the backlog, or has left its mark
//! on the dead letter. The lane is held, so none can slip from one of these places to another unseen.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use jiff::Timestamp;
use serde::Deserialize;

use super::{Delivery, backlog::Walk};
use crate::{
    catalog::{Tenant, random},
    event::{Event, names},
    model::{Digest, Name},
    rule::Subject,
    store::{Journalled, LaneKey, NewDelivery, Replay, Replayed, Selection, StoreError, Stored},
    target::Target,
};

const SLICE: usize = 250;

/// Which of the journal's events are meant, by the time at which they were accepted. Both ends are included.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Span {
    since: Option<Timestamp>,
    until: Option<Timestamp>,
    pub rule: Option<Name>,
}

/// A replay, with the id under which its event was first accepted.
type Candidate = (u64, Replay);

/// The first id of the newest event of each object.
#[derive(Default)]
struct Newest(HashMap<u64, u64>);

impl Newest {
    fn note(&mut self, event: &Event, origin: u64) {
        let newest = self.0.entry(event.object()).or_default();
        *newest = origin.max(*newest);
    }

    fn note_journalled(&mut self, target: &Target, record: &Journalled, event: &Event) {
        let went_there = record.routes.iter().any(|route| route.target == target.name);
        if target.keeps_rows() && (went_there || names::is_removal(event.name())) {
            self.note(event, record.replay_of.unwrap_or(record.id));
        }
    }

    fn has_overtaken(&self, (origin, replay): &Candidate) -> bool {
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
    ) -> Result<Replayed, StoreError> {
        let key = LaneKey { tenant: tenant.id, target: target.name.clone() };
        let _hold = if target.keeps_rows() { Some(self.hold(key.clone()).await?) } else { None };
        let (salt, mut newest, mut candidates) = (random::<16>(), Newest::default(), Vec::new());
        // The journal keeps milliseconds.
        let [since, until] =
            [span.since.unwrap_or(Timestamp::MIN), span.until.unwrap_or(Timestamp::MAX)].map(Timestamp::as_millisecond);
        let visit = |record: &Journalled, event: &Event| {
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
                let id = Digest::of_parts(&[&salt, &record.id.to_le_bytes(), &rule.chain.0]).short();
                let delivery = NewDelivery::under(rule, id);
                candidates
                    .push((record.id, Replay { of: Stored::Journalled(record.id), object: event.object(), delivery }));
            }
        };
        self.walk_journal(tenant, visit).await?;
        candidates.reverse();
        self.queue(&key, target, candidates, newest).await
    }

    /// Sends dead letters again, under their old ids, to where their rules now lead. Those that are skipped stay.
    pub async fn replay_dead_letters(
        self: &Arc<Self>,
        tenant: &Tenant,
        which: Selection,
    ) -> Result<Replayed, StoreError> {
        let (mut total, mut by_target, mut after) = (Replayed::default(), BTreeMap::<_, Vec<Candidate>>::new(), 0);
        let started = Timestamp::now();
        loop {
            let page = self.pipeline.store.dead_letters(tenant.id, which.clone(), after, 1000).await?.page;
            for letter in page.items.iter().filter(|letter| letter.failed_at <= started) {
                let rule = letter.cause.rule.as_ref().and_then(|name| tenant.rules.get(name));
                // A rule outlasts the grant of its shared target.
                let Some(rule) = rule.filter(|rule| tenant.target(&rule.spec().target).is_some()) else {
                    total.skipped += 1;
                    continue;
                };
                let delivery = NewDelivery::under(rule, letter.delivery_id);
                let replay = Replay { of: Stored::DeadLetter(letter.id), object: letter.object, delivery };
                by_target.entry(&rule.spec().target).or_default().push((letter.origin, replay));
            }
            match page.items.last() {
                Some(last) if page.more && last.failed_at <= started => after = last.id,
                _ => break,
            }
        }
        for (target, mut candidates) in
            by_target.into_iter().filter_map(|(name, all)| Some((tenant.target(name)?, all)))
        {
            let (key, mut newest) = (LaneKey { tenant: tenant.id, target: target.name.clone() }, Newest::default());
            let _hold = if target.keeps_rows() { Some(self.hold(key.clone()).await?) } else { None };
            if target.keeps_rows() {
                self.walk_journal(tenant, |record, event| newest.note_journalled(target, record, event)).await?;
            }
            candidates.sort_by_key(|(origin, _)| *origin);
            total += self.queue(&key, target, candidates, newest).await?;
        }
        Ok(total)
    }

    /// From new to old.
    async fn walk_journal(
        &self,
        tenant: &Tenant,
        mut visit: impl FnMut(&Journalled, &Event),
    ) -> Result<(), StoreError> {
        let mut before = u64::MAX;
        loop {
            let page = self.pipeline.store.journal(tenant.id, before, 1000).await?;
            page.items.iter().for_each(|record| record.event().into_iter().for_each(|event| visit(record, &event)));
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
    ) -> Result<Replayed, StoreError> {
        let store = &*self.pipeline.store;
        let (mut walk, mut total, mut rest) = (Walk::new(store, key), Replayed::default(), candidates.into_iter());
        while rest.len() > 0 && total.no_room == 0 {
            // The store checks what comes after this walk, in the commit that queues the slice.
            let now = Timestamp::now();
            while target.keeps_rows()
                && let Some(entries) = walk.next(now).await?
            {
                let events = entries
                    .iter()
                    .filter_map(|entry| Some((Event::from_stored(&entry.event, &entry.outline).ok()?, entry.origin)));
                events.for_each(|(event, origin)| newest.note(&event, origin));
            }
            let (overtaken, slice): (Vec<_>, Vec<_>) =
                rest.by_ref().take(SLICE).partition(|candidate| newest.has_overtaken(candidate));
            total.skipped += overtaken.len() as u64;
            let replays = slice.into_iter().map(|(_, replay)| replay).collect();
            total += store.replay(key.clone(), replays, target.keeps_rows().then_some(walk.seen)).await?;
        }
        total.no_room += rest.len() as u64;
        Ok(total)
    }
}
