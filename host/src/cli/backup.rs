//! `backup` and `restore`.

use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use serde_json::json;

use super::{output::Output, progress::Progress};
use crate::{
    printable::printable,
    server::{self, DataArgs},
};

#[derive(clap::Args)]
pub struct BackupArgs {
    /// The backup. For a cluster, PostgreSQL's own tools make and load it, and `restore --database` then pauses the targets
    file: Option<PathBuf>,
    #[command(flatten)]
    data: DataArgs,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn backup(BackupArgs { file, data, json }: BackupArgs) -> Result<()> {
    let (data_dir, file) = match (data.resolve()?, file) {
        ((_, Some(_)), _) => bail!("back up a cluster with pg_dump or pg_basebackup, and keep its secret keys"),
        (_, None) => bail!("give the file to write"),
        ((data_dir, None), Some(file)) => (data_dir, file),
    };
    let progress = Progress::start("copying");
    let server::backup::Written { has_keys, damage } = server::backup::backup(&data_dir, &file)?;
    drop(progress);
    let keys = match has_keys {
        true => "It holds the server's secret keys, so keep it as safe as the data directory.",
        false => "It can be restored only with the BUCKETSIEVE_SECRET_KEYS that the server has now.",
    };
    let answer = json!({"file": file.to_string_lossy(), "has_secret_keys": has_keys});
    Output { json }.show(&answer, || format!("Wrote {}. {keys}", file.display()))?;
    damage.iter().for_each(|found| eprintln!("{}", printable(&found.to_string(), usize::MAX)));
    ensure!(
        damage.is_empty(),
        "the database is damaged, and so is this backup; keep your older ones, and run `bucketsieve check`"
    );
    Ok(())
}

pub async fn restore(BackupArgs { file, data, json }: BackupArgs) -> Result<()> {
    let progress = Progress::start("restoring");
    let (place, paused) = match (data.resolve()?, file) {
        ((data_dir, None), Some(file)) => {
            (data_dir.display().to_string(), server::backup::restore(&file, &data_dir).await?)
        }
        ((_, Some(database)), None) => (database.to_string(), server::backup::finish_restore(database).await?),
        ((_, None), None) => bail!("give the backup to restore"),
        _ => bail!("a cluster takes no file: run pg_restore first, or restore without --database and then migrate"),
    };
    drop(progress);
    let next = "Start the server, then run `bucketsieve target resume --all --all-tenants`";
    let answer = json!({"restored": place, "targets_paused": paused});
    Output { json }.show(&answer, || format!("Restored {place}. Targets paused: {paused}. {next}."))
}
