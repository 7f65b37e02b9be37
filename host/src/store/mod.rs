//! Everything that outlives the process, behind one transactional trait.
//!
//! A write that has returned `Ok` is synced to disk.

mod cluster;
mod damage;
mod format;
mod ledger;
mod objects;
pub mod postgres;
mod queue;
pub mod sqlite;
mod types;

use std::ops::Range;

use async_trait::async_trait;

pub use self::{cluster::*, damage::Damage, ledger::*, types::*};
use crate::model::{Name, TenantId};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the database cannot take this: {0}")]
pub struct StoreError(pub String);

pub type Result<T, E = StoreError> = std::result::Result<T, E>;

/// Names each lane that a commit has added to, once that commit is synced and readable.
pub type Wakeups = tokio::sync::mpsc::UnboundedReceiver<(LaneKey, Fed)>;

#[async_trait]
pub trait Store: Send + Sync {
    /// All documents of the next few tenants, ordered by tenant. There are none after the last.
    async fn documents(&self, after: Option<TenantId>) -> Result<Vec<(TenantId, Document)>>;

    /// Applies all of the changes or none.
    async fn change(&self, tenant: TenantId, changes: Vec<Change>) -> Result<()>;

    /// `None` if it is missing or damaged.
    async fn blob(&self, tenant: TenantId, key: BlobKey) -> Result<Option<Vec<u8>>>;

    /// Journals one POST and queues its deliveries: all of it, or none if a backlog is full and may not shed.
    async fn append(&self, append: Append) -> Result<Result<(), BacklogFull>>;

    /// The lanes that have entries, or have shed some.
    async fn backlogs(&self) -> Result<Vec<(LaneKey, Backlog)>>;

    /// Entries in accepted order. Like the other reads of a lane, it turns damaged entries into dead letters.
    async fn read_lane(&self, lane: LaneKey, read: LaneRead) -> Result<Page<Entry>>;

    /// Entries, newest first.
    async fn read_lane_backwards(&self, lane: LaneKey, positions: Range<u64>, limit: usize) -> Result<Page<Entry>>;

    /// Entries in accepted order, without reading their events.
    async fn list_lane(&self, lane: LaneKey, positions: Range<u64>, limit: usize) -> Result<Page<Listed>>;

    /// Those of `objects` that have an entry below `position`, in the order given.
    ///
    /// The first call for a deep lane lists it. Later calls read only the parts that could hold one of the objects.
    async fn waiting_before(&self, lane: LaneKey, objects: Vec<u64>, position: u64) -> Result<Vec<u64>>;

    /// Entries that are already gone are passed over. In a cluster it takes the lane's [`Lease`], and stores the lane's
    /// vitals even if there are no settlements.
    async fn settle(&self, lane: LaneKey, settlements: Vec<Settlement>) -> Result<()>;

    /// Queues copies of stored events, in this order. With `newest_seen`, nothing is queued that is superseded, or
    /// whose object has an entry beyond that position in the lane.
    async fn replay(&self, lane: LaneKey, replays: Vec<Replay>, newest_seen: Option<u64>) -> Result<Replayed>;

    async fn backlog(&self, lane: LaneKey) -> Result<Backlog>;

    /// Oldest first, starting after the id `after`.
    async fn dead_letters(&self, tenant: TenantId, which: Selection, after: u64, limit: usize) -> Result<DeadLetters>;

    /// Returns how many were removed.
    async fn purge_dead_letters(&self, tenant: TenantId, which: Selection) -> Result<u64>;

    /// Recent events, newest first, starting below the id `before`.
    async fn journal(&self, tenant: TenantId, before: u64, limit: usize) -> Result<Page<Journalled>>;

    /// For the next minute the tenant's journal loses nothing to age, and may grow to twice its bound.
    async fn keep_journal(&self, tenant: TenantId) -> Result<()>;

    /// Recent events after `cursor`. Without one it gives none, and the cursor of this moment.
    async fn follow(&self, tenant: TenantId, cursor: Option<u64>, limit: usize) -> Result<Followed>;

    /// One for each of the first `routes` routes of an event that [`Self::journal`] has given.
    async fn trails(&self, tenant: TenantId, event: u64, routes: usize) -> Result<Vec<Trail>>;

    /// Records that a source spoke just now, and what it got wrong, if anything. An earlier error stays otherwise.
    async fn note_source(&self, tenant: TenantId, source: Name, error: Option<String>) -> Result<()>;

    async fn source_activity(&self, tenant: TenantId, source: Name) -> Result<SourceActivity>;

    /// In order of hour.
    async fn usage(&self, query: UsageQuery) -> Result<Page<UsageRow>>;

    /// Of one tenant or of all, newest first, starting below the id `before`.
    async fn audit(&self, tenant: Option<TenantId>, before: u64, limit: usize) -> Result<Page<AuditEntry>>;

    /// Why no event would be accepted now, if none would.
    fn check_ready(&self) -> Result<()>;

    /// Reads every row that has a checksum, and lists the damaged ones. With `repair` it also sets them aside.
    async fn check(&self, repair: bool) -> Result<Vec<Damage>>;

    /// How many damaged rows this process has met since it opened the store.
    fn damaged(&self) -> u64;

    /// Resolves, with the reason, if a task that the store cannot work without ends before [`Self::close`].
    async fn failure(&self) -> String;

    /// `None` if this is the only node.
    fn cluster(&self) -> Option<&dyn Cluster> {
        None
    }

    /// Finishes the writes that are queued. Later ones fail.
    async fn close(&self);
}

#[cfg(test)]
mod tests;
