//! Hourly usage and the audit log.

use std::{ops::Range, time::Duration};

use async_trait::async_trait;
use jiff::Timestamp;
use rusqlite::{Result, Row, params};

use super::{
    Sqlite,
    db::Db,
    rows::{time, unsigned},
    transaction::Txn,
};
use crate::{
    api::{AuditEntry, AuditFilter, AuditRecord, Usage, UsageSum},
    id::TenantId,
    storage::{
        self, AUDIT_ENTRIES, AuditQuery, LEDGER_DAYS, Ledger, Page, SummedUsage, UsageQuery, UsageRow,
        format::{HOUR_MS, Millis, hour_of, page, signed},
        queue::Weight,
    },
};

#[async_trait]
impl Ledger for Sqlite {
    async fn usage(&self, query: UsageQuery) -> storage::Result<Page<UsageRow>> {
        self.catch_up(query.tenant).await?;
        self.query_pool.read(move |db| usage(db, &query)).await
    }

    async fn add_filter_time(&self, spent: Vec<(TenantId, Duration)>) -> storage::Result<()> {
        let add = move |txn: &mut Txn<'_>| {
            spent.iter().try_for_each(|(tenant, time)| add_filter_time(txn.db, *tenant, *time))
        };
        self.writer.write(Weight::COMMON, add).await
    }

    async fn usage_sums(&self, tenant: Option<TenantId>, hours: Range<Timestamp>) -> storage::Result<Vec<SummedUsage>> {
        self.catch_up(tenant).await?;
        self.query_pool.read(move |db| usage_sums(db, tenant, &hours)).await
    }

    async fn audit(&self, query: AuditQuery) -> storage::Result<Page<AuditEntry>> {
        self.query_pool.read(move |db| audit(db, &query)).await
    }
}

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

fn add_filter_time(db: &Db, tenant: TenantId, time: Duration) -> Result<()> {
    db.prepare_cached(
        "INSERT INTO usage SELECT ?1, id, name, 0, 0, 0, 0, ?3 FROM tenants WHERE id = ?2
         ON CONFLICT DO UPDATE SET filter_microseconds = filter_microseconds + ?3",
    )?
    .execute(params![hour_of(db.now()), tenant, time.as_micros() as i64])
    .map(drop)
}

fn usage(db: &Db, query: &UsageQuery) -> Result<Page<UsageRow>> {
    let whose = if query.tenant.is_some() { "tenant = ?1" } else { "?1 IS NULL" };
    let mut select = db.prepare_cached(&format!(
        "SELECT hour, tenant, name, events, deliveries, bytes, fuel, filter_microseconds FROM usage
         WHERE {whose} AND (hour, tenant) > (?2, ?3) AND hour < ?4 ORDER BY hour, tenant"
    ))?;
    let (hour, tenant) = query.start();
    let values = params![query.tenant, hour.as_millisecond(), tenant, query.hours.end.as_millisecond()];
    let rows = select.query_map(values, |row| {
        let UsageSum { used, filter_microseconds } = sum(row)?;
        Ok(UsageRow { hour: time(row, 0)?, id: row.get(1)?, tenant: row.get(2)?, used, filter_microseconds })
    })?;
    page(rows, query.limit, |_| 0)
}

/// Reads the columns 3 to 7.
fn sum(row: &Row<'_>) -> Result<UsageSum> {
    let used = Usage {
        events: unsigned(row, 3)?,
        deliveries: unsigned(row, 4)?,
        bytes: unsigned(row, 5)?,
        fuel: unsigned(row, 6)?,
    };
    Ok(UsageSum { used, filter_microseconds: unsigned(row, 7)? })
}

fn usage_sums(db: &Db, tenant: Option<TenantId>, hours: &Range<Timestamp>) -> Result<Vec<SummedUsage>> {
    // The `+` keeps SQLite from reading the whole index on `tenant` to spare itself a sort.
    let whose = if tenant.is_some() { "tenant = ?1" } else { "?1 IS NULL" };
    let mut select = db.prepare_cached(&format!(
        "SELECT min(hour), tenant, min(name), sum(events), sum(deliveries), sum(bytes), sum(fuel),
                sum(filter_microseconds), max(hour)
         FROM usage WHERE {whose} AND hour >= ?2 AND hour < ?3 GROUP BY +tenant"
    ))?;
    let rows = select.query_map(params![tenant, hours.start.as_millisecond(), hours.end.as_millisecond()], |row| {
        Ok(SummedUsage {
            id: row.get(1)?,
            tenant: row.get(2)?,
            first_hour: time(row, 0)?,
            last_hour: time(row, 8)?,
            sum: sum(row)?,
        })
    })?;
    rows.collect()
}

pub fn add_audit_record(db: &Db, tenant: TenantId, audit_record: &AuditRecord) -> Result<()> {
    let number: i64 = db
        .prepare_cached("SELECT coalesce(max(number), 0) + 1 FROM audit WHERE tenant = ?")?
        .query_row([tenant], |row| row.get(0))?;
    let AuditRecord { actor, actor_name, action, resource, detail } = audit_record;
    db.prepare_cached("INSERT INTO audit SELECT NULL, id, ?, name, ?, ?, ?, ?, ?, ? FROM tenants WHERE id = ?")?
        .execute(params![number, db.now(), actor, action, resource, actor_name, detail, tenant])?;
    if tenant != TenantId::OPERATOR {
        db.prepare_cached("DELETE FROM audit WHERE tenant = ? AND number <= ?")?
            .execute(params![tenant, number - AUDIT_ENTRIES])?;
    }
    Ok(())
}

fn audit(db: &Db, query: &AuditQuery) -> Result<Page<AuditEntry>> {
    let (whose, order) = if query.tenant.is_some() { ("tenant = ?1", "number") } else { ("?1 IS NULL", "id") };
    let mut select = db.prepare_cached(&format!(
        "SELECT id, at, iif(tenant = 0, NULL, name), actor, actor_name, action, resource, detail FROM audit
         WHERE {whose} AND id < ?2 AND at BETWEEN ?3 AND ?4
           AND (?5 IS NULL OR ?5 IN (actor, actor_name) OR actor = 'key/' || ?5)
           AND (?6 IS NULL OR instr(action || ' ', ?6 || ' ') = 1)
           AND (?7 IS NULL OR instr(lower(resource || ' ' || coalesce(detail, '')), lower(?7)) > 0)
           AND (?8 IS NULL OR (name = ?8 AND tenant <> 0))
         ORDER BY {order} DESC"
    ))?;
    let AuditFilter { actor, action, contains, tenant: name, .. } = &query.filter;
    let [since, until] = [query.times.start(), query.times.end()].map(|time| time.as_millisecond());
    let values = params![query.tenant, signed(query.before), since, until, actor, action, contains, name];
    let rows = select.query_map(values, |row| {
        let audit_record = AuditRecord {
            actor: row.get("actor")?,
            actor_name: row.get("actor_name")?,
            action: row.get("action")?,
            resource: row.get("resource")?,
            detail: row.get("detail")?,
        };
        Ok(AuditEntry { id: unsigned(row, 0)?, at: time(row, 1)?, tenant: row.get(2)?, audit_record })
    })?;
    page(rows, query.limit, |_| 0)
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
