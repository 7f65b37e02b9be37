//! Tenants, documents and blobs, and the list of changes that keeps the other nodes up to date.

use std::collections::BTreeSet;

use tokio_postgres::Row;

use super::{
    super::{RevisedDocument, format::Bounds},
    blobs,
    connection::{Batch, Connection, row_parameters, text, values},
    ledger,
};
use crate::{
    api::Limits,
    id::TenantId,
    storage::{
        Change, Document, Result, Revised, StorageError, Version, damage,
        format::catalog::{SET_ASIDE, document_crc},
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

const SINCE: &str = "
    SELECT catalog, NOT EXISTS (SELECT FROM tenants WHERE tenant = c.tenant), c.tenant, c.kind, c.name, d.*
    FROM bucketsieve LEFT JOIN LATERAL (
        SELECT DISTINCT tenant, kind, name FROM changes WHERE version > $1 AND catalog - $1 <= $2) c ON true
    LEFT JOIN LATERAL (
        SELECT body, crc FROM documents WHERE tenant = c.tenant AND kind = c.kind AND name = c.name LIMIT 1) d ON true
    ORDER BY c.tenant, c.kind, c.name";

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
    let rows = db.query(SINCE, values![known.unwrap_or(i64::MAX), KEPT_VERSIONS]).await?;
    let version = Version { timeline: db.timeline, number: rows.first().map_or(0, |row| row.get(0)) };
    if known.is_none_or(|known| !(0..=KEPT_VERSIONS).contains(&(version.number - known))) {
        return Ok((version, None));
    }
    let mut revised = Vec::<Revised>::new();
    for (tenant, row) in rows.iter().filter_map(|row| Some((TenantId(row.get::<_, Option<i64>>(2)?), row))) {
        let body = row.get::<_, Option<i64>>("crc").map(|_| read_and_count(db, row).1.body);
        let document = RevisedDocument { kind: row.get(3), name: row.get(4), body };
        match revised.last_mut().filter(|last| last.tenant == tenant) {
            Some(last) => last.documents.push(document),
            None => revised.push(Revised { tenant, is_deleted: row.get(1), documents: vec![document] }),
        }
    }
    Ok((version, Some(revised)))
}

row_parameters! {
    struct TenantBounds {
        tenant: i64,
        backlog_bytes: i64,
        journal_bytes: i64,
        journal_ms: i64,
        dead_letter_bytes: i64,
    }
}

pub async fn bounded_otherwise(db: &Connection, tenants: &[(TenantId, Limits)]) -> Result<Vec<TenantId>> {
    let sql = "
        SELECT tenant FROM unnest($1::bigint[], $2::bigint[], $3::bigint[], $4::bigint[], $5::bigint[]) AS g (tenant, a, b, c, d)
        WHERE (SELECT (max_backlog_bytes, max_journal_bytes, max_journal_ms, max_dead_bytes) = (a, b, c, d)
               FROM tenants WHERE tenant = g.tenant) IS NOT TRUE";
    let row = |(tenant, limits): &(TenantId, Limits)| {
        let Bounds { backlog_bytes, journal_bytes, journal_ms, dead_letter_bytes } = Bounds::of(limits);
        TenantBounds { tenant: tenant.0, backlog_bytes, journal_bytes, journal_ms, dead_letter_bytes }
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
    // A module is large, so it travels before the lock that the tenant's events wait for.
    let is_blob = |change: &Change| matches!(change, Change::PutBlob(..) | Change::RetireBlob(_));
    let (blobs, others): (Vec<_>, Vec<_>) = changes.into_iter().partition(is_blob);
    let mut batch = db.begin();
    blobs.into_iter().for_each(|change| add(&mut batch, tenant.0, change));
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
            let Bounds { backlog_bytes, journal_bytes, journal_ms, dead_letter_bytes } = Bounds::of(&limits);
            let sql = "INSERT INTO tenants VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT (tenant) DO UPDATE
                       SET max_backlog_bytes = $3, max_journal_bytes = $4, max_journal_ms = $5, max_dead_bytes = $6";
            (sql, values![tenant, name.to_string(), backlog_bytes, journal_bytes, journal_ms, dead_letter_bytes])
        }
        // The sweeper takes the bulk.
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
        Change::RetireBlob(key) => return blobs::retire(batch, TenantId(tenant), key),
        // The row goes once it has no owner.
        Change::ForgetLane(target) => (
            "UPDATE lanes SET shed = 0, vitals = NULL WHERE tenant = $1 AND target = $2 AND entries = 0",
            values![tenant, target.to_string()],
        ),
        Change::ForgetSource(source) => {
            ("DELETE FROM source_activity WHERE tenant = $1 AND source = $2", values![tenant, source.to_string()])
        }
        Change::Audit(audit_record) => ledger::audit_record(tenant, audit_record),
    };
    batch.add(sql, values);
}
