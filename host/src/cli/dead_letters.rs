//! `dead-letters`.

use anyhow::Result;
use clap::Subcommand;
use serde_json::json;

use super::{
    client::{Client, query},
    output::{Column, Row, columns, table},
};
use crate::{
    api::{
        DeadLetterCount, DeadLetterFilter, DeadLetterListing, DeadLetterSummary, DeadLetterView, Name, ReasonCode,
        Reference, Selection,
    },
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
    /// Only those with this reason code, such as rejected or fuel
    #[arg(long, value_name = "CODE", value_parser = |text: &str| serde_json::from_value::<ReasonCode>(text.into()))]
    reason: Option<ReasonCode>,
}

impl From<Which> for DeadLetterFilter {
    fn from(Which { rule, target, reason }: Which) -> Self {
        Self { rule, target: target.map(Reference), reason_code: reason }
    }
}

/// Nothing is done to all of them unless that is said.
#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("what").required(true).multiple(true).args(["ids", "all", "rule", "target", "reason"]))]
pub struct Chosen {
    ids: Vec<DeadLetterId>,
    /// Every dead letter of the tenant
    #[arg(long, conflicts_with_all = ["ids", "rule", "target", "reason"])]
    all: bool,
    /// Only those up to this id, which `summary` shows
    #[arg(long, value_name = "ID")]
    until_id: Option<DeadLetterId>,
    #[command(flatten)]
    which: Which,
}

#[derive(Subcommand)]
pub enum DeadLetterAction {
    /// List them, oldest first
    List(Which),
    /// Count them by rule, target and reason
    Summary(Which),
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

impl Row for DeadLetterCount {
    fn columns() -> Vec<Column<Self>> {
        columns![rule, target, reason_code, count]
    }
}

impl DeadLetterAction {
    pub async fn run(self, client: &Client) -> Result<()> {
        match self {
            Self::Summary(which) => {
                let path = client.path(&format!("dead-letters/summary?{}", query(&DeadLetterFilter::from(which))));
                let summary = client.get::<DeadLetterSummary>(&path).await?;
                let DeadLetterSummary { total, last_id, items } = &summary.value;
                let last = last_id.map(|id| format!(", up to the id {id}")).unwrap_or_default();
                client.output.show(&summary.json, || format!("{}\n{total} in all{last}", table(items)))
            }
            Self::List(which) => {
                let filter = query(&DeadLetterFilter::from(which));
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
        let Self { ids, until_id, which, .. } = self;
        let which =
            Selection { ids: (!ids.is_empty()).then_some(ids), until_id, ..DeadLetterFilter::from(which).into() };
        client.act(doing, &client.path(path), &which).await
    }
}
