//! `dead-letters`.

use anyhow::Result;
use clap::Subcommand;
use serde_json::json;

use super::{
    client::{Client, query},
    output::{Column, Row, columns, table},
};
use crate::{
    api::{DeadLetterFilter, DeadLetterListing, DeadLetterView, Name, Reference, Selection},
    id::DeadLetterId,
};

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
    ids: Vec<DeadLetterId>,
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
    Get { id: DeadLetterId },
    /// Queue them again, under the current revisions of their rules
    Replay(Chosen),
    /// Delete them for good
    Purge(Chosen),
}

impl Row for DeadLetterView {
    fn columns() -> Vec<Column<Self>> {
        let of_event: Vec<Column<Self>> = vec![
            Column { name: "bucket", cell: |letter| json!(letter.event.as_ref().map(|event| &event.bucket)) },
            Column { name: "key", cell: |letter| json!(letter.event.as_ref().map(|event| &event.key)) },
        ];
        [columns![id, failed_at, rule, target], of_event, columns![reason]].into_iter().flatten().collect()
    }
}

impl DeadLetterAction {
    pub async fn run(self, client: &Client) -> Result<()> {
        match self {
            Self::List(Which { rule, target }) => {
                let filter = query(&DeadLetterFilter { rule, target: target.map(Reference) });
                let reply = client.list_as(&client.path(&format!("dead-letters?{filter}"))).await?;
                let DeadLetterListing { page, evicted } = reply.value;
                if evicted > 0 {
                    eprintln!("{evicted} older dead letters were removed to stay within `dead_letter_bytes`");
                }
                client.output.show(&reply.json, || table(&page.items))
            }
            Self::Get { id } => client.get_and_print(&client.path(&format!("dead-letters/{id}"))).await,
            Self::Replay(chosen) => chosen.post(client, "replaying", "dead-letters/replay").await,
            Self::Purge(chosen) => chosen.post(client, "purging", "dead-letters/purge").await,
        }
    }
}

impl Chosen {
    async fn post(self, client: &Client, doing: &'static str, path: &str) -> Result<()> {
        let Self { ids, which: Which { rule, target }, .. } = self;
        let which = Selection { ids: (!ids.is_empty()).then_some(ids), rule, target: target.map(Reference) };
        client.act(doing, &client.path(path), &which).await
    }
}
