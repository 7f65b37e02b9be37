//! What goes into a store and what comes out.

use std::ops::RangeInclusive;

use bytes::Bytes;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{
    model::{Digest, Limits, Name, ShortId, TenantId},
    rule::RevisionId,
    sandbox::LogLine,
    source::OnFull,
};

/// One resource of the catalog. The store does not look inside `body`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Document {
    pub kind: String,
    pub name: String,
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
    PutTenant(Box<Limits>),
    /// Removes the tenant with all that it has.
    DeleteTenant,
    Put(Document),
    Delete {
        kind: &'static str,
        name: Name,
    },
    PutBlob(BlobKey, Bytes),
    /// The catalog no longer names this blob. It goes once no outbox entry can need it.
    RetireBlob(BlobKey),
    /// Forgets the counters of a deleted target, unless it still has a backlog.
    ForgetLane(Name),
    ForgetSource(Name),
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
}

#[derive(Debug)]
pub struct NewEvent {
    pub tenant: TenantId,
    /// The envelope, or the start of an invalid record.
    pub body: Bytes,
    /// Why the record is invalid.
    pub invalid: Option<String>,
    /// A hash of `bucket/key`. Entries with the same one are delivered in order.
    pub object: u64,
    pub deliveries: Vec<NewDelivery>,
}

#[derive(Debug)]
pub struct NewDelivery {
    pub target: Name,
    pub revision: RevisionId,
    pub id: ShortId,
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
    pub accepted_at: Timestamp,
    pub event: Bytes,
}

#[derive(Clone, Debug)]
pub struct Settlement {
    pub position: u64,
    pub outcome: Settled,
}

#[derive(Clone, Debug)]
pub enum Settled {
    /// Delivered, or dropped by a filter.
    Finished,
    Dead(Box<Cause>),
    /// It stays, with this many attempts counted against it.
    Attempts(u32),
}

/// Why a delivery was given up.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cause {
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
    /// Deliveries that were skipped because the backlog was full.
    pub shed: u64,
}

/// Which dead letters are meant. What is given must all hold.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Selection {
    pub ids: Option<Vec<u64>>,
    pub rule: Option<Name>,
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
    pub cause: Cause,
    pub event: Bytes,
}

#[derive(Debug)]
pub struct DeadLetters {
    pub page: Page<DeadLetter>,
    /// How many have been removed to stay within `dead_letter_bytes`.
    pub evicted: u64,
}

#[derive(Debug)]
pub struct Journalled {
    pub id: u64,
    pub source: String,
    pub received_at: Timestamp,
    pub invalid: Option<String>,
    pub body: Bytes,
}

#[derive(Debug, Default, PartialEq, Eq, Serialize)]
pub struct SourceActivity {
    pub last_event_at: Option<Timestamp>,
    pub accepted: u64,
    pub invalid: u64,
}
