//! `dead-letters`.

use anyhow::Result;
use clap::Subcommand;
use serde_json::json;

use super::client::Client;
use crate::model::Name;

#[derive(clap::Args)]
pub struct Which {
    /// Only those of this rule
    #[arg(long)]
    rule: Option<Name>,
    /// Only those for this target
    #[arg(long, value_parser = Name::reference)]
    target: Option<Name>,
}

/// Nothing is done to all of them unless that is said.
#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("what").required(true).multiple(true).args(["ids", "all", "rule", "target"]))]
pub struct Chosen {
    ids: Vec<u64>,
    /// Every dead letter of the tenant
    #[arg(long, conflicts_with_all = ["ids", "rule", "target"])]
    all: bool,
    #[command(flatten)]
    which: Which,
}

#[derive(Subcommand)]
pub enum DeadLetterAction {
    /// List them, oldest first
    List(Which),
    /// Show one, with its event, its filters' logs and the target's answer
    #[command(alias = "inspect")]
    Get { id: u64 },
    /// Queue them again, under the current revisions of their rules
    Replay(Chosen),
    /// Delete them for good
    Purge(Chosen),
}

impl DeadLetterAction {
    pub async fn run(self, client: &Client) -> Result<()> {
        match self {
            Self::List(Which { rule, target }) => {
                let [rule, target] = [&rule, &target].map(|name| name.as_deref().unwrap_or_default());
                let page = client.list(&client.path(&format!("dead-letters?rule={rule}&target={target}"))).await?;
                if page["evicted"].as_u64().is_some_and(|evicted| evicted > 0) {
                    eprintln!("{} older dead letters were removed to stay within `dead_letter_bytes`", page["evicted"]);
                }
                client
                    .output
                    .table(&page, &["id", "failed_at", "rule", "target", "event/bucket", "event/key", "reason"])
            }
            Self::Get { id } => client.output.object(&client.get(&client.path(&format!("dead-letters/{id}"))).await?),
            Self::Replay(chosen) => chosen.post(client, "replaying", "dead-letters/replay").await,
            Self::Purge(chosen) => chosen.post(client, "purging", "dead-letters/purge").await,
        }
    }
}

impl Chosen {
    async fn post(self, client: &Client, doing: &'static str, path: &str) -> Result<()> {
        let Self { ids, which: Which { rule, target }, .. } = self;
        let which = json!({"ids": (!ids.is_empty()).then_some(ids), "rule": rule, "target": target});
        client.act(doing, &client.path(path), &which).await
    }
}
