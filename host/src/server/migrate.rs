//! `migrate`: from a data directory into PostgreSQL.

use std::path::Path;

use anyhow::{Context, Result};

use super::{
    data_dir::{DataDir, MIGRATED},
    database_file,
};
use crate::storage::{
    Storage,
    postgres::{Address, Postgres},
    sqlite::Sqlite,
};

pub use crate::storage::postgres::Moved;

/// The file stays, with a marker beside it that keeps a server from delivering its backlog a second time.
pub async fn migrate(data_dir: &Path, to: Address) -> Result<Moved> {
    let file = database_file::existing(data_dir)?;
    let dir = DataDir::lock(data_dir).context("stop the server first")?;
    database_file::check_before_opening(&dir)?;
    let from = Sqlite::open_flushed(&file).await.with_context(|| format!("cannot open {}", file.display()))?;
    let moved = Moved::count(&from)?;

    let place = to.to_string();
    let (storage, _) = Postgres::open(to, None).await.map_err(|error| super::unusable_database(&place, &error))?;
    let imported = storage.import(&from).await;
    storage.close().await;
    imported.map_err(|error| super::unusable_database(&place, &error))?;
    std::fs::write(dir.path(MIGRATED), format!("{place}\n")).context("the data has moved, but cannot be marked so")?;
    Ok(moved)
}
