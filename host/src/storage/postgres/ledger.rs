//! Hourly usage, the audit log, and what each source has sent.

use std::time::Duration;

use jiff::Timestamp;
use tokio_postgres::Row;

use super::connection::{Connection, Values, values};
use crate::{
    api::{AuditEntry, AuditRecord, Name, SourceActivity, Usage},
    id::TenantId,
    storage::{
        AUDIT_ENTRIES, Page, Result, UsageQuery, UsageRow,
        format::{hour_of, instant, page, signed},
    },
};

/// PostgreSQL's text cannot hold a NUL.
pub fn storable(text: &str) -> String {
    text.replace('\0', "\u{fffd}")
}

fn unsigned(row: &Row, column: &str) -> u64 {
    row.get::<_, i64>(column).cast_unsigned()
}

/// One more than `limit`, which tells whether there are more.
fn beyond(limit: usize) -> i64 {
    signed(limit as u64).saturating_add(1)
}

pub async fn usage(db: &Connection, query: &UsageQuery) -> Result<Page<UsageRow>> {
    macro_rules! usage_where {
        ($whose:literal) => {
            concat!(
                "SELECT hour, tenant, name, events, deliveries, bytes, fuel, filter_microseconds FROM usage WHERE ",
                $whose,
                " AND (hour, tenant) > ($2, $3) AND hour < $4 ORDER BY hour, tenant LIMIT $5"
            )
        };
    }
    let sql = if query.tenant.is_some() { usage_where!("tenant = $1") } else { usage_where!("$1::bigint IS NULL") };
    let (hour, tenant) = query.start();
    let whose = query.tenant.map(|tenant| tenant.0);
    let end = query.hours.end.as_millisecond();
    let rows = db.query(sql, values![whose, hour.as_millisecond(), tenant.0, end, beyond(query.limit)]).await?;
    let read = |row: &Row| {
        let used = Usage {
            events: unsigned(row, "events"),
            deliveries: unsigned(row, "deliveries"),
            bytes: unsigned(row, "bytes"),
            fuel: unsigned(row, "fuel"),
        };
        Ok(UsageRow {
            hour: instant(row.get("hour"))?,
            id: TenantId(row.get("tenant")),
            tenant: row.get("name"),
            used,
            filter_microseconds: unsigned(row, "filter_microseconds"),
        })
    };
    page(rows.iter().map(read), query.limit, |_| 0)
}

pub async fn add_filter_time(db: &Connection, spent: Vec<(TenantId, Duration)>) -> Result<()> {
    // In the order in which the writer locks these rows.
    let sql = "
        INSERT INTO usage AS old
        SELECT $1, tenant, name, 0, 0, 0, 0, microseconds
        FROM unnest($2::bigint[], $3::bigint[]) AS g (tenant, microseconds),
            LATERAL (SELECT name FROM tenants WHERE tenant = g.tenant LIMIT 1) t
        ORDER BY tenant
        ON CONFLICT (hour, tenant) DO UPDATE SET filter_microseconds = old.filter_microseconds + excluded.filter_microseconds";
    let (tenants, microseconds): (Vec<_>, Vec<_>) =
        spent.iter().map(|(id, time)| (id.0, time.as_micros() as i64)).unzip();
    db.query(sql, values![hour_of(Timestamp::now().as_millisecond()), tenants, microseconds]).await.map(drop)
}

/// The statement that adds it, in the tenant's turn to change.
pub fn audit_record(tenant: i64, AuditRecord { actor, action, resource }: AuditRecord) -> (&'static str, Values) {
    let sql = "
        WITH next AS (SELECT coalesce((SELECT number FROM audit WHERE tenant = $1 ORDER BY number DESC LIMIT 1), 0) + 1 AS number),
        forgotten AS (DELETE FROM audit WHERE tenant = $1 AND $1 <> 0 AND number = (SELECT number - $6 FROM next))
        INSERT INTO audit (tenant, number, name, at, actor, action, resource)
        SELECT tenant, number, name, $2, $3, $4, $5 FROM next, tenants WHERE tenant = $1";
    let [actor, action, resource] = [actor, action, resource].map(|text| storable(&text));
    (sql, values![tenant, Timestamp::now().as_millisecond(), actor, action, resource, AUDIT_ENTRIES])
}

pub async fn audit(db: &Connection, tenant: Option<TenantId>, before: u64, limit: usize) -> Result<Page<AuditEntry>> {
    macro_rules! audit_where {
        ($which:literal) => {
            concat!(
                "SELECT id, at, CASE WHEN tenant <> 0 THEN name END, actor, action, resource FROM audit WHERE ",
                $which,
                " DESC LIMIT $3"
            )
        };
    }
    let sql = match tenant {
        Some(_) => audit_where!("tenant = $1 AND id + 0 < $2 ORDER BY number"),
        None => audit_where!("$1::bigint IS NULL AND id < $2 ORDER BY id"),
    };
    let rows = db.query(sql, values![tenant.map(|tenant| tenant.0), signed(before), beyond(limit)]).await?;
    let read = |row: &Row| {
        let audit_record = AuditRecord { actor: row.get(3), action: row.get(4), resource: row.get(5) };
        Ok(AuditEntry {
            id: row.get::<_, i64>(0).cast_unsigned(),
            at: instant(row.get(1))?,
            tenant: row.get(2),
            audit_record,
        })
    };
    page(rows.iter().map(read), limit, |_| 0)
}

pub async fn record_source_contact(
    db: &Connection,
    tenant: TenantId,
    source: &Name,
    error: Option<&str>,
) -> Result<()> {
    let sql = "
        INSERT INTO source_activity AS old (tenant, source, noted_at, last_error, last_error_at)
        SELECT tenant, $2, $3, $4, $5 FROM tenants WHERE tenant = $1
        ON CONFLICT (tenant, source) DO UPDATE
        SET noted_at = $3, last_error = coalesce($4, old.last_error), last_error_at = coalesce($5, old.last_error_at)";
    let now = Timestamp::now().as_millisecond();
    db.query(sql, values![tenant.0, source.to_string(), now, error.map(storable), error.map(|_| now)]).await.map(drop)
}

pub async fn source_activity(db: &Connection, tenant: TenantId, source: &Name) -> Result<SourceActivity> {
    let sql = "SELECT last_event_at, greatest(last_event_at, noted_at) AS last_seen_at, last_error_at, last_error,
                      accepted, invalid, unclaimed
               FROM source_activity WHERE tenant = $1 AND source = $2";
    let rows = db.query(sql, values![tenant.0, source.to_string()]).await?;
    let Some(row) = rows.first() else { return Ok(SourceActivity::default()) };
    let time = |column: &str| row.get::<_, Option<i64>>(column).map(instant).transpose();
    Ok(SourceActivity {
        last_event_at: time("last_event_at")?,
        last_seen_at: time("last_seen_at")?,
        last_error: row.get("last_error"),
        last_error_at: time("last_error_at")?,
        accepted: unsigned(row, "accepted"),
        invalid: unsigned(row, "invalid"),
        unclaimed: unsigned(row, "unclaimed"),
    })
}
