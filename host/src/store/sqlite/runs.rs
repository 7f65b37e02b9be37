//! The runs, which hold the folded events.

use rusqlite::{OptionalExtension, Result, params};

use super::{db::Db, outbox};
use crate::{model::TenantId, store::format::run::Run};

pub fn put(db: &Db, run: i64, last: i64, events: i64, packed: &[u8]) -> Result<()> {
    db.prepare_cached("INSERT OR REPLACE INTO runs VALUES (?, ?, ?, ?)")?
        .execute(params![run, last, events, packed])
        .map(drop)
}

pub fn expand(db: &Db, run: i64) -> Result<Run> {
    db.prepare_cached("SELECT packed FROM runs WHERE id = ?")?
        .query_row([run], |row| Ok(Run::expand(row.get_ref(0)?.as_blob()?)?))
}

/// Keeps of a run that has left the journal only the events that the tenant's lanes need, since no more is charged.
pub fn release(db: &Db, tenant: TenantId, run: i64) -> Result<()> {
    let mut query = db.prepare_cached("SELECT last, events FROM runs WHERE id = ?")?;
    let Some((last, events)): Option<(i64, i64)> = query.query_row([run], |row| row.try_into()).optional()? else {
        return Ok(());
    };
    let needed = outbox::events_between(db, tenant, run, last)?;
    if needed.is_empty() {
        db.prepare_cached("DELETE FROM runs WHERE id = ?")?.execute([run])?;
    } else if (needed.len() as i64) < events {
        // One that cannot be read stays as it is. An error here would fail every fold, for every tenant.
        let Ok((events, packed)) = expand(db, run).map(|whole| whole.cut_down(&needed)) else { return Ok(()) };
        put(db, run, last, events, &packed)?;
    }
    Ok(())
}

/// Keeps the last run expanded.
#[derive(Default)]
pub struct Finder(Option<i64>, Run);

impl Finder {
    pub fn run(&mut self, db: &Db, run: i64) -> Result<&Run> {
        if self.0 != Some(run) {
            *self = Self(Some(run), expand(db, run)?);
        }
        Ok(&self.1)
    }
}
