//! Stores the deliveries that wait.

use std::{
    ops::{Range, RangeInclusive},
    sync::Arc,
};

use async_trait::async_trait;
use bytes::Bytes;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Cause, DeadLetters, MatchedRule, Page, Result, StepId};
use crate::{
    api::{Name, OnFull, Replayed, Selection, Usage},
    digest::ShortId,
    id::{DeadLetterId, EventId, ObjectId, Position, RevisionId, TenantId},
    rule::{Revision, Rule},
};

/// The deliveries that wait, and those that were given up.
#[async_trait]
pub trait Outbox: Send + Sync {
    /// Journals one POST and queues its deliveries: all of it, or none if a backlog is full and may not shed.
    async fn append(&self, append: Append) -> Result<Result<(), BacklogFull>>;

    /// The lanes that have entries, or have shed some.
    async fn backlogs(&self) -> Result<Vec<(LaneKey, Backlog)>>;

    /// Entries in accepted order. Like the other reads of a lane, it turns damaged entries into dead letters, and may lack
    /// an entry until its wake-up has come or [`Self::backlog`] has counted it.
    async fn read_lane(&self, lane: LaneKey, read: LaneRead) -> Result<Page<Entry>>;

    /// Entries, newest first.
    async fn read_lane_backwards(&self, lane: LaneKey, positions: Range<Position>, limit: usize)
    -> Result<Page<Entry>>;

    /// Entries in accepted order, without reading their events.
    async fn list_lane(&self, lane: LaneKey, positions: Range<Position>, limit: usize) -> Result<Page<Listed>>;

    /// Those of `objects` that have an entry below `position`, in the order given.
    ///
    /// The first call for a deep lane lists it. Later calls read only the parts that could hold one of the objects.
    async fn waiting_before(&self, lane: LaneKey, objects: Vec<ObjectId>, position: Position) -> Result<Vec<ObjectId>>;

    /// Entries that are already gone are passed over. In a cluster it takes the lane's [`Lease`], and stores the lane's
    /// health even if there are no settlements.
    async fn settle(&self, lane: LaneKey, settlements: Vec<Settlement>) -> Result<()>;

    /// Queues copies of stored events, in this order. With `newest_seen`, nothing is queued that is superseded, or
    /// whose object has an entry beyond that position in the lane.
    async fn replay(&self, lane: LaneKey, replays: Vec<Replay>, newest_seen: Option<Position>) -> Result<Replayed>;

    async fn backlog(&self, lane: LaneKey) -> Result<Backlog>;

    /// Oldest first, starting after the id `after`.
    async fn dead_letters(
        &self,
        tenant: TenantId,
        which: Selection,
        after: DeadLetterId,
        limit: usize,
    ) -> Result<DeadLetters>;

    /// Returns how many were removed.
    async fn purge_dead_letters(&self, tenant: TenantId, which: Selection) -> Result<u64>;
}

/// Names each lane that a commit has added to, once that commit is synced and readable.
pub type Wakeups = tokio::sync::mpsc::UnboundedReceiver<(LaneKey, Appended)>;

/// The queue of one tenant to one target.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct LaneKey {
    pub tenant: TenantId,
    pub target: Name,
}

#[derive(Debug)]
pub struct Append {
    pub source: Name,
    pub on_full: OnFull,
    pub received_at: Timestamp,
    pub events: Vec<NewEvent>,
    /// How many records of a shared source belong to no tenant.
    pub unclaimed: u64,
    pub portion: Portion,
}

/// How much of a POST an [`Append`] is.
#[derive(Debug, Default)]
pub enum Portion {
    #[default]
    Whole,
    /// None of it. It only asks whether the backlogs have room for this.
    Inquiry(Vec<Demand>),
    /// One step of a POST that is accepted already. It does nothing if that step has been applied.
    Step(StepId),
}

/// The bytes that a POST adds to one lane.
#[derive(Clone, Debug)]
pub struct Demand {
    pub lane: LaneKey,
    pub bytes: i64,
}

#[derive(Clone, Debug)]
pub struct NewEvent {
    pub tenant: TenantId,
    /// The envelope, or the start of an invalid record.
    pub body: Bytes,
    /// From [`Event::parsed_fields`], or empty.
    pub parsed_fields: Vec<u8>,
    /// Why the record is invalid.
    pub invalid: Option<String>,
    pub object: ObjectId,
    pub deliveries: Vec<NewDelivery>,
}

#[derive(Clone, Debug)]
pub struct NewDelivery {
    pub revision: RevisionId,
    pub route: MatchedRule,
}

impl NewDelivery {
    pub fn under(rule: &Rule, id: ShortId) -> Self {
        let Revision { id: revision, number, spec, .. } = &rule.revision;
        let route =
            MatchedRule { rule: rule.name().clone(), revision: *number, target: spec.target.clone(), id, shed: false };
        Self { revision: *revision, route }
    }
}

/// A stored event that is to be queued again.
#[derive(Debug)]
pub struct Replay {
    pub of: Stored,
    pub object: ObjectId,
    pub delivery: NewDelivery,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stored {
    /// One that the journal has given.
    Journalled(EventId),
    /// It is removed when it is queued.
    DeadLetter(DeadLetterId),
}

#[derive(Debug, PartialEq, Eq)]
pub enum BacklogFull {
    /// The backlog of this target has no room.
    Lane(Name),
    /// The tenant's backlogs together have none.
    Total,
}

#[derive(Clone, Debug)]
pub struct LaneRead {
    pub positions: RangeInclusive<Position>,
    /// Only this object's entries.
    pub object: Option<ObjectId>,
    pub limit: usize,
}

impl LaneRead {
    pub(super) fn wants(&self, position: Position, object: ObjectId) -> bool {
        self.positions.contains(&position) && self.object.is_none_or(|wanted| wanted == object)
    }
}

/// A delivery that is waiting.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    pub position: Position,
    pub id: ShortId,
    pub revision: RevisionId,
    pub object: ObjectId,
    pub attempts: u32,
    /// The latest receipt, if a consumer of a queue has received the entry.
    pub receipt: Option<Box<Receipt>>,
    /// The id under which the event was first accepted, which differs from its own only in a replay.
    pub origin: EventId,
    pub accepted_at: Timestamp,
    pub event: Bytes,
    pub parsed_fields: Bytes,
}

/// A consumer has received an entry. The order and the types of the fields are part of the data format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Receipt {
    /// Random. Only a consumer that names it can delete the entry.
    pub token: u64,
    /// This and the next two are milliseconds since the epoch.
    pub first_received_at: i64,
    pub received_at: i64,
    pub hidden_until: i64,
    /// The size of the message and the fuel that made it, which the tenant's usage counts at the deletion.
    pub bytes: u64,
    pub fuel: u64,
}

/// An [`Entry`] without its event.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Listed {
    pub position: Position,
    pub revision: RevisionId,
    pub object: ObjectId,
}

/// What one commit added to a lane, so that a lane that keeps up need not read it back.
#[derive(Debug)]
pub struct Appended {
    /// The lane had no position between this one and the first of `entries`.
    pub after: Position,
    pub last: Position,
    /// All of the added entries, or none if the lane is far behind.
    pub entries: Vec<Entry>,
    /// When the transaction began.
    pub at: std::time::Instant,
    /// Whether another node has accepted some of them, perhaps under a newer catalog than this node has.
    pub is_foreign: bool,
}

#[derive(Clone, Debug)]
pub struct Settlement {
    pub position: Position,
    pub outcome: Settled,
    /// One line of JSON for the event's trace. For an entry that stays it may be empty.
    pub note: Arc<str>,
    /// What it adds to the tenant's usage.
    pub used: Usage,
    /// About the size of its event, which a dead letter copies.
    pub event_bytes: usize,
}

#[derive(Clone, Debug)]
pub enum Settled {
    /// Delivered, dropped by a filter, or purged.
    Finished,
    Dead(Box<Cause>),
    /// It stays, with this many attempts counted against it.
    Attempts(u32),
    /// The same, and with this receipt.
    Received(u32, Box<Receipt>),
    /// It stays, under this revision and with no attempts counted.
    Requeued(RevisionId),
}

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Backlog {
    pub entries: u64,
    pub bytes: u64,
    pub oldest: Option<Timestamp>,
    /// The highest position that waits, or 0.
    pub last: Position,
    /// How many of the tenant's dead letters are this target's.
    pub dead_letters: u64,
    /// Deliveries that were skipped because the backlog was full.
    pub shed: u64,
    /// The lane's health at its last settlement. Only a cluster stores it.
    pub health: LaneHealth,
}

/// What a lane knows of its target.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct LaneHealth {
    /// Whether nothing has been confirmed since the last error.
    pub failing: bool,
    /// As the target said it.
    pub last_error: Option<(Timestamp, String)>,
    /// Since the lane was last idle, or moved.
    pub delivered: u64,
    /// How many objects wait after a failure.
    pub retrying: u64,
    /// Until when a consumer of its queue is known to be at work.
    pub consumed_until: Option<Timestamp>,
}
