//! One write transaction, with what its jobs share.

use std::time::Instant;

use foldhash::HashMap;
use parking_lot::MutexGuard;
use rusqlite::{Connection, Result};

use super::{
    fold, packed,
    recent::{Lane, Logged, Recent, Shared},
    record::Record,
};
use crate::{
    model::TenantId,
    store::{Entry, Fed, LaneKey},
};

/// Bounds the memory of what is recent, and the time that a fold takes.
const MAX_LOG_BYTES: usize = 8 << 20;
/// A lane that has more waiting reads its entries from the store.
const HANDED_OVER_BYTES: i64 = 2 << 20;

pub struct Txn<'a> {
    pub db: &'a Connection,
    pub recent: &'a mut Recent,
    /// This commit's row of the log.
    pub lines: Vec<u8>,
    fed: HashMap<LaneKey, Fed>,
    started: Instant,
}

impl Txn<'_> {
    /// Commits what `work` does, or nothing. Returns the lanes that got entries.
    pub fn run(
        db: &Connection,
        shared: &Shared,
        work: impl FnOnce(&mut Txn<'_>) -> Result<()>,
    ) -> Result<HashMap<LaneKey, Fed>> {
        let mut slot = shared.0.lock();
        let mut recent = slot.take().map_or_else(|| Recent::load(db), Ok)?;
        let mut txn =
            Txn { db, recent: &mut recent, lines: Vec::new(), fed: HashMap::default(), started: Instant::now() };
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
        let fed = txn.fed;
        *slot = Some(recent);
        MutexGuard::unlock_fair(slot);
        Ok(fed)
    }

    fn write_log(&mut self) -> Result<()> {
        if self.lines.is_empty() {
            return Ok(());
        }
        if self.recent.bytes + self.lines.len() > MAX_LOG_BYTES {
            return fold::all(self);
        }
        self.recent.bytes += self.lines.len();
        self.db.prepare_cached("INSERT INTO log VALUES (NULL, ?)")?.execute([packed::compress(&self.lines)]).map(drop)
    }

    pub fn next_event(&mut self) -> i64 {
        self.recent.last_event += 1;
        self.recent.last_event
    }

    /// Journals an event and queues its deliveries.
    pub fn add(&mut self, tenant: TenantId, record: &Record<'_>) -> Result<()> {
        let Some(account) = self.recent.account(self.db, tenant)? else { return Ok(()) };
        let mut bytes =
            Vec::with_capacity(record.body.len() + record.outline.len() + 64 + 64 * record.deliveries.len());
        packed::push(&mut bytes, record);
        packed::push(&mut self.lines, &Logged::Event { tenant: tenant.0, record: &bytes });
        let hand_over = |lane: &Lane, entry: &Entry| {
            let (key, after) = (LaneKey { tenant, target: lane.target.clone() }, lane.last.cast_unsigned());
            let fed = self.fed.entry(key).or_insert(Fed { after, last: after, entries: Vec::new(), at: self.started });
            let is_whole = fed.entries.last().map_or(fed.after, |entry| entry.position) == after;
            if is_whole && lane.bytes + entry.event.len() as i64 <= HANDED_OVER_BYTES {
                fed.entries.push(entry.clone());
            } else {
                fed.entries = Vec::new();
            }
            fed.last = entry.position;
        };
        account.add(self.db, record, bytes.into(), hand_over)
    }
}
