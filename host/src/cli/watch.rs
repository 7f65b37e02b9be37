//! `watch`. It connects again by itself, and its cursor makes sure that nothing is missed in silence.

use std::{convert::Infallible, time::Duration};

use anyhow::{Context, Result, bail};
use http_body_util::BodyExt;
use serde_json::Value;

use super::{
    client::{Client, ClientArgs, Refusal, query},
    output::{print_or_stop, text},
};
use crate::api::{ListenError, ListenLine, ListenQuery, ListenedRecord};

const PING_SECONDS: u64 = 10;
/// Far above the largest output of a filter, in JSON.
const MAX_LINE_BYTES: usize = 128 << 20;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  bucketsieve watch photos/2026/ --events put --suffix .jpg
  bucketsieve watch --filter builtin:jq --params '{\"program\": \".Key\"}'")]
pub struct WatchArgs {
    /// [default: every bucket]
    #[arg(value_name = "BUCKET[/PREFIX]")]
    place: Option<String>,
    /// Event names or their short forms
    #[arg(long, value_delimiter = ',', default_value = "put,delete,get")]
    events: Vec<String>,
    /// Only keys that end so
    #[arg(long)]
    suffix: Option<String>,
    /// A module that each event passes through
    #[arg(long, value_name = "MODULE")]
    filter: Option<String>,
    /// Its params
    #[arg(long, value_name = "JSON", requires = "filter")]
    params: Option<String>,
    /// Start after this `Cursor`, which --json prints. 0 is the journal's start
    #[arg(long, default_value = "now")]
    cursor: String,
    #[command(flatten)]
    client: ClientArgs,
}

pub async fn run(args: WatchArgs) -> Result<()> {
    let client = Client::new(args.client)?;
    let place = args.place.unwrap_or_default();
    let (bucket, prefix) = place.split_once('/').unwrap_or((&place, ""));
    let query = ListenQuery {
        bucket: Some(bucket.to_owned()),
        events: args.events,
        prefix: Some(prefix.to_owned()),
        suffix: args.suffix,
        ping: Some(PING_SECONDS.to_string()),
        cursor: Some(args.cursor),
        filter: args.filter,
        params: args.params,
    };
    let mut watch = Watch { client, query, began: false };
    loop {
        let Err(error) = watch.stream().await;
        let is_refusal =
            error.downcast_ref().is_some_and(|refusal: &Refusal| refusal.status < 500 && refusal.status != 429);
        if !watch.began || is_refusal || super::output::is_broken_pipe(&error) {
            return Err(error);
        }
        eprintln!("bucketsieve: {error:#}; connecting again");
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
}

struct Watch {
    client: Client,
    /// Its cursor moves on with each line.
    query: ListenQuery,
    began: bool,
}

impl Watch {
    async fn stream(&mut self) -> Result<Infallible> {
        let path = self.client.path(&format!("listen?{}", query(&self.query)));
        let mut body = self.client.stream(&path).await?;
        let mut pending = Vec::new();
        let timeout = Duration::from_secs(6 * PING_SECONDS);
        while let Some(frame) =
            tokio::time::timeout(timeout, body.frame()).await.context("the server has gone silent")?
        {
            for piece in frame?.into_data().unwrap_or_default().split_inclusive(|byte| *byte == b'\n') {
                pending.extend_from_slice(piece);
                if piece.ends_with(b"\n") {
                    self.show(&std::mem::take(&mut pending))?;
                } else if pending.len() > MAX_LINE_BYTES {
                    bail!("a line has no end");
                }
            }
        }
        bail!("the server ended the stream")
    }

    fn show(&mut self, json: &[u8]) -> Result<()> {
        let line: ListenLine = serde_json::from_slice(json)?;
        self.query.cursor = line.cursor;
        if !std::mem::replace(&mut self.began, true) {
            eprintln!("watching from the cursor {}", text(&self.query.cursor));
        }
        let for_people = if let Some(output) = line.output.or(line.output_base64) {
            text(&output)
        } else if line.gap {
            "some events were missed: they have left the journal".to_owned()
        } else if let Some(ListenError { key, reason }) = &line.error {
            format!("{}: {}", text(key), text(reason))
        } else if let Some(record) = line.records.iter().flatten().next() {
            let ListenedRecord { event_name, event_time, s3 } = serde_json::from_str(record.get())?;
            format!("{} {} {}/{}", text(&event_time), text(&event_name), text(&s3.bucket.name), text(&s3.object.key))
        } else {
            return Ok(());
        };
        print_or_stop(if self.client.output.json {
            serde_json::from_slice::<Value>(json)?.to_string()
        } else {
            for_people
        })
    }
}
