//! `migrate`.

use anyhow::{Context, Result};
use serde_json::json;

use super::{output::Output, progress::Progress};
use crate::server::{
    DataArgs,
    migrate::{Moved, migrate},
};

#[derive(clap::Args)]
pub struct MigrateArgs {
    #[command(flatten)]
    data: DataArgs,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub async fn run(MigrateArgs { data, json }: MigrateArgs) -> Result<()> {
    let (data_dir, database) = data.resolve()?;
    let database = database.context("give the PostgreSQL database to move to, with --database")?;
    let Moved { tenants, backlog, dead_letters } = Progress::during("copying", migrate(&data_dir, database)).await?;
    Output { json }.show(&json!({"tenants": tenants, "backlog": backlog, "dead_letters": dead_letters}), || {
        format!(
            "Moved. Tenants: {tenants}. Waiting deliveries: {backlog}. Dead letters: {dead_letters}.\n\
             Start each node with --database, and with the admin token and the secret keys that this server had. \
             Unless they were configured, those are the files `admin-token` and `secret-keys` in {}.",
            data_dir.display()
        )
    })
}
