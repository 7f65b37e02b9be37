//! Copying a one-machine installation. The two engines have the same rows, so it goes table by table.

use std::pin::pin;

use rusqlite::types::ValueRef;
use tokio_postgres::{
    Client,
    binary_copy::BinaryCopyInWriter,
    types::{ToSql, Type},
};

use super::{Postgres, columns::storable};
use crate::storage::{Result, StorageError, format::damaged};

/// What an import takes along.
pub struct Moved {
    pub tenants: i64,
    pub backlog: i64,
    pub dead_letters: i64,
}

impl Moved {
    pub fn count(from: &rusqlite::Connection) -> rusqlite::Result<Self> {
        let counts = "SELECT (SELECT count(*) FROM tenants WHERE id <> 0),
                             (SELECT coalesce(sum(entries), 0) FROM lanes WHERE tenant NOT IN remains),
                             (SELECT count(*) FROM dead_letters WHERE tenant NOT IN remains)";
        let (tenants, backlog, dead_letters) = from.query_row(counts, [], |row| row.try_into())?;
        Ok(Self { tenants, backlog, dead_letters })
    }
}

/// Each table, with the query that gives its rows from SQLite. What a deleted tenant has left stays behind.
const TABLES: [(&str, &str); 16] = [
    (
        "tenants",
        "SELECT id, name, max_backlog_bytes, max_journal_bytes, max_journal_ms, max_dead_bytes, 0,
                (SELECT last_event FROM progress), journal_bytes, trimmed_to, dead_bytes, dead_last_id, dead_evicted,
                copy_bytes, NULL,
             max_total_backlog_bytes FROM tenants",
    ),
    ("documents", "SELECT * FROM whole_documents"),
    ("blobs", "SELECT * FROM whole_blobs WHERE tenant NOT IN remains"),
    ("retired", "SELECT tenant, key, NULL, NULL FROM retired"),
    ("source_activity", "SELECT * FROM source_activity"),
    (
        "runs",
        "SELECT k.tenant, run, r.last, events, newest_at, bytes, packed, kind FROM (
             SELECT tenant, run, max(newest_at) AS newest_at, max(bytes) AS bytes, min(kind) AS kind FROM (
                 SELECT tenant, run, newest_at, bytes, kind FROM journal
                 UNION ALL SELECT tenant, run, 0, 0, 2 FROM outbox JOIN lanes ON lanes.id = lane)
             WHERE tenant NOT IN remains GROUP BY tenant, run) k
         JOIN runs r ON r.id = run",
    ),
    (
        "lanes",
        "SELECT tenant, target, entries, bytes, shed, last, NULL, NULL, NULL FROM lanes
         WHERE tenant NOT IN remains AND (entries > 0 OR shed > 0)",
    ),
    (
        "outbox",
        "SELECT tenant, target, o.last, run, oldest_at, objects, o.entries FROM outbox o JOIN lanes ON lanes.id = lane
         WHERE tenant NOT IN remains",
    ),
    (
        "attempts",
        "SELECT tenant, position, count, notes FROM journal JOIN attempts USING (run) WHERE tenant NOT IN remains",
    ),
    (
        "endings",
        "SELECT tenant, first, e.last, e.bytes, packed FROM journal JOIN endings e USING (run) WHERE tenant NOT IN remains",
    ),
    ("dead_letters", "SELECT * FROM dead_letters WHERE tenant NOT IN remains"),
    ("usage", "SELECT * FROM usage"),
    ("audit", "SELECT * FROM audit"),
    ("counted_rules", "SELECT * FROM counted_rules"),
    ("rule_hours", "SELECT * FROM rule_hours"),
    ("jobs", "SELECT * FROM jobs"),
];

const BEGIN: &str = "
    SET statement_timeout = 0; SET idle_in_transaction_session_timeout = 0; BEGIN; LOCK tenants, audit";

/// A node that started meanwhile must read the whole catalog, which it does when it is far behind.
const END: &str = "
    SELECT setval(pg_get_serial_sequence('audit', 'id'), max(id)) FROM audit;
    SELECT setval(pg_get_serial_sequence('counted_rules', 'id'), max(id)) FROM counted_rules;
    UPDATE bucketsieve SET catalog = catalog + 1000000; COMMIT";

impl Postgres {
    /// Fills a database that has no tenant yet from a flushed SQLite file: all of it, or nothing.
    pub async fn import(&self, from: &rusqlite::Connection) -> Result<()> {
        let db = self.node.connect().await?;
        db.client.batch_execute(BEGIN).await?;
        if !db.client.query("SELECT FROM tenants LIMIT 1", &[]).await?.is_empty() {
            let advice = "migrate into an empty database, before any node is started on it";
            return Err(StorageError::Permanent(format!("it holds an installation already; {advice}")));
        }
        for (table, select) in TABLES {
            copy(from, select, &db.client, table).await?;
        }
        Ok(db.client.batch_execute(END).await?)
    }
}

async fn copy(from: &rusqlite::Connection, select: &str, to: &Client, table: &str) -> Result<()> {
    let shape = to.prepare(&format!("TABLE {table}")).await?;
    let types = Vec::from_iter(shape.columns().iter().map(|column| column.type_().clone()));
    let sink = to.copy_in(&format!("COPY {table} FROM STDIN BINARY")).await?;
    let mut writer = pin!(BinaryCopyInWriter::new(sink, &types));
    let mut select = from.prepare(select)?;
    let mut rows = select.query([])?;
    while let Some(row) = rows.next()? {
        let values = types.iter().enumerate().map(|(column, wanted)| convert(row.get_ref(column)?, wanted));
        let values = values.collect::<Result<Vec<_>>>()?;
        writer.as_mut().write(&Vec::from_iter(values.iter().map(|value| &**value))).await?;
    }
    Ok(writer.finish().await.map(drop)?)
}

fn convert(value: ValueRef<'_>, wanted: &Type) -> Result<Box<dyn ToSql + Sync>> {
    Ok(match *wanted {
        Type::BOOL => Box::new(value.as_i64().map_err(damaged)? != 0),
        // Text that is damaged still fails its checksum when it arrives.
        Type::TEXT => {
            let bytes = value.as_bytes_or_null().map_err(damaged)?;
            Box::new(bytes.map(|bytes| storable(&String::from_utf8_lossy(bytes))))
        }
        // The only such column says that a replay is running, and none is.
        Type::TIMESTAMPTZ => Box::new(None::<std::time::SystemTime>),
        Type::BYTEA => Box::new(value.as_blob_or_null().map_err(damaged)?.map(<[u8]>::to_vec)),
        _ => Box::new(value.as_i64_or_null().map_err(damaged)?),
    })
}
