//! Tenants, documents and blobs.

use rusqlite::{Result, Row, params};

use super::{
    blobs,
    db::Db,
    flush, ledger,
    rows::{bytes, number, text},
    tombstones,
    transaction::Txn,
};
use crate::{
    id::TenantId,
    storage::{
        Change, Document, damage,
        format::{
            Bounds,
            catalog::{SET_ASIDE, document_crc},
            damaged,
        },
        space::StagedRow,
    },
};

/// Of a row that starts with `tenant, kind, name, body, crc`.
pub fn is_sound(row: &Row<'_>) -> bool {
    document_crc(TenantId(number(row, 0)), bytes(row, 1), bytes(row, 2), bytes(row, 3)) == number(row, 4)
}

pub fn documents(db: &Db, after: Option<TenantId>) -> Result<Vec<(TenantId, Document)>> {
    let mut query = db.prepare_cached(
        "SELECT tenant, kind, name, body, crc FROM whole_documents
         WHERE tenant IN (SELECT DISTINCT tenant FROM documents WHERE tenant > ? ORDER BY tenant LIMIT 64) ORDER BY tenant",
    )?;
    let read = |row: &Row<'_>| {
        let tenant = row.get(0)?;
        let mut document = Document { kind: text(row, 1), name: text(row, 2), body: String::new() };
        if is_sound(row) {
            document.body = text(row, 3);
        } else if number(row, 4) != SET_ASIDE {
            db.record_damage(tenant, damage::Row::Document { kind: text(row, 1), name: text(row, 2) });
        }
        Ok((tenant, document))
    };
    query.query_map([after.unwrap_or(TenantId(-1))], read)?.collect()
}

pub fn apply(txn: &mut Txn<'_>, tenant: TenantId, change: &Change) -> Result<()> {
    let db = txn.db;
    let execute = |sql: &str, values: &[&dyn rusqlite::ToSql]| db.prepare_cached(sql)?.execute(values).map(drop);
    match change {
        Change::PutTenant(name, limits) => {
            let Bounds { backlog_bytes, total_backlog_bytes, journal_bytes, journal_ms, dead_letter_bytes } =
                Bounds::of(limits);
            execute(
                "INSERT INTO tenants (
                     id, max_backlog_bytes, max_journal_bytes, max_journal_ms, max_dead_bytes, max_total_backlog_bytes, name)
                 VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7)
                 ON CONFLICT DO UPDATE SET max_backlog_bytes = ?2, max_journal_bytes = ?3, max_journal_ms = ?4,
                     max_dead_bytes = ?5, max_total_backlog_bytes = ?6
                 WHERE (max_backlog_bytes, max_journal_bytes, max_journal_ms, max_dead_bytes, max_total_backlog_bytes)
                     != (?2, ?3, ?4, ?5, ?6)",
                params![tenant, backlog_bytes, journal_bytes, journal_ms, dead_letter_bytes, total_backlog_bytes, name],
            )?;
            // `Recent` has a copy of the bounds, which a flush drops. Unchanged bounds must cause no write, because
            // every start puts them again and must work on a full disk.
            if db.changes() > 0 { flush::tenant(txn, tenant) } else { Ok(()) }
        }
        Change::DeleteTenant => tombstones::delete_tenant(txn, tenant),
        Change::Put(Document { kind, name, body }) => {
            let crc = document_crc(tenant, kind.as_bytes(), name.as_bytes(), body.as_bytes());
            put(db, tenant, kind, name, body, crc, None)
        }
        Change::Staged(staged) => match (&staged.row, &staged.parts) {
            (StagedRow::Document { kind, name }, Some(parts)) => {
                put(db, tenant, kind, name, "", parts.crc, Some(parts.id))
            }
            (StagedRow::Blob(key), Some(parts)) => blobs::put_row(db, tenant, *key, &[], parts.crc, Some(parts.id)),
            (_, None) => Err(damaged("it was staged in another database").into()),
        },
        Change::Delete { kind, name } => delete(db, tenant, kind, name),
        Change::PutBlob(key, body) => blobs::put(db, tenant, *key, body),
        Change::RetireBlob(key) => blobs::retire(db, tenant, *key),
        Change::ForgetLane(target) => {
            flush::tenant(txn, tenant)?;
            execute("DELETE FROM lanes WHERE tenant = ? AND target = ? AND entries = 0", params![tenant, target])
        }
        Change::ForgetSource(source) => {
            flush::tenant(txn, tenant)?;
            execute("DELETE FROM source_activity WHERE tenant = ? AND source = ?", params![tenant, source])
        }
        Change::ForgetRule(rule) => {
            execute("UPDATE counted_rules SET rule = NULL WHERE tenant = ? AND rule = ?", params![tenant, rule])
        }
        Change::Audit(audit_record) => ledger::add_audit_record(db, tenant, audit_record),
    }
}

/// The old row is deleted first, because `INSERT OR REPLACE` would not fire the triggers for its deletion.
fn put(db: &Db, tenant: TenantId, kind: &str, name: &str, body: &str, crc: i64, parts: Option<i64>) -> Result<()> {
    delete(db, tenant, kind, name)?;
    db.prepare_cached("INSERT INTO documents VALUES (?, ?, ?, ?, ?, ?)")?
        .execute(params![tenant, kind, name, body, crc, parts])
        .map(drop)
}

fn delete(db: &Db, tenant: TenantId, kind: &str, name: &str) -> Result<()> {
    db.prepare_cached("DELETE FROM documents WHERE tenant = ? AND kind = ? AND name = ?")?
        .execute(params![tenant, kind, name])
        .map(drop)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        api::Limits,
        storage::{
            sqlite::{intake, recent::Shared, schema},
            tests::{append_of, event},
        },
    };

    const ACME: TenantId = TenantId(1);

    #[test]
    fn the_same_limits_cost_no_write_and_new_ones_hold_at_once() {
        let dir = tempfile::tempdir().unwrap();
        let db = Db::new(schema::open_for_writing(&dir.path().join("db")).unwrap(), Default::default());
        let shared = Shared::default();
        let put = |limits| {
            let change = Change::PutTenant("acme".parse().unwrap(), Box::new(limits));
            Txn::run(&db, &shared, |txn| apply(txn, ACME, &change)).unwrap();
        };
        let is_accepted = || {
            let append = append_of(vec![event(ACME, "a", &["x"])]);
            let mut accepted = false;
            Txn::run(&db, &shared, |txn| intake::append(txn, &append).map(|room| accepted = room.is_ok())).unwrap();
            accepted
        };
        put(Limits::default());
        assert!(is_accepted());

        let before = db.total_changes();
        put(Limits::default());
        assert_eq!(db.total_changes(), before);

        assert!(is_accepted());
        put(Limits { backlog_bytes: 1, ..Limits::default() });
        assert!(!is_accepted());
    }
}
