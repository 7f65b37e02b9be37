//! `send`.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use hyper::Method;
use serde_json::json;

use super::{
    client::{Client, ClientArgs},
    fields, files,
};
use crate::{
    api::{Receipt, RecordError},
    printable::printable,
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
    pub fn is_empty(&self) -> bool {
        self.fields.is_empty() && self.file.is_none()
    }

    pub fn body(&self) -> Result<String> {
        if let Some(file) = &self.file {
            return files::read_text(file);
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

pub async fn run(args: SendArgs) -> Result<()> {
    ensure!(args.source_token.as_ref().is_none_or(|token| !token.trim().is_empty()), "the source's token is empty");
    let client = Client::new(ClientArgs { token: args.source_token.or(args.client.token), ..args.client })?;
    let reply = client.call(Method::POST, "/v1/ingest", args.events.body()?.into()).await?;
    let Receipt { accepted, duplicate, invalid, unclaimed, errors } = reply.value;
    client.output.show(&reply.json, || {
        let counts = format!("{accepted} accepted, {duplicate} duplicate, {invalid} invalid, {unclaimed} unclaimed");
        let line = |error: &RecordError| format!("\n  record {}: {}", error.index, printable(&error.reason, 1000));
        counts + &errors.iter().map(line).collect::<String>()
    })?;
    ensure!(invalid == 0, "not every record was valid");
    Ok(())
}
