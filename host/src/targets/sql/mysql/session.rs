//! The SQL for MySQL. A batch is one statement with a placeholder for each value.

use std::{collections::HashMap, sync::Arc, time::Duration};

use async_trait::async_trait;
use mysql_async::{
    Conn, Error, Value,
    prelude::{FromRow, Queryable},
};

use crate::{
    digest::Digest,
    printable::causes,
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

const UNKNOWN_COLUMN: u16 = 1054;
/// The table is missing, or the user may not read it or a column of it.
const UNREADABLE: [u16; 3] = [1146, 1142, 1143];

/// MinIO's layout, and one for a server that requires a primary key.
const ACCESS_COLUMNS: [&str; 2] = [
    "(event_time DATETIME NOT NULL, event_data JSON)",
    "(event_time DATETIME NOT NULL, event_data JSON, id BIGINT UNSIGNED AUTO_INCREMENT PRIMARY KEY)",
];
/// MinIO's layout, and one for MariaDB, where a generated column can be no primary key.
const ENTRY_COLUMNS: [&str; 2] = [
    "(key_name VARCHAR(3072) NOT NULL,
      key_hash CHAR(64) GENERATED ALWAYS AS (SHA2(key_name, 256)) STORED NOT NULL PRIMARY KEY,
      value JSON) CHARACTER SET utf8mb4 COLLATE utf8mb4_bin",
    "(key_name VARCHAR(3072) NOT NULL,
      key_hash CHAR(64) GENERATED ALWAYS AS (SHA2(key_name, 256)) STORED UNIQUE,
      value JSON, id BIGINT UNSIGNED AUTO_INCREMENT PRIMARY KEY) CHARACTER SET utf8mb4 COLLATE utf8mb4_bin",
];
const VERSION_COLUMNS: &str =
    "(key_hash BINARY(32) PRIMARY KEY, version BIGINT NOT NULL, removed_at DATETIME, KEY (removed_at))";
/// MariaDB's syntax error, and each server's demand for a primary key.
const OTHER_LAYOUT_WANTED: [u16; 3] = [1064, 1173, 3750];

pub struct Session {
    connection: Conn,
    table: Arc<Table>,
    /// The server hangs up on a larger statement.
    max_packet: usize,
    /// MinIO's tables have had the column `key_hash` since 2022.
    has_hash: bool,
}

/// `count` times `item`, with commas.
fn list(item: &str, count: usize) -> String {
    vec![item; count].join(",")
}

fn hash(row: &Row<'_>) -> Vec<u8> {
    Digest::of(row.key.as_bytes()).0.into()
}

impl Session {
    pub async fn start(mut connection: Conn, table: Arc<Table>, timeout: Duration) -> Result<Self, Error> {
        // Strict, or a long key would be cut to another's. The waits end what the server still does for us after we
        // have hung up. Without gap locks, two batches do not deadlock.
        let seconds = timeout.as_secs();
        let settings = format!(
            "SET NAMES utf8mb4, sql_mode = 'STRICT_ALL_TABLES', autocommit = 0, lock_wait_timeout = {seconds},
             innodb_lock_wait_timeout = {seconds}"
        );
        connection.query_drop(settings).await?;
        connection.query_drop("SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED").await?;
        let max_packet = connection.query_first::<Value, _>("SELECT @@max_allowed_packet").await?;
        let max_packet = max_packet.and_then(|value| mysql_async::from_value_opt(value).ok()).unwrap_or(4 << 20);
        Ok(Self { connection, table, max_packet, has_hash: true })
    }

    async fn create(&mut self, table: &str, columns: &str) -> Result<(), Error> {
        self.connection.query_drop(format!("CREATE TABLE IF NOT EXISTS {table} {columns} ROW_FORMAT = DYNAMIC")).await
    }

    async fn append(&mut self, rows: &[Row<'_>]) -> Result<(), Error> {
        let sql =
            format!("INSERT INTO {} (event_time, event_data) VALUES {}", self.table.name, list("(?,?)", rows.len()));
        // In UTC. The server rounds it to the column's whole seconds.
        let values = rows.iter().flat_map(|row| [row.time.strftime("%F %T%.6f").to_string().into(), row.json.into()]);
        self.connection.exec_drop(sql, values.collect::<Vec<Value>>()).await
    }

    async fn set_and_delete(&mut self, rows: Vec<&Row<'_>>) -> Result<(), Error> {
        let (set, gone): (Vec<_>, Vec<_>) = rows.into_iter().partition(|row| row.json.is_some());
        if !gone.is_empty() {
            self.delete(&Vec::from_iter(gone.iter().map(|row| row.key))).await?;
        }
        if set.is_empty() {
            return Ok(());
        }
        let table = &self.table.name;
        let places = list("(?,?)", set.len());
        let sql = format!(
            "INSERT INTO {table} (key_name, value) VALUES {places} ON DUPLICATE KEY UPDATE value = VALUES(value)"
        );
        let values = set.iter().flat_map(|row| [row.key.into(), row.json.into()]);
        self.connection.exec_drop(sql, values.collect::<Vec<Value>>()).await
    }

    async fn delete(&mut self, keys: &[&str]) -> Result<(), Error> {
        let table = Arc::clone(&self.table);
        let statement =
            |column: &str| format!("DELETE FROM {} WHERE {column} IN ({})", table.name, list("?", keys.len()));
        self.on_keys(statement, keys).await.map(drop)
    }

    /// Runs a statement that finds rows by these keys. `statement` is given the column that the table finds its rows by.
    async fn on_keys(
        &mut self,
        statement: impl Fn(&str) -> String,
        keys: &[&str],
    ) -> Result<Vec<mysql_async::Row>, Error> {
        loop {
            let sql = statement(if self.has_hash { "key_hash" } else { "key_name" });
            let value =
                |key: &&str| if self.has_hash { hex::encode(Digest::of(key.as_bytes()).0).into() } else { key.into() };
            let values: Vec<Value> = keys.iter().map(value).collect();
            match self.connection.exec(sql, values).await {
                Err(Error::Server(error)) if error.code == UNKNOWN_COLUMN && self.has_hash => self.has_hash = false,
                other => return other,
            }
        }
    }

    /// Like [`Self::on_keys`] for a query, in a transaction of its own.
    async fn read<T: FromRow>(&mut self, statement: impl Fn(&str) -> String, keys: &[&str]) -> Result<Vec<T>, Error> {
        let rows = self.on_keys(statement, keys).await;
        let ended = self.connection.query_drop("ROLLBACK").await;
        Ok(ended.and(rows)?.into_iter().filter_map(|row| mysql_async::from_row_opt(row).ok()).collect())
    }

    /// Notes the versions that are the newest so far, and locks each key's until the commit. Returns the newest by
    /// the hash of the key.
    async fn claim(&mut self, rows: &[Row<'_>]) -> Result<HashMap<Vec<u8>, i64>, Error> {
        let table = &self.table.versions;
        let sql = format!(
            "INSERT INTO {table} (key_hash, version, removed_at) VALUES {} ON DUPLICATE KEY UPDATE
             removed_at = IF(version <= VALUES(version), VALUES(removed_at), removed_at),
             version = GREATEST(version, VALUES(version))",
            list("(?,?,IF(?,UTC_TIMESTAMP(),NULL))", rows.len())
        );
        let values = rows.iter().flat_map(|row| [hash(row).into(), row.version.into(), row.json.is_none().into()]);
        self.connection.exec_drop(sql, values.collect::<Vec<Value>>()).await?;
        let sql = format!("SELECT key_hash, version FROM {table} WHERE key_hash IN ({})", list("?", rows.len()));
        let found: Vec<mysql_async::Row> = self.connection.exec(sql, rows.iter().map(hash).collect::<Vec<_>>()).await?;
        let found = found.into_iter().map(mysql_async::from_row_opt);
        found.collect::<Result<_, _>>().map_err(|_| Error::Other(format!("{table} has columns of other types").into()))
    }

    async fn mirror(&mut self, rows: &[Row<'_>]) -> Result<(), Error> {
        let newest = self.claim(rows).await?;
        let winners: Vec<_> = rows.iter().filter(|row| newest.get(&hash(row)) == Some(&row.version)).collect();
        self.set_and_delete(winners).await?;
        if rows.iter().all(|row| row.json.is_some()) {
            return Ok(());
        }
        let forget = format!(
            "DELETE FROM {} WHERE removed_at < UTC_TIMESTAMP() - INTERVAL {REMOVALS_KEPT_DAYS} DAY LIMIT {FORGOTTEN_AT_ONCE}",
            self.table.versions
        );
        self.connection.query_drop(forget).await
    }
}

#[async_trait]
impl Database for Session {
    fn is_closed(&self) -> bool {
        self.connection.is_disconnected()
    }

    async fn write(&mut self, rows: &[Row<'_>]) -> Result<(), Fault> {
        /// Generous room for a row's placeholders, types and lengths.
        const PER_ROW: usize = 128;
        let bytes: usize = rows.iter().map(|row| row.key.len() + row.json.map_or(0, str::len) + PER_ROW).sum();
        if bytes > self.max_packet {
            return Err(Fault::Value(format!(
                "the row exceeds the server's `max_allowed_packet` of {}",
                self.max_packet
            )));
        }
        let outcome = match self.table.format {
            Format::Access | Format::Stream => self.append(rows).await,
            Format::Namespace => self.set_and_delete(rows.iter().collect()).await,
            Format::Mirror => self.mirror(rows).await,
        };
        let ended = self.connection.query_drop(if outcome.is_ok() { "COMMIT" } else { "ROLLBACK" }).await;
        outcome.and(ended).map_err(|error| judge(&error))
    }

    async fn version_ids(&mut self, keys: &[&str]) -> Result<HashMap<String, String>, Fault> {
        let place =
            |path: &[&str]| format!("JSON_UNQUOTE(JSON_EXTRACT(value, '$.{}'))", path.join(".").replace(".0.", "[0]."));
        let select =
            format!("SELECT key_name, LEFT(COALESCE({}), 1024) FROM {}", PATHS.map(place).join(", "), self.table.name);
        match self.read(|column| format!("{select} WHERE {column} IN ({})", list("?", keys.len())), keys).await {
            Ok(rows) => Ok(HashMap::from_iter(rows)),
            Err(Error::Server(error)) if UNREADABLE.contains(&error.code) => Ok(HashMap::new()),
            Err(error) => Err(judge(&error)),
        }
    }

    async fn keys(&mut self, after: Option<&str>) -> Result<Vec<String>, Fault> {
        let table = Arc::clone(&self.table);
        let statement = |column: &str| {
            let condition = after.map(|_| format!("WHERE {column} > ?")).unwrap_or_default();
            format!("SELECT key_name FROM {} {condition} ORDER BY {column} LIMIT {PAGE_ENTRIES}", table.name)
        };
        self.read(statement, after.as_slice()).await.map_err(|error| judge(&error))
    }

    async fn create_tables(&mut self) -> Result<(), String> {
        let Table { name, versions, format } = &*Arc::clone(&self.table);
        let [usual, other] = if *format == Format::Access { ACCESS_COLUMNS } else { ENTRY_COLUMNS };
        let mut created = self.create(name, usual).await;
        if matches!(&created, Err(Error::Server(error)) if OTHER_LAYOUT_WANTED.contains(&error.code)) {
            created = self.create(name, other).await;
        }
        if created.is_ok() && *format == Format::Mirror {
            created = self.create(versions, VERSION_COLUMNS).await;
        }
        created.map_err(|error| describe(&error))
    }
}

pub fn describe(error: &Error) -> String {
    match error {
        Error::Server(error) => format!("{} ({})", error.message, error.code),
        other => causes(other),
    }
}

fn judge(error: &Error) -> Fault {
    let Error::Server(refusal) = error else {
        let reason = format!("the connection to MySQL failed: {}", describe(error));
        return if matches!(error, Error::Io(_)) { Fault::Interrupted(reason) } else { Fault::Down(reason) };
    };
    let reason = format!("MySQL refused the write: {}", describe(error));
    match (refusal.code, refusal.state.get(..2).unwrap_or_default()) {
        (1146, _) => Fault::NoTable(reason),
        // Bad data; text that the column's character set lacks; JSON that is too deep.
        (_, "22") | (1267 | 1270 | 1271 | 1366 | 3157 | 3854 | 3988, _) => Fault::Value(reason),
        // A key, a check or a trigger's signal.
        (_, "23") | (1644 | 3819, _) => Fault::Constraint(reason),
        // A deadlock, or the wait for a lock.
        (1205 | 1213, _) => Fault::Conflict(reason),
        (1526, _) => Fault::NoPartition(reason),
        // The disk, the memory, the table or the lock table is full, or the user is over a limit for the hour.
        (1021 | 1037 | 1038 | 1041 | 1114 | 1206 | 1226, _) => Fault::Capacity(reason),
        _ => Fault::Down(reason),
    }
}

#[cfg(test)]
mod tests {
    use mysql_async::ServerError;

    use super::*;
    use crate::targets::Answer;

    #[test]
    fn each_error_has_its_scope() {
        for (code, state, scope) in [
            (1406, "22001", "rejected"),
            (3819, "HY000", "retry"),
            (1213, "40001", "retry"),
            (1526, "HY000", "destination missing partition"),
            (1114, "HY000", "busy"),
            (1226, "42000", "busy"),
            (1142, "42000", "down"),
            (1290, "HY000", "down"),
        ] {
            let error = Error::Server(ServerError { code, state: state.to_owned(), message: String::new() });
            assert_eq!(Answer::from(judge(&error)).scope(), scope, "{code}");
        }
        let cut = Error::from(std::io::Error::from(std::io::ErrorKind::ConnectionReset));
        assert_eq!(Answer::from(judge(&cut)).scope(), "retry");
    }
}
