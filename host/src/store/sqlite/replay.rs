//! Queues copies of journalled events and dead letters.

use std::collections::HashSet;

use rusqlite::{OptionalExtension, Result, params};

use super::{db::Db, dead_letters, intake, journal, outbox, recent::Lane, runs::Finder, transaction::Txn};
use crate::{
    model::TenantId,
    store::{
        LaneKey, Replay, Replayed, Stored,
        format::{
            replay::{self, Original},
            signed,
        },
    },
};

pub fn queue(txn: &mut Txn<'_>, key: &LaneKey, replays: &[Replay], newest_seen: Option<u64>) -> Result<Replayed> {
    let (db, tenant, mut events) = (txn.db, key.tenant, Finder::default());
    let Some(account) = txn.recent.account(db, tenant)? else { return Ok(Replayed::default()) };
    let unseen = newest_seen.map(|seen| objects_beyond(db, account.lane(db, &key.target)?, seen)).transpose()?;
    let original = |of| find(db, &mut events, tenant, of);
    replay::queue(tenant, db.now(), replays, unseen, original, |of, event, arrival| {
        if intake::first_without_room(txn, std::slice::from_ref(event))?.is_some() {
            return Ok(false);
        }
        intake::insert(txn, event, arrival)?;
        if let Stored::DeadLetter(id) = of {
            dead_letters::remove(db, tenant, id)?;
        }
        Ok(true)
    })
}

fn objects_beyond(db: &Db, lane: &Lane, seen: u64) -> Result<HashSet<u64>> {
    let mut objects =
        HashSet::from_iter(lane.waiting().filter(|entry| entry.position > seen).map(|entry| entry.object));
    let mut query = db.prepare_cached("SELECT * FROM outbox WHERE lane = ? AND last > ?")?;
    for slice in query.query_map([lane.id, signed(seen)], outbox::read)? {
        objects.extend(slice?.objects_beyond(signed(seen)));
    }
    Ok(objects)
}

fn find(db: &Db, events: &mut Finder, tenant: TenantId, stored: Stored) -> Result<Option<Original>> {
    match stored {
        Stored::Journalled(id) => {
            let Some(run) = journal::run_of(db, tenant, signed(id))? else { return Ok(None) };
            Ok(events.run(db, run)?.find(signed(id))?.as_ref().map(Original::of))
        }
        Stored::DeadLetter(id) => db
            .prepare_cached("SELECT source, origin, superseded, event FROM dead_letters WHERE tenant = ? AND id = ?")?
            .query_row(params![tenant, signed(id)], |row| {
                Ok(Original {
                    source: row.get(0)?,
                    origin: row.get(1)?,
                    superseded: row.get(2)?,
                    body: row.get::<_, Vec<u8>>(3)?.into(),
                })
            })
            .optional(),
    }
}
