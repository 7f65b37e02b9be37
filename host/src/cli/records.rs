//! `send`, `status` and `dead-letters`.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::Subcommand;
use hyper::Method;
use serde_json::{Value, json};

use super::{
    client::{Client, ClientArgs},
    fields,
    output::plain,
};
use crate::model::Name;

/// Events on the command line.
#[derive(clap::Args)]
pub struct EventArgs {
    /// One native event, such as `event=put bucket=photos key=a.jpg size:=5`
    #[arg(value_name = "FIELD=VALUE", required_unless_present = "file", conflicts_with = "file")]
    fields: Vec<String>,
    /// A file with what a store would post; `-` is standard input
    #[arg(long, short)]
    pub file: Option<PathBuf>,
}

impl EventArgs {
    pub fn body(&self) -> Result<String> {
        if let Some(file) = &self.file {
            return fields::read_text(file);
        }
        let mut event = json!({});
        fields::assign(&mut event, &self.fields)?;
        Ok(event.to_string())
    }
}

#[derive(clap::Args)]
pub struct SendArgs {
    #[command(flatten)]
    events: EventArgs,
    /// The source's token [default: --token]
    #[arg(long, env = "BUCKETSIEVE_SOURCE_TOKEN", hide_env_values = true, value_name = "TOKEN")]
    source_token: Option<String>,
    #[command(flatten)]
    client: ClientArgs,
}

pub async fn send(args: SendArgs) -> Result<()> {
    let client = Client::new(ClientArgs { token: args.source_token.or(args.client.token), ..args.client })?;
    let receipt = client.call(Method::POST, "/v1/ingest", args.events.body()?.into()).await?;
    client.output.show(&receipt, || {
        let counts = format!(
            "{} accepted, {} duplicate, {} invalid",
            receipt["accepted"], receipt["duplicate"], receipt["invalid"]
        );
        let errors = receipt["errors"].as_array().into_iter().flatten();
        errors.fold(counts, |text, error| {
            format!("{text}\n  record {}: {}", error["index"], plain(&error["reason"], 1000))
        })
    })?;
    ensure!(receipt["invalid"] == 0, "not every record was valid");
    Ok(())
}

pub async fn status(client: &Client) -> Result<()> {
    let mut page = client.list(&client.path("targets")).await?;
    for target in page["items"].as_array_mut().into_iter().flatten() {
        let name = plain(&target["name"], 63);
        *target = client.get(&client.path(&format!("targets/{name}/status"))).await?;
        target["target"] = name.into();
    }
    client.output.table(&page, &["target", "state", "backlog", "oldest_age_seconds", "shed", "last_error"])
}

#[derive(clap::Args)]
pub struct Which {
    /// Only those of this rule
    #[arg(long)]
    rule: Option<Name>,
    /// Only those for this target
    #[arg(long)]
    target: Option<Name>,
}

#[derive(Subcommand)]
pub enum DeadLetterAction {
    /// List them, oldest first. With --json each comes with its event and its filters' logs
    List(Which),
    /// Delete them for good
    #[command(group = clap::ArgGroup::new("what").required(true).multiple(true).args(["ids", "all", "rule", "target"]))]
    Purge {
        ids: Vec<u64>,
        #[arg(long, conflicts_with_all = ["ids", "rule", "target"])]
        all: bool,
        #[command(flatten)]
        which: Which,
    },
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
            Self::Purge { ids, which: Which { rule, target }, .. } => {
                let ids: Value = if ids.is_empty() { Value::Null } else { ids.into() };
                let which = json!({"ids": ids, "rule": rule, "target": target});
                let answer = client.send_json(Method::POST, &client.path("dead-letters/purge"), &which).await?;
                client.output.show(&answer, || format!("purged {}", answer["purged"]))
            }
        }
    }
}
