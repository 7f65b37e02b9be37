//! Queues events that were made from a listing, unless a live event of the same object has come since the listing began.

use async_trait::async_trait;
use foldhash::HashSet;

use super::{Demand, JournalTail, NewEvent, Result, format::intake::demands};
use crate::{
    api::{Name, OnFull},
    event::names,
    id::{EventId, ObjectId, TenantId},
};

/// How many of the journal's events one commit reads at most.
pub(super) const READ_IN_COMMIT: usize = 500;

#[async_trait]
pub trait Backfills: Send + Sync {
    /// Reads the journal after `seen`, and queues the events that nothing there has overtaken, in one commit.
    async fn backfill(&self, backfill: Backfill) -> Result<Backfilled>;
}

pub struct Backfill {
    pub tenant: TenantId,
    pub source: Name,
    pub on_full: OnFull,
    /// Like the copies of a replay, such events are not billed and push no other out of the journal.
    pub are_copies: bool,
    /// Whether nothing is queued if live events may have been missed.
    pub needs_certainty: bool,
    /// The caller has read the journal up to here.
    pub seen: EventId,
    pub events: Vec<NewEvent>,
}

pub enum Backfilled {
    /// How many events were queued, and what the commit has read of the journal, up to the last of those events.
    Queued(u64, Overtaken),
    NoRoom,
    /// More live events have come than a commit reads.
    Behind,
    /// Live events have left the journal unread.
    Uncertain,
}

/// The objects that live events have changed since some moment, each with the target that was told.
pub struct Overtaken {
    /// The journal has been read up to here.
    pub seen: EventId,
    objects: HashSet<(ObjectId, Name)>,
    has_gap: bool,
}

impl Overtaken {
    pub fn after(seen: EventId) -> Self {
        Self { seen, objects: HashSet::default(), has_gap: false }
    }

    pub fn count(&self) -> usize {
        self.objects.len()
    }

    /// Takes in what came after [`Self::seen`], and says whether more follows.
    pub fn note(&mut self, tail: JournalTail) -> bool {
        for record in
            tail.page.items.into_iter().filter(|record| record.replay_of.is_none() && !record.routes.is_empty())
        {
            if let Some(event) = record.event().filter(|event| names::changes_object(event.name())) {
                self.objects.extend(record.routes.into_iter().map(|route| (event.object(), route.target)));
            }
        }
        self.seen = tail.cursor;
        self.has_gap |= tail.gap;
        tail.page.more
    }

    /// Takes in what a commit has read after [`Self::seen`].
    pub fn extend(&mut self, later: Self) {
        self.seen = later.seen;
        self.objects.extend(later.objects);
    }

    /// The events of `backfill` without the deliveries that are overtaken.
    pub fn sift(&self, backfill: &Backfill) -> Result<Vec<NewEvent>, Backfilled> {
        if self.has_gap && backfill.needs_certainty {
            return Err(Backfilled::Uncertain);
        }
        let mut events = backfill.events.clone();
        events.retain_mut(|NewEvent { object, deliveries, .. }| {
            deliveries.retain(|delivery| !self.objects.contains(&(*object, delivery.route.target.clone())));
            !deliveries.is_empty()
        });
        Ok(events)
    }
}

impl Backfill {
    /// What a commit queues. `tail` is what it finds in the journal after [`Self::seen`].
    pub(super) fn remaining(&self, tail: JournalTail) -> Result<(Vec<NewEvent>, Overtaken), Backfilled> {
        let mut overtaken = Overtaken::after(self.seen);
        if overtaken.note(tail) {
            return Err(Backfilled::Behind);
        }
        Ok((overtaken.sift(self)?, overtaken))
    }

    /// What must find room for `events` to be queued.
    pub(super) fn demands(&self, events: &[NewEvent]) -> Vec<Demand> {
        if self.on_full == OnFull::Refuse { demands(events) } else { Vec::new() }
    }
}
