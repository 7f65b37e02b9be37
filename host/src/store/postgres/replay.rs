//! Queues copies of journalled events and dead letters.

use std::collections::{BTreeMap, HashSet};

use super::{
    books::{Books, slice_at},
    connection::{Batch, Connection, values},
    dead_letters, history,
};
use crate::{
    model::TenantId,
    store::{
        LaneKey, Replay, Replayed, Result, Selection, Stored,
        format::{intake::Original, signed},
    },
};

const UNSEEN: &str = "SELECT last, run, objects, entries FROM outbox WHERE tenant = $1 AND target = $2 AND last > $3";

const LETTERS: &str = "
    SELECT g.id, d.* FROM unnest($2::bigint[]) AS g (id),
    LATERAL (SELECT source, origin, superseded, event FROM dead_letters WHERE tenant = $1 AND id = g.id LIMIT 1) d";

const RUNS: &str = "
    SELECT g.id, r.run FROM unnest($2::bigint[]) AS g (id),
    LATERAL (SELECT run FROM runs WHERE tenant = $1 AND run <= g.id AND run > $3 ORDER BY run DESC LIMIT 1) r";

pub async fn queue(
    db: &Connection,
    books: &mut Books,
    key: &LaneKey,
    replays: &[Replay],
    newest_seen: Option<u64>,
) -> Result<Replayed> {
    let (tenant, seen, mut tally) = (key.tenant, newest_seen.map_or(i64::MAX, signed), Replayed::default());
    let Some(trimmed_to) = books.accounts.get(&tenant).map(|account| account.trimmed_to) else { return Ok(tally) };
    let mut unseen = HashSet::new();
    for row in db.query(UNSEEN, values![tenant.0, key.target.to_string(), seen]).await? {
        unseen
            .extend(slice_at(&row, 0)?.entries.iter().filter(|entry| entry.position > seen).map(|entry| entry.object));
    }
    let (originals, mut replayed_letters) = (find(db, tenant, trimmed_to, replays).await?, Vec::new());

    for replay in replays {
        let is_wanted = |original: &&Original| !original.is_overtaken(newest_seen) && !unseen.contains(&replay.object);
        let Some(original) = originals.get(&replay.of).filter(is_wanted) else {
            tally.skipped += 1;
            continue;
        };
        let (event, arrival) = original.again(tenant, replay);
        // Once one has no room, none after it may pass it.
        if tally.no_room > 0 || books.first_without_room(std::slice::from_ref(&event))?.is_some() {
            tally.no_room += 1;
            continue;
        }
        books.insert(&event, &arrival)?;
        if let Stored::DeadLetter(id) = replay.of {
            replayed_letters.push(id);
        }
        tally.replayed += 1;
    }
    let (which, mut after) = (Selection { ids: Some(replayed_letters), ..Selection::default() }, 0);
    while which.ids != Some(Vec::new())
        && let Some((_, last)) = dead_letters::remove_some(db, tenant, &which, after).await?
    {
        after = last;
    }
    Ok(tally)
}

async fn find(
    db: &Connection,
    tenant: TenantId,
    trimmed_to: i64,
    replays: &[Replay],
) -> Result<BTreeMap<Stored, Original>> {
    let (mut letters, mut events) = (Vec::new(), Vec::new());
    for replay in replays {
        match replay.of {
            Stored::DeadLetter(id) => letters.push(signed(id)),
            Stored::Journalled(id) => events.push(signed(id)),
        }
    }
    let mut batch = Batch::default();
    batch.add(LETTERS, values![tenant.0, letters]).add(RUNS, values![tenant.0, events, trimmed_to]);
    let ([letters, events], mut found) = (db.last(&mut batch).await?, BTreeMap::new());
    for row in letters {
        let (source, origin, superseded, body) = (row.get(1), row.get(2), row.get(3), row.get::<_, Vec<u8>>(4).into());
        let id = row.get::<_, i64>(0).cast_unsigned();
        found.insert(Stored::DeadLetter(id), Original { source, origin, superseded, body });
    }
    let mut by_run = BTreeMap::<(i64, i64), Vec<i64>>::new();
    events.iter().for_each(|row| by_run.entry((tenant.0, row.get(1))).or_default().push(row.get(0)));
    for some in Vec::from_iter(by_run.keys().copied()).chunks(history::RUNS_AT_ONCE) {
        for (key, run) in history::load(db, some).await? {
            let run = run?;
            for id in &by_run[&key] {
                found.extend(
                    run.find(*id)?.map(|record| (Stored::Journalled(id.cast_unsigned()), Original::of(&record))),
                );
            }
        }
    }
    Ok(found)
}
