//! Reading a lane: what the outbox has, and then what is recent.

use foldhash::HashMap;
use rusqlite::{Connection, OptionalExtension, Result, Row, params};

use super::{
    outbox::{self, OLDEST_AT},
    recent::{Lane, Recent, Shared},
    rows::unsigned,
    runs::Finder,
};
use crate::store::{
    Backlog, Entry, LaneKey, LaneRead, Page,
    format::{instant, page, signed, slice::Slice},
};

pub fn read(db: &Connection, shared: &Shared, key: &LaneKey, read: &LaneRead) -> Result<Page<Entry>> {
    // A lane that is far behind need not wait for the writer.
    let snapshot = db.unchecked_transaction()?;
    let folded = read_before(db, key, read, Vec::new())?;
    drop(snapshot);
    if folded.more {
        return Ok(folded);
    }
    let recent = |recent: &Recent| {
        let waiting = recent.lane(key).into_iter().flat_map(Lane::waiting);
        let wanted = waiting.filter(|entry| read.wants(entry.position, entry.object));
        Vec::from_iter(wanted.take(read.limit.saturating_add(1)).cloned())
    };
    let (recent, _snapshot) = shared.look(db, recent)?;
    read_before(db, key, read, recent)
}

fn read_before(db: &Connection, key: &LaneKey, read: &LaneRead, recent: Vec<Entry>) -> Result<Page<Entry>> {
    let mut query = db.prepare_cached(
        "WITH ours AS (SELECT id FROM lanes WHERE tenant = ?1 AND target = ?2)
         SELECT * FROM outbox
         WHERE lane = (SELECT id FROM ours) AND last >= ?3 AND (?5 IS NULL OR instr(objects, ?5))
           AND last <= coalesce((SELECT min(last) FROM outbox WHERE lane = (SELECT id FROM ours) AND last >= ?4), ?4)
         ORDER BY last",
    )?;
    let (from, to) = (signed(*read.positions.start()), signed(*read.positions.end()));
    let slices =
        query.query_map(params![key.tenant, key.target, from, to, read.object.map(u64::to_le_bytes)], outbox::read)?;
    let waiting = slices.flat_map(|slice| match slice {
        Ok(Slice { run, entries, .. }) => {
            let wanted = entries.into_iter().filter(|entry| read.wants(entry.position.cast_unsigned(), entry.object));
            wanted.map(|entry| Ok((run, entry))).collect()
        }
        Err(error) => vec![Err(error)],
    });
    let mut events = Finder::default();
    let folded = waiting.map(|waiting| {
        let (run, waiting) = waiting?;
        Ok(events.run(db, run)?.entry(&waiting)?)
    });
    page(folded.chain(recent.into_iter().map(Ok)), read.limit, |entry| entry.event.len())
}

/// `recent` is the same lane's, if it was written to since the last fold.
fn read_backlog(row: &Row<'_>, recent: Option<Backlog>) -> Result<Backlog> {
    let oldest = row.get::<_, Option<i64>>(3)?.map(instant).transpose()?;
    Ok(match recent {
        Some(recent) => Backlog { oldest: oldest.or(recent.oldest), ..recent },
        None => Backlog {
            entries: unsigned(row, 0)?,
            bytes: unsigned(row, 1)?,
            shed: unsigned(row, 2)?,
            oldest,
            ..Backlog::default()
        },
    })
}

pub fn backlog(db: &Connection, shared: &Shared, key: &LaneKey) -> Result<Backlog> {
    let (recent, _snapshot) = shared.look(db, |recent| recent.lane(key).map(Lane::backlog))?;
    let mut query = db.prepare_cached(&format!(
        "SELECT entries, bytes, shed, {OLDEST_AT} FROM lanes WHERE tenant = ? AND target = ?"
    ))?;
    let found = query.query_row(params![key.tenant, key.target], |row| read_backlog(row, recent)).optional()?;
    Ok(found.unwrap_or_default())
}

pub fn backlogs(db: &Connection, shared: &Shared) -> Result<Vec<(LaneKey, Backlog)>> {
    let recent = |recent: &Recent| {
        let lanes = recent.accounts.values().flat_map(|account| account.lanes.values());
        HashMap::from_iter(lanes.map(|lane| (lane.id, lane.backlog())))
    };
    let (mut recent, _snapshot) = shared.look(db, recent)?;
    let ids = serde_json::json!(Vec::from_iter(recent.keys())).to_string();
    let mut query = db.prepare_cached(&format!(
        "SELECT entries, bytes, shed, {OLDEST_AT}, tenant, target, id FROM lanes
         WHERE (entries > 0 OR shed > 0 OR id IN (SELECT value FROM json_each(?))) AND tenant NOT IN remains ORDER BY id"
    ))?;
    let read = |row: &Row<'_>| {
        let key = LaneKey { tenant: row.get(4)?, target: row.get(5)? };
        Ok((key, read_backlog(row, recent.remove(&row.get::<_, i64>(6)?))?))
    };
    let mut all: Vec<_> = query.query_map([ids], read)?.collect::<Result<_>>()?;
    all.retain(|(_, backlog)| backlog.entries > 0 || backlog.shed > 0);
    Ok(all)
}
