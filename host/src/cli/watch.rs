//! `watch`. It connects again by itself, and its cursor makes sure that nothing is missed in silence.

use std::{convert::Infallible, time::Duration};

use anyhow::{Context, Result, bail};
use http_body_util::BodyExt;
use hyper::Method;
use serde_json::Value;

use super::{
    client::{Client, ClientArgs, Refusal, query},
    output::{print, text},
};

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
    let (client, place) = (Client::new(args.client)?, args.place.unwrap_or_default());
    let (bucket, prefix) = place.split_once('/').unwrap_or((&place, ""));
    let events = args.events.iter().map(|name| ("events", Some(&**name)));
    let rest = [("suffix", &args.suffix), ("filter", &args.filter), ("params", &args.params)]
        .map(|(name, value)| (name, value.as_deref()));
    let query = query(events.chain(rest).chain([("bucket", Some(bucket)), ("prefix", Some(prefix))]));
    let mut watch = Watch {
        path: client.path(&format!("listen?{query}&ping={PING_SECONDS}")),
        client,
        cursor: args.cursor,
        began: false,
    };
    loop {
        let Err(error) = watch.follow().await;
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
    path: String,
    cursor: String,
    began: bool,
}

impl Watch {
    async fn follow(&mut self) -> Result<Infallible> {
        let path = format!("{}&{}", self.path, query([("cursor", Some(&*self.cursor))]));
        let (_, mut body) = self.client.open(Method::GET, &path, Default::default()).await?;
        let (mut pending, patience) = (Vec::new(), Duration::from_secs(6 * PING_SECONDS));
        while let Some(frame) =
            tokio::time::timeout(patience, body.frame()).await.context("the server has gone silent")?
        {
            for piece in frame?.into_data().unwrap_or_default().split_inclusive(|byte| *byte == b'\n') {
                pending.extend_from_slice(piece);
                if piece.ends_with(b"\n") {
                    self.show(&serde_json::from_slice(&std::mem::take(&mut pending))?)?;
                } else if pending.len() > MAX_LINE_BYTES {
                    bail!("a line has no end");
                }
            }
        }
        bail!("the server ended the stream")
    }

    fn show(&mut self, line: &Value) -> Result<()> {
        self.cursor = text(&line["Cursor"]);
        if !std::mem::replace(&mut self.began, true) {
            eprintln!("watching from the cursor {}", self.cursor);
        }
        let (record, error) = (&line["Records"][0], &line["Error"]);
        let output = ["Output", "OutputBase64"].into_iter().find_map(|name| line.get(name));
        let for_people = match output {
            Some(output) => text(output),
            None if line["Gap"] == true => "some events were missed: they have left the journal".to_owned(),
            None if !error.is_null() => format!("{}: {}", text(&error["key"]), text(&error["reason"])),
            None if record.is_null() => return Ok(()),
            None => {
                let [time, name, bucket, key] = ["/eventTime", "/eventName", "/s3/bucket/name", "/s3/object/key"]
                    .map(|path| text(record.pointer(path).unwrap_or(&Value::Null)));
                format!("{time} {name} {bucket}/{key}")
            }
        };
        print(if self.client.output.json { line.to_string() } else { for_people })
    }
}
