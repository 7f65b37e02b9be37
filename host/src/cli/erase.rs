//! `erase`.

use anyhow::Result;

use super::client::{Client, ClientArgs};
use crate::api::EraseRequest;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("objects").required(true).args(["key", "prefix"]))]
pub struct EraseArgs {
    bucket: String,
    /// One object, by its plain key
    #[arg(long)]
    key: Option<String>,
    /// Every object whose key starts with this
    #[arg(long)]
    prefix: Option<String>,
    /// Only count
    #[arg(long)]
    check: bool,
    #[command(flatten)]
    client: ClientArgs,
}

pub async fn run(EraseArgs { bucket, key, prefix, check, client }: EraseArgs) -> Result<()> {
    let client = Client::new(client)?;
    let doing = if check { "counting" } else { "erasing" };
    client.act(doing, &client.path("erase"), &EraseRequest { bucket, key, prefix, check }).await
}
