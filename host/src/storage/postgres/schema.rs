//! The tables' version and migrations, and the server's settings that would break a promise.

use super::{
    connection::{Connection, values},
    session::random_id,
    upgrade,
};
use crate::storage::{Result, StorageError};

/// The step at index `n` turns format `n` into format `n + 1`. Released steps never change.
const MIGRATIONS: &[&str] =
    &[include_str!("0001.sql"), include_str!("0002.sql"), include_str!("0003.sql"), include_str!("0004.sql")];
/// The first format whose rows have checksums.
const WITH_CHECKSUMS: i64 = 2;

/// A migration takes as long as it takes, and the nodes that start meanwhile wait for it.
const BEGIN: &str = "
    BEGIN; SET LOCAL lock_timeout = 0; SET LOCAL statement_timeout = 0; SET LOCAL enable_seqscan = on;
    SET LOCAL idle_in_transaction_session_timeout = '60s';
    SELECT pg_advisory_xact_lock(hashtext('bucketsieve'), hashtext(current_schema()))";

pub fn check_format(found: i64) -> Result<()> {
    let known = MIGRATIONS.len() as i64;
    if found > known {
        return Err(StorageError::Permanent(format!(
            "it has data format {found}, and this bucketsieve knows formats up to {known}; use a newer release"
        )));
    }
    Ok(())
}

pub async fn check_tables(db: &Connection) -> Result<()> {
    let exist: bool = db.client.query_one("SELECT to_regclass('bucketsieve') IS NOT NULL", &[]).await?.get(0);
    let cause = "it has no tables of bucketsieve: no server has used it, and no dump has been restored into it";
    if exist { Ok(()) } else { Err(StorageError::Permanent(cause.to_owned())) }
}

/// Makes or migrates the tables, and returns the installation's id.
pub async fn prepare(db: &Connection) -> Result<i64> {
    let client = &db.client;
    client.batch_execute(BEGIN).await?;
    let look = "SELECT to_regclass('bucketsieve') IS NOT NULL, current_setting('server_encoding')";
    let row = client.query_one(look, &[]).await?;
    if let encoding = row.get::<_, &str>(1)
        && !["UTF8", "SQL_ASCII"].contains(&encoding)
    {
        return Err(StorageError::Permanent(format!(
            "its encoding is {encoding}; make the database with ENCODING 'UTF8'"
        )));
    }
    let (id, found) = match row.get(0) {
        true => client.query_one("SELECT id, format FROM bucketsieve", &[]).await.map(|it| (it.get(0), it.get(1)))?,
        false => (random_id(), 0),
    };
    check_format(found)?;
    for (step, format) in MIGRATIONS.iter().zip(1_i64..).skip(found as usize) {
        if found > 0 {
            tracing::info!(format, "migrating the database");
        }
        if format >= WITH_CHECKSUMS {
            upgrade::lock_tables(client).await?;
        }
        client.batch_execute(step).await.map_err(|error| {
            let cause = StorageError::from(error).cause().to_owned();
            StorageError::Permanent(format!("{cause}; bucketsieve needs a database or a schema of its own"))
        })?;
        if format == WITH_CHECKSUMS {
            upgrade::add_checksums(client).await?;
        }
        let stamp = "INSERT INTO bucketsieve VALUES ($1, $2) ON CONFLICT (id) DO UPDATE SET format = $2";
        client.execute(stamp, &[&id, &format]).await?;
    }
    client.batch_execute("COMMIT").await?;
    if (found as usize) < MIGRATIONS.len() {
        tracing::info!(format = MIGRATIONS.len(), "migrated the database");
    }
    Ok(id)
}

/// `has_standby` is whether the URL names one.
pub async fn warn_of_settings(db: &Connection, has_standby: bool) -> Result<()> {
    let sql = "SELECT current_setting('fsync'), current_setting('synchronous_commit'), current_setting('autovacuum'),
                      current_setting('synchronous_standby_names'), EXISTS (SELECT FROM pg_stat_replication)";
    for row in db.query(sql, values![]).await? {
        let [fsync, commit, vacuum, standbys] = [0, 1, 2, 3].map(|column| row.get::<_, &str>(column));
        let replicated = has_standby || row.get(4);
        let hazards = [
            (fsync == "off", "`fsync` is off: a power cut can lose acknowledged events"),
            (commit == "off", "`synchronous_commit` is off: a crash can lose acknowledged events"),
            (replicated && commit == "local", "`synchronous_commit` is local: a failover can lose acknowledged events"),
            (
                replicated && commit == "remote_write",
                "`synchronous_commit` is remote_write: a failover to a standby that crashed can lose acknowledged events",
            ),
            (
                replicated && standbys.is_empty(),
                "`synchronous_standby_names` is empty: a failover can lose acknowledged events",
            ),
            (vacuum == "off", "`autovacuum` is off: the tables will grow without end"),
        ];
        hazards.iter().filter(|(applies, _)| *applies).for_each(|(_, hazard)| tracing::warn!("PostgreSQL's {hazard}"));
    }
    Ok(())
}
