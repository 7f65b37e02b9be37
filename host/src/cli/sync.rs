//! `target sync`.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use hyper::Method;

use super::{
    client::{Client, Reply},
    collection::Collection,
    output::text,
    progress::Progress,
};
use crate::api::{Name, SyncRequest, SyncState, SyncStatus, TargetView};

const POLL_INTERVAL: Duration = Duration::from_millis(250);

#[derive(clap::Args)]
pub struct SyncArgs {
    #[arg(value_parser = Name::reference)]
    name: Name,
    /// A source that has a `store`. A shared one is written shared:NAME
    #[arg(long, value_parser = Name::reference, required_unless_present_any = ["status", "cancel"])]
    source: Option<Name>,
    /// The bucket to list
    #[arg(long, required_unless_present_any = ["status", "cancel"])]
    bucket: Option<String>,
    /// Only the keys that start with this
    #[arg(long, default_value = "", hide_default_value = true)]
    prefix: String,
    /// Also remove the entries of objects that are gone
    #[arg(long)]
    prune: bool,
    /// Only count
    #[arg(long)]
    check: bool,
    /// Start it and do not wait for its end
    #[arg(long)]
    detach: bool,
    /// Show how far the latest sync has come
    #[arg(long, conflicts_with_all = ["source", "bucket", "prefix", "prune", "check", "detach", "cancel"])]
    status: bool,
    /// Cancel the sync that is running
    #[arg(long, conflicts_with_all = ["source", "bucket", "prefix", "prune", "check", "detach"])]
    cancel: bool,
}

impl SyncArgs {
    pub async fn run(self, client: &Client) -> Result<()> {
        let Self { name, source, bucket, prefix, prune, check, detach, cancel, .. } = self;
        let path = format!("{}/sync", TargetView::item_path(client, &name));
        if cancel {
            client.delete(&path).await?;
        }
        let Some((source, bucket)) = source.zip(bucket) else { return client.get_and_print(&path).await };
        let request = SyncRequest { source: (&source).into(), bucket, prefix, prune, check };
        let mut reply: Reply<SyncStatus> = client.send_json(Method::POST, &path, &request).await?;
        let progress = Progress::start("listing");
        while !detach && reply.value.state == SyncState::Running {
            progress.say(describe(&reply.value));
            tokio::time::sleep(POLL_INTERVAL).await;
            reply = client.get(&path).await.context("the sync may still be running; ask again with --status")?;
        }
        drop(progress);
        client.output.object(&reply)?;
        match &reply.value.error {
            Some(error) => bail!("the sync has failed: {}", text(error)),
            None => Ok(()),
        }
    }
}

fn describe(SyncStatus { listed, queued, removed, waiting, .. }: &SyncStatus) -> String {
    let waiting = waiting.as_ref().map(|what| format!("; waiting for {}", text(what))).unwrap_or_default();
    format!("{listed} listed, {queued} queued, {removed} removed{waiting}")
}
