//! The runs, which hold the folded events.

use std::ops::Range;

use rusqlite::{Connection, OptionalExtension, Result, params};

use super::{
    outbox,
    packed::{self, damaged},
    record::Record,
};
use crate::model::TenantId;

pub fn put(db: &Connection, run: i64, last: i64, records: &[&[u8]]) -> Result<()> {
    db.prepare_cached("INSERT OR REPLACE INTO runs VALUES (?, ?, ?, ?)")?
        .execute(params![run, last, records.len() as i64, packed::compress(&records.concat())])
        .map(drop)
}

pub fn expand(db: &Connection, run: i64) -> Result<Vec<u8>> {
    db.prepare_cached("SELECT packed FROM runs WHERE id = ?")?
        .query_row([run], |row| packed::expand(row.get_ref(0)?.as_blob()?))
}

/// Keeps of a run that has left the journal only the events that the tenant's lanes need, since no more is charged.
pub fn release(db: &Connection, tenant: TenantId, run: i64) -> Result<()> {
    let mut query = db.prepare_cached("SELECT last, events FROM runs WHERE id = ?")?;
    let Some((last, events)): Option<(i64, i64)> = query.query_row([run], |row| row.try_into()).optional()? else {
        return Ok(());
    };
    let needed = outbox::events_between(db, tenant, run, last)?;
    if needed.is_empty() {
        db.prepare_cached("DELETE FROM runs WHERE id = ?")?.execute([run])?;
    } else if (needed.len() as i64) < events {
        // One that cannot be read stays as it is. An error here would fail every fold, for every tenant.
        let Ok(bytes) = expand(db, run) else { return Ok(()) };
        let Ok(all) = packed::values::<Record<'_>>(&bytes).collect::<Result<Vec<_>>>() else { return Ok(()) };
        let kept = all.into_iter().filter(|(record, _)| needed.contains(&record.id));
        put(db, run, last, &Vec::from_iter(kept.map(|(_, bytes)| bytes)))?;
    }
    Ok(())
}

/// Finds events, and keeps the last run expanded.
#[derive(Default)]
pub struct Finder {
    run: Option<i64>,
    bytes: Vec<u8>,
    places: Vec<(i64, Range<usize>)>,
}

impl Finder {
    pub fn find(&mut self, db: &Connection, run: i64, event: i64) -> Result<Option<Record<'_>>> {
        if self.run != Some(run) {
            let (bytes, mut places, mut end) = (expand(db, run)?, Vec::new(), 0);
            for value in packed::values::<Record<'_>>(&bytes) {
                let (record, own) = value?;
                places.push((record.id, end..end + own.len()));
                end += own.len();
            }
            *self = Self { run: Some(run), bytes, places };
        }
        let index = self.places.binary_search_by_key(&event, |(id, _)| *id).ok();
        index.map(|index| packed::read(&self.bytes[self.places[index].1.clone()])).transpose()
    }

    /// The event of an outbox entry, which must be there.
    pub fn get(&mut self, db: &Connection, run: i64, event: i64) -> Result<Record<'_>> {
        self.find(db, run, event)?.ok_or_else(|| damaged("a run lacks an event"))
    }
}
