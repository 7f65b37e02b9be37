//! Opening the file: its settings, its version and its migrations.

use std::{path::Path, time::Duration};

use rusqlite::{Connection, OpenFlags};

use super::upgrade;

/// The step at index `n` turns format `n` into format `n + 1`. Released steps never change.
const MIGRATIONS: &[&str] =
    &[include_str!("0001.sql"), include_str!("0002.sql"), include_str!("0003.sql"), include_str!("0004.sql")];
/// The first format whose rows have checksums.
pub const WITH_CHECKSUMS: u32 = 2;
const APPLICATION_ID: u32 = u32::from_be_bytes(*b"bksv");
const BUSY_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    #[error("it has data format {found}, and this bucketsieve knows formats up to {known}; use a newer release")]
    Newer { found: u32, known: u32 },
    #[error("it is some other program's database")]
    Foreign,
    #[error("it was not made by `bucketsieve backup`")]
    NoBackup,
    #[error("it is damaged: {0}")]
    Damaged(String),
    #[error(transparent)]
    Sqlite(#[from] rusqlite::Error),
    #[error(transparent)]
    Io(#[from] std::io::Error),
}

pub fn open_for_writing(path: &Path) -> Result<Connection, OpenError> {
    open(path, "FULL")
}

#[cfg(test)]
pub fn open_without_syncs(path: &Path) -> Result<Connection, OpenError> {
    open(path, "OFF")
}

fn open(path: &Path, synchronous: &str) -> Result<Connection, OpenError> {
    let mut db = Connection::open(path)?;
    db.busy_timeout(BUSY_TIMEOUT)?;
    db.set_prepared_statement_cache_capacity(128);
    let found = check_format(&db)?;
    db.pragma_update(None, "synchronous", synchronous)?;

    // It can be chosen only before the first write. Setting it again would be a write, and fail on a full disk.
    if found == 0 {
        db.pragma_update(None, "auto_vacuum", "INCREMENTAL")?;
    }
    // `fullfsync` is what makes a sync real on macOS.
    db.execute_batch(
        "PRAGMA journal_mode = WAL;
         PRAGMA fullfsync = ON;
         PRAGMA cache_size = -6144;
         PRAGMA temp_store = MEMORY;
         PRAGMA wal_autocheckpoint = 4096;
         PRAGMA journal_size_limit = 33554432;",
    )?;
    for (step, version) in MIGRATIONS.iter().zip(1..).skip(found as usize) {
        if found > 0 {
            tracing::info!(format = version, "migrating the database");
        }
        let unreadable_segments = (version == WITH_CHECKSUMS).then(|| upgrade::unreadable_segments(&db)).transpose()?;
        let txn = db.transaction()?;
        txn.execute_batch(step)?;
        if let Some(unreadable_segments) = unreadable_segments {
            upgrade::add_checksums(&txn, &unreadable_segments)?;
        }
        txn.pragma_update(None, "application_id", APPLICATION_ID)?;
        txn.pragma_update(None, "user_version", version)?;
        txn.commit()?;
    }
    Ok(db)
}

/// The file's format, which is 0 for a new one.
pub fn check_format(db: &Connection) -> Result<u32, OpenError> {
    let pragma = |name: &str| db.pragma_query_value(None, name, |row| row.get::<_, u32>(0));
    let found = pragma("user_version")?;
    let known = MIGRATIONS.len() as u32;
    if has_tables(db)? && pragma("application_id")? != APPLICATION_ID {
        return Err(OpenError::Foreign);
    }
    if found > known {
        return Err(OpenError::Newer { found, known });
    }
    Ok(found)
}

fn has_tables(db: &Connection) -> rusqlite::Result<bool> {
    db.query_row("SELECT EXISTS (SELECT 1 FROM sqlite_schema)", [], |row| row.get(0))
}

pub fn open_for_reading(path: &Path) -> rusqlite::Result<Connection> {
    let db = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_NO_MUTEX)?;
    db.busy_timeout(BUSY_TIMEOUT)?;
    Ok(db)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_commit_is_synced() {
        let dir = tempfile::tempdir().unwrap();
        let db = open_for_writing(&dir.path().join("db")).unwrap();
        let pragma = |name| db.pragma_query_value(None, name, |row| row.get::<_, u32>(0)).unwrap();
        assert_eq!((pragma("synchronous"), pragma("auto_vacuum"), pragma("user_version")), (2, 2, 4));
    }

    #[test]
    fn newer_and_foreign_files_are_refused() {
        let dir = tempfile::tempdir().unwrap();
        let ours = dir.path().join("ours");
        let theirs = dir.path().join("theirs");
        open_for_writing(&ours).unwrap().pragma_update(None, "user_version", 99).unwrap();
        assert!(matches!(open_for_writing(&ours), Err(OpenError::Newer { found: 99, .. })));
        Connection::open(&theirs).unwrap().execute_batch("CREATE TABLE t (x)").unwrap();
        assert!(matches!(open_for_writing(&theirs), Err(OpenError::Foreign)));
    }
}
