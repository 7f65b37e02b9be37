//! The part of the migration to format 2 that SQL cannot do: it gives every row its checksum.
//!
//! A row that was damaged before gets one too. It is still found out if it cannot be decoded.

use tokio_postgres::{Client, Row, error::SqlState, types::ToSql};

use super::{
    columns::text,
    dead_letters::{self, letter_columns},
    scan::{BLOB_ROWS, EVENT_ROWS, SMALL_ROWS, Scan},
};
use crate::{
    id::TenantId,
    storage::{
        Result,
        format::{
            catalog::{blob_crc, document_crc},
            chunk::Chunk,
            packed::{self, ANYONE},
            segment::Segment,
        },
        migration_log::MigrationLog,
    },
};

/// Waits for the commits of older nodes, and keeps them out until the migration ends.
pub async fn lock_tables(client: &Client) -> Result<()> {
    let lock = "SAVEPOINT locking; LOCK blobs, tenants, documents, runs, outbox, endings, dead_letters, usage";
    loop {
        match client.batch_execute(lock).await {
            Err(error) if error.code() == Some(&SqlState::T_R_DEADLOCK_DETECTED) => {
                client.batch_execute("ROLLBACK TO locking").await?;
            }
            other => return Ok(other?),
        }
    }
}

pub async fn add_checksums(client: &Client) -> Result<()> {
    let tenant = |row: &Row| TenantId(row.get("tenant"));
    let bytes = |row: &Row, column: &str| text(row, column).into_bytes();
    let append = "packed = packed || g.value";
    let segment = |row: &Row| packed::trailer(tenant(row), row.get("packed")).to_vec();
    rewrite(client, "runs", "tenant, packed", EVENT_ROWS, (append, "bytea"), segment).await?;
    let outcomes = |row: &Row| packed::trailer(ANYONE, row.get("packed")).to_vec();
    rewrite(client, "endings", "packed", EVENT_ROWS, (append, "bytea"), outcomes).await?;
    let chunk = |row: &Row| Chunk::trailer(row.get(0), row.get(1), row.get(2), row.get(3)).to_vec();
    let columns = "last, run, objects, entries";
    rewrite(client, "outbox", columns, SMALL_ROWS, ("entries = entries || g.value", "bytea"), chunk).await?;

    let set_crc = ("crc = g.value", "bigint");
    let document = |row: &Row| document_crc(tenant(row), &bytes(row, "kind"), &bytes(row, "name"), &bytes(row, "body"));
    rewrite(client, "documents", "tenant, kind, name, body", EVENT_ROWS, set_crc, document).await?;
    let blob = |row: &Row| blob_crc(tenant(row), &bytes(row, "key"), row.get("body"));
    rewrite(client, "blobs", "tenant, key, body", BLOB_ROWS, set_crc, blob).await?;
    fill_in_rules(client).await?;
    let letter = |row: &Row| dead_letters::letter(row).crc(tenant(row));
    rewrite(client, "dead_letters", concat!(letter_columns!(), ", tenant"), EVENT_ROWS, set_crc, letter).await?;
    Ok(client.batch_execute("CLOSE ALL").await?)
}

/// Works out a value from the `columns` of each row, and makes the `assignment` with it as `g.value`.
async fn rewrite<T: ToSql + Sync>(
    client: &Client,
    table: &str,
    columns: &str,
    rows_at_once: usize,
    (assignment, value_type): (&str, &str),
    value: impl Fn(&Row) -> T,
) -> Result<()> {
    let update = format!(
        "UPDATE {table} t SET {assignment} FROM unnest($1::text[], $2::{value_type}[]) AS g (place, value)
         WHERE t.ctid = g.place::tid AND t.ctid = ANY ($1::text[]::tid[])"
    );
    let update = client.prepare(&update).await?;
    let mut log =
        MigrationLog::of(table, client.query_one(&format!("SELECT count(*) FROM {table}"), &[]).await?.get(0));
    let scan = Scan::open(client, &format!("SELECT {columns}, ctid::text AS place FROM {table}"), rows_at_once).await?;
    while let Some(rows) = scan.next().await? {
        let places = Vec::from_iter(rows.iter().map(|row| row.get::<_, &str>("place")));
        let values = Vec::from_iter(rows.iter().map(&value));
        client.execute(&update, &[&places, &values]).await?;
        log.advance(rows.len());
    }
    Ok(())
}

async fn fill_in_rules(client: &Client) -> Result<()> {
    let select = concat!(
        "SELECT ",
        letter_columns!(),
        ", tenant, (SELECT packed FROM runs WHERE tenant = d.tenant AND run <= d.origin ORDER BY run DESC LIMIT 1)
         FROM dead_letters d WHERE rule IS NULL"
    );
    let update = client.prepare("UPDATE dead_letters SET rule = $1, cause = $2 WHERE tenant = $3 AND id = $4").await?;
    let scan = Scan::open(client, select, EVENT_ROWS).await?;
    while let Some(rows) = scan.next().await? {
        for row in rows {
            let tenant: i64 = row.get("tenant");
            let mut letter = dead_letters::letter(&row);
            let segment =
                row.get::<_, Option<&[u8]>>("packed").and_then(|it| Segment::expand(TenantId(tenant), it).ok());
            if segment.and_then(|segment| letter.fill_in_rule(&segment)).is_some() {
                client.execute(&update, &[&letter.rule(), &letter.cause, &tenant, &row.get::<_, i64>("id")]).await?;
            }
        }
    }
    Ok(())
}
