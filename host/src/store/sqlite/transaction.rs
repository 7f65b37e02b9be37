//! One write transaction, with the counters that its jobs share. They are read once and written once for each commit.

use std::collections::{HashMap, hash_map::Entry};

use rusqlite::{Connection, OptionalExtension, Result, params};

use crate::{model::TenantId, store::LaneKey};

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
    /// Whether this transaction added an entry.
    pub fed: bool,
}

impl Lane {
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
    ) -> Result<Vec<LaneKey>> {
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
        Ok(txn.lanes.into_iter().filter(|(_, lane)| lane.fed).map(|(key, _)| key).collect())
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
            Ok(Lane { id: row.get(0)?, entries: row.get(1)?, bytes: row.get(2)?, shed: row.get(3)?, fed: false })
        };
        let mut select =
            self.db.prepare_cached("SELECT id, entries, bytes, shed FROM lanes WHERE tenant = ? AND target = ?")?;
        let lane = match select.query_row(key, read).optional()? {
            Some(lane) => lane,
            None => self.db.query_row(
                "INSERT INTO lanes (tenant, target) VALUES (?, ?) RETURNING id, 0, 0, 0",
                key,
                read,
            )?,
        };
        Ok(place.insert(lane))
    }

    /// Writes the counters out, for a job that is about to read them with SQL.
    pub fn save_lanes(&self) -> Result<()> {
        let mut update = self.db.prepare_cached("UPDATE lanes SET entries = ?, bytes = ?, shed = ? WHERE id = ?")?;
        self.lanes
            .values()
            .try_for_each(|lane| update.execute([lane.entries, lane.bytes, lane.shed, lane.id]).map(drop))
    }

    /// Forgets what is known of a tenant whose rows are about to change. A lane with entries stays, to be woken.
    pub fn forget(&mut self, tenant: TenantId, even_busy_lanes: bool) -> Result<()> {
        self.save_lanes()?;
        self.tenants.remove(&tenant);
        self.lanes.retain(|key, lane| key.tenant != tenant || (lane.entries > 0 && !even_busy_lanes));
        Ok(())
    }
}
