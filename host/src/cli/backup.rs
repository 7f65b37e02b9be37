//! `backup` and `restore`.

use std::path::PathBuf;

use anyhow::Result;

use super::output::print;
use crate::server::{self, Place};

#[derive(clap::Args)]
pub struct BackupArgs {
    /// The backup
    file: PathBuf,
    #[command(flatten)]
    place: Place,
}

pub fn backup(BackupArgs { file, place }: BackupArgs) -> Result<()> {
    let keys = match server::backup::backup(&place.resolve()?, &file)? {
        true => "It holds the server's secret keys, so keep it as safe as the data directory.",
        false => "It can be restored only with the BUCKETSIEVE_SECRET_KEYS that the server has now.",
    };
    print(format_args!("Wrote {}. {keys}", file.display()))
}

pub async fn restore(BackupArgs { file, place }: BackupArgs) -> Result<()> {
    let data_dir = place.resolve()?;
    let paused = server::backup::restore(&file, &data_dir).await?;
    print(format_args!(
        "Restored {}. Targets paused: {paused}. Start the server, then run `bucketsieve target resume --all --all-tenants`.",
        data_dir.display()
    ))
}
