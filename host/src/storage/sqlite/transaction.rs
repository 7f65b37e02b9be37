//! One write transaction, with what its jobs share.

use std::time::Instant;

use foldhash::HashMap;
use parking_lot::MutexGuard;
use rusqlite::Result;

use super::{
    db::Db,
    flush,
    recent::{Lane, Logged, Recent, Shared},
};
use crate::{
    id::TenantId,
    storage::{
        Appended, Entry, LaneKey,
        format::{packed, record::Record},
    },
};

/// Bounds the memory of what is recent, and the time that a flush takes.
const MAX_LOG_BYTES: usize = 8 << 20;

pub struct Txn<'a> {
    pub db: &'a Db,
    pub recent: &'a mut Recent,
    /// This commit's row of the log.
    pub lines: Vec<u8>,
    appended: HashMap<LaneKey, Appended>,
    started: Instant,
}

impl Txn<'_> {
    /// Commits what `work` does, or nothing. Returns the lanes that got entries.
    pub fn run(
        db: &Db,
        shared: &Shared,
        work: impl FnOnce(&mut Txn<'_>) -> Result<()>,
    ) -> Result<HashMap<LaneKey, Appended>> {
        let mut slot = shared.0.lock();
        let mut recent = slot.take().map_or_else(|| Recent::load(db), Ok)?;
        let mut txn =
            Txn { db, recent: &mut recent, lines: Vec::new(), appended: HashMap::default(), started: Instant::now() };
        let attempt = || {
            db.prepare_cached("BEGIN IMMEDIATE")?.execute([])?;
            work(&mut txn)?;
            txn.write_log()?;
            db.prepare_cached("COMMIT")?.execute([])
        };
        if let Err(error) = attempt() {
            // SQLite has already rolled back after some errors.
            let _ = db.execute_batch("ROLLBACK");
            return Err(error);
        }
        let appended = txn.appended;
        *slot = Some(recent);
        MutexGuard::unlock_fair(slot);
        Ok(appended)
    }

    fn write_log(&mut self) -> Result<()> {
        if self.lines.is_empty() {
            return Ok(());
        }
        if self.recent.bytes + self.lines.len() > MAX_LOG_BYTES {
            return flush::all(self);
        }
        self.recent.bytes += self.lines.len();
        self.db
            .prepare_cached("INSERT INTO log VALUES (NULL, ?)")?
            .execute([packed::compress(packed::ANYONE, &self.lines)])
            .map(drop)
    }

    pub fn next_event(&mut self) -> i64 {
        self.recent.last_event += 1;
        self.recent.last_event
    }

    /// Journals an event and queues its deliveries.
    pub fn add(&mut self, tenant: TenantId, record: &Record<'_>) -> Result<()> {
        let Some(tenant_state) = self.recent.tenant_state(self.db, tenant)? else { return Ok(()) };
        let bytes = record.pack();
        packed::push(&mut self.lines, &Logged::Event { tenant: tenant.0, record: &bytes });
        let hand_over = |lane: &Lane, entry: &Entry| {
            let key = LaneKey { tenant, target: lane.target.clone() };
            self.appended
                .entry(key)
                .or_insert_with(|| Appended::after(lane.depth, self.started))
                .add(lane.depth, entry);
        };
        tenant_state.add(self.db, record, bytes, hand_over)
    }
}
