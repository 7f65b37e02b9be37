//! What rules have done, and how many dead letters there are.

use std::ops::Range;

use async_trait::async_trait;
use jiff::Timestamp;
use rusqlite::{OptionalExtension, Row, params};

use super::{
    Sqlite,
    db::Db,
    dead_letters,
    rows::{text, time, unsigned},
    transaction::Txn,
};
use crate::{
    api::{DeadLetterSummary, Name, RULE_LOGS, RuleCounts, RuleHour, Selection},
    id::TenantId,
    metrics::FilterFailure,
    storage::{
        ActiveRule, DeadCounts, LaneKey, RULE_STATS_DAYS, Result, RuleHistory, Statistics,
        format::{HOUR_MS, hour_of, minute_of, signed},
        queue::Weight,
        statistics::{RECENT_MINUTES, read_logs, summarize},
    },
};

#[async_trait]
impl Statistics for Sqlite {
    async fn add_rule_activity(&self, rules: Vec<ActiveRule>) -> Result<()> {
        self.writer.write(Weight::COMMON, move |txn| rules.iter().try_for_each(|rule| add(txn.db, rule))).await
    }

    async fn rule_history(&self, tenant: TenantId, rule: Name, hours: Range<Timestamp>) -> Result<RuleHistory> {
        self.query_pool.read(move |db| history(db, tenant, &rule, &hours)).await
    }

    async fn filter_failures(&self, tenant: TenantId) -> Result<Vec<(String, FilterFailure)>> {
        let sql =
            "SELECT rule, failure FROM counted_rules WHERE tenant = ? AND rule IS NOT NULL AND failure IS NOT NULL";
        let read = |row: &Row<'_>| Ok(serde_json::from_str(&text(row, 1)).ok().map(|failure| (text(row, 0), failure)));
        self.query_pool
            .read(move |db| {
                db.prepare_cached(sql)?.query_map([tenant], read)?.filter_map(std::result::Result::transpose).collect()
            })
            .await
    }

    async fn forget_rule_logs(&self, tenant: TenantId) -> Result<()> {
        let sql = "UPDATE counted_rules SET logs = '', failure = NULL WHERE tenant = ?";
        self.writer.write(Weight::COMMON, move |txn: &mut Txn<'_>| txn.db.execute(sql, [tenant]).map(drop)).await
    }

    async fn dead_letter_counts(&self, tenant: Option<TenantId>) -> Result<Vec<(LaneKey, DeadCounts)>> {
        self.query_pool.read(move |db| dead_letter_counts(db, tenant)).await
    }

    async fn dead_letter_summary(&self, tenant: TenantId, which: Selection) -> Result<DeadLetterSummary> {
        self.query_pool.read(move |db| dead_letters::groups(db, tenant, &which).map(summarize)).await
    }
}

fn add(db: &Db, active: &ActiveRule) -> rusqlite::Result<()> {
    let found: Option<(i64, String)> = db
        .prepare_cached(
            "INSERT INTO counted_rules SELECT NULL, tenant, name, '', ?3 FROM documents
             WHERE tenant = ?1 AND kind = 'rule' AND name = ?2
             ON CONFLICT DO UPDATE SET failure = coalesce(?3, failure) RETURNING id, logs",
        )?
        .query_row(params![active.tenant, active.rule, active.failure_json()], |row| Ok((row.get(0)?, text(row, 1))))
        .optional()?;
    let Some((id, older)) = found else { return Ok(()) };
    let mut lines = active.log_lines();
    if !lines.is_empty() {
        lines.extend(older.lines().map(str::to_owned));
        lines.truncate(RULE_LOGS);
        db.prepare_cached("UPDATE counted_rules SET logs = ? WHERE id = ?")?.execute(params![lines.join("\n"), id])?;
    }
    let RuleCounts { matched, delivered, dropped, dead_letters, failed, fuel, filter_micros } =
        active.activity.counts();
    let counts = [matched, delivered, dropped, dead_letters, failed, fuel, filter_micros].map(signed);
    db.prepare_cached(
        "INSERT INTO rule_hours VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9) ON CONFLICT DO UPDATE
         SET matched = matched + ?3, delivered = delivered + ?4, dropped = dropped + ?5, dead_letters = dead_letters + ?6,
             failed = failed + ?7, fuel = fuel + ?8, filter_micros = filter_micros + ?9",
    )?
    .execute(rusqlite::params_from_iter([id, hour_of(db.now())].into_iter().chain(counts)))
    .map(drop)
}

fn history(db: &Db, tenant: TenantId, rule: &Name, hours: &Range<Timestamp>) -> rusqlite::Result<RuleHistory> {
    let found = db
        .prepare_cached("SELECT id, logs FROM counted_rules WHERE tenant = ? AND rule = ?")?
        .query_row(params![tenant, rule], |row| Ok((row.get::<_, i64>(0)?, text(row, 1))))
        .optional()?;
    let Some((id, logs)) = found else { return Ok(RuleHistory { hours: Vec::new(), logs: Vec::new() }) };
    let read = |row: &Row<'_>| {
        let count = |column: &str| row.get(column).map(i64::cast_unsigned);
        let counts = RuleCounts {
            matched: count("matched")?,
            delivered: count("delivered")?,
            dropped: count("dropped")?,
            dead_letters: count("dead_letters")?,
            failed: count("failed")?,
            fuel: count("fuel")?,
            filter_micros: count("filter_micros")?,
        };
        Ok(RuleHour { hour: time(row, 1)?, counts })
    };
    let hours = db
        .prepare_cached("SELECT * FROM rule_hours WHERE rule_id = ? AND hour >= ? AND hour < ? ORDER BY hour")?
        .query_map([id, hours.start.as_millisecond(), hours.end.as_millisecond()], read)?
        .collect::<rusqlite::Result<_>>()?;
    Ok(RuleHistory { hours, logs: read_logs(&logs) })
}

fn dead_letter_counts(db: &Db, tenant: Option<TenantId>) -> rusqlite::Result<Vec<(LaneKey, DeadCounts)>> {
    let whose = if tenant.is_some() { "tenant = ?1" } else { "?1 IS NULL" };
    let mut query = db.prepare_cached(&format!(
        "SELECT tenant, target, letters, (
             SELECT max(coalesce(sum(letters), 0), 0) FROM dead_minutes
             WHERE tenant = c.tenant AND target = c.target AND minute > ?2)
         FROM dead_counts c WHERE {whose}"
    ))?;
    let read = |row: &Row<'_>| {
        let Ok(target) = Name::reference(&text(row, 1)) else { return Ok(None) };
        let counts = DeadCounts { stored: unsigned(row, 2)?, recent: unsigned(row, 3)? };
        Ok(Some((LaneKey { tenant: row.get(0)?, target }, counts)))
    };
    query
        .query_map(params![tenant, minute_of(db.now()) - RECENT_MINUTES], read)?
        .filter_map(std::result::Result::transpose)
        .collect()
}

/// Deletes a little of what is too old, or belongs to a deleted rule.
pub fn trim(db: &Db) -> rusqlite::Result<()> {
    db.prepare_cached(
        "DELETE FROM rule_hours WHERE (rule_id, hour) IN (SELECT rule_id, hour FROM rule_hours WHERE hour < ? LIMIT 200)",
    )?
    .execute([db.now() - RULE_STATS_DAYS * 24 * HOUR_MS])?;
    db.prepare_cached(
        "DELETE FROM dead_minutes WHERE (tenant, target, minute) IN (
             SELECT tenant, target, minute FROM dead_minutes WHERE minute <= ? LIMIT 500)",
    )?
    .execute([minute_of(db.now()) - RECENT_MINUTES])?;

    let mut next = db.prepare_cached(
        "DELETE FROM counted_rules WHERE id = (SELECT min(id) FROM counted_rules WHERE rule IS NULL) RETURNING id",
    )?;
    let mut deleted = 0;
    while deleted < 500
        && let Some(id) = next.query_row([], |row| row.get::<_, i64>(0)).optional()?
    {
        deleted += 1 + db.prepare_cached("DELETE FROM rule_hours WHERE rule_id = ?")?.execute([id])?;
    }
    Ok(())
}
