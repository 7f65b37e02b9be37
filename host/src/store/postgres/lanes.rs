//! Reading a lane, and its counters.

use tokio_postgres::Row;

use super::{
    books::{key_of, slice_at},
    connection::{Connection, values},
    history::{Appetite, packed_within_a_page},
};
use crate::store::{
    Backlog, Entry, LaneKey, LaneRead, Page, Result,
    format::{Filling, damaged, instant, packed, run::Run, signed},
};

const READ: &str = concat!(
    "SELECT last, run, objects, entries, ", packed_within_a_page!("last"), " FROM (
        SELECT o.*, (SELECT packed FROM runs WHERE tenant = $1 AND run = o.run) FROM outbox o
        WHERE tenant = $1 AND target = $2 AND last >= $3 AND ($5::bytea IS NULL OR position($5 IN objects) > 0)
          AND last <= coalesce((SELECT last FROM outbox WHERE tenant = $1 AND target = $2 AND last >= $4 ORDER BY last LIMIT 1), $4)
        ORDER BY last LIMIT $6) o
     ORDER BY last"
);

/// When the oldest event came that waits in `lanes`, a row of that table.
macro_rules! oldest_at {
    () => {
        "CASE WHEN entries > 0 THEN
            (SELECT oldest_at FROM outbox WHERE tenant = lanes.tenant AND target = lanes.target ORDER BY last LIMIT 1) END"
    };
}
pub(super) use oldest_at;

macro_rules! backlogs_where {
    ($condition:literal) => {
        concat!("SELECT tenant, target, entries, bytes, shed, vitals, ", oldest_at!(), " FROM lanes WHERE ", $condition)
    };
}

pub async fn read(db: &Connection, key: &LaneKey, read: &LaneRead) -> Result<Page<Entry>> {
    let (mut filling, mut appetite) = (Filling::up_to(read.limit), Appetite::up_to(read.limit));
    let (mut from, to) = (signed(*read.positions.start()), signed(*read.positions.end()));
    loop {
        let object = read.object.map(|object| object.to_le_bytes().to_vec());
        let rows =
            db.query(READ, values![key.tenant.0, key.target.to_string(), from, to, object, appetite.rows]).await?;
        if rows.first().is_some_and(|row| row.get::<_, Option<&[u8]>>(4).is_none()) {
            return Err(damaged("a run is missing").into());
        }
        for (row, packed) in rows.iter().map_while(|row| Some((row, row.get::<_, Option<&[u8]>>(4)?))) {
            let (slice, run) = (slice_at(row, 0)?, Run::expand(packed)?);
            for waiting in slice.entries.iter().filter(|it| read.wants(it.position.cast_unsigned(), it.object)) {
                if !filling.take(run.entry(waiting)?, waiting.bytes as usize) {
                    return Ok(filling.page);
                }
            }
            from = slice.last + 1;
        }
        if !appetite.after(&rows, filling.page.items.len()) || from > to {
            return Ok(filling.page);
        }
    }
}

fn read_backlog(row: &Row) -> Result<Backlog> {
    let [entries, bytes, shed] = [2, 3, 4].map(|column| row.get::<_, i64>(column).cast_unsigned());
    let vitals = row.get::<_, Option<&[u8]>>(5).map(packed::read).transpose()?.unwrap_or_default();
    Ok(Backlog { entries, bytes, shed, oldest: row.get::<_, Option<i64>>(6).map(instant).transpose()?, vitals })
}

pub async fn backlog(db: &Connection, key: &LaneKey) -> Result<Backlog> {
    let sql = backlogs_where!("tenant = $1 AND target = $2");
    let rows = db.query(sql, values![key.tenant.0, key.target.to_string()]).await?;
    Ok(rows.first().map(read_backlog).transpose()?.unwrap_or_default())
}

pub async fn backlogs(db: &Connection) -> Result<Vec<(LaneKey, Backlog)>> {
    let rows = db.query(backlogs_where!("entries > 0 OR shed > 0 ORDER BY tenant, target"), values![]).await?;
    rows.iter().map(|row| Ok((key_of(row)?, read_backlog(row)?))).collect()
}
