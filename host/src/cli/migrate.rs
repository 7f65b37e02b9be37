//! `migrate`.

use anyhow::{Context, Result};

use super::output::print;
use crate::server::{
    Database, Place,
    migrate::{Moved, migrate},
};

#[derive(clap::Args)]
pub struct MigrateArgs {
    #[command(flatten)]
    place: Place,
    #[command(flatten)]
    database: Database,
}

pub async fn run(MigrateArgs { place, database }: MigrateArgs) -> Result<()> {
    let (data_dir, database) = place.resolve(database)?;
    let Moved { tenants, backlog, dead_letters } =
        migrate(&data_dir, database.context("give the PostgreSQL database to move to, with --database")?).await?;
    print(format_args!(
        "Moved. Tenants: {tenants}. Waiting deliveries: {backlog}. Dead letters: {dead_letters}.\n\
         Start each node with --database, and with the admin token and the secret keys that this server had. Unless \
         they were configured, those are the files `admin-token` and `secret-keys` in {}.",
        data_dir.display()
    ))
}
