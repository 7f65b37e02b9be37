//! Queues copies of journalled events and dead letters.

use std::collections::{BTreeMap, HashSet};

use super::{
    books::{Books, slice_at},
    connection::{Batch, Connection, values},
    dead_letters::{self, letter_columns},
    history,
};
use crate::{
    api::{Replayed, Selection, Skip},
    id::TenantId,
    storage::{
        LaneKey, Replay, Result, Stored,
        format::{
            replay::{self, Original},
            signed,
        },
    },
};

const UNSEEN: &str = "SELECT last, run, objects, entries FROM outbox WHERE tenant = $1 AND target = $2 AND last > $3";

const LETTERS: &str = concat!(
    "SELECT d.* FROM unnest($2::bigint[]) AS g (id), LATERAL (SELECT ",
    letter_columns!(),
    " FROM dead_letters WHERE tenant = $1 AND id = g.id LIMIT 1) d"
);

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
    let (tenant, mut replayed_letters) = (key.tenant, Vec::new());
    let Some(account) = books.accounts.get(&tenant) else { return Ok(Replayed::default()) };
    let unseen = match newest_seen {
        Some(seen) => Some(objects_beyond(db, key, signed(seen)).await?),
        None => None,
    };
    let originals = find(db, tenant, account.trimmed_to, replays).await?;
    let original = |of: Stored| Result::<_>::Ok(originals.get(&of).cloned().unwrap_or(Err(Skip::Gone)));
    let tally = replay::queue(tenant, books.now, replays, unseen, original, |of, event, arrival| {
        if books.first_without_room(std::slice::from_ref(event))?.is_some() {
            return Ok(false);
        }
        books.insert(event, arrival)?;
        if let Stored::DeadLetter(id) = of {
            replayed_letters.push(id);
        }
        Ok(true)
    })?;
    let (which, mut after) = (Selection { ids: Some(replayed_letters), ..Selection::default() }, 0);
    while which.ids != Some(Vec::new())
        && let Some((_, last)) = dead_letters::remove_some(db, tenant, &which, after).await?
    {
        after = last;
    }
    Ok(tally)
}

async fn objects_beyond(db: &Connection, key: &LaneKey, seen: i64) -> Result<HashSet<u64>> {
    let mut objects = HashSet::new();
    for row in db.query(UNSEEN, values![key.tenant.0, key.target.to_string(), seen]).await? {
        // The entries of a damaged row are never delivered, so they overtake nothing.
        objects.extend(slice_at(&row, 0).iter().flat_map(|slice| slice.objects_beyond(seen)));
    }
    Ok(objects)
}

async fn find(
    db: &Connection,
    tenant: TenantId,
    trimmed_to: i64,
    replays: &[Replay],
) -> Result<BTreeMap<Stored, Result<Original, Skip>>> {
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
        let original = dead_letters::read(db, tenant, &row).original(row.get("superseded"));
        found.insert(Stored::DeadLetter(row.get::<_, i64>("id").cast_unsigned()), original);
    }
    let mut by_run = BTreeMap::<(i64, i64), Vec<i64>>::new();
    events.iter().for_each(|row| by_run.entry((tenant.0, row.get(1))).or_default().push(row.get(0)));
    for some in Vec::from_iter(by_run.keys().copied()).chunks(history::RUNS_AT_ONCE) {
        let runs = history::load(db, some).await?;
        for key in some {
            for id in &by_run[key] {
                found.insert(Stored::Journalled(id.cast_unsigned()), Original::in_run(runs.get(key), *id));
            }
        }
    }
    Ok(found)
}
