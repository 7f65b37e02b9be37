//! A backup is the database at one instant, with one more table for the files that belong beside it.

use std::path::Path;

use rusqlite::Connection;

use super::schema::{self, OpenError};

/// Copies `database`, which a server may be writing, into the empty file `to`. `files` are names and contents.
pub fn write(database: &Path, to: &Path, files: &[(String, String)]) -> Result<(), OpenError> {
    let source = schema::open_for_reading(database)?;
    schema::check_format(&source)?;
    source.execute("VACUUM INTO ?", [to.to_string_lossy()])?;
    let copy = Connection::open(to)?;
    copy.execute_batch("CREATE TABLE backup_files (name TEXT NOT NULL, body TEXT NOT NULL) STRICT")?;
    for (name, body) in files {
        copy.execute("INSERT INTO backup_files VALUES (?, ?)", [name, body])?;
    }
    Ok(())
}

/// Checks a copy of a backup and turns it into a database, in place. Returns the files that it held.
pub fn unpack(copy: &Path) -> Result<Vec<(String, String)>, OpenError> {
    let db = Connection::open(copy)?;
    schema::check_format(&db)?;
    let verdict: String = db.query_row("PRAGMA integrity_check(1)", [], |row| row.get(0))?;
    if verdict != "ok" {
        return Err(OpenError::Damaged(verdict));
    }
    if !db.table_exists(None::<&str>, "backup_files")? {
        return Err(OpenError::NoBackup);
    }
    let files = db
        .prepare("SELECT name, body FROM backup_files")?
        .query_map([], |row| row.try_into())?
        .collect::<Result<_, _>>()?;
    db.execute_batch("PRAGMA secure_delete = ON; DROP TABLE backup_files")?;
    Ok(files)
}
