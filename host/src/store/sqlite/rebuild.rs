//! Writing the file anew, without the runs whose pages SQLite cannot follow.
//!
//! Such a run can be neither read nor deleted, and a backup stops at it. So the readable runs move to a new table, the
//! old table is struck from the schema, and `VACUUM` leaves its pages behind.

use rusqlite::{Connection, Result};

use super::{rows::is_damage, upgrade};

/// Says whether the damage allowed it. It changes nothing that can be read, and must not run in a transaction.
pub fn rebuild(db: &Connection) -> Result<bool> {
    match drop_unreadable_runs(db).and_then(|()| db.execute_batch(VACUUM)) {
        Err(error) if is_damage(&error) => Ok(false),
        other => other.map(|()| true),
    }
}

/// The copy that it makes is as large as the file, so it must not be kept in memory.
const VACUUM: &str = "PRAGMA temp_store = FILE; VACUUM; PRAGMA temp_store = MEMORY";

fn drop_unreadable_runs(db: &Connection) -> Result<()> {
    let unreadable = upgrade::unreadable_runs(db)?;
    if unreadable.is_empty() {
        return Ok(());
    }
    let txn = db.unchecked_transaction()?;
    let definition: String = db.query_row("SELECT sql FROM sqlite_schema WHERE name = 'runs'", [], |row| row.get(0))?;
    db.execute_batch("ALTER TABLE runs RENAME TO broken_runs")?;
    db.execute_batch(&definition)?;
    let copy = "INSERT INTO runs SELECT * FROM broken_runs WHERE id NOT IN (SELECT value FROM json_each(?))";
    db.execute(copy, [serde_json::json!(unreadable).to_string()])?;
    let version: i64 = db.pragma_query_value(None, "schema_version", |row| row.get(0))?;
    db.execute_batch("PRAGMA writable_schema = ON; DELETE FROM sqlite_schema WHERE name = 'broken_runs'")?;
    db.pragma_update(None, "schema_version", version + 1)?;
    db.execute_batch("PRAGMA writable_schema = RESET")?;
    txn.commit()
}
