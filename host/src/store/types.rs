//! What goes into a store and what comes out.

use std::{collections::BTreeMap, ops::RangeInclusive, sync::Arc};

use bytes::Bytes;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Deed, Usage};
use crate::{
    event::Event,
    model::{Digest, Limits, Name, ShortId, TenantId},
    rule::{Revision, RevisionId, Rule},
    sandbox::LogLine,
    source::OnFull,
};

/// One resource of the catalog. The store does not look inside `body`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Document {
    pub kind: String,
    pub name: String,
    /// Empty if it is damaged.
    pub body: String,
}

/// Something immutable that outbox entries may depend on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BlobKey {
    Module(Digest),
    Revision(RevisionId),
}

#[derive(Clone, Debug)]
pub enum Change {
    /// Makes the tenant, or changes the bounds on its backlog, journal and dead letters.
    PutTenant(Name, Box<Limits>),
    /// Removes the tenant. What it has goes with it, or soon after.
    DeleteTenant,
    Put(Document),
    Delete {
        kind: &'static str,
        name: String,
    },
    PutBlob(BlobKey, Bytes),
    /// The catalog no longer names this blob. It goes once no outbox entry can need it.
    RetireBlob(BlobKey),
    /// Forgets the counters of a deleted target, unless it still has a backlog.
    ForgetLane(Name),
    ForgetSource(Name),
    Audit(Deed),
}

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
}

#[derive(Debug)]
pub struct NewEvent {
    pub tenant: TenantId,
    /// The envelope, or the start of an invalid record.
    pub body: Bytes,
    /// From [`Event::outline`], or empty.
    pub outline: Vec<u8>,
    /// Why the record is invalid.
    pub invalid: Option<String>,
    /// A hash of `bucket/key`. Entries with the same one are delivered in order.
    pub object: u64,
    pub deliveries: Vec<NewDelivery>,
}

#[derive(Clone, Debug)]
pub struct NewDelivery {
    pub revision: RevisionId,
    pub route: Route,
}

impl NewDelivery {
    pub fn under(rule: &Rule, id: ShortId) -> Self {
        let Revision { id: revision, number, spec, .. } = &rule.revision;
        let route =
            Route { rule: rule.name().clone(), revision: *number, target: spec.target.clone(), id, shed: false };
        Self { revision: *revision, route }
    }
}

/// What the journal remembers of a rule that matched an event.
#[derive(Clone, Debug)]
pub struct Route {
    pub rule: Name,
    pub revision: u32,
    pub target: Name,
    pub id: ShortId,
    pub shed: bool,
}

/// A stored event that is to be queued again.
#[derive(Debug)]
pub struct Replay {
    pub of: Stored,
    pub object: u64,
    pub delivery: NewDelivery,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stored {
    /// One that the journal has given.
    Journalled(u64),
    /// It is removed when it is queued.
    DeadLetter(u64),
}

#[derive(Debug, Default, PartialEq, Eq, Serialize)]
pub struct Replayed {
    pub replayed: u64,
    /// The sum of `skipped_because`.
    pub skipped: u64,
    /// Only the reasons that occurred.
    pub skipped_because: BTreeMap<Skip, u64>,
    /// Left as they were, because the backlog is full.
    pub no_room: u64,
}

/// Why a replay left something out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Skip {
    /// The target keeps one row for each object, and the object has had a later event.
    Overtaken,
    /// The dead letter's rule no longer exists.
    NoRule,
    /// The rule's target no longer exists, or is no longer shared with the tenant.
    NoTarget,
    /// The stored event cannot be read.
    Damaged,
    /// It left the journal, or the dead letters, while the replay ran.
    Gone,
}

impl Replayed {
    pub fn skip(&mut self, reason: Skip, count: u64) {
        if count > 0 {
            self.skipped += count;
            *self.skipped_because.entry(reason).or_default() += count;
        }
    }
}

impl std::ops::AddAssign for Replayed {
    fn add_assign(&mut self, more: Self) {
        self.replayed += more.replayed;
        more.skipped_because.into_iter().for_each(|(reason, count)| self.skip(reason, count));
        self.no_room += more.no_room;
    }
}

/// The target whose backlog has no room.
#[derive(Debug, PartialEq, Eq)]
pub struct BacklogFull(pub Name);

#[derive(Clone, Debug)]
pub struct LaneRead {
    pub positions: RangeInclusive<u64>,
    /// Only this object's entries.
    pub object: Option<u64>,
    pub limit: usize,
}

impl LaneRead {
    pub(super) fn wants(&self, position: u64, object: u64) -> bool {
        self.positions.contains(&position) && self.object.is_none_or(|wanted| wanted == object)
    }
}

/// A page ends early when it holds [`PAGE_BYTES`].
#[derive(Debug)]
pub struct Page<T> {
    pub items: Vec<T>,
    /// Whether it was cut by a limit.
    pub more: bool,
}

pub const PAGE_BYTES: usize = 1 << 20;

/// A delivery that is waiting.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    /// Grows with accepted order, and is never reused within a lane.
    pub position: u64,
    pub id: ShortId,
    pub revision: RevisionId,
    pub object: u64,
    pub attempts: u32,
    /// The id under which the event was first accepted, which differs from its own only in a replay.
    pub origin: u64,
    pub accepted_at: Timestamp,
    pub event: Bytes,
    pub outline: Bytes,
}

/// An [`Entry`] without its event.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Listed {
    pub position: u64,
    pub revision: RevisionId,
    pub object: u64,
}

/// What one commit added to a lane, so that a lane that keeps up need not read it back.
#[derive(Debug)]
pub struct Fed {
    /// The lane had no position between this one and the first of `entries`.
    pub after: u64,
    pub last: u64,
    /// All of them, or none if the lane is far behind.
    pub entries: Vec<Entry>,
    /// From before the commit.
    pub at: std::time::Instant,
}

#[derive(Clone, Debug)]
pub struct Settlement {
    pub position: u64,
    pub outcome: Settled,
    /// One line of JSON for the event's trace.
    pub note: Arc<str>,
    /// What it adds to the tenant's usage.
    pub used: Usage,
}

#[derive(Clone, Debug)]
pub enum Settled {
    /// Delivered, dropped by a filter, or purged.
    Finished,
    Dead(Box<Cause>),
    /// It stays, with this many attempts counted against it.
    Attempts(u32),
    /// It stays, under this revision and with no attempts counted.
    Requeued(RevisionId),
}

/// Why a delivery was given up.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cause {
    /// If a settlement gives none, the store takes the rule that matched when the event was accepted.
    pub rule: Option<Name>,
    pub reason_code: String,
    pub reason: String,
    pub attempts: u32,
    pub logs: Vec<LogLine>,
}

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Backlog {
    pub entries: u64,
    pub bytes: u64,
    pub oldest: Option<Timestamp>,
    /// The highest position that waits, or 0.
    pub last: u64,
    /// How many of the tenant's dead letters are this target's.
    pub dead_letters: u64,
    /// Deliveries that were skipped because the backlog was full.
    pub shed: u64,
    /// As of its last settlement. Only a cluster stores them.
    pub vitals: Vitals,
}

/// What a lane knows of its target.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Vitals {
    /// Whether nothing has been confirmed since the last error.
    pub failing: bool,
    /// As the target said it.
    pub last_error: Option<(Timestamp, String)>,
    /// Since the lane was last idle, or moved.
    pub delivered: u64,
    /// How many objects wait after a failure.
    pub retrying: u64,
}

/// Which dead letters are meant. What is given must all hold.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Selection {
    pub ids: Option<Vec<u64>>,
    pub rule: Option<Name>,
    #[serde(default, deserialize_with = "Name::read_optional_reference")]
    pub target: Option<Name>,
}

#[derive(Debug)]
pub struct DeadLetter {
    pub id: u64,
    pub delivery_id: ShortId,
    pub target: String,
    pub source: String,
    pub accepted_at: Timestamp,
    pub failed_at: Timestamp,
    pub object: u64,
    pub origin: u64,
    /// Whether a later event of the same object has settled on the same target.
    pub superseded: bool,
    pub cause: Cause,
    pub event: Bytes,
}

#[derive(Debug)]
pub struct DeadLetters {
    pub page: Page<DeadLetter>,
    /// How many have been removed to stay within `dead_letter_bytes`.
    pub evicted: u64,
    /// The highest id that the tenant has been given.
    pub last_id: u64,
}

#[derive(Debug)]
pub struct Journalled {
    pub id: u64,
    pub source: String,
    pub received_at: Timestamp,
    pub invalid: Option<String>,
    /// For a replay, the event that it is a copy of.
    pub replay_of: Option<u64>,
    pub routes: Vec<Route>,
    /// Unless it is 0, this is an invalid record that stands for so many events which cannot be read.
    pub damaged: u64,
    pub body: Bytes,
}

impl Journalled {
    /// What it takes up of a page.
    pub(super) fn size(&self) -> usize {
        self.body.len() + 100 * self.routes.len()
    }

    /// `None` for an invalid record.
    pub fn event(&self) -> Option<Event> {
        self.invalid.is_none().then(|| Event::from_envelope(&self.body).ok()).flatten()
    }
}

/// The events of a journal that came after a cursor, oldest first.
#[derive(Debug)]
pub struct Followed {
    pub page: Page<Journalled>,
    /// Where the next read starts.
    pub cursor: u64,
    /// Whether events after the cursor have left the journal or are damaged, or the cursor is not of this store.
    pub gap: bool,
}

/// What happened to one delivery.
#[derive(Debug, Default)]
pub struct Trail {
    /// As many as were written, which may be more than were kept.
    pub count: u64,
    /// JSON Lines.
    pub notes: String,
}

#[derive(Debug, Default, PartialEq, Eq, Serialize)]
pub struct SourceActivity {
    pub last_event_at: Option<Timestamp>,
    /// With or without an event.
    pub last_seen_at: Option<Timestamp>,
    pub last_error: Option<String>,
    pub last_error_at: Option<Timestamp>,
    pub accepted: u64,
    pub invalid: u64,
    pub unclaimed: u64,
}
