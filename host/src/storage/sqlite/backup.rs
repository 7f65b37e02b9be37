//! A backup is the database at one instant, with one more table for the files that belong beside it.
//!
//! Its SHA-256 follows the last page, where SQLite does not look. SQLite's own check misses damage within a value.

use std::{
    fs::File,
    io::{self, Read, Write},
    path::Path,
};

use rusqlite::Connection;

use super::{
    check,
    db::Db,
    rows::is_damage,
    schema::{self, OpenError},
};
use crate::{digest::Digest, storage::Damage};

/// Copies `database`, which a server may be writing, into the empty file `to`. `files` are names and contents.
///
/// Returns the damaged rows, which are copied as they are.
pub fn write(database: &Path, to: &Path, files: &[(String, String)]) -> Result<Vec<Damage>, OpenError> {
    let source = schema::open_for_reading(database)?;
    let format = schema::check_format(&source)?;
    source.execute("VACUUM INTO ?", [to.to_string_lossy()]).map_err(|error| match is_damage(&error) {
        true => OpenError::Damaged("the database has broken pages; run `bucketsieve check`".to_owned()),
        false => error.into(),
    })?;
    let copy = Db::new(Connection::open(to)?, Default::default());
    let damage = if format >= schema::WITH_CHECKSUMS { check::scan(&copy)?.shown() } else { Vec::new() };
    copy.execute_batch("CREATE TABLE backup_files (name TEXT NOT NULL, body TEXT NOT NULL) STRICT")?;
    for (name, body) in files {
        copy.execute("INSERT INTO backup_files VALUES (?, ?)", [name, body])?;
    }
    drop(copy);
    let mut file = File::options().read(true).append(true).open(to)?;
    let checksum = Digest::of_reader(&file)?;
    file.write_all(&checksum.0)?;
    Ok(damage)
}

/// Takes the checksum off, if it is right.
fn unseal(copy: &Path) -> io::Result<bool> {
    let mut file = File::options().read(true).write(true).open(copy)?;
    let mut stated = Vec::new();
    let length = file.metadata()?.len().saturating_sub(size_of::<Digest>() as u64);
    let found = Digest::of_reader((&file).take(length))?;
    file.read_to_end(&mut stated)?;
    if stated == found.0 { file.set_len(length).map(|()| true) } else { Ok(false) }
}

/// Checks a copy of a backup and turns it into a database, in place. Returns the files that it held.
pub fn unpack(copy: &Path) -> Result<Vec<(String, String)>, OpenError> {
    let is_whole = unseal(copy)?;
    let db = Connection::open(copy)?;
    schema::check_format(&db)?;
    let verdict: String = db.query_row("PRAGMA integrity_check(1)", [], |row| row.get(0))?;
    if verdict != "ok" {
        return Err(OpenError::Damaged(verdict));
    }
    if !db.table_exists(None::<&str>, "backup_files")? {
        return Err(OpenError::NoBackup);
    }
    if !is_whole {
        return Err(OpenError::Damaged("its checksum does not match".to_owned()));
    }
    let files = db
        .prepare("SELECT name, body FROM backup_files")?
        .query_map([], |row| row.try_into())?
        .collect::<Result<_, _>>()?;
    db.execute_batch("PRAGMA secure_delete = ON; DROP TABLE backup_files")?;
    Ok(files)
}
