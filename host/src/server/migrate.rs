//! `migrate`: from a data directory into PostgreSQL.

use std::path::Path;

use anyhow::{Context, Result};

use super::data_dir::{DataDir, MIGRATED, existing_database};
use crate::store::{
    Store,
    postgres::{Address, Postgres},
    sqlite::Sqlite,
};

/// What has moved.
pub struct Moved {
    pub tenants: i64,
    pub backlog: i64,
    pub dead_letters: i64,
}

/// The file stays, with a marker beside it that keeps a server from delivering its backlog a second time.
pub async fn migrate(data_dir: &Path, to: Address) -> Result<Moved> {
    let file = existing_database(data_dir)?;
    let dir = DataDir::lock(data_dir).context("stop the server first")?;
    let from = Sqlite::open_folded(&file).await.with_context(|| format!("cannot open {}", file.display()))?;
    let counts = "SELECT (SELECT count(*) FROM tenants WHERE id <> 0),
                         (SELECT coalesce(sum(entries), 0) FROM lanes WHERE tenant NOT IN remains),
                         (SELECT count(*) FROM dead_letters WHERE tenant NOT IN remains)";
    let (tenants, backlog, dead_letters) = from.query_row(counts, [], |row| row.try_into())?;

    let place = to.to_string();
    let (store, _) = Postgres::open(to, None).await.map_err(|error| super::unusable(&place, &error))?;
    let imported = store.import(&from).await;
    store.close().await;
    imported.map_err(|error| super::unusable(&place, &error))?;
    std::fs::write(dir.path(MIGRATED), format!("{place}\n")).context("the data has moved, but cannot be marked so")?;
    Ok(Moved { tenants, backlog, dead_letters })
}
