//! The store for one machine: SQLite in WAL mode, with one writer thread and a few readers.

pub mod backup;
mod catalog;
mod dead_letters;
mod history;
mod journal;
mod ledger;
mod outbox;
mod queue;
mod readers;
mod remains;
mod replay;
mod rows;
mod schema;
mod sweep;
mod trails;
mod transaction;
mod writer;

use std::path::Path;

use async_trait::async_trait;

pub use self::schema::OpenError;
use self::{
    queue::Weight,
    readers::Readers,
    writer::{Headroom, Writer},
};
use super::{
    Append, AuditEntry, Backlog, BacklogFull, BlobKey, Change, DeadLetters, Document, Entry, Followed, Journalled,
    LaneKey, LaneRead, Page, Replay, Replayed, Result, Selection, Settled, Settlement, SourceActivity, Store,
    StoreError, Trail, UsageQuery, UsageRow, Wakeups,
};
use crate::model::{Name, TenantId};

/// For weighing writes: about what a small row takes, and one that holds an event.
const ROW_BYTES: usize = 128;
const EVENT_BYTES: usize = 2048;

fn weight(tenant: TenantId, bytes: usize) -> Weight {
    if tenant == TenantId::OPERATOR { Weight::COMMON } else { Weight { tenant, bytes } }
}

pub struct Sqlite {
    writer: Writer,
    /// For what deliveries wait for.
    readers: Readers,
    /// For what people and listeners ask, so that no amount of asking holds up a delivery.
    onlookers: Readers,
}

impl From<rusqlite::Error> for StoreError {
    fn from(error: rusqlite::Error) -> Self {
        Self(error.to_string())
    }
}

impl Sqlite {
    /// Opens or creates the file. The caller makes sure that no other process has it open.
    ///
    /// Nothing new is taken in while the disk has less than `min_free_bytes`. On a full disk deletes fail too, so
    /// this headroom is what lets delivery go on and free the space.
    pub fn open(path: &Path, min_free_bytes: u64) -> Result<(Self, Wakeups), OpenError> {
        let (writer, wakeups) =
            Writer::start(schema::open_for_writing(path)?, Headroom { file: path.to_owned(), min_free_bytes })?;
        Ok((Self { writer, readers: Readers::new(path), onlookers: Readers::new(path) }, wakeups))
    }

    /// Brings the journal's index up to date, so that a read sees every event acknowledged before it.
    async fn catch_up(&self) -> Result<()> {
        self.writer.write(Weight::COMMON, journal::index).await
    }
}

#[async_trait]
impl Store for Sqlite {
    async fn documents(&self, after: Option<TenantId>) -> Result<Vec<(TenantId, Document)>> {
        self.readers.read(move |db| catalog::documents(db, after)).await
    }

    async fn change(&self, tenant: TenantId, changes: Vec<Change>) -> Result<()> {
        if changes.iter().any(|change| matches!(change, Change::PutBlob(BlobKey::Module(_), _))) {
            self.writer.check_room()?;
        }
        let bytes = changes
            .iter()
            .map(|change| if let Change::PutBlob(_, blob) = change { blob.len() } else { ROW_BYTES })
            .sum();
        self.writer
            .write(weight(tenant, bytes), move |txn| {
                changes.iter().try_for_each(|change| catalog::apply(txn, tenant, change))
            })
            .await
    }

    async fn blob(&self, tenant: TenantId, key: BlobKey) -> Result<Option<Vec<u8>>> {
        self.readers.read(move |db| catalog::blob(db, tenant, key)).await
    }

    async fn append(&self, append: Append) -> Result<Result<(), BacklogFull>> {
        self.writer.check_room()?;
        let owner = append
            .events
            .first()
            .filter(|_| !append.source.is_shared())
            .map_or(TenantId::OPERATOR, |event| event.tenant);
        let bytes = append.events.iter().map(|event| event.body.len() + ROW_BYTES * event.deliveries.len()).sum();
        self.writer.write(weight(owner, bytes), move |txn| outbox::append(txn, &append)).await
    }

    async fn backlogs(&self) -> Result<Vec<(LaneKey, Backlog)>> {
        self.onlookers.read(outbox::backlogs).await
    }

    async fn read_lane(&self, lane: LaneKey, read: LaneRead) -> Result<Page<Entry>> {
        self.readers.read(move |db| outbox::read(db, &lane, &read)).await
    }

    async fn settle(&self, lane: LaneKey, settlements: Vec<Settlement>) -> Result<()> {
        let size = |one: &Settlement| {
            one.note.len() + if matches!(one.outcome, Settled::Dead(_)) { EVENT_BYTES } else { ROW_BYTES }
        };
        let weight = weight(lane.tenant, settlements.iter().map(size).sum());
        self.writer.write(weight, move |txn| outbox::settle(txn, &lane, &settlements)).await
    }

    async fn replay(&self, lane: LaneKey, replays: Vec<Replay>, newest_seen: Option<u64>) -> Result<Replayed> {
        self.writer.check_room()?;
        self.writer
            .write(weight(lane.tenant, EVENT_BYTES * replays.len()), move |txn| {
                replay::queue(txn, &lane, &replays, newest_seen)
            })
            .await
    }

    async fn backlog(&self, lane: LaneKey) -> Result<Backlog> {
        self.readers.read(move |db| outbox::backlog(db, &lane)).await
    }

    async fn dead_letters(&self, tenant: TenantId, which: Selection, after: u64, limit: usize) -> Result<DeadLetters> {
        self.onlookers.read(move |db| dead_letters::list(db, tenant, &which, after, limit)).await
    }

    async fn purge_dead_letters(&self, tenant: TenantId, which: Selection) -> Result<u64> {
        let mut purged = 0;
        // In slices, so that other tenants' commits get in between.
        loop {
            let which = which.clone();
            match self
                .writer
                .write(weight(tenant, ROW_BYTES * dead_letters::PURGE_SLICE), move |txn| {
                    dead_letters::purge_some(txn.db, tenant, &which)
                })
                .await?
            {
                0 => return Ok(purged),
                some => purged += some,
            }
        }
    }

    async fn journal(&self, tenant: TenantId, before: u64, limit: usize) -> Result<Page<Journalled>> {
        self.catch_up().await?;
        self.onlookers.read(move |db| history::before(db, tenant, before, limit)).await
    }

    async fn follow(&self, tenant: TenantId, cursor: Option<u64>, limit: usize) -> Result<Followed> {
        self.onlookers.read(move |db| history::after(db, tenant, cursor, limit)).await
    }

    async fn trails(&self, event: u64, routes: usize) -> Result<Vec<Trail>> {
        self.onlookers.read(move |db| trails::read(db, event, routes)).await
    }

    async fn source_activity(&self, tenant: TenantId, source: Name) -> Result<SourceActivity> {
        self.catch_up().await?;
        self.onlookers.read(move |db| journal::activity(db, tenant, &source)).await
    }

    async fn usage(&self, query: UsageQuery) -> Result<Page<UsageRow>> {
        self.catch_up().await?;
        self.onlookers.read(move |db| ledger::usage(db, &query)).await
    }

    async fn audit(&self, tenant: Option<TenantId>, before: u64, limit: usize) -> Result<Page<AuditEntry>> {
        self.onlookers.read(move |db| ledger::audit(db, tenant, before, limit)).await
    }

    fn check_ready(&self) -> Result<()> {
        self.writer.check_room().and_then(|()| self.writer.check_writable())
    }

    async fn close(&self) {
        // The last connection to close folds the WAL into the file, which only the writer can do.
        self.readers.close().await;
        self.onlookers.close().await;
        self.writer.close().await;
    }
}
