//! `migrate`.

use anyhow::{Result, bail};

#[derive(clap::Args)]
pub struct MigrateArgs {}

pub async fn run(_: MigrateArgs) -> Result<()> {
    bail!("this build has no PostgreSQL store")
}
