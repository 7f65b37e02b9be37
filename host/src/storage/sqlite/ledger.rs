//! Hourly usage and the audit log.

use std::time::Duration;

use rusqlite::{Result, params};

use super::{
    db::Db,
    rows::{time, unsigned},
};
use crate::{
    api::{AuditEntry, AuditRecord, Usage},
    id::TenantId,
    storage::{
        AUDIT_ENTRIES, LEDGER_DAYS, Page, UsageQuery, UsageRow,
        format::{HOUR_MS, Millis, hour_of, page, signed},
    },
};

pub fn add_usage(db: &Db, tenant: TenantId, hour: Millis, used: Usage) -> Result<()> {
    let [events, deliveries, bytes, fuel] = [used.events, used.deliveries, used.bytes, used.fuel].map(signed);
    db.prepare_cached(
        "INSERT INTO usage SELECT ?1, id, name, ?3, ?4, ?5, ?6, 0 FROM tenants WHERE id = ?2
         ON CONFLICT DO UPDATE
         SET events = events + ?3, deliveries = deliveries + ?4, bytes = bytes + ?5, fuel = fuel + ?6",
    )?
    .execute(params![hour, tenant, events, deliveries, bytes, fuel])
    .map(drop)
}

pub fn add_filter_time(db: &Db, tenant: TenantId, time: Duration) -> Result<()> {
    db.prepare_cached(
        "INSERT INTO usage SELECT ?1, id, name, 0, 0, 0, 0, ?3 FROM tenants WHERE id = ?2
         ON CONFLICT DO UPDATE SET filter_microseconds = filter_microseconds + ?3",
    )?
    .execute(params![hour_of(db.now()), tenant, time.as_micros() as i64])
    .map(drop)
}

pub fn usage(db: &Db, query: &UsageQuery) -> Result<Page<UsageRow>> {
    let whose = if query.tenant.is_some() { "tenant = ?1" } else { "?1 IS NULL" };
    let mut select = db.prepare_cached(&format!(
        "SELECT hour, tenant, name, events, deliveries, bytes, fuel, filter_microseconds FROM usage
         WHERE {whose} AND (hour, tenant) > (?2, ?3) AND hour < ?4 ORDER BY hour, tenant"
    ))?;
    let (hour, tenant) = query.start();
    let values = params![query.tenant, hour.as_millisecond(), tenant, query.hours.end.as_millisecond()];
    let rows = select.query_map(values, |row| {
        let [events, deliveries, bytes, fuel] = [3, 4, 5, 6].map(|column| unsigned(row, column));
        let used = Usage { events: events?, deliveries: deliveries?, bytes: bytes?, fuel: fuel? };
        Ok(UsageRow {
            hour: time(row, 0)?,
            id: row.get(1)?,
            tenant: row.get(2)?,
            used,
            filter_microseconds: unsigned(row, 7)?,
        })
    })?;
    page(rows, query.limit, |_| 0)
}

pub fn add_audit_record(db: &Db, tenant: TenantId, audit_record: &AuditRecord) -> Result<()> {
    let number: i64 = db
        .prepare_cached("SELECT coalesce(max(number), 0) + 1 FROM audit WHERE tenant = ?")?
        .query_row([tenant], |row| row.get(0))?;
    db.prepare_cached("INSERT INTO audit SELECT NULL, id, ?, name, ?, ?, ?, ? FROM tenants WHERE id = ?")?
        .execute(params![number, db.now(), audit_record.actor, audit_record.action, audit_record.resource, tenant])?;
    if tenant != TenantId::OPERATOR {
        db.prepare_cached("DELETE FROM audit WHERE tenant = ? AND number <= ?")?
            .execute(params![tenant, number - AUDIT_ENTRIES])?;
    }
    Ok(())
}

pub fn audit(db: &Db, tenant: Option<TenantId>, before: u64, limit: usize) -> Result<Page<AuditEntry>> {
    let which =
        if tenant.is_some() { "tenant = ?1 AND id < ?2 ORDER BY number" } else { "?1 IS NULL AND id < ?2 ORDER BY id" };
    let mut select = db.prepare_cached(&format!(
        "SELECT id, at, iif(tenant = 0, NULL, name), actor, action, resource FROM audit WHERE {which} DESC"
    ))?;
    let rows = select.query_map(params![tenant, signed(before)], |row| {
        let audit_record = AuditRecord { actor: row.get(3)?, action: row.get(4)?, resource: row.get(5)? };
        Ok(AuditEntry { id: unsigned(row, 0)?, at: time(row, 1)?, tenant: row.get(2)?, audit_record })
    })?;
    page(rows, limit, |_| 0)
}

/// Deletes a little of what is too old.
pub fn trim(db: &Db, now: Millis) -> Result<()> {
    let horizon = now - LEDGER_DAYS * 24 * HOUR_MS;
    for sql in [
        "DELETE FROM usage WHERE (hour, tenant) IN (SELECT hour, tenant FROM usage WHERE hour < ? LIMIT 100)",
        "DELETE FROM audit WHERE at < ? AND id < (SELECT min(id) + 100 FROM audit)",
    ] {
        db.prepare_cached(sql)?.execute([horizon])?;
    }
    Ok(())
}
