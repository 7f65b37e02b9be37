//! Housekeeping between commits, a little at a time: the log, the journal, unused blobs and free pages.

use std::time::{Duration, Instant};

use rusqlite::{Result, params};

use super::{blobs, db::Db, flush, journal, ledger, parts, statistics, steps, tombstones, transaction::Txn};
use crate::{id::TenantId, storage::format::BLOB_GRACE};

const TENANTS_PER_SWEEP: u32 = 16;
/// A flush costs the same for a tenant with one event as for one with fifty, so while they come it waits this long.
const BUSY_FLUSH: Duration = Duration::from_secs(1);
/// Free pages up to here are kept for reuse, while events come and when none do.
const SPARE_PAGES_BUSY: i64 = 16_384;
const SPARE_PAGES_IDLE: i64 = 256;
/// One sweep frees at most this many pages, since events wait while pages are moved.
const FREED_PAGES_BUSY: i64 = 256;
const FREED_PAGES_IDLE: i64 = 2048;

#[derive(Default)]
pub struct Sweeper {
    /// Tenants are visited in turn; this is the last one.
    visited: Option<TenantId>,
    /// The tenants that this sweep visits.
    tenants: Vec<TenantId>,
    last_event: i64,
    is_busy: bool,
    flushed_at: Option<Instant>,
    /// When the blobs' round of grace began.
    round_at: Option<Instant>,
}

/// A sweep is these three steps. Each is a transaction of its own, so that damage which fails one leaves the others.
impl Sweeper {
    pub fn flush_and_trim(&mut self, txn: &mut Txn<'_>, disk_is_low: bool) -> Result<()> {
        let db = txn.db;
        let last_event = txn.recent.last_event;
        self.is_busy = std::mem::replace(&mut self.last_event, last_event) != last_event && !disk_is_low;
        if !self.is_busy || self.flushed_at.is_none_or(|at| at.elapsed() >= BUSY_FLUSH) {
            self.flushed_at = Some(Instant::now());
            flush::all(txn)?;
        }
        self.tenants = db
            .prepare_cached("SELECT id FROM tenants WHERE id > ? ORDER BY id LIMIT ?")?
            .query_map(params![self.visited.unwrap_or(TenantId(i64::MIN)), TENANTS_PER_SWEEP], |row| row.get(0))?
            .collect::<Result<_>>()?;
        self.visited = self.tenants.get(TENANTS_PER_SWEEP as usize - 1).copied();
        db.context.kept_journals.lock().retain(|_, until| Instant::now() < *until);
        self.tenants.iter().try_for_each(|tenant| journal::trim(db, *tenant, 20))
    }

    pub fn collect(&mut self, txn: &mut Txn<'_>) -> Result<()> {
        // The first round has no grace, so it waits for the events of a POST that a crash has interrupted.
        let is_due = match self.round_at {
            Some(at) => at.elapsed() >= BLOB_GRACE,
            None => !steps::are_any_unapplied(txn.db)?,
        };
        if is_due {
            let first = self.round_at.replace(Instant::now()).is_none();
            blobs::next_round(txn, first)?;
        }
        self.tenants.iter().try_for_each(|tenant| blobs::collect(txn.db, *tenant))?;
        tombstones::clear_some(txn.db)?;
        parts::clear_some(txn.db)?;
        steps::clear_some(txn.db)?;
        statistics::trim(txn.db)?;
        ledger::trim(txn.db, txn.db.now())
    }

    /// The file gets shorter only at a checkpoint.
    pub fn return_space(&self, db: &Db) -> Result<()> {
        let spare_pages = if self.is_busy { SPARE_PAGES_BUSY } else { SPARE_PAGES_IDLE };
        let freed_pages = if self.is_busy { FREED_PAGES_BUSY } else { FREED_PAGES_IDLE };
        if db.pragma_query_value(None, "freelist_count", |row| row.get::<_, i64>(0))? <= spare_pages {
            return Ok(());
        }
        // Each step frees one page.
        db.prepare(&format!("PRAGMA incremental_vacuum({freed_pages})"))?
            .query_map([], |_| Ok(()))?
            .try_for_each(|step| step)?;
        checkpoint(db)
    }
}

pub fn checkpoint(db: &Db) -> Result<()> {
    db.query_row("PRAGMA wal_checkpoint(PASSIVE)", [], |_| Ok(()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        api::Limits,
        id::RevisionId,
        storage::{
            Append, BlobKey, CatalogStore, Change, Outbox, Settled,
            queue::Weight,
            sqlite::Sqlite,
            tests::{Fixture, append_of, event, lane, settlement},
        },
    };

    const ACME: TenantId = TenantId(1);

    fn connect(fixture: &Fixture) -> Db {
        Db::new(rusqlite::Connection::open(fixture.dir.path().join("db")).unwrap(), Default::default())
    }

    fn count(db: &Db, table: &str) -> i64 {
        db.query_row(&format!("SELECT count(*) FROM {table}"), [], |row| row.get(0)).unwrap()
    }

    #[tokio::test]
    async fn a_retired_blob_goes_once_the_events_from_its_time_have() {
        let fixture = Fixture::new(Limits::default()).await;
        let [retired, current, revived] = [1, 2, 3].map(|id| BlobKey::Revision(RevisionId(id)));
        let mut changes = Vec::from([retired, current, revived].map(|key| Change::PutBlob(key, "".into())));
        changes.extend([Change::RetireBlob(retired), Change::RetireBlob(revived), Change::PutBlob(revived, "".into())]);
        // This one is still on its way when the blob is retired, and bears a time far in the future.
        let late = Append {
            received_at: jiff::Timestamp::now() + jiff::SignedDuration::from_hours(24),
            ..append_of(vec![event(ACME, "late", &["x"])])
        };
        fixture.storage.close().await;
        let (storage, _) = Sqlite::open_for_simulation(&fixture.dir.path().join("db"), Default::default()).unwrap();
        let left_after_round = async || {
            let round = |txn: &mut Txn<'_>| blobs::next_round(txn, false).and_then(|()| blobs::collect(txn.db, ACME));
            storage.writer.write(Weight::COMMON, round).await.unwrap();
            count(&connect(&fixture), "blobs")
        };
        storage.change(ACME, changes).await.unwrap();
        assert_eq!(left_after_round().await, 3);
        storage.append(late).await.unwrap().unwrap();
        assert_eq!([left_after_round().await, left_after_round().await], [3, 3]);

        let position = storage.backlog(lane(ACME, "x")).await.unwrap().last;
        let newer =
            Append { received_at: jiff::Timestamp::UNIX_EPOCH, ..append_of(vec![event(ACME, "newer", &["x"])]) };
        storage.append(newer).await.unwrap().unwrap();
        let done = settlement(position, Settled::Finished);
        storage.settle(lane(ACME, "x"), vec![done]).await.unwrap();
        assert_eq!(left_after_round().await, 2);
        assert_eq!(storage.blob(ACME, retired).await.unwrap(), None);
    }

    #[tokio::test]
    async fn a_large_tenant_goes_in_batches() {
        let fixture = Fixture::new(Limits::default()).await;
        fixture
            .append((0..5000).map(|_| event(ACME, "a", &["x", "y"])).chain([event(TenantId(2), "b", &["x"])]).collect())
            .await;
        fixture.storage.change(ACME, vec![Change::DeleteTenant]).await.unwrap();
        fixture.storage.close().await;
        let db = connect(&fixture);
        assert!(count(&db, "outbox") > 1);
        (0..5).for_each(|_| tombstones::clear_some(&db).unwrap());
        assert_eq!(["runs", "outbox", "journal", "lanes", "remains"].map(|table| count(&db, table)), [1, 1, 1, 1, 0]);
    }

    #[tokio::test]
    async fn no_event_is_left_behind() {
        let fixture = Fixture::new(Limits { journal_bytes: 0, ..Limits::default() }).await;
        fixture.append(vec![event(ACME, "queued", &["x"]), event(ACME, "unmatched", &[])]).await;
        fixture.journal(ACME).await;
        let kept: i64 = connect(&fixture).query_row("SELECT sum(events) FROM runs", [], |row| row.get(0)).unwrap();
        assert_eq!(kept, 1);
        fixture.settle_all(lane(ACME, "x"), Settled::Finished).await;
        assert_eq!(count(&connect(&fixture), "runs"), 0);

        fixture.append(vec![event(ACME, "queued", &["x"]), event(TenantId(2), "journalled", &[])]).await;
        fixture.append(vec![event(TenantId(2), "noted", &["x"])]).await;
        fixture.settle_all(lane(TenantId(2), "x"), Settled::Attempts(1)).await;
        fixture.settle_all(lane(TenantId(2), "x"), Settled::Finished).await;
        for tenant in [ACME, TenantId(2)] {
            fixture.storage.change(tenant, vec![Change::DeleteTenant]).await.unwrap();
        }
        assert_eq!(["log", "runs", "endings", "attempts"].map(|table| count(&connect(&fixture), table)), [0; 4]);
    }
}
