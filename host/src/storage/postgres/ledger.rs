//! Hourly usage, the audit log, and what each source has sent.

use std::{ops::Range, time::Duration};

use async_trait::async_trait;
use jiff::Timestamp;
use tokio_postgres::Row;

use super::{
    Postgres,
    columns::{storable, unsigned},
    connection::{Connection, Values, values},
};
use crate::{
    api::{AuditEntry, AuditRecord, Name, SourceActivity, Usage, UsageSum},
    id::TenantId,
    storage::{
        AUDIT_ENTRIES, AuditQuery, Ledger, Page, Result, SummedUsage, UsageQuery, UsageRow,
        format::{hour_of, instant, page, signed},
    },
};

impl Postgres {
    /// Has the counts of one tenant, or of all, include what is in the intake.
    pub(super) async fn flush_for_ledger(&self, tenant: Option<TenantId>) -> Result<()> {
        match tenant {
            Some(tenant) => self.node.flush(tenant).await,
            None => self.node.flush_all_briefly().await,
        }
    }
}

#[async_trait]
impl Ledger for Postgres {
    async fn usage(&self, query: UsageQuery) -> Result<Page<UsageRow>> {
        if query.after.is_none() {
            self.flush_for_ledger(query.tenant).await?;
        }
        usage(&*self.query_connection().await?, &query).await
    }

    async fn add_filter_time(&self, spent: Vec<(TenantId, Duration)>) -> Result<()> {
        add_filter_time(&*self.editor().await?, spent).await
    }

    async fn usage_sums(&self, tenant: Option<TenantId>, hours: Range<Timestamp>) -> Result<Vec<SummedUsage>> {
        self.flush_for_ledger(tenant).await?;
        usage_sums(&*self.query_connection().await?, tenant, &hours).await
    }

    async fn audit(&self, query: AuditQuery) -> Result<Page<AuditEntry>> {
        audit(&*self.query_connection().await?, query).await
    }
}

/// One more than `limit`, which tells whether there are more.
fn beyond(limit: usize) -> i64 {
    signed(limit as u64).saturating_add(1)
}

async fn usage(db: &Connection, query: &UsageQuery) -> Result<Page<UsageRow>> {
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
        let UsageSum { used, filter_microseconds } = sum(row);
        Ok(UsageRow {
            hour: instant(row.get("hour"))?,
            id: TenantId(row.get("tenant")),
            tenant: row.get("name"),
            used,
            filter_microseconds,
        })
    };
    page(rows.iter().map(read), query.limit, |_| 0)
}

async fn add_filter_time(db: &Connection, spent: Vec<(TenantId, Duration)>) -> Result<()> {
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

fn sum(row: &Row) -> UsageSum {
    let used = Usage {
        events: unsigned(row, "events"),
        deliveries: unsigned(row, "deliveries"),
        bytes: unsigned(row, "bytes"),
        fuel: unsigned(row, "fuel"),
    };
    UsageSum { used, filter_microseconds: unsigned(row, "filter_microseconds") }
}

async fn usage_sums(db: &Connection, tenant: Option<TenantId>, hours: &Range<Timestamp>) -> Result<Vec<SummedUsage>> {
    // The `+ 0` keeps the planner from reading the whole index on `tenant` to spare itself a sort.
    macro_rules! sums_where {
        ($whose:literal) => {
            concat!(
                "SELECT tenant + 0 AS tenant, min(name) AS name, min(hour) AS first_hour, max(hour) AS last_hour,
                        sum(events)::bigint AS events, sum(deliveries)::bigint AS deliveries, sum(bytes)::bigint AS bytes,
                        sum(fuel)::bigint AS fuel, sum(filter_microseconds)::bigint AS filter_microseconds
                 FROM usage WHERE ",
                $whose,
                " AND hour >= $2 AND hour < $3 GROUP BY 1"
            )
        };
    }
    let sql = if tenant.is_some() { sums_where!("tenant = $1") } else { sums_where!("$1::bigint IS NULL") };
    let values = values![tenant.map(|tenant| tenant.0), hours.start.as_millisecond(), hours.end.as_millisecond()];
    let read = |row: &Row| {
        Ok(SummedUsage {
            id: TenantId(row.get("tenant")),
            tenant: row.get("name"),
            first_hour: instant(row.get("first_hour"))?,
            last_hour: instant(row.get("last_hour"))?,
            sum: sum(row),
        })
    };
    db.query(sql, values).await?.iter().map(read).collect()
}

/// The statement that adds `record`. It must run in a change of the tenant's catalog, whose lock keeps numbers unique.
pub fn audit_record(tenant: i64, record: AuditRecord) -> (&'static str, Values) {
    let sql = "
        WITH next AS (SELECT coalesce((SELECT number FROM audit WHERE tenant = $1 ORDER BY number DESC LIMIT 1), 0) + 1 AS number),
        forgotten AS (DELETE FROM audit WHERE tenant = $1 AND $1 <> 0 AND number = (SELECT number - $6 FROM next))
        INSERT INTO audit (tenant, number, name, at, actor, action, resource, actor_name, detail)
        SELECT tenant, number, name, $2, $3, $4, $5, $7, $8 FROM next, tenants WHERE tenant = $1";
    let [actor, action, resource] = [record.actor, record.action, record.resource].map(|text| storable(&text));
    let detail = record.detail.as_deref().map(storable);
    (
        sql,
        values![
            tenant,
            Timestamp::now().as_millisecond(),
            actor,
            action,
            resource,
            AUDIT_ENTRIES,
            record.actor_name,
            detail
        ],
    )
}

async fn audit(db: &Connection, query: AuditQuery) -> Result<Page<AuditEntry>> {
    macro_rules! audit_where {
        ($which:literal) => {
            concat!(
                "SELECT id, at, CASE WHEN tenant <> 0 THEN name END AS owner, actor, actor_name, action, resource, detail
                 FROM audit WHERE at BETWEEN $4 AND $5
                   AND ($6::text IS NULL OR $6 IN (actor, actor_name) OR actor = 'key/' || $6)
                   AND ($7::text IS NULL OR strpos(action || ' ', $7 || ' ') = 1)
                   AND ($8::text IS NULL OR strpos(lower(resource || ' ' || coalesce(detail, '')), lower($8)) > 0)
                   AND ($9::text IS NULL OR (name = $9 AND tenant <> 0)) AND ",
                $which,
                " DESC LIMIT $3"
            )
        };
    }
    let AuditQuery { tenant, filter, times, before, limit } = query;
    let sql = match tenant {
        Some(_) => audit_where!("tenant = $1 AND id + 0 < $2 ORDER BY number"),
        None => audit_where!("$1::bigint IS NULL AND id < $2 ORDER BY id"),
    };
    let [since, until] = [times.start(), times.end()].map(|time| time.as_millisecond());
    let [actor, action, contains, name] =
        [filter.actor, filter.action, filter.contains, filter.tenant].map(|text| text.as_deref().map(storable));
    let whose = tenant.map(|tenant| tenant.0);
    let values = values![whose, signed(before), beyond(limit), since, until, actor, action, contains, name];
    let read = |row: &Row| {
        let audit_record = AuditRecord {
            actor: row.get("actor"),
            actor_name: row.get("actor_name"),
            action: row.get("action"),
            resource: row.get("resource"),
            detail: row.get("detail"),
        };
        Ok(AuditEntry { id: unsigned(row, "id"), at: instant(row.get("at"))?, tenant: row.get("owner"), audit_record })
    };
    page(db.query(sql, values).await?.iter().map(read), limit, |_| 0)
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
