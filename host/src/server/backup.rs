//! `backup` and `restore`. Both work on the data directory itself, not through the API.

use std::{
    fs::{self, File},
    io::ErrorKind,
    path::Path,
};

use anyhow::{Context, Result, ensure};
use tempfile::NamedTempFile;

use super::{
    data_dir::{ADMIN_TOKEN, DATABASE, DataDir, SECRET_KEYS},
    database_file,
};
use crate::{
    catalog::SavedTarget,
    storage::{
        Damage, Storage,
        postgres::{Address, Postgres},
        sqlite::{Sqlite, backup},
    },
};

const SECRETS: [&str; 2] = [ADMIN_TOKEN, SECRET_KEYS];

/// A backup that has been written.
pub struct Written {
    /// The backup holds the secret keys unless they are configured elsewhere.
    pub has_keys: bool,
    /// The damaged rows, which the backup holds as they are.
    pub damage: Vec<Damage>,
}

/// Writes all of the data directory, as of one instant, to the new file `to`. A server may be running.
pub fn backup(data_dir: &Path, to: &Path) -> Result<Written> {
    let database = database_file::existing(data_dir)?;
    ensure!(!to.exists(), "{} exists already", to.display());
    let mut files = Vec::new();
    for name in SECRETS {
        match fs::read_to_string(data_dir.join(name)) {
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            read => files.push((name.to_owned(), read.with_context(|| format!("cannot read {name}"))?)),
        }
    }
    let cannot = || format!("cannot write {}", to.display());
    let to = std::path::absolute(to)?;
    let copy = NamedTempFile::new_in(to.parent().unwrap_or(&to)).with_context(cannot)?;
    let damage = backup::write(&database, copy.path(), &files).with_context(cannot)?;
    put_in_place(copy, &to).with_context(cannot)?;
    Ok(Written { has_keys: files.iter().any(|(name, _)| name == SECRET_KEYS), damage })
}

/// Fills a data directory that has no database from a backup, and returns how many targets it paused. They are paused
/// because what waited at the time of the backup may have been delivered since.
pub async fn restore(from: &Path, data_dir: &Path) -> Result<usize> {
    let dir = DataDir::lock(data_dir)?;
    for name in [DATABASE.to_owned(), format!("{DATABASE}-wal")] {
        ensure!(
            !dir.path(&name).exists(),
            "{} holds a database already; restore into an empty directory",
            data_dir.display()
        );
    }
    let cannot = || format!("cannot restore {}", from.display());
    let mut copy = NamedTempFile::new_in(data_dir)?;
    std::io::copy(&mut File::open(from).with_context(cannot)?, &mut copy).with_context(cannot)?;
    let files = backup::unpack(copy.path()).with_context(cannot)?;

    let (storage, _) = Sqlite::open(copy.path(), 0).with_context(cannot)?;
    let paused = pause_all(&storage).await?;

    for (name, secret) in files.iter().filter(|(name, _)| SECRETS.contains(&name.as_str())) {
        dir.write_secret(name, secret.trim().to_owned())?;
    }
    // Last, so that a restore that was cut short can be run again.
    put_in_place(copy, &std::path::absolute(dir.path(DATABASE))?).with_context(cannot)?;
    Ok(paused)
}

/// Pauses the targets in a cluster's database that PostgreSQL's own tools have restored, and returns how many.
pub async fn finish_restore(database: Address) -> Result<usize> {
    let place = database.to_string();
    pause_all(&Postgres::open_existing(database).await.map_err(|error| super::unusable_database(place, &error))?).await
}

/// Pauses every target, closes the storage, and returns how many there are.
async fn pause_all(storage: &dyn Storage) -> Result<usize> {
    let mut pauses = Vec::new();
    let mut page = storage.documents(None).await?;
    while let Some(&(last, _)) = page.last() {
        for (tenant, document) in std::mem::replace(&mut page, storage.documents(Some(last)).await?) {
            pauses.extend(SavedTarget::pause(document).map(|change| storage.change(tenant, vec![change])));
        }
    }
    let paused = futures_util::future::try_join_all(pauses).await?.len();
    storage.close().await;
    Ok(paused)
}

/// The file gets its name only when it is whole and synced. `to` is absolute.
fn put_in_place(file: NamedTempFile, to: &Path) -> std::io::Result<()> {
    file.as_file().sync_all()?;
    file.persist_noclobber(to)?;
    File::open(to.parent().unwrap_or(to))?.sync_all()
}
