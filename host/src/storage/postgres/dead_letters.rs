//! Deliveries that were given up, kept within each tenant's `dead_letter_bytes`.

use std::collections::{BTreeMap, HashSet};

use tokio_postgres::Row;

use super::{
    columns::text,
    connection::{Batch, Connection, Values, row_parameters, values},
    history::{self, SEGMENTS_AT_ONCE},
    parameters::SegmentKey,
    settle::Ended,
    write_batch::WriteBatch,
};
use crate::{
    api::Selection,
    id::{DeadLetterId, EventId, ObjectId, TenantId},
    storage::{
        DeadLetters, LetterOfEvent, PAGE_BYTES, Page, Result, damage,
        format::{
            Millis,
            letter::Letter,
            record::{Record, event_at},
            signed,
        },
        statistics::{LetterGroup, mark_of},
    },
};

/// What [`letter`] and [`read`] expect a row to have.
macro_rules! letter_columns {
    () => {
        "id, target, source, delivery_id, accepted_at, failed_at, object, origin, cause, event, crc, superseded"
    };
}
pub(super) use letter_columns;

const ADD: &str = "
    WITH added AS (
        INSERT INTO dead_letters
            (tenant, id, rule, target, source, delivery_id, accepted_at, failed_at, object, origin, cause, event, crc, bytes)
        SELECT *, octet_length(cause) + octet_length(event) FROM unnest(
            $1::bigint[], $2::bigint[], $3::text[], $4::text[], $5::text[], $6::bytea[],
            $7::bigint[], $8::bigint[], $9::bigint[], $10::bigint[], $11::text[], $12::bytea[], $13::bigint[])
            AS g (tenant, id, rule, target, source, delivery_id, accepted_at, failed_at, object, origin, cause, event, crc)
        RETURNING tenant, id, bytes)
    UPDATE tenants t
    SET (last_dead_letter, dead_bytes) = (SELECT max(id), t.dead_bytes + sum(bytes) FROM added WHERE tenant = t.tenant)
    WHERE tenant = ANY ($1)";

/// Takes the same parameters as [`ADD`].
const REPLACE: &str = "
    UPDATE dead_letters d
    SET (rule, target, source, delivery_id, accepted_at, failed_at, object, origin, cause, event, crc) =
        (g.rule, g.target, g.source, g.delivery_id, g.accepted_at, g.failed_at, g.object, g.origin, g.cause, g.event, g.crc)
    FROM unnest(
        $1::bigint[], $2::bigint[], $3::text[], $4::text[], $5::text[], $6::bytea[],
        $7::bigint[], $8::bigint[], $9::bigint[], $10::bigint[], $11::text[], $12::bytea[], $13::bigint[])
        AS g (tenant, id, rule, target, source, delivery_id, accepted_at, failed_at, object, origin, cause, event, crc)
    WHERE d.tenant = g.tenant AND d.id = g.id";

/// Those of the objects that have a dead letter which nothing has overtaken, in whichever lane.
const NEWEST: &str = "
    SELECT object FROM unnest($1::bigint[]) AS g (object)
    WHERE (SELECT true FROM dead_letters WHERE object = g.object AND NOT superseded LIMIT 1)";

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
         AND ($5::text IS NULL OR rule = $5) AND ($6::text IS NULL OR target = $6)
         AND ($7::text IS NULL OR strpos(cause, $7) > 0)"
    };
}

const LIST: &str = concat!(
    "SELECT ",
    letter_columns!(),
    ", found FROM (
        SELECT *, count(*) OVER () AS found, sum(bytes) OVER (ORDER BY id) - bytes AS before
        FROM (SELECT * FROM dead_letters WHERE ",
    selected!(),
    " ORDER BY id LIMIT $8) d) d
     WHERE before < $9::bigint ORDER BY id"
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

struct Numbered {
    tenant: TenantId,
    id: i64,
    letter: Letter,
}

row_parameters! {
    struct LetterRow {
        tenant: i64,
        id: i64,
        rule: Option<String>,
        target: String,
        source: String,
        delivery_id: Vec<u8>,
        accepted_at: Millis,
        failed_at: Millis,
        object: i64,
        origin: i64,
        cause: String,
        event: Vec<u8>,
        crc: i64,
    }

    /// It supersedes the dead letters of earlier events of its object.
    struct SettledEvent {
        tenant: i64,
        target: String,
        object: i64,
        origin: i64,
    }
}

impl Numbered {
    fn into_row(self) -> LetterRow {
        let Self { tenant, id, letter } = self;
        let crc = letter.crc(tenant);
        let rule = letter.rule();
        let Letter { target, source, delivery_id, accepted_at, failed_at, object, origin, cause, event } = letter;
        LetterRow {
            tenant: tenant.0,
            id,
            rule,
            target,
            source,
            delivery_id,
            accepted_at,
            failed_at,
            object,
            origin,
            cause,
            event,
            crc,
        }
    }
}

/// What the entries that ended in one commit mean for the dead letters.
#[derive(Default)]
pub struct Changes {
    added: Vec<Numbered>,
    settled: Vec<SettledEvent>,
    /// The tenants that would exceed `dead_letter_bytes`.
    overfull: Vec<i64>,
}

impl Changes {
    /// It also sorts each tenant's `ended`.
    pub async fn gather(db: &Connection, write_batch: &mut WriteBatch) -> Result<Self> {
        write_batch
            .tenant_states
            .values_mut()
            .for_each(|tenant_state| tenant_state.ended.sort_by_key(|end| end.entry.position));
        let concerned = objects_with_letters(db, write_batch).await?;
        let mut by_segment = BTreeMap::<SegmentKey, Vec<&Ended>>::new();
        for (tenant, tenant_state) in &write_batch.tenant_states {
            for end in tenant_state.ended.iter().filter(|end| concerned.contains(&end.entry.object)) {
                by_segment.entry(SegmentKey { tenant: tenant.0, segment: end.segment }).or_default().push(end);
            }
        }
        let mut changes = Self::default();
        for some in Vec::from_iter(by_segment.keys().copied()).chunks(SEGMENTS_AT_ONCE) {
            let segments = history::load(db, some).await?;
            for (key, end) in some.iter().flat_map(|key| by_segment[key].iter().map(move |end| (key, end))) {
                let record = segments.get(key).and_then(|segment| segment.event_of(end.entry.position).ok());
                changes.add(write_batch, TenantId(key.tenant), end, record.as_ref());
            }
        }
        for letters in changes.added.chunk_by(|a, b| a.tenant == b.tenant) {
            let tenant = letters[0].tenant;
            if letters.iter().map(|it| it.letter.bytes()).sum::<i64>() > write_batch.tenant_states[&tenant].dead_room {
                changes.overfull.push(tenant.0);
            }
        }
        Ok(changes)
    }

    /// `record` is the entry's event, unless that is damaged.
    fn add(&mut self, write_batch: &WriteBatch, tenant: TenantId, end: &Ended, record: Option<&Record<'_>>) {
        let origin = record.map_or(event_at(end.entry.position), Record::origin);
        self.settled.push(SettledEvent {
            tenant: tenant.0,
            target: end.target.to_string(),
            object: end.entry.object.to_column(),
            origin,
        });
        let Some(cause) = &end.cause else { return };
        let before = self.added.last().filter(|last| last.tenant == tenant).map(|last| last.id);
        let id = before.unwrap_or(write_batch.tenant_states[&tenant].dead_last_id) + 1;
        self.added.push(Numbered {
            tenant,
            id,
            letter: Letter::of(&end.target, &end.entry, record, cause, write_batch.now),
        });
    }

    pub fn add_to(self, batch: &mut Batch) {
        batch
            .each(ADD, self.added.into_iter().map(Numbered::into_row))
            .each(SUPERSEDE, self.settled)
            .each(EVICT, self.overfull);
    }
}

/// The objects of the ended entries that have or get a dead letter. Only their events need to be read.
async fn objects_with_letters(db: &Connection, write_batch: &WriteBatch) -> Result<HashSet<ObjectId>> {
    let mut objects = HashSet::new();
    let mut unknown = Vec::new();
    for tenant_state in write_batch.tenant_states.values() {
        for end in &tenant_state.ended {
            if end.cause.is_some() {
                objects.insert(end.entry.object);
            } else if tenant_state.has_dead_letters {
                unknown.push(end.entry.object.to_column());
            }
        }
    }
    objects.extend(db.query_each(NEWEST, unknown).await?.iter().map(|row| ObjectId::from_column(row.get(0))));
    Ok(objects)
}

fn selection(tenant: TenantId, which: &Selection, after: i64) -> Values {
    let ids = which.ids.as_ref().map(|ids| Vec::from_iter(ids.iter().copied().map(DeadLetterId::to_column)));
    // So that a few ids do not cost a walk over all.
    let low = ids.iter().flatten().min().map_or(0, |id| id - 1);
    let highest_id = ids.iter().flatten().max().copied();
    let high = highest_id.into_iter().chain(which.until_id.map(DeadLetterId::to_column)).min();
    let reason = which.reason_code.as_ref().map(mark_of);
    let [rule, target] = [which.rule.as_ref(), which.target.as_deref()].map(|name| name.map(ToString::to_string));
    values![tenant.0, after.max(low), high.unwrap_or(i64::MAX), ids, rule, target, reason]
}

pub async fn list(
    db: &Connection,
    tenant: TenantId,
    which: &Selection,
    after: DeadLetterId,
    limit: usize,
) -> Result<DeadLetters> {
    let mut values = selection(tenant, which, after.to_column());
    values.extend(values![signed(limit as u64).saturating_add(1), PAGE_BYTES as i64]);
    let counters = "SELECT dead_evicted, last_dead_letter FROM tenants WHERE tenant = $1";
    let [rows, counters] = db.last(Batch::default().add(LIST, values).add(counters, values![tenant.0])).await?;
    let shown = |row: &Row| read(db, tenant, row).shown(row.get("id"), row.get("superseded"));
    let items = rows.iter().take(limit).map(shown).collect::<Result<Vec<_>, _>>()?;
    let more = rows.first().is_some_and(|row| row.get::<_, i64>("found") > items.len() as i64);
    let counter = |column: &str| counters.first().map_or(0, |row| row.get::<_, i64>(column));
    Ok(DeadLetters {
        page: Page { items, more },
        evicted: counter("dead_evicted").cast_unsigned(),
        last_id: DeadLetterId::from_column(counter("last_dead_letter")),
    })
}

pub async fn groups(db: &Connection, tenant: TenantId, which: &Selection) -> Result<Vec<LetterGroup>> {
    // A pattern, since parsing a damaged cause as JSON would fail the statement.
    let sql = concat!(
        r#"SELECT rule, target, substring(cause FROM '"reason_code":"([a-z_]+)"') AS reason_code, count(*), max(id)
           FROM dead_letters WHERE "#,
        selected!(),
        " GROUP BY 1, 2, 3"
    );
    let read = |row: &Row| LetterGroup {
        rule: row.get("rule"),
        target: text(row, "target"),
        reason_code: row.get("reason_code"),
        count: row.get::<_, i64>("count").cast_unsigned(),
        last_id: DeadLetterId::from_column(row.get("max")),
    };
    Ok(db.query(sql, selection(tenant, which, 0)).await?.iter().map(read).collect())
}

pub async fn of_event(db: &Connection, tenant: TenantId, origin: EventId) -> Result<Vec<LetterOfEvent>> {
    let sql = "SELECT id, delivery_id, accepted_at FROM dead_letters WHERE origin = $1 AND tenant = $2";
    let read = |row: &Row| LetterOfEvent {
        id: DeadLetterId::from_column(row.get("id")),
        delivery_id: row.get("delivery_id"),
        accepted_at: row.get("accepted_at"),
    };
    Ok(db.query(sql, values![origin.to_column(), tenant.0]).await?.iter().map(read).collect())
}

/// As it is stored, damaged or not.
pub fn letter(row: &Row) -> Letter {
    Letter {
        target: text(row, "target"),
        source: text(row, "source"),
        delivery_id: row.get("delivery_id"),
        accepted_at: row.get("accepted_at"),
        failed_at: row.get("failed_at"),
        object: row.get("object"),
        origin: row.get("origin"),
        cause: text(row, "cause"),
        event: row.get("event"),
    }
}

/// Of a damaged one only its target and its time are kept.
pub fn read(db: &Connection, tenant: TenantId, row: &Row) -> Letter {
    let letter = letter(row);
    if letter.is_sound(tenant, row.get("crc")) {
        return letter;
    }
    db.damage.note(tenant, damage::Row::DeadLetter(row.get("id")));
    Letter::without_event(&letter.target, letter.failed_at)
}

/// Stores a damaged one as [`read`] gives it.
pub async fn repair(db: &Connection, tenant: TenantId, id: i64) -> Result<()> {
    let sql = concat!("SELECT ", letter_columns!(), " FROM dead_letters WHERE tenant = $1 AND id = $2");
    let rows = db.query(sql, values![tenant.0, id]).await?;
    let letters = rows.iter().map(|row| Numbered { tenant, id, letter: read(db, tenant, row) });
    db.query_each(REPLACE, letters.map(Numbered::into_row).collect()).await.map(drop)
}

/// Removes a part of the selection, under the tenant's lock. Returns how many that were and the id of the last.
pub async fn remove_some(
    db: &Connection,
    tenant: TenantId,
    which: &Selection,
    after: i64,
) -> Result<Option<(i64, i64)>> {
    let rows = db.query(REMOVE, selection(tenant, which, after)).await?;
    Ok(rows.first().and_then(|row| Some((row.get(0), row.get::<_, Option<i64>>(1)?))))
}
