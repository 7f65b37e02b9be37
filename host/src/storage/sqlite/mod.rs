//! The storage for one machine: SQLite in WAL mode, with one writer thread and a few readers.

mod activity;
mod attempt_logs;
mod backfill;
pub mod backup;
mod blobs;
mod catalog;
mod check;
mod db;
mod dead_letters;
mod erasure;
mod flush;
mod history;
mod intake;
mod jobs;
mod journal;
mod lanes;
mod ledger;
mod outbox;
mod parts;
mod readers;
mod rebuild;
mod recent;
mod replay;
mod rows;
mod salvage;
mod schema;
mod segments;
mod settle;
mod statistics;
mod steps;
mod sweep;
mod tombstones;
mod transaction;
mod upgrade;
mod writer;

use std::{
    ops::Range,
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, Instant},
};

use async_trait::async_trait;

pub use self::schema::OpenError;
use self::{
    db::{Context, Db},
    readers::Readers,
    recent::Shared,
    transaction::Txn,
    writer::{Headroom, Writer},
};
use super::{
    Append, AttemptLog, Backlog, BacklogFull, BlobKey, CatalogStore, Change, Damage, DeadLetters, Document, Entry,
    History, JournalTail, Journalled, LaneKey, LaneRead, LetterOfEvent, Listed, Outbox, PackedOutcomes, Page, Portion,
    Replay, Result, Settlement, Storage, StorageError, Wakeups,
    format::{JOURNAL_KEPT, salvage::Progress},
    objects::ObjectIndex,
    queue::{EVENT_BYTES, ROW_BYTES, Weight},
};
use crate::{
    api::{Name, Replayed, Selection, SourceActivity},
    id::{DeadLetterId, EventId, ObjectId, Position, TenantId},
};

pub struct Sqlite {
    path: PathBuf,
    writer: Writer,
    /// For the reads that deliveries wait for.
    readers: Readers,
    /// For the reads of API calls and listeners, so that they cannot delay a delivery.
    query_pool: Readers,
    recent: Shared,
    context: Arc<Context>,
    objects: ObjectIndex,
}

impl From<rusqlite::Error> for StorageError {
    fn from(error: rusqlite::Error) -> Self {
        match rows::is_damage(&error) {
            true => Self::Permanent(format!("{error}; stop the server and run `bucketsieve check --repair`")),
            false => Self::Transient(error.to_string()),
        }
    }
}

impl Sqlite {
    /// Opens or creates the file. The caller makes sure that no other process has it open.
    ///
    /// Nothing new is taken in while the disk has less than `min_free_bytes`. On a full disk deletes fail too, so
    /// this headroom is what lets delivery go on and free the space.
    pub fn open(path: &Path, min_free_bytes: u64) -> Result<(Self, Wakeups), OpenError> {
        let context = Arc::new(Context::default());
        let db = Db::new(schema::open_for_writing(path)?, Arc::clone(&context));
        let recent = Shared::default();
        let (writer, wakeups) = Writer::start(db, recent.clone(), Headroom { file: path.to_owned(), min_free_bytes })?;
        Ok((Self::around(writer, path, recent, context), wakeups))
    }

    fn around(writer: Writer, path: &Path, recent: Shared, context: Arc<Context>) -> Self {
        let readers = Readers::new(path, &context);
        let query_pool = Readers::new(path, &context);
        Self { path: path.to_owned(), writer, readers, query_pool, recent, context, objects: ObjectIndex::default() }
    }

    /// The storage that is quick and repeatable. It does not sync, and sweeps only in [`Self::sweep`]. Each call does its
    /// work on the caller's thread and then yields once, so a paused clock does not move while the storage works.
    #[cfg(test)]
    pub fn open_for_simulation(path: &Path, clock: crate::clock::Clock) -> Result<(Self, Wakeups), OpenError> {
        let context = Arc::new(Context { clock, ..Context::default() });
        let db = Db::new(schema::open_without_syncs(path)?, Arc::clone(&context));
        let recent = Shared::default();
        let headroom = Headroom { file: path.to_owned(), min_free_bytes: 0 };
        let (writer, wakeups) = Writer::inline(db, recent.clone(), headroom)?;
        let mut storage = Self::around(writer, path, recent, context);
        storage.readers.is_inline = true;
        storage.query_pool.is_inline = true;
        Ok((storage, wakeups))
    }

    /// Sweeps as the storage that has just been opened does: it flushes, trims journals and collects blobs.
    #[cfg(test)]
    pub async fn sweep(&self) -> Result<()> {
        self.writer
            .write(Weight::COMMON, |txn| {
                let mut sweeper = sweep::Sweeper::default();
                sweeper.flush_and_trim(txn, true)?;
                sweeper.collect(txn)
            })
            .await
    }

    /// Finishes the accepted POSTs and flushes the log, and returns a connection from which the tables can be copied.
    pub async fn open_flushed(path: &Path) -> Result<rusqlite::Connection, OpenError> {
        let (storage, _) = Self::open(path, 0)?;
        let finished = super::steps::finish_left_over(&storage, Duration::ZERO, Duration::ZERO).await;
        let flushed = finished.and(storage.catch_up(None).await);
        storage.close().await;
        flushed.map_err(std::io::Error::other)?;
        Ok(schema::open_for_reading(path)?)
    }

    /// Reads a lane, and clears away the damage that is in the way.
    async fn read_past_damage<T: Send + 'static>(
        &self,
        lane: LaneKey,
        read: impl Fn(&Db, &Shared, &LaneKey) -> lanes::Read<T> + Clone + Send + 'static,
    ) -> Result<Page<T>> {
        let mut progress = Progress::default();
        loop {
            let read = read.clone();
            let recent = self.recent.clone();
            let key = lane.clone();
            let obstacle = match self.readers.read(move |db| read(db, &recent, &key)).await? {
                Ok(page) => return Ok(page),
                Err(obstacle) => progress.check(obstacle)?,
            };
            let key = lane.clone();
            let weight = Weight::of(lane.tenant, EVENT_BYTES);
            self.writer.write(weight, move |txn| salvage::clear(txn, &key, &obstacle)).await?;
        }
    }

    /// Writes the file anew without its broken pages, and says whether that was possible.
    async fn rebuild(&self) -> Result<bool> {
        let path = self.path.clone();
        let recent = self.recent.clone();
        let context = Arc::clone(&self.context);
        let rebuild = move || {
            // The writer waits for this lock.
            let _no_commits = recent.0.lock();
            rebuild::rebuild(&path).inspect(|_| context.unreadable_segments.lock().clear())
        };
        tokio::task::spawn_blocking(rebuild).await?.map_err(|error| StorageError::Transient(error.to_string()))
    }

    /// Flushes one tenant or all, so that a read of the tables sees everything that was acknowledged before it.
    async fn catch_up(&self, tenant: Option<TenantId>) -> Result<()> {
        let flush = move |txn: &mut Txn<'_>| match tenant {
            Some(tenant) => flush::tenant(txn, tenant),
            None => flush::all(txn),
        };
        self.writer.write(Weight::COMMON, flush).await
    }
}

#[async_trait]
impl CatalogStore for Sqlite {
    async fn documents(&self, after: Option<TenantId>) -> Result<Vec<(TenantId, Document)>> {
        self.readers.read(move |db| catalog::documents(db, after)).await
    }

    async fn change(&self, tenant: TenantId, changes: Vec<Change>) -> Result<()> {
        if changes.iter().any(|change| matches!(change, Change::PutBlob(..))) {
            self.writer.check_room()?;
        }
        let bytes = changes.iter().map(|change| ROW_BYTES + change.body_len()).sum();
        self.writer
            .write(Weight::of_catalog(tenant, bytes), move |txn| {
                changes.iter().try_for_each(|change| catalog::apply(txn, tenant, change))
            })
            .await
    }

    async fn blob(&self, tenant: TenantId, key: BlobKey) -> Result<Option<Vec<u8>>> {
        self.readers.read(move |db| blobs::get(db, tenant, key)).await
    }
}

#[async_trait]
impl Outbox for Sqlite {
    async fn append(&self, append: Append) -> Result<Result<(), BacklogFull>> {
        // A step is accepted already, and applying it frees its staged copy.
        if !matches!(append.portion, Portion::Step(_)) {
            self.writer.check_room()?;
        }
        self.writer.write(Weight::of_append(&append), move |txn| intake::append(txn, &append)).await
    }

    async fn backlogs(&self) -> Result<Vec<(LaneKey, Backlog)>> {
        let recent = self.recent.clone();
        self.query_pool.read(move |db| lanes::backlogs(db, &recent)).await
    }

    async fn read_lane(&self, lane: LaneKey, read: LaneRead) -> Result<Page<Entry>> {
        self.read_past_damage(lane, move |db, recent, lane| lanes::read(db, recent, lane, &read)).await
    }

    async fn read_lane_backwards(
        &self,
        lane: LaneKey,
        positions: Range<Position>,
        limit: usize,
    ) -> Result<Page<Entry>> {
        self.read_past_damage(lane, move |db, recent, lane| lanes::read_backwards(db, recent, lane, &positions, limit))
            .await
    }

    async fn list_lane(&self, lane: LaneKey, positions: Range<Position>, limit: usize) -> Result<Page<Listed>> {
        self.read_past_damage(lane, move |db, recent, lane| lanes::list(db, recent, lane, &positions, limit)).await
    }

    async fn waiting_before(&self, lane: LaneKey, objects: Vec<ObjectId>, position: Position) -> Result<Vec<ObjectId>> {
        self.objects.waiting_before(self, lane, objects, position).await
    }

    async fn settle(&self, lane: LaneKey, settlements: Vec<Settlement>) -> Result<()> {
        let weight = Weight::of_settlements(lane.tenant, &settlements);
        self.writer.write(weight, move |txn| settle::settle(txn, &lane, &settlements)).await
    }

    async fn replay(&self, lane: LaneKey, replays: Vec<Replay>, newest_seen: Option<Position>) -> Result<Replayed> {
        self.writer.check_room()?;
        self.writer
            .write(Weight::of(lane.tenant, EVENT_BYTES * replays.len()), move |txn| {
                replay::queue(txn, &lane, &replays, newest_seen)
            })
            .await
    }

    async fn backlog(&self, lane: LaneKey) -> Result<Backlog> {
        let recent = self.recent.clone();
        self.readers.read(move |db| lanes::backlog(db, &recent, &lane)).await
    }

    async fn dead_letters(
        &self,
        tenant: TenantId,
        which: Selection,
        after: DeadLetterId,
        limit: usize,
    ) -> Result<DeadLetters> {
        self.query_pool.read(move |db| dead_letters::list(db, tenant, &which, after, limit)).await
    }

    async fn purge_dead_letters(&self, tenant: TenantId, which: Selection) -> Result<u64> {
        let mut purged = 0;
        let mut after = DeadLetterId::default();
        // In batches, so that other tenants' commits get in between.
        loop {
            let which = which.clone();
            // Finding them may scan all of the tenant's letters, which the writer must not wait for.
            let (ids, bytes) =
                self.query_pool.read(move |db| dead_letters::to_purge(db, tenant, &which, after)).await?;
            let Some(&last) = ids.last() else { return Ok(purged) };
            purged += self
                .writer
                .write(Weight::of(tenant, bytes), move |txn| dead_letters::purge(txn.db, tenant, &ids))
                .await?;
            after = last;
        }
    }
}

#[async_trait]
impl History for Sqlite {
    async fn journal(&self, tenant: TenantId, before: EventId, limit: usize) -> Result<Page<Journalled>> {
        self.catch_up(Some(tenant)).await?;
        self.query_pool.read(move |db| history::before(db, tenant, before, limit)).await
    }

    async fn keep_journal(&self, tenant: TenantId) -> Result<()> {
        // The bound applies to what came before, and the room beyond it is left for what comes during the replay.
        self.catch_up(Some(tenant)).await?;
        self.context.kept_journals.lock().insert(tenant, Instant::now() + JOURNAL_KEPT);
        Ok(())
    }

    async fn tail_journal(&self, tenant: TenantId, cursor: Option<EventId>, limit: usize) -> Result<JournalTail> {
        let recent = self.recent.clone();
        self.query_pool.read(move |db| history::after(db, &recent, tenant, cursor, limit)).await
    }

    async fn attempt_logs(&self, tenant: TenantId, event: EventId, routes: usize) -> Result<Vec<AttemptLog>> {
        self.query_pool.read(move |db| attempt_logs::read(db, tenant, event, routes)).await
    }

    async fn outcomes(&self, tenant: TenantId, first: EventId, last: EventId) -> Result<Vec<PackedOutcomes>> {
        self.query_pool.read(move |db| attempt_logs::outcomes(db, tenant, first, last)).await
    }

    async fn dead_letters_of(&self, tenant: TenantId, origin: EventId) -> Result<Vec<LetterOfEvent>> {
        self.query_pool.read(move |db| dead_letters::of_event(db, tenant, origin)).await
    }

    async fn record_source_contact(&self, tenant: TenantId, source: Name, error: Option<String>) -> Result<()> {
        let now = self.context.clock.now().as_millisecond();
        let note = move |txn: &mut Txn<'_>| activity::note(txn.db, tenant, &source, now, error.as_deref());
        self.writer.write(Weight::of(tenant, ROW_BYTES), note).await
    }

    async fn source_activity(&self, tenant: TenantId, source: Name) -> Result<SourceActivity> {
        self.catch_up(Some(tenant)).await?;
        self.query_pool.read(move |db| activity::read(db, tenant, &source)).await
    }
}

#[async_trait]
impl Storage for Sqlite {
    fn check_ready(&self) -> Result<()> {
        self.writer.check_room().and_then(|()| self.writer.check_writable())
    }

    async fn check(&self, repair: bool) -> Result<Vec<Damage>> {
        let flushed = self.catch_up(None).await;
        let mut report = self.query_pool.read(check::scan).await?;
        if report.disorder.is_none() {
            flushed?;
        }
        if !repair {
            return Ok(report.shown());
        }
        if report.disorder.is_some() {
            if !self.rebuild().await? {
                return Ok(report.shown());
            }
            report.findings = self.query_pool.read(check::scan).await?.findings;
        }
        for finding in report.findings.clone() {
            self.writer.write(Weight::COMMON, move |txn| check::repair(txn, &finding)).await?;
        }
        Ok(report.compared_with(&self.query_pool.read(check::scan).await?))
    }

    fn damaged(&self) -> u64 {
        self.context.damage.count()
    }

    async fn failure(&self) -> String {
        self.writer.failed().await;
        "the database's writer has ended".to_owned()
    }

    async fn close(&self) {
        // The writer closes last, because the last connection checkpoints the WAL and a reader cannot.
        self.readers.close().await;
        self.query_pool.close().await;
        self.writer.close().await;
    }
}
