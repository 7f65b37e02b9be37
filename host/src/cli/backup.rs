//! `backup` and `restore`.

use std::path::PathBuf;

use anyhow::{Result, bail};

use super::output::print;
use crate::server::{self, Database, Place};

#[derive(clap::Args)]
pub struct BackupArgs {
    /// The backup. For a cluster, PostgreSQL's own tools make and load it, and `restore --database` then pauses the targets
    file: Option<PathBuf>,
    #[command(flatten)]
    place: Place,
    #[command(flatten)]
    database: Database,
}

pub fn backup(BackupArgs { file, place, database }: BackupArgs) -> Result<()> {
    let (data_dir, file) = match (place.resolve(database)?, file) {
        ((_, Some(_)), _) => bail!(
            "a cluster's data is all in PostgreSQL: back it up with pg_dump or pg_basebackup, and keep BUCKETSIEVE_SECRET_KEYS"
        ),
        (_, None) => bail!("give the file to write"),
        ((data_dir, None), Some(file)) => (data_dir, file),
    };
    let keys = match server::backup::backup(&data_dir, &file)? {
        true => "It holds the server's secret keys, so keep it as safe as the data directory.",
        false => "It can be restored only with the BUCKETSIEVE_SECRET_KEYS that the server has now.",
    };
    print(format_args!("Wrote {}. {keys}", file.display()))
}

pub async fn restore(BackupArgs { file, place, database }: BackupArgs) -> Result<()> {
    let (place, paused) = match (place.resolve(database)?, file) {
        ((data_dir, None), Some(file)) => {
            (data_dir.display().to_string(), server::backup::restore(&file, &data_dir).await?)
        }
        ((_, Some(database)), None) => (database.to_string(), server::backup::finish_restore(database).await?),
        ((_, None), None) => bail!("give the backup to restore"),
        _ => bail!(
            "restore it without --database and then run `migrate`; for a dump of PostgreSQL, run pg_restore and then this without a file"
        ),
    };
    print(format_args!(
        "Restored {place}. Targets paused: {paused}. Start the server, then run `bucketsieve target resume --all --all-tenants`."
    ))
}
