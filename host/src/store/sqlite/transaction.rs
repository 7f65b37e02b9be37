//! One write transaction, with the counters that its jobs share. They are read once and written once for each commit.

use std::collections::{HashMap, hash_map::Entry};

use rusqlite::{Connection, OptionalExtension, Result, params};

use crate::{
    model::TenantId,
    store::{Entry as Waiting, Fed, LaneKey},
};

pub struct Txn<'a> {
    pub db: &'a Connection,
    last_event: &'a mut i64,
    /// `max_backlog_bytes`, or `None` for a tenant that is gone.
    tenants: HashMap<TenantId, Option<i64>>,
    lanes: HashMap<LaneKey, Lane>,
}

pub struct Lane {
    pub id: i64,
    pub entries: i64,
    pub bytes: i64,
    pub shed: i64,
    last: i64,
    /// What this transaction added.
    fed: Option<Fed>,
}

impl Lane {
    /// A lane that has more waiting reads its entries from disk.
    const HANDED_OVER_BYTES: i64 = 2 << 20;

    /// Counts a new entry at `position`.
    pub fn add(&mut self, position: i64, bytes: i64, entry: impl FnOnce() -> Waiting) {
        let (after, last) = (std::mem::replace(&mut self.last, position).cast_unsigned(), position.cast_unsigned());
        let fed =
            self.fed.get_or_insert_with(|| Fed { after, last, entries: Vec::new(), at: std::time::Instant::now() });
        (self.entries, self.bytes, fed.last) = (self.entries + 1, self.bytes + bytes, last);
        let is_whole = fed.entries.last().map_or(fed.after, |entry| entry.position) == after;
        if is_whole && self.bytes <= Self::HANDED_OVER_BYTES {
            fed.entries.push(entry());
        } else {
            fed.entries = Vec::new();
        }
    }

    /// An empty lane takes anything, or what is larger than the limit would be refused for ever.
    pub fn has_room(&self, bytes: i64, max_bytes: i64) -> bool {
        self.entries == 0 || self.bytes + bytes <= max_bytes
    }
}

impl<'a> Txn<'a> {
    /// The highest event id ever used. An event is deleted only after it is indexed, so none is used twice.
    pub fn last_event(db: &Connection) -> Result<i64> {
        db.query_row("SELECT max(indexed_to, coalesce((SELECT max(id) FROM events), 0)) FROM progress", [], |row| {
            row.get(0)
        })
    }

    /// Commits what `work` does, or nothing. Returns the lanes that got entries.
    pub fn run(
        db: &'a Connection,
        last_event: &'a mut i64,
        work: impl FnOnce(&mut Txn<'_>) -> Result<()>,
    ) -> Result<Vec<(LaneKey, Fed)>> {
        let mut txn = Self { db, last_event, tenants: HashMap::new(), lanes: HashMap::new() };
        let attempt = || {
            db.prepare_cached("BEGIN IMMEDIATE")?.execute([])?;
            work(&mut txn)?;
            txn.save_lanes()?;
            db.prepare_cached("COMMIT")?.execute([])
        };
        if let Err(error) = attempt() {
            // SQLite has already rolled back after some errors.
            let _ = db.execute_batch("ROLLBACK");
            return Err(error);
        }
        Ok(txn.lanes.into_iter().filter_map(|(key, lane)| Some((key, lane.fed?))).collect())
    }

    pub fn next_event(&mut self) -> i64 {
        *self.last_event += 1;
        *self.last_event
    }

    /// The bound on each of the tenant's backlogs, or `None` if it was deleted while the write was on its way.
    pub fn max_backlog(&mut self, tenant: TenantId) -> Result<Option<i64>> {
        Ok(*match self.tenants.entry(tenant) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(place) => {
                let mut query = self.db.prepare_cached("SELECT max_backlog_bytes FROM tenants WHERE id = ?")?;
                place.insert(query.query_row([tenant], |row| row.get(0)).optional()?)
            }
        })
    }

    /// The lane's counters. It is made if it does not exist.
    pub fn lane(&mut self, key: LaneKey) -> Result<&mut Lane> {
        let place = match self.lanes.entry(key) {
            Entry::Occupied(known) => return Ok(known.into_mut()),
            Entry::Vacant(place) => place,
        };
        let key = params![place.key().tenant, place.key().target];
        let read = |row: &rusqlite::Row<'_>| {
            Ok(Lane {
                id: row.get(0)?,
                entries: row.get(1)?,
                bytes: row.get(2)?,
                shed: row.get(3)?,
                last: row.get(4)?,
                fed: None,
            })
        };
        let mut select = self
            .db
            .prepare_cached("SELECT id, entries, bytes, shed, last FROM lanes WHERE tenant = ? AND target = ?")?;
        let lane = match select.query_row(key, read).optional()? {
            Some(lane) => lane,
            None => self.db.query_row(
                "INSERT INTO lanes (tenant, target) VALUES (?, ?) RETURNING id, 0, 0, 0, 0",
                key,
                read,
            )?,
        };
        Ok(place.insert(lane))
    }

    /// Writes the counters out, for a job that is about to read them with SQL.
    pub fn save_lanes(&self) -> Result<()> {
        let mut update =
            self.db.prepare_cached("UPDATE lanes SET entries = ?, bytes = ?, shed = ?, last = ? WHERE id = ?")?;
        self.lanes
            .values()
            .try_for_each(|lane| update.execute([lane.entries, lane.bytes, lane.shed, lane.last, lane.id]).map(drop))
    }

    /// Forgets what is known of a tenant whose rows are about to change. A lane with entries stays, to be woken.
    pub fn forget(&mut self, tenant: TenantId, even_busy_lanes: bool) -> Result<()> {
        self.save_lanes()?;
        self.tenants.remove(&tenant);
        self.lanes.retain(|key, lane| key.tenant != tenant || (lane.entries > 0 && !even_busy_lanes));
        Ok(())
    }
}
