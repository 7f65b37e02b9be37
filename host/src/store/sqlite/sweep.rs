//! Housekeeping between commits, a little at a time: the log, the journal, unused blobs and free pages.

use rusqlite::{Result, params};

use super::{db::Db, fold, journal, ledger, outbox, remains, transaction::Txn};
use crate::{model::TenantId, store::format::BLOB_GRACE_MS};

const TENANTS_PER_SWEEP: u32 = 16;
/// A fold costs the same for a tenant with one event as for one with fifty, so while they come it waits this long.
const BUSY_FOLD_MS: i64 = 1000;
/// Free pages up to here are kept for reuse, while events come and when none do.
const SPARE_PAGES_BUSY: i64 = 16_384;
const SPARE_PAGES_IDLE: i64 = 256;

#[derive(Default)]
pub struct Sweeper {
    /// Tenants are visited in turn; this is the last one.
    visited: Option<TenantId>,
    last_event: i64,
    shrunk: bool,
}

impl Sweeper {
    pub fn sweep(&mut self, txn: &mut Txn<'_>, disk_is_low: bool) -> Result<()> {
        let (db, last_event, now) = (txn.db, txn.recent.last_event, txn.db.now());
        let busy = std::mem::replace(&mut self.last_event, last_event) != last_event && !disk_is_low;
        if !busy || !(0..BUSY_FOLD_MS).contains(&(now - txn.recent.folded_at)) {
            fold::all(txn)?;
            txn.recent.folded_at = now;
        }
        let tenants: Vec<TenantId> = db
            .prepare_cached("SELECT id FROM tenants WHERE id > ? ORDER BY id LIMIT ?")?
            .query_map(params![self.visited.unwrap_or(TenantId(i64::MIN)), TENANTS_PER_SWEEP], |row| row.get(0))?
            .collect::<Result<_>>()?;
        self.visited = tenants.last().copied().filter(|_| tenants.len() == TENANTS_PER_SWEEP as usize);
        for tenant in tenants {
            journal::trim(db, tenant, 20)?;
            // The outbox knows nothing of what came later.
            collect_blobs(db, tenant, txn.recent.folded_at)?;
        }
        remains::clear_some(db)?;
        ledger::trim(db, now)?;
        self.shrunk = shrink(db, if busy { SPARE_PAGES_BUSY } else { SPARE_PAGES_IDLE })?;
        Ok(())
    }

    /// The file gets shorter only at a checkpoint, which cannot run inside the sweep's transaction.
    pub fn return_space(&mut self, db: &Db) -> Result<()> {
        if std::mem::take(&mut self.shrunk) { checkpoint(db) } else { Ok(()) }
    }
}

pub fn checkpoint(db: &Db) -> Result<()> {
    db.query_row("PRAGMA wal_checkpoint(PASSIVE)", [], |_| Ok(()))
}

/// Deletes the blobs that were retired before the tenant's oldest waiting event came. Any tenant's may need the
/// operator's.
pub fn collect_blobs(db: &Db, tenant: TenantId, now: i64) -> Result<()> {
    if !db
        .prepare_cached("SELECT 1 FROM blobs WHERE tenant = ? AND retired_at < ?")?
        .exists(params![tenant, now - BLOB_GRACE_MS])?
    {
        return Ok(());
    }
    let needed_since = outbox::oldest_arrival(db, Some(tenant).filter(|id| *id != TenantId::OPERATOR))?.unwrap_or(now);
    db.execute("DELETE FROM blobs WHERE tenant = ? AND retired_at < ?", params![tenant, needed_since - BLOB_GRACE_MS])
        .map(drop)
}

/// Says whether it freed anything.
fn shrink(db: &Db, spare_pages: i64) -> Result<bool> {
    let excess = db.pragma_query_value(None, "freelist_count", |row| row.get::<_, i64>(0))? > spare_pages;
    if excess {
        // Each step frees one page.
        db.prepare("PRAGMA incremental_vacuum(2048)")?.query_map([], |_| Ok(()))?.try_for_each(|step| step)?;
    }
    Ok(excess)
}

#[cfg(test)]
mod tests {
    use jiff::Timestamp;

    use super::*;
    use crate::{
        model::Limits,
        rule::RevisionId,
        store::{
            BlobKey, Change, Settled,
            tests::{Fixture, event, lane},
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
    async fn a_retired_blob_goes_once_the_backlog_from_its_time_has() {
        let fixture = Fixture::new(Limits::default()).await;
        let [retired, current] = [1, 2].map(|id| BlobKey::Revision(RevisionId(id)));
        fixture.append(vec![event(ACME, "a", &["x"])]).await;
        fixture.journal(ACME).await;
        let changes =
            vec![Change::PutBlob(retired, "".into()), Change::PutBlob(current, "".into()), Change::RetireBlob(retired)];
        fixture.store.change(ACME, changes).await.unwrap();
        let (db, now) = (connect(&fixture), Timestamp::now().as_millisecond());
        let left_at = |now| collect_blobs(&db, ACME, now).map(|()| count(&db, "blobs")).unwrap();

        assert_eq!(left_at(now + 2 * BLOB_GRACE_MS), 2);
        fixture.settle_all(lane(ACME, "x"), Settled::Finished).await;
        assert_eq!((left_at(now), left_at(now + 2 * BLOB_GRACE_MS)), (2, 1));
    }

    #[tokio::test]
    async fn a_large_tenant_goes_in_slices() {
        let fixture = Fixture::new(Limits::default()).await;
        fixture
            .append((0..5000).map(|_| event(ACME, "a", &["x", "y"])).chain([event(TenantId(2), "b", &["x"])]).collect())
            .await;
        fixture.store.change(ACME, vec![Change::DeleteTenant]).await.unwrap();
        fixture.store.close().await;
        let db = connect(&fixture);
        assert!(count(&db, "outbox") > 1);
        (0..5).for_each(|_| remains::clear_some(&db).unwrap());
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
            fixture.store.change(tenant, vec![Change::DeleteTenant]).await.unwrap();
        }
        assert_eq!(["log", "runs", "endings", "attempts"].map(|table| count(&connect(&fixture), table)), [0; 4]);
    }
}
