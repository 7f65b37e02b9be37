//! Deliveries that were given up, kept within each tenant's `dead_letter_bytes`.

use std::collections::BTreeMap;

use tokio_postgres::Row;

use super::{
    books::Books,
    connection::{Batch, Connection, Values, values},
    history::{self, RUNS_AT_ONCE},
    settle::Ended,
};
use crate::{
    model::{ShortId, TenantId},
    store::{
        DeadLetter, DeadLetters, PAGE_BYTES, Page, Result, Selection,
        format::{damaged, instant, record::Record, signed},
    },
};

const ADD: &str = "
    WITH added AS (
        INSERT INTO dead_letters (tenant, id, rule, target, source, delivery_id, accepted_at, failed_at, object, origin, cause, event, bytes)
        SELECT *, octet_length(cause) + octet_length(event) FROM unnest(
            $1::bigint[], $2::bigint[], $3::text[], $4::text[], $5::text[], $6::bytea[],
            $7::bigint[], $8::bigint[], $9::bigint[], $10::bigint[], $11::text[], $12::bytea[])
            AS g (tenant, id, rule, target, source, delivery_id, accepted_at, failed_at, object, origin, cause, event)
        RETURNING tenant, id, bytes)
    UPDATE tenants t SET (dead_last_id, dead_bytes) = (SELECT max(id), t.dead_bytes + sum(bytes) FROM added WHERE tenant = t.tenant)
    WHERE tenant = ANY ($1)";

const SUPERSEDE: &str = "
    UPDATE dead_letters SET superseded = true WHERE ctid = ANY (ARRAY (
        SELECT d.ctid FROM unnest($1::bigint[], $2::text[], $3::bigint[], $4::bigint[]) AS g (tenant, target, object, origin),
        LATERAL (SELECT ctid, tenant, target, origin FROM dead_letters WHERE object = g.object AND NOT superseded OFFSET 0) d
        WHERE d.tenant = g.tenant AND d.target = g.target AND d.origin < g.origin))";

/// Walks from the oldest until enough is freed.
const EVICT: &str = "
    WITH RECURSIVE walk (tenant, id, place, excess, freed) AS (
        SELECT tenant, 0::bigint, NULL::tid, dead_bytes - max_dead_bytes, 0::bigint FROM tenants WHERE tenant = ANY ($1)
        UNION ALL
        SELECT w.tenant, d.id, d.ctid, w.excess, w.freed + d.bytes FROM walk w,
        LATERAL (SELECT id, ctid, bytes FROM dead_letters WHERE tenant = w.tenant AND id > w.id ORDER BY id LIMIT 1) d
        WHERE w.freed < w.excess),
    gone AS (DELETE FROM dead_letters WHERE ctid = ANY (ARRAY (SELECT place FROM walk WHERE place IS NOT NULL)))
    UPDATE tenants t
    SET (dead_bytes, dead_evicted) = (SELECT t.dead_bytes - max(freed), t.dead_evicted + count(place) FROM walk WHERE tenant = t.tenant)
    WHERE tenant = ANY ($1)";

macro_rules! selected {
    () => {
        "tenant = $1 AND id > $2 AND id <= $3 AND ($4::bigint[] IS NULL OR id = ANY ($4))
         AND ($5::text IS NULL OR rule = $5) AND ($6::text IS NULL OR target = $6)"
    };
}

const LIST: &str = concat!(
    "SELECT id, delivery_id, target, source, accepted_at, failed_at, cause, event, object, origin, superseded, found FROM (
        SELECT *, count(*) OVER () AS found, sum(bytes) OVER (ORDER BY id) - bytes AS before
        FROM (SELECT * FROM dead_letters WHERE ", selected!(), " ORDER BY id LIMIT $7) d) d
     WHERE before < $8::bigint ORDER BY id"
);

/// Gives how many were removed, and the id of the last.
const REMOVE: &str = concat!(
    "WITH gone AS (
        DELETE FROM dead_letters WHERE ctid = ANY (ARRAY (SELECT ctid FROM dead_letters WHERE ",
    selected!(),
    " ORDER BY id LIMIT 1000))
        RETURNING id, bytes)
     UPDATE tenants SET dead_bytes = dead_bytes - (SELECT coalesce(sum(bytes), 0) FROM gone) WHERE tenant = $1
     RETURNING (SELECT count(*) FROM gone), (SELECT max(id) FROM gone)"
);

type Letter = (i64, i64, Option<String>, String, String, Vec<u8>, i64, i64, i64, i64, String, Vec<u8>);

/// What the entries that ended in one commit mean for the dead letters.
#[derive(Default)]
pub struct Changes {
    added: Vec<Letter>,
    /// Tenant, target, object and origin.
    settled: Vec<(i64, String, i64, i64)>,
    overfull: Vec<(i64,)>,
}

impl Changes {
    /// It also sorts each account's `ended`.
    pub async fn gather(db: &Connection, books: &mut Books) -> Result<Self> {
        books.accounts.values_mut().for_each(|account| account.ended.sort_by_key(|end| end.position));
        let mut by_run = BTreeMap::<(i64, i64), Vec<&Ended>>::new();
        for (tenant, account) in &books.accounts {
            if account.has_dead_letters || account.ended.iter().any(|end| end.cause.is_some()) {
                account.ended.iter().for_each(|end| by_run.entry((tenant.0, end.run)).or_default().push(end));
            }
        }
        let mut changes = Self::default();
        for some in Vec::from_iter(by_run.keys().copied()).chunks(RUNS_AT_ONCE) {
            let mut runs = history::load(db, some).await?;
            for key in some {
                let run = runs.remove(key).ok_or_else(|| damaged("a run is missing"))??;
                by_run[key].iter().try_for_each(|end| changes.add(books, key.0, end, &run.event_of(end.position)?))?;
            }
        }
        for letters in changes.added.chunk_by(|a, b| a.0 == b.0) {
            let bytes = letters.iter().map(|letter| letter.10.len() + letter.11.len()).sum::<usize>() as i64;
            if bytes > books.accounts[&TenantId(letters[0].0)].dead_room {
                changes.overfull.push((letters[0].0,));
            }
        }
        Ok(changes)
    }

    fn add(&mut self, books: &Books, tenant: i64, end: &Ended, event: &Record<'_>) -> Result<()> {
        let (object, origin, target) = (event.object.cast_signed(), event.origin(), end.target.to_string());
        self.settled.push((tenant, target.clone(), object, origin));
        let Some(cause) = &end.cause else { return Ok(()) };
        let cause = event.with_rule(end.position, cause)?;
        let before = self.added.last().filter(|letter| letter.0 == tenant).map(|letter| letter.1);
        let id = before.unwrap_or(books.accounts[&TenantId(tenant)].dead_last_id) + 1;
        let (rule, json) = (cause.rule.as_ref().map(ToString::to_string), serde_json::json!(cause).to_string());
        let (delivery, source, body) =
            (event.delivery(end.position)?.id.to_vec(), event.source.to_owned(), event.body.to_vec());
        self.added.push((
            tenant,
            id,
            rule,
            target,
            source,
            delivery,
            event.received_at,
            books.now,
            object,
            origin,
            json,
            body,
        ));
        Ok(())
    }

    pub fn add_to(self, batch: &mut Batch) {
        batch.each(ADD, self.added).each(SUPERSEDE, self.settled).each(EVICT, self.overfull);
    }
}

fn selection(tenant: TenantId, which: &Selection, after: i64) -> Values {
    let ids = which.ids.as_ref().map(|ids| Vec::from_iter(ids.iter().copied().map(signed)));
    // So that a few ids do not cost a walk over all.
    let (low, high) = (ids.iter().flatten().min().map_or(0, |id| id - 1), ids.iter().flatten().max().copied());
    let [rule, target] = [&which.rule, &which.target].map(|name| name.as_ref().map(ToString::to_string));
    values![tenant.0, after.max(low), high.unwrap_or(i64::MAX), ids, rule, target]
}

pub async fn list(
    db: &Connection,
    tenant: TenantId,
    which: &Selection,
    after: u64,
    limit: usize,
) -> Result<DeadLetters> {
    let mut values = selection(tenant, which, signed(after));
    values.extend(values![signed(limit as u64).saturating_add(1), PAGE_BYTES as i64]);
    let evicted = "SELECT dead_evicted FROM tenants WHERE tenant = $1";
    let [rows, evicted] = db.last(Batch::default().add(LIST, values).add(evicted, values![tenant.0])).await?;
    let items = rows.iter().take(limit).map(read).collect::<Result<Vec<_>>>()?;
    let more = rows.first().is_some_and(|row| row.get::<_, i64>(11) > items.len() as i64);
    let evicted = evicted.first().map_or(0, |row| row.get::<_, i64>(0).cast_unsigned());
    Ok(DeadLetters { page: Page { items, more }, evicted })
}

fn read(row: &Row) -> Result<DeadLetter> {
    let [id, object, origin] = [0, 8, 9].map(|column| row.get::<_, i64>(column).cast_unsigned());
    Ok(DeadLetter {
        id,
        delivery_id: ShortId(row.get::<_, &[u8]>(1).try_into().map_err(damaged)?),
        target: row.get(2),
        source: row.get(3),
        accepted_at: instant(row.get(4))?,
        failed_at: instant(row.get(5))?,
        object,
        origin,
        superseded: row.get(10),
        cause: serde_json::from_str(row.get(6)).map_err(damaged)?,
        event: row.get::<_, Vec<u8>>(7).into(),
    })
}

/// Removes a slice of the selection, under the tenant's lock. Returns how many that were and the id of the last.
pub async fn remove_some(
    db: &Connection,
    tenant: TenantId,
    which: &Selection,
    after: i64,
) -> Result<Option<(i64, i64)>> {
    let rows = db.query(REMOVE, selection(tenant, which, after)).await?;
    Ok(rows.first().and_then(|row| Some((row.get(0), row.get::<_, Option<i64>>(1)?))))
}
