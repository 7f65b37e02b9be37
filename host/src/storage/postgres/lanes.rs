//! Reading a lane, and its counters.

use std::ops::Range;

use tokio_postgres::Row;

use super::{
    columns::{chunk_at, key_of},
    connection::{Connection, values},
    history::{FetchSize, packed_within_a_page},
    lane_page::{LanePage, Wanted},
};
use crate::{
    id::Position,
    storage::{
        Backlog, Entry, LaneHealth, LaneKey, LaneRead, Listed, Page, Result,
        format::{Filling, instant, packed, salvage::Obstacle, signed},
    },
};

const READ: &str = concat!(
    "SELECT last, run, objects, entries, ", packed_within_a_page!("last"), " FROM (
        SELECT o.*, (SELECT packed FROM runs WHERE tenant = $1 AND run = o.run) FROM outbox o
        WHERE tenant = $1 AND target = $2 AND last >= $3 AND ($5::bytea IS NULL OR position($5 IN objects) > 0)
          AND last <= coalesce((SELECT last FROM outbox WHERE tenant = $1 AND target = $2 AND last >= $4 ORDER BY last LIMIT 1), $4)
        ORDER BY last LIMIT $6) o
     ORDER BY last"
);

const READ_BACKWARDS: &str = concat!(
    "SELECT last, run, objects, entries, ", packed_within_a_page!("last DESC"), " FROM (
        SELECT o.*, (SELECT packed FROM runs WHERE tenant = $1 AND run = o.run) FROM outbox o
        WHERE tenant = $1 AND target = $2 AND last >= $3 AND last < $5
          AND last <= coalesce((SELECT last FROM outbox WHERE tenant = $1 AND target = $2 AND last >= $4 ORDER BY last LIMIT 1), $4)
        ORDER BY last DESC LIMIT $6) o
     ORDER BY last DESC"
);

const LIST: &str = "
    SELECT last, run, objects, entries FROM outbox WHERE tenant = $1 AND target = $2 AND last >= $3 ORDER BY last LIMIT $4";

/// When the oldest event came that waits in `lanes`, a row of that table.
macro_rules! oldest_at {
    () => {
        "CASE WHEN entries > 0 THEN
            (SELECT oldest_at FROM outbox WHERE tenant = lanes.tenant AND target = lanes.target ORDER BY last LIMIT 1) END"
    };
}

/// Of the lanes that `$keys` names, whether or not they have a row.
macro_rules! backlogs_of {
    ($keys:literal) => {
        concat!(
            "SELECT g.tenant, g.target, l.*, o.*,
                    (SELECT letters FROM dead_counts WHERE tenant = g.tenant AND target = g.target)
             FROM (", $keys, ") g (tenant, target)
             LEFT JOIN LATERAL (
                 SELECT entries, bytes, shed, vitals, ", oldest_at!(), " FROM lanes
                 WHERE tenant = g.tenant AND target = g.target LIMIT 1) l ON true
             LEFT JOIN LATERAL (
                 SELECT last, run, objects, entries FROM outbox
                 WHERE tenant = g.tenant AND target = g.target AND l.entries > 0 ORDER BY last DESC LIMIT 1) o ON true
             ORDER BY g.tenant, g.target"
        )
    };
}

/// A page, unless damage is in the way.
pub type Read<T> = Result<Result<Page<T>, Obstacle>>;

pub async fn read(db: &Connection, key: &LaneKey, read: &LaneRead) -> Read<Entry> {
    let mut page = LanePage::new(db, key.tenant, Wanted::Forwards(read.clone()), read.limit);
    let mut from = signed(*read.positions.start());
    let to = signed(*read.positions.end());
    loop {
        let object = read.object.map(|object| object.0.to_le_bytes().to_vec());
        let values = values![key.tenant.0, key.target.to_string(), from, to, object, page.fetch_size.rows];
        let goes_on;
        (page, goes_on) = page.fill(db.query(READ, values).await?).await?;
        from = page.reached.map_or(from, |last| last + 1);
        if goes_on != Ok(true) || from > to {
            return Ok(goes_on.map(|_| page.filling.page));
        }
    }
}

pub async fn read_backwards(db: &Connection, key: &LaneKey, positions: Range<Position>, limit: usize) -> Read<Entry> {
    let [from, to] = [positions.start, positions.end.saturating_sub(1)].map(signed);
    let mut page = LanePage::new(db, key.tenant, Wanted::Backwards(positions), limit);
    loop {
        let before = page.reached.unwrap_or(i64::MAX);
        let values = values![key.tenant.0, key.target.to_string(), from, to, before, page.fetch_size.rows];
        let goes_on;
        (page, goes_on) = page.fill(db.query(READ_BACKWARDS, values).await?).await?;
        if goes_on != Ok(true) {
            return Ok(goes_on.map(|_| page.filling.page));
        }
    }
}

pub async fn list(db: &Connection, key: &LaneKey, positions: Range<Position>, limit: usize) -> Read<Listed> {
    let mut filling = Filling::up_to(limit);
    let mut fetch_size = FetchSize::up_to(limit);
    let mut from = signed(positions.start);
    loop {
        let rows = db.query(LIST, values![key.tenant.0, key.target.to_string(), from, fetch_size.rows]).await?;
        for row in &rows {
            let Ok(chunk) = chunk_at(row, 0) else { return Ok(Err(Obstacle::Row)) };
            from = chunk.last + 1;
            let has_room = chunk.within(&positions).all(|waiting| filling.take(waiting.listed(), 0));
            if !has_room || from >= signed(positions.end) {
                return Ok(Ok(filling.page));
            }
        }
        if !fetch_size.after(&rows, filling.page.items.len()) {
            return Ok(Ok(filling.page));
        }
    }
}

/// 0.1.0 stored a lane's health without the last two fields, for which two zero bytes stand in. Health that cannot be
/// read is replaced by the lane's next settlement.
fn read_health(stored: &[u8]) -> LaneHealth {
    packed::read(stored).or_else(|_| packed::read(&[stored, &[0, 0]].concat())).unwrap_or_default()
}

fn read_backlog(row: &Row) -> Backlog {
    let count = |column| row.get::<_, Option<i64>>(column).unwrap_or(0).cast_unsigned();
    let newest = |last| chunk_at(row, 7).map_or(last, |chunk| chunk.newest());
    Backlog {
        entries: count(2),
        bytes: count(3),
        shed: count(4),
        health: row.get::<_, Option<&[u8]>>(5).map(read_health).unwrap_or_default(),
        oldest: row.get::<_, Option<i64>>(6).and_then(|at| instant(at).ok()),
        last: row.get::<_, Option<i64>>(7).map_or(0, newest).cast_unsigned(),
        dead_letters: count(11),
    }
}

pub async fn backlog(db: &Connection, key: &LaneKey) -> Result<Backlog> {
    let sql = backlogs_of!("SELECT $1::bigint, $2::text");
    let rows = db.query(sql, values![key.tenant.0, key.target.to_string()]).await?;
    Ok(rows.first().map(read_backlog).unwrap_or_default())
}

pub async fn backlogs(db: &Connection) -> Result<Vec<(LaneKey, Backlog)>> {
    let rows =
        db.query(backlogs_of!("SELECT tenant, target FROM lanes WHERE entries > 0 OR shed > 0"), values![]).await?;
    rows.iter().map(|row| Ok((key_of(row)?, read_backlog(row)))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn health_without_a_count_of_retries_is_read() {
        let last_error = Some((jiff::Timestamp::UNIX_EPOCH, "refused".to_owned()));
        let mut stored = Vec::new();
        packed::push(&mut stored, &(true, &last_error, 300_u64));
        assert_eq!(
            read_health(&stored),
            LaneHealth { failing: true, last_error, delivered: 300, ..LaneHealth::default() }
        );
    }
}
