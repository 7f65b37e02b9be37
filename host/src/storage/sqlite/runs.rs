//! The runs, which hold the folded events.

use rusqlite::{OptionalExtension, Result, params};

use super::{
    db::Db,
    outbox,
    rows::{bytes, is_damage, number},
};
use crate::{
    id::TenantId,
    storage::{
        damage::Row,
        format::{run::Run, salvage::NO_RUN},
    },
};

pub fn put(db: &Db, tenant: TenantId, run: i64, last: i64, events: i64, packed: &[u8]) -> Result<()> {
    db.prepare_cached("INSERT OR REPLACE INTO runs VALUES (?, ?, ?, ?, ?)")?
        .execute(params![run, last, events, packed, tenant])
        .map(drop)
}

/// Runs a statement on one run. It gives `None` if there is no such row, or if SQLite cannot follow its pages.
pub fn touch<T>(db: &Db, run: i64, statement: impl FnOnce() -> Result<T>) -> Result<Option<T>> {
    let unreadable = &db.context.unreadable_runs;
    if unreadable.lock().contains(&run) {
        return Ok(None);
    }
    match statement() {
        Err(error) if is_damage(&error) => {
            unreadable.lock().insert(run);
            Ok(None)
        }
        other => other.optional(),
    }
}

/// `None` if it is damaged or missing.
pub fn expand(db: &Db, tenant: TenantId, run: i64) -> Result<Option<Run>> {
    let mut query = db.prepare_cached("SELECT packed FROM runs WHERE id = ?")?;
    let found = touch(db, run, || query.query_row([run], |row| Ok(Run::expand(tenant, bytes(row, 0)).ok())))?.flatten();
    if found.is_none() && run != NO_RUN {
        db.note_damage(tenant, Row::Run(run));
    }
    Ok(found)
}

/// The id of its last event, and how many events it holds.
pub fn extent(db: &Db, run: i64) -> Result<Option<(i64, i64)>> {
    let mut query = db.prepare_cached("SELECT last, events FROM runs WHERE id = ?")?;
    touch(db, run, || query.query_row([run], |row| Ok((number(row, 0), number(row, 1)))))
}

pub fn delete(db: &Db, tenant: TenantId, run: i64) -> Result<()> {
    // The tenant is checked because `run` may come from a damaged row.
    let mut delete = db.prepare_cached("DELETE FROM runs WHERE id = ? AND tenant = ?")?;
    touch(db, run, || delete.execute(params![run, tenant])).map(drop)
}

/// Keeps of a run that has left the journal only the events that the tenant's lanes need, since no more is charged.
pub fn release(db: &Db, tenant: TenantId, run: i64) -> Result<()> {
    let Some((last, events)) = extent(db, run)? else { return Ok(()) };
    // A damaged row of the outbox is restored from the whole run.
    let Some(needed) = outbox::events_of(db, tenant, run, last)? else { return Ok(()) };
    if needed.is_empty() {
        delete(db, tenant, run)?;
    } else if (needed.len() as i64) < events
        && let Some(whole) = expand(db, tenant, run)?
    {
        let (events, packed) = whole.cut_down(tenant, &needed);
        put(db, tenant, run, last, events, &packed)?;
    }
    Ok(())
}

/// Keeps the last run expanded.
#[derive(Default)]
pub struct Finder {
    key: Option<(TenantId, i64)>,
    run: Option<Run>,
}

impl Finder {
    /// `None` if it is damaged or missing.
    pub fn run(&mut self, db: &Db, tenant: TenantId, run: i64) -> Result<Option<&Run>> {
        if self.key != Some((tenant, run)) {
            *self = Self { key: Some((tenant, run)), run: expand(db, tenant, run)? };
        }
        Ok(self.run.as_ref())
    }
}
