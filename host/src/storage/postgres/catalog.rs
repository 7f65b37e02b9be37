//! Tenants, documents and blobs, and the list of changes that keeps the other nodes up to date.

use std::collections::BTreeSet;

use tokio_postgres::Row;

use super::{
    blobs,
    columns::text,
    connection::{Batch, Connection, row_parameters, values},
    ledger,
};
use crate::{
    api::Limits,
    id::TenantId,
    storage::{
        Change, Document, DocumentKey, PROMPT_KINDS, Result, Revised, RevisedDocument, StorageError, Version, damage,
        format::{
            Bounds,
            catalog::{SET_ASIDE, document_crc},
        },
        space::StagedRow,
    },
};

/// A node that has missed more commits than this reads the whole catalog.
const KEPT_VERSIONS: i64 = 10_000;

pub const LOCK: &str = "SELECT version FROM tenants WHERE tenant = $1 FOR NO KEY UPDATE";

/// It comes last, since its lock holds up the changes of every tenant.
const STAMP: &str = "
    WITH next AS (UPDATE bucketsieve SET catalog = catalog + 1 RETURNING catalog),
    stamped AS (UPDATE tenants SET version = (SELECT catalog FROM next) WHERE tenant = $1),
    listed AS (INSERT INTO changes SELECT catalog, $1, kind, name FROM next, unnest($2::text[], $3::text[]) AS g (kind, name)),
    forgotten AS (DELETE FROM changes WHERE version = (SELECT catalog - $4 FROM next))
    SELECT catalog FROM next";

/// Makes the changes of one tenant take turns. Locking the tenant's row would do that too, but would delay its events.
const TURN: &str = "SELECT pg_advisory_xact_lock(hashtext(current_schema()), hashint8($1))";

/// A document comes without its body if its tenant's changes are more than `$4` documents or `$5` bytes.
///
/// With `NOT EXISTS` for a deleted tenant, the planner would read all tenants into a hash table at every call.
const SINCE: &str = "
    SELECT catalog, (SELECT true FROM tenants WHERE tenant = c.tenant) IS NULL, tenant, kind, name,
        CASE WHEN NOT is_unread THEN body END AS body, crc, is_unread
    FROM bucketsieve LEFT JOIN LATERAL (
        SELECT c.*, d.*,
            c.tenant <> 0 AND c.kind <> ALL ($3)
                AND (count(*) OVER its > $4 OR coalesce(sum(octet_length(body)) OVER its, 0) > $5::bigint) AS is_unread
        FROM (SELECT DISTINCT tenant, kind, name FROM changes WHERE version > $1 AND catalog - $1 <= $2) c
        LEFT JOIN LATERAL (
            SELECT body, crc FROM documents WHERE tenant = c.tenant AND kind = c.kind AND name = c.name LIMIT 1) d ON true
        WINDOW its AS (PARTITION BY c.tenant)) c ON true
    ORDER BY tenant, kind, name";
const FEED_DOCUMENTS: i64 = 16;
const FEED_BYTES: i64 = 16 << 10;

const DOCUMENTS_SINCE: &str = "
    SELECT $1::bigint AS tenant, c.kind, c.name, d.*
    FROM (
        SELECT kind, name FROM changes WHERE version > $2 AND tenant = $1
        UNION SELECT * FROM unnest($3::text[], $4::text[])) c
    LEFT JOIN LATERAL (SELECT body, crc FROM documents WHERE tenant = $1 AND kind = c.kind AND name = c.name LIMIT 1) d ON true";

pub struct DocumentRow {
    pub tenant: TenantId,
    pub document: Document,
    pub is_sound: bool,
}

/// Reads the columns `tenant, kind, name, body, crc`.
pub fn read(row: &Row) -> DocumentRow {
    let tenant = TenantId(row.get("tenant"));
    let [kind, name, body] = ["kind", "name", "body"].map(|column| text(row, column));
    let is_sound = document_crc(tenant, kind.as_bytes(), name.as_bytes(), body.as_bytes()) == row.get::<_, i64>("crc");
    DocumentRow {
        tenant,
        document: Document { kind, name, body: if is_sound { body } else { String::new() } },
        is_sound,
    }
}

fn read_and_count(db: &Connection, row: &Row) -> (TenantId, Document) {
    let DocumentRow { tenant, document, is_sound } = read(row);
    if !is_sound && row.get::<_, i64>("crc") != SET_ASIDE {
        db.damage.note(tenant, damage::Row::Document { kind: document.kind.clone(), name: document.name.clone() });
    }
    (tenant, document)
}

pub async fn documents(db: &Connection, after: Option<TenantId>) -> Result<Vec<(TenantId, Document)>> {
    let sql = "
        SELECT t.tenant, d.* FROM (
            SELECT tenant FROM tenants WHERE tenant > $1 AND (SELECT true FROM documents WHERE tenant = tenants.tenant LIMIT 1)
            ORDER BY tenant LIMIT 64) t,
        LATERAL (SELECT kind, name, body, crc FROM documents WHERE tenant = t.tenant OFFSET 0) d ORDER BY t.tenant";
    let rows = db.query(sql, values![after.map_or(-1, |tenant| tenant.0)]).await?;
    Ok(rows.iter().map(|row| read_and_count(db, row)).collect())
}

pub async fn since(db: &Connection, known: Option<Version>) -> Result<(Version, Option<Vec<Revised>>)> {
    let known = known.filter(|known| known.timeline == db.timeline).map(|known| known.number);
    let values = values![known.unwrap_or(i64::MAX), KEPT_VERSIONS, PROMPT_KINDS.to_vec(), FEED_DOCUMENTS, FEED_BYTES];
    let rows = db.query(SINCE, values).await?;
    let version = Version { timeline: db.timeline, number: rows.first().map_or(0, |row| row.get(0)) };
    if known.is_none_or(|known| !(0..=KEPT_VERSIONS).contains(&(version.number - known))) {
        return Ok((version, None));
    }
    let mut revised = Vec::<Revised>::new();
    for (tenant, row) in rows.iter().filter_map(|row| Some((TenantId(row.get::<_, Option<i64>>(2)?), row))) {
        if revised.last().is_none_or(|last| last.tenant != tenant) {
            revised.push(Revised { tenant, is_deleted: row.get(1), documents: Vec::new(), unread: Vec::new() });
        }
        let Some(last) = revised.last_mut() else { continue };
        match row.get("is_unread") {
            true => last.unread.push((row.get("kind"), row.get("name"))),
            false => last.documents.push(read_revised(db, row)),
        }
    }
    Ok((version, Some(revised)))
}

pub async fn documents_since(
    db: &Connection,
    tenant: TenantId,
    known: Version,
    wanted: Vec<DocumentKey>,
) -> Result<Vec<RevisedDocument>> {
    let (kinds, names): (Vec<_>, Vec<_>) = wanted.into_iter().unzip();
    let rows = db.query(DOCUMENTS_SINCE, values![tenant.0, known.number, kinds, names]).await?;
    let mut documents = Vec::with_capacity(rows.len());
    for row in rows {
        documents.push(read_revised(db, &row));
        // Checking a thousand large documents takes a while.
        tokio::task::yield_now().await;
    }
    Ok(documents)
}

fn read_revised(db: &Connection, row: &Row) -> RevisedDocument {
    let body = row.get::<_, Option<i64>>("crc").map(|_| read_and_count(db, row).1.body);
    RevisedDocument { kind: row.get("kind"), name: row.get("name"), body }
}

row_parameters! {
    struct TenantBounds {
        tenant: i64,
        backlog_bytes: i64,
        journal_bytes: i64,
        journal_ms: i64,
        dead_letter_bytes: i64,
        total_backlog_bytes: i64,
    }
}

pub async fn bounded_otherwise(db: &Connection, tenants: &[(TenantId, Limits)]) -> Result<Vec<TenantId>> {
    let sql = "
        SELECT tenant FROM unnest($1::bigint[], $2::bigint[], $3::bigint[], $4::bigint[], $5::bigint[], $6::bigint[])
            AS g (tenant, a, b, c, d, e)
        WHERE (SELECT (max_backlog_bytes, max_journal_bytes, max_journal_ms, max_dead_bytes, max_total_backlog_bytes)
            = (a, b, c, d, e)
               FROM tenants WHERE tenant = g.tenant) IS NOT TRUE";
    let row = |(tenant, limits): &(TenantId, Limits)| {
        let Bounds { backlog_bytes, total_backlog_bytes, journal_bytes, journal_ms, dead_letter_bytes } =
            Bounds::of(limits);
        TenantBounds {
            tenant: tenant.0,
            total_backlog_bytes,
            backlog_bytes,
            journal_bytes,
            journal_ms,
            dead_letter_bytes,
        }
    };
    Ok(db.query_each(sql, tenants.iter().map(row).collect()).await?.iter().map(|row| TenantId(row.get(0))).collect())
}

/// Refuses to change documents unless the tenant's version is `expected`. Returns its new one, if it has any.
pub async fn change(
    db: &Connection,
    tenant: TenantId,
    changes: Vec<Change>,
    expected: Option<i64>,
) -> Result<Option<i64>> {
    let touched = BTreeSet::from_iter(changes.iter().filter_map(|change| match change {
        Change::Put(Document { kind, name, .. }) => Some((kind.clone(), name.clone())),
        Change::Delete { kind, name } => Some(((*kind).to_owned(), name.clone())),
        Change::DeleteTenant => Some(Default::default()),
        _ => None,
    }));
    // The tenant's events wait for the lock on its row, and with them all who share their commits. So whatever does not
    // need that lock goes before it, unless the row itself comes or goes.
    let changes_its_row = changes.iter().any(|change| matches!(change, Change::PutTenant(..) | Change::DeleteTenant));
    let goes_first =
        |change: &Change| !changes_its_row && !matches!(change, Change::ForgetLane(_) | Change::ForgetSource(_));
    let (first, others): (Vec<_>, Vec<_>) = changes.into_iter().partition(goes_first);
    let mut batch = db.begin();
    batch.add(TURN, values![tenant.0]);
    first.into_iter().for_each(|change| add(&mut batch, tenant.0, change));
    let [locked] = db.last(batch.add(LOCK, values![tenant.0])).await?;
    if !touched.is_empty() && expected.is_some_and(|expected| expected != locked.first().map_or(0, |row| row.get(0))) {
        return Err(StorageError::Transient(
            "another node has changed the tenant meanwhile; send this again".to_owned(),
        ));
    }
    others.into_iter().for_each(|change| add(&mut batch, tenant.0, change));
    let version = if touched.is_empty() {
        db.run(&mut batch).await.map(|()| None)?
    } else {
        let (kinds, names): (Vec<_>, Vec<_>) = touched.into_iter().unzip();
        let [stamped] = db.last(batch.add(STAMP, values![tenant.0, kinds, names, KEPT_VERSIONS])).await?;
        stamped.first().map(|row| row.get(0))
    };
    db.commit().await.map(|()| version)
}

fn add(batch: &mut Batch, tenant: i64, change: Change) {
    let (sql, values) = match change {
        Change::PutTenant(name, limits) => {
            let Bounds { backlog_bytes, total_backlog_bytes, journal_bytes, journal_ms, dead_letter_bytes } =
                Bounds::of(&limits);
            let sql = "
                INSERT INTO tenants (
                    tenant, name, max_backlog_bytes, max_journal_bytes, max_journal_ms, max_dead_bytes, max_total_backlog_bytes)
                VALUES ($1, $2, $3, $4, $5, $6, $7)
                ON CONFLICT (tenant) DO UPDATE SET max_backlog_bytes = $3, max_journal_bytes = $4, max_journal_ms = $5,
                    max_dead_bytes = $6, max_total_backlog_bytes = $7";
            (
                sql,
                values![
                    tenant,
                    name.to_string(),
                    backlog_bytes,
                    journal_bytes,
                    journal_ms,
                    dead_letter_bytes,
                    total_backlog_bytes
                ],
            )
        }
        // The sweeper deletes the tenant's other rows later.
        Change::DeleteTenant => (
            "WITH d AS (DELETE FROM documents WHERE tenant = $1), s AS (DELETE FROM source_activity WHERE tenant = $1),
                  l AS (DELETE FROM lanes WHERE tenant = $1), t AS (DELETE FROM tenants WHERE tenant = $1)
             INSERT INTO remains VALUES ($1) ON CONFLICT DO NOTHING",
            values![tenant],
        ),
        Change::Put(Document { kind, name, body }) => {
            let crc = document_crc(TenantId(tenant), kind.as_bytes(), name.as_bytes(), body.as_bytes());
            let sql = "INSERT INTO documents VALUES ($1, $2, $3, $4, $5)
                       ON CONFLICT (tenant, kind, name) DO UPDATE SET body = $4, crc = $5";
            (sql, values![tenant, kind, name, body, crc])
        }
        Change::Delete { kind, name } => {
            ("DELETE FROM documents WHERE tenant = $1 AND kind = $2 AND name = $3", values![tenant, kind, name])
        }
        Change::PutBlob(key, body) => return blobs::put(batch, TenantId(tenant), key, body),
        Change::Staged(staged) => {
            if let StagedRow::Blob(key) = staged.row {
                blobs::keep(batch, TenantId(tenant), key);
            }
            return;
        }
        Change::RetireBlob(key) => return blobs::retire(batch, TenantId(tenant), key),
        // The row goes once it has no owner.
        Change::ForgetLane(target) => (
            "UPDATE lanes SET shed = 0, vitals = NULL WHERE tenant = $1 AND target = $2 AND entries = 0",
            values![tenant, target.to_string()],
        ),
        Change::ForgetSource(source) => {
            ("DELETE FROM source_activity WHERE tenant = $1 AND source = $2", values![tenant, source.to_string()])
        }
        Change::ForgetRule(rule) => {
            ("UPDATE counted_rules SET rule = NULL WHERE tenant = $1 AND rule = $2", values![tenant, rule])
        }
        Change::Audit(audit_record) => ledger::audit_record(tenant, audit_record),
    };
    batch.add(sql, values);
}
