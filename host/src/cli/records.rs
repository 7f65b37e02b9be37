//! `send` and `status`.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use hyper::Method;
use serde_json::json;

use super::{
    client::{Client, ClientArgs},
    fields,
    output::{items, plain, text},
};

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
            "{} accepted, {} duplicate, {} invalid, {} unclaimed",
            receipt["accepted"], receipt["duplicate"], receipt["invalid"], receipt["unclaimed"]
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
    let shared = client.get(&client.path("shared")).await?;
    page["items"] = items(&page["items"]).chain(items(&shared["targets"])).cloned().collect();
    for target in page["items"].as_array_mut().into_iter().flatten() {
        let name = text(&target["name"]);
        *target = client.get(&client.path(&format!("targets/{name}/status"))).await?;
        target["target"] = name.into();
    }
    let columns = ["target", "state", "backlog", "oldest_age_seconds", "shed", "failing", "dead_letters", "last_error"];
    client.output.table(&page, &columns)
}
