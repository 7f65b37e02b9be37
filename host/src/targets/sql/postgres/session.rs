//! The SQL for PostgreSQL. Rows travel as arrays, so a batch of any size is the same few statements.
//!
//! No statement is prepared by name and no setting outlasts its transaction, so a pooler may stand in between. Rows
//! are read only with simple queries. With any other, the library asks the server about each type that it does not know,
//! and a hostile server could make it recurse until the stack overflows.

use std::{collections::HashMap, sync::Arc, time::Duration};

use async_trait::async_trait;
use postgres_protocol::escape::escape_literal;
use tokio_postgres::{Client, Error, SimpleQueryMessage, SimpleQueryRow, error::SqlState, types::Type};

use crate::{
    net::{StreamGuard, postgres::describe},
    targets::{
        entries::PAGE_ENTRIES,
        old_versions::PATHS,
        settings::Format,
        sql::{
            FORGOTTEN_AT_ONCE, REMOVALS_KEPT_DAYS,
            table::Table,
            writer::{Database, Fault, Row},
        },
    },
};

pub struct Session {
    pub client: Client,
    pub guard: StreamGuard,
    pub table: Arc<Table>,
    pub timeout: Duration,
}

impl Session {
    /// Runs `work` in a transaction. The commit is sent apart, so one that we have given up on never lands late.
    async fn transact(&self, work: impl Future<Output = Result<(), Error>>) -> Result<(), Error> {
        self.guard.renew();
        // The server would go on waiting for a lock after we have hung up, one session for each try.
        let timeout = self.timeout.as_millis();
        let begin = format!("BEGIN; SET LOCAL statement_timeout = {timeout}; SET LOCAL client_min_messages = error");
        // Polled in this order, they share a round trip.
        let (begun, worked) = futures_util::future::join(self.client.batch_execute(&begin), work).await;
        let outcome = begun.and(worked);
        let ended = self.client.batch_execute(if outcome.is_ok() { "COMMIT" } else { "ROLLBACK" }).await;
        outcome.and(ended)
    }

    async fn read(&self, sql: &str) -> Result<Vec<SimpleQueryRow>, Error> {
        let mut answer = Vec::new();
        self.transact(async { self.client.simple_query(sql).await.map(|parts| answer = parts) }).await?;
        let row = |part| if let SimpleQueryMessage::Row(row) = part { Some(row) } else { None };
        Ok(answer.into_iter().filter_map(row).collect())
    }

    async fn append(&self, rows: &[Row<'_>]) -> Result<(), Error> {
        let times: Vec<_> = rows.iter().map(|row| row.time.to_string()).collect();
        let values: Vec<_> = rows.iter().map(|row| row.json).collect();
        let sql = format!(
            "INSERT INTO {} (event_time, event_data)
             SELECT time::timestamptz, value::jsonb FROM unnest($1, $2) AS batch (time, value)",
            self.table.name
        );
        self.client.execute_typed(&sql, &[(&times, Type::TEXT_ARRAY), (&values, Type::TEXT_ARRAY)]).await.map(drop)
    }

    /// Notes the versions that are the newest so far, and locks each key's until the commit.
    async fn claim(&self, rows: &[Row<'_>]) -> Result<(), Error> {
        let table = &self.table.versions;
        let (keys, versions) = keys_and_versions(rows);
        let removed: Vec<_> = rows.iter().map(|row| row.json.is_none()).collect();
        let sql = format!(
            "INSERT INTO {table} AS old (key, version, removed_at)
             SELECT key, version, CASE WHEN removed THEN now() END FROM unnest($1, $2, $3) AS batch (key, version, removed)
             ON CONFLICT (key) DO UPDATE SET version = excluded.version, removed_at = excluded.removed_at
             WHERE old.version <= excluded.version"
        );
        let arrays =
            [(&keys as _, Type::TEXT_ARRAY), (&versions as _, Type::INT8_ARRAY), (&removed as _, Type::BOOL_ARRAY)];
        self.client.execute_typed(&sql, &arrays).await.map(drop)
    }

    async fn set_and_delete(&self, rows: &[Row<'_>]) -> Result<(), Error> {
        let Table { name, versions: side, format } = &*self.table;
        let (keys, versions) = keys_and_versions(rows);
        let values: Vec<_> = rows.iter().map(|row| row.json).collect();
        let newest = match format {
            Format::Mirror => {
                format!("WHERE version = (SELECT version FROM {side} AS newest WHERE newest.key = given.key)")
            }
            _ => String::new(),
        };
        let sql = format!(
            "WITH batch AS (SELECT key, value FROM unnest($1, $2, $3) AS given (key, version, value) {newest}),
             gone AS (DELETE FROM {name} AS entry WHERE key = ANY (ARRAY (SELECT key FROM batch WHERE value IS NULL)))
             INSERT INTO {name} AS entry (key, value) SELECT key, value::jsonb FROM batch WHERE value IS NOT NULL
             ON CONFLICT (key) DO UPDATE SET value = excluded.value"
        );
        let arrays =
            [(&keys as _, Type::TEXT_ARRAY), (&versions as _, Type::INT8_ARRAY), (&values as _, Type::TEXT_ARRAY)];
        self.client.execute_typed(&sql, &arrays).await.map(drop)
    }

    async fn mirror(&self, rows: &[Row<'_>]) -> Result<(), Error> {
        self.claim(rows).await?;
        self.set_and_delete(rows).await?;
        if rows.iter().all(|row| row.json.is_some()) {
            return Ok(());
        }
        let table = &self.table.versions;
        let forget = format!(
            "DELETE FROM {table} WHERE key = ANY (ARRAY (
               SELECT key FROM {table} WHERE removed_at < now() - interval '{REMOVALS_KEPT_DAYS} days'
               LIMIT {FORGOTTEN_AT_ONCE} FOR UPDATE SKIP LOCKED))"
        );
        self.client.batch_execute(&forget).await
    }
}

fn text_at(row: &SimpleQueryRow, column: usize) -> Option<String> {
    Some(row.try_get(column).ok()??.to_owned())
}

fn keys_and_versions<'a>(rows: &[Row<'a>]) -> (Vec<&'a str>, Vec<i64>) {
    rows.iter().map(|row| (row.key, row.version)).unzip()
}

#[async_trait]
impl Database for Session {
    fn is_closed(&self) -> bool {
        self.client.is_closed()
    }

    async fn write(&mut self, rows: &[Row<'_>]) -> Result<(), Fault> {
        let outcome = match self.table.format {
            Format::Access | Format::Stream => self.transact(self.append(rows)).await,
            Format::Namespace => self.transact(self.set_and_delete(rows)).await,
            Format::Mirror => self.transact(self.mirror(rows)).await,
        };
        outcome.map_err(|error| judge(&error, rows))
    }

    async fn version_ids(&mut self, keys: &[&str]) -> Result<HashMap<String, String>, Fault> {
        let places = PATHS.map(|path| format!("value::jsonb #>> '{{{}}}'", path.join(","))).join(", ");
        // No row has a key with a NUL, and no statement can.
        let keys =
            Vec::from_iter(keys.iter().filter(|key| !key.contains('\0')).map(|key| escape_literal(key))).join(", ");
        let table = &self.table.name;
        let sql = format!(
            "SELECT key::text, left(coalesce({places}), 1024) FROM {table} WHERE key = ANY (ARRAY[{keys}]::text[])"
        );
        let rows = match self.read(&sql).await {
            Err(error)
                if matches!(error.code(), Some(&(SqlState::UNDEFINED_TABLE | SqlState::INSUFFICIENT_PRIVILEGE))) =>
            {
                Vec::new()
            }
            other => other.map_err(|error| judge(&error, &[]))?,
        };
        Ok(rows.iter().filter_map(|row| text_at(row, 0).zip(text_at(row, 1))).collect())
    }

    async fn keys(&mut self, after: Option<&str>) -> Result<Vec<String>, Fault> {
        let table = &self.table.name;
        let after = escape_literal(after.unwrap_or_default());
        let sql = format!(
            "SELECT entry.key::text FROM {table} AS entry WHERE entry.key > {after}::text
             ORDER BY entry.key LIMIT {PAGE_ENTRIES}"
        );
        let rows = self.read(&sql).await.map_err(|error| judge(&error, &[]))?;
        Ok(rows.iter().filter_map(|row| text_at(row, 0)).collect())
    }

    async fn create_tables(&mut self) -> Result<(), String> {
        let Table { name, versions, format } = &*self.table;
        let mut sql = match format {
            Format::Access => {
                format!("CREATE TABLE IF NOT EXISTS {name} (event_time timestamptz NOT NULL, event_data jsonb)")
            }
            _ => format!("CREATE TABLE IF NOT EXISTS {name} (key varchar PRIMARY KEY, value jsonb)"),
        };
        if *format == Format::Mirror {
            // The constraint is there for its index, by which old removals are found.
            sql += &format!(
                "; CREATE TABLE IF NOT EXISTS {versions}
                 (key varchar PRIMARY KEY, version bigint NOT NULL, removed_at timestamptz, UNIQUE (removed_at, key))"
            );
        }
        self.transact(self.client.batch_execute(&sql)).await.map_err(|error| describe(&error))
    }
}

fn judge(error: &Error, rows: &[Row<'_>]) -> Fault {
    let Some(refusal) = error.as_db_error() else {
        return Fault::Interrupted(format!("the connection to PostgreSQL failed: {}", describe(error)));
    };
    let reason = format!("PostgreSQL refused the write: {}", describe(error));
    match refusal.code().code() {
        // A missing partition shares its state with a failed check, and the message depends on the language.
        "23514" if refusal.routine() == Some("ExecFindPartition") => Fault::NoPartition(reason),
        state => by_state(state, rows, reason),
    }
}

fn by_state(state: &str, rows: &[Row<'_>], reason: String) -> Fault {
    /// An index takes entries of about 2,700 bytes.
    const SURELY_INDEXED: usize = 2000;
    match (state, state.get(..2).unwrap_or_default()) {
        ("42P01", _) => Fault::NoTable(reason),
        // A column that we do not fill must not be null, or its sequence has run out.
        ("23502" | "2200H", _) => Fault::Down(reason),
        // A key too long for its index shares this state with a server that has run out of transaction ids.
        ("54000", _) if rows.iter().all(|row| row.key.len() <= SURELY_INDEXED) => Fault::Constraint(reason),
        // Bad data, or too much of it for an index or the parser.
        (_, "22" | "54") => Fault::Value(reason),
        (_, "23" | "P0") => Fault::Constraint(reason),
        // A deadlock, or the timeout for a lock or a statement.
        (_, "40") | ("55P03" | "57014", _) => Fault::Conflict(reason),
        (_, "53") => Fault::Capacity(reason),
        _ => Fault::Down(reason),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::targets::Answer;

    #[test]
    fn each_state_has_its_scope() {
        for (scope, states) in [
            ("rejected", &["22P05", "22003", "54001"][..]),
            ("retry", &["23514", "P0001", "40P01", "55P03", "57014", "54000"]),
            ("busy", &["53100", "53200", "53400"]),
            ("down", &["42P01", "42501", "23502", "2200H", "25006", "57P01"]),
        ] {
            for state in states {
                assert_eq!(Answer::from(by_state(state, &[], String::new())).scope(), scope, "{state}");
            }
        }
    }
}
