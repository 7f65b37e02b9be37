//! What rules have done, and how many dead letters there are.

use std::ops::Range;

use async_trait::async_trait;
use jiff::Timestamp;
use tokio_postgres::Row;

use super::{
    Postgres,
    columns::{text, unsigned},
    connection::{Batch, row_parameters, values},
    dead_letters,
};
use crate::{
    api::{DeadLetterSummary, Name, RULE_LOGS, RuleCounts, RuleHour, Selection},
    id::TenantId,
    metrics::FilterFailure,
    storage::{
        ActiveRule, DeadCounts, LaneKey, RULE_STATS_DAYS, Result, RuleHistory, Statistics,
        format::{HOUR_MS, Millis, hour_of, instant, minute_of, signed},
        statistics::{RECENT_MINUTES, read_logs, summarize},
    },
};

const _: () = assert!(RULE_LOGS == 10, "`ADD` keeps ten lines");

const ADD: &str = r#"
    WITH given AS (
        SELECT * FROM unnest(
            $1::bigint[], $2::text[], $3::text[], $4::text[], $5::bigint[], $6::bigint[], $7::bigint[], $8::bigint[],
            $9::bigint[], $10::bigint[], $11::bigint[], $12::bigint[])
            AS g (tenant, rule, logs, failure, hour, matched, delivered, dropped, dead_letters, failed, fuel, filter_micros)),
    counted AS (
        INSERT INTO counted_rules AS old (tenant, rule, logs, failure)
        SELECT tenant, rule, logs, failure FROM given g
        WHERE (SELECT true FROM documents WHERE tenant = g.tenant AND kind = 'rule' AND name = g.rule)
        ORDER BY tenant, rule COLLATE "C"
        ON CONFLICT (tenant, rule) DO UPDATE SET failure = coalesce(excluded.failure, old.failure), logs = CASE
            WHEN excluded.logs = '' THEN old.logs
            ELSE array_to_string((string_to_array(excluded.logs, E'\n') || string_to_array(old.logs, E'\n'))[1:10], E'\n') END
        RETURNING id, tenant, rule)
    INSERT INTO rule_hours AS old
    SELECT id, hour, matched, delivered, dropped, dead_letters, failed, fuel, filter_micros
    FROM counted JOIN given USING (tenant, rule)
    ON CONFLICT (rule_id, hour) DO UPDATE SET
        matched = old.matched + excluded.matched, delivered = old.delivered + excluded.delivered,
        dropped = old.dropped + excluded.dropped, dead_letters = old.dead_letters + excluded.dead_letters,
        failed = old.failed + excluded.failed, fuel = old.fuel + excluded.fuel,
        filter_micros = old.filter_micros + excluded.filter_micros"#;

const TRIM: &str = "
    WITH hours AS (DELETE FROM rule_hours WHERE ctid = ANY (ARRAY (
        SELECT ctid FROM rule_hours WHERE hour < $1 ORDER BY hour LIMIT 500 FOR UPDATE SKIP LOCKED)))
    DELETE FROM dead_minutes WHERE ctid = ANY (ARRAY (
        SELECT ctid FROM dead_minutes WHERE minute <= $2 ORDER BY minute LIMIT 1000 FOR UPDATE SKIP LOCKED))";

const CLEAR_DELETED: &str = "
    WITH gone AS (
        DELETE FROM counted_rules WHERE id = ANY (ARRAY (
            SELECT id FROM counted_rules WHERE rule IS NULL ORDER BY id LIMIT 64 FOR UPDATE SKIP LOCKED))
        RETURNING id)
    DELETE FROM rule_hours WHERE rule_id = ANY (ARRAY (TABLE gone))";

row_parameters! {
    struct ActivityRow {
        tenant: i64,
        rule: String,
        logs: String,
        failure: Option<String>,
        hour: Millis,
        matched: i64,
        delivered: i64,
        dropped: i64,
        dead_letters: i64,
        failed: i64,
        fuel: i64,
        filter_micros: i64,
    }
}

impl ActivityRow {
    fn of(active: &ActiveRule, hour: Millis) -> Self {
        let counts = active.activity.counts();
        Self {
            tenant: active.tenant.0,
            rule: active.rule.to_string(),
            logs: active.log_lines().join("\n"),
            failure: active.failure_json(),
            hour,
            matched: signed(counts.matched),
            delivered: signed(counts.delivered),
            dropped: signed(counts.dropped),
            dead_letters: signed(counts.dead_letters),
            failed: signed(counts.failed),
            fuel: signed(counts.fuel),
            filter_micros: signed(counts.filter_micros),
        }
    }
}

#[async_trait]
impl Statistics for Postgres {
    async fn add_rule_activity(&self, rules: Vec<ActiveRule>) -> Result<()> {
        let hour = hour_of(Timestamp::now().as_millisecond());
        let rows = rules.iter().map(|active| ActivityRow::of(active, hour)).collect();
        self.bulk_connection().await?.query_each(ADD, rows).await.map(drop)
    }

    async fn rule_history(&self, tenant: TenantId, rule: Name, hours: Range<Timestamp>) -> Result<RuleHistory> {
        let logs = "SELECT logs FROM counted_rules WHERE tenant = $1 AND rule = $2";
        let counts = "
            SELECT * FROM rule_hours WHERE rule_id = (SELECT id FROM counted_rules WHERE tenant = $1 AND rule = $2)
                AND hour >= $3 AND hour < $4 ORDER BY hour";
        let mut batch = Batch::default();
        batch.add(logs, values![tenant.0, rule.to_string()]);
        batch
            .add(counts, values![tenant.0, rule.to_string(), hours.start.as_millisecond(), hours.end.as_millisecond()]);
        let [logs, hours] = self.query_connection().await?.last(&mut batch).await?;
        let read = |row: &Row| {
            let counts = RuleCounts {
                matched: unsigned(row, "matched"),
                delivered: unsigned(row, "delivered"),
                dropped: unsigned(row, "dropped"),
                dead_letters: unsigned(row, "dead_letters"),
                failed: unsigned(row, "failed"),
                fuel: unsigned(row, "fuel"),
                filter_micros: unsigned(row, "filter_micros"),
            };
            Ok(RuleHour { hour: instant(row.get("hour"))?, counts })
        };
        let logs = logs.first().map(|row| read_logs(&text(row, "logs"))).unwrap_or_default();
        Ok(RuleHistory { hours: hours.iter().map(read).collect::<Result<_>>()?, logs })
    }

    async fn filter_failures(&self, tenant: TenantId) -> Result<Vec<(String, FilterFailure)>> {
        let sql =
            "SELECT rule, failure FROM counted_rules WHERE tenant = $1 AND rule IS NOT NULL AND failure IS NOT NULL";
        let rows = self.query_connection().await?.query(sql, values![tenant.0]).await?;
        let read = |row: &Row| Some((text(row, "rule"), serde_json::from_str(&text(row, "failure")).ok()?));
        Ok(rows.iter().filter_map(read).collect())
    }

    async fn forget_rule_logs(&self, tenant: TenantId) -> Result<()> {
        let sql = "
            UPDATE counted_rules SET logs = '', failure = NULL
            WHERE id = ANY (ARRAY (SELECT id FROM counted_rules WHERE tenant = $1 ORDER BY rule FOR UPDATE))";
        self.bulk_connection().await?.query(sql, values![tenant.0]).await.map(drop)
    }

    async fn dead_letter_counts(&self, tenant: Option<TenantId>) -> Result<Vec<(LaneKey, DeadCounts)>> {
        macro_rules! counts_where {
            ($whose:literal) => {
                concat!(
                    "SELECT tenant, target, letters, (
                         SELECT greatest(sum(letters), 0)::bigint FROM dead_minutes
                         WHERE tenant = c.tenant AND target = c.target AND minute > $2) AS recent
                     FROM dead_counts c WHERE ",
                    $whose
                )
            };
        }
        let sql = if tenant.is_some() { counts_where!("tenant = $1") } else { counts_where!("$1::bigint IS NULL") };
        let since = minute_of(Timestamp::now().as_millisecond()) - RECENT_MINUTES;
        let rows = self.query_connection().await?.query(sql, values![tenant.map(|tenant| tenant.0), since]).await?;
        let read = |row: &Row| {
            let lane =
                LaneKey { tenant: TenantId(row.get("tenant")), target: Name::reference(&text(row, "target")).ok()? };
            Some((lane, DeadCounts { stored: unsigned(row, "letters"), recent: unsigned(row, "recent") }))
        };
        Ok(rows.iter().filter_map(read).collect())
    }

    async fn dead_letter_summary(&self, tenant: TenantId, which: Selection) -> Result<DeadLetterSummary> {
        dead_letters::groups(&*self.query_connection().await?, tenant, &which).await.map(summarize)
    }
}

/// Deletes a little of what is too old, or belongs to a deleted rule.
pub fn trim(batch: &mut Batch, now: Millis) {
    batch.add(TRIM, values![now - RULE_STATS_DAYS * 24 * HOUR_MS, minute_of(now) - RECENT_MINUTES]);
    batch.add(CLEAR_DELETED, values![]);
}
