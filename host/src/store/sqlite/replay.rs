//! Queues copies of journalled events and dead letters.

use std::collections::HashSet;

use jiff::Timestamp;
use rusqlite::{Connection, OptionalExtension, Result, params};

use super::{
    dead_letters,
    outbox::{self, Arrival},
    rows::signed,
    transaction::Txn,
};
use crate::{
    model::TenantId,
    store::{LaneKey, NewEvent, Replay, Replayed, Stored},
};

struct Original {
    source: String,
    origin: i64,
    superseded: bool,
    body: Vec<u8>,
}

pub fn queue(txn: &mut Txn<'_>, key: &LaneKey, replays: &[Replay], newest_seen: Option<u64>) -> Result<Replayed> {
    let (db, tenant, mut tally) = (txn.db, key.tenant, Replayed::default());
    let Some(max_bytes) = txn.max_backlog(tenant)? else { return Ok(tally) };
    let mut query = db.prepare_cached("SELECT object FROM outbox WHERE lane = ? AND position > ?")?;
    let unseen =
        query.query_map([txn.lane(key.clone())?.id, signed(newest_seen.unwrap_or(u64::MAX))], |row| row.get(0))?;
    let unseen: HashSet<i64> = unseen.collect::<Result<_>>()?;

    for Replay { of, object, delivery } in replays {
        let is_overtaken = |original: &Original| {
            newest_seen.is_some() && original.superseded || unseen.contains(&object.cast_signed())
        };
        let Some(Original { source, origin, body, .. }) =
            find(db, tenant, *of)?.filter(|original| !is_overtaken(original))
        else {
            tally.skipped += 1;
            continue;
        };
        // Once one has no room, none after it may pass it.
        if tally.no_room > 0 || !txn.lane(key.clone())?.has_room(body.len() as i64, max_bytes) {
            tally.no_room += 1;
            continue;
        }
        let event =
            NewEvent { tenant, body: body.into(), invalid: None, object: *object, deliveries: vec![delivery.clone()] };
        let received_at = Timestamp::now().as_millisecond();
        outbox::insert(txn, &event, &Arrival { source: &source, received_at, origin: Some(origin), max_bytes })?;
        if let Stored::DeadLetter(id) = of {
            dead_letters::remove(db, tenant, *id)?;
        }
        tally.replayed += 1;
    }
    Ok(tally)
}

fn find(db: &Connection, tenant: TenantId, stored: Stored) -> Result<Option<Original>> {
    let (sql, id) = match stored {
        Stored::Journalled(id) => ("SELECT source, id, 0, body FROM events WHERE tenant = ? AND id = ?", id),
        Stored::DeadLetter(id) => {
            ("SELECT source, origin, superseded, event FROM dead_letters WHERE tenant = ? AND id = ?", id)
        }
    };
    let read = |row: &rusqlite::Row<'_>| {
        Ok(Original { source: row.get(0)?, origin: row.get(1)?, superseded: row.get(2)?, body: row.get(3)? })
    };
    db.prepare_cached(sql)?.query_row(params![tenant, signed(id)], read).optional()
}
