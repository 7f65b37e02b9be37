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

use self::gathering::Gathered;
use super::Delivery;
use crate::{
    api::{Replayed, Selection, Skip, Span},
    catalog::{Tenant, random},
    digest::{Digest, ShortId},
    event::{Event, names},
    id::{DeadLetterId, EventId, ObjectId, Position},
    rule::Rule,
    storage::{DeadLetter, Journalled, LaneKey, LaneRead, NewDelivery, Replay, StorageError, Stored},
    targets::Target,
};

mod gathering;
mod letters;

/// What one commit queues.
const BATCH: usize = 250;
const BATCH_BYTES: usize = 512 << 10;
/// Well within the minute for which the storage keeps a journal.
const KEEP_INTERVAL: Duration = Duration::from_secs(15);

/// A delivery that a replay may queue. It is small, since a replay lists all candidates before it queues the first.
struct Candidate {
    /// The id under which the event was first accepted.
    origin: EventId,
    of: Stored,
    object: ObjectId,
    rule: Arc<Rule>,
    /// A dead letter keeps its delivery id.
    id: Option<ShortId>,
    bytes: u32,
}

impl Candidate {
    /// `salt` is the same for all of one replay.
    fn into_replay(self, salt: &[u8]) -> Replay {
        let Self { origin, of, object, rule, id, .. } = self;
        let id = id.unwrap_or_else(|| Digest::of_parts(&[salt, &origin.0.to_le_bytes(), &rule.chain.0]).short());
        Replay { of, object, delivery: NewDelivery::under(&rule, id) }
    }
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

    fn has_overtaken(&self, Candidate { origin, object, .. }: &Candidate) -> bool {
        self.0.get(object).is_some_and(|newest| newest > origin)
    }
}

impl Delivery {
    /// Sends the journalled events that today's rules route to `target`, under new ids.
    pub async fn replay_journal(
        self: &Arc<Self>,
        tenant: &Arc<Tenant>,
        target: &Arc<Target>,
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
        tenant: &Arc<Tenant>,
        target: &Arc<Target>,
        span: &Span,
    ) -> Result<Replayed, StorageError> {
        let key = LaneKey { tenant: tenant.id, target: target.name.clone() };
        let _lock = if target.keeps_rows() && !span.check { Some(self.lock_lane(key.clone()).await?) } else { None };
        let Gathered { candidates, newest, mut total, .. } = self.gather(tenant, target, Some(span)).await?;
        if span.check {
            let overtaken = candidates.iter().filter(|candidate| newest.has_overtaken(candidate)).count();
            total.skip(Skip::Overtaken, overtaken as u64);
            return Ok(Replayed { replayed: (candidates.len() - overtaken) as u64, ..total });
        }
        let candidates = candidates.into_iter().rev().collect();
        total += self.queue(&key, target, candidates, newest).await?;
        Ok(total)
    }

    /// Sends dead letters again, under their old ids, to where their rules now lead. Those that are skipped stay.
    pub async fn replay_dead_letters(
        self: &Arc<Self>,
        tenant: &Arc<Tenant>,
        which: Selection,
    ) -> Result<Replayed, StorageError> {
        let mut total = Replayed::default();
        let mut by_target = BTreeMap::<_, Vec<Candidate>>::new();
        let mut after = DeadLetterId::default();
        // Later dead letters are left out, or the replay might never end.
        let mut end = DeadLetterId::MAX;
        loop {
            let found = self.outbox.dead_letters(tenant.id, which.clone(), after, 1000).await?;
            end = end.min(found.last_id);
            let last = found.page.items.last().map(|letter| letter.id);
            for letter in found.page.items.into_iter().filter(|letter| letter.id <= end) {
                match self.rule_for(tenant, &letter).await? {
                    Ok(rule) => {
                        let DeadLetter { id, origin, object, delivery_id, event, .. } = letter;
                        let of_target = by_target.entry(rule.spec().target.clone()).or_default();
                        of_target.push(Candidate {
                            origin,
                            of: Stored::DeadLetter(id),
                            object,
                            rule,
                            id: Some(delivery_id),
                            bytes: event.len() as u32,
                        });
                    }
                    Err(reason) => total.skip(reason, 1),
                }
            }
            match last {
                Some(last) if found.page.more && last < end => after = last,
                _ => break,
            }
        }
        for (target, mut candidates) in
            by_target.into_iter().filter_map(|(name, all)| Some((tenant.target(&name)?, all)))
        {
            let key = LaneKey { tenant: tenant.id, target: target.name.clone() };
            let _lock = if target.keeps_rows() { Some(self.lock_lane(key.clone()).await?) } else { None };
            let newest =
                if target.keeps_rows() { self.gather(tenant, target, None).await?.newest } else { Newest::default() };
            candidates.sort_by_key(|candidate| candidate.origin);
            total += self.queue(&key, target, candidates, newest).await?;
        }
        Ok(total)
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
        let salt = random::<16>();
        let mut seen = 0;
        while rest.len() > 0 && total.no_room == 0 {
            // The storage checks what comes after `seen`, in the commit that queues the slice.
            if target.keeps_rows() {
                seen = self.note_backlog(key, seen, &mut newest).await?;
            }
            let mut bytes = 0;
            let is_full = |candidate: &Candidate| {
                bytes += candidate.bytes as usize;
                bytes >= BATCH_BYTES
            };
            let count = rest.as_slice().iter().take(BATCH).position(is_full).map_or(BATCH, |last| last + 1);
            let (overtaken, batch): (Vec<_>, Vec<_>) =
                rest.by_ref().take(count).partition(|candidate| newest.has_overtaken(candidate));
            total.skip(Skip::Overtaken, overtaken.len() as u64);
            let replays = batch.into_iter().map(|candidate| candidate.into_replay(&salt)).collect();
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
