//! `claim`, `shared`, `usage` and `audit`.

use std::io::Write;

use anyhow::Result;
use clap::Subcommand;
use http_body_util::BodyExt;
use hyper::Method;
use jiff::Timestamp;
use serde_json::json;

use super::{
    client::{Client, ClientArgs, query},
    output::{items, text},
    resources::write,
};
use crate::{catalog::Claim, model::Name};

#[derive(Subcommand)]
pub enum ClaimAction {
    /// Give buckets to the tenant in --tenant, or change their owner
    #[command(after_help = "Example:\n  bucketsieve claim put store 'acme-*' --tenant acme")]
    Put {
        #[command(flatten)]
        claim: Which,
        /// Events from before this time go nowhere [default: now, if the buckets had another owner]
        #[arg(long, value_name = "TIME")]
        since: Option<Timestamp>,
    },
    /// List the claims on a shared source
    List { source: Name },
    /// Show one
    Get(Which),
    /// End one
    Delete(Which),
}

#[derive(clap::Args)]
pub struct Which {
    source: Name,
    /// A name, or the start of one followed by `*`
    #[arg(value_parser = |text: &str| Claim::check_pattern(text).map(|()| text.to_owned()))]
    bucket: String,
}

impl ClaimAction {
    pub async fn run(self, client: &Client) -> Result<()> {
        let path = |Which { source, bucket }: &Which| format!("/v1/sources/{source}/buckets/{bucket}");
        match self {
            Self::Put { claim, since } => {
                write(client, Method::PUT, &path(&claim), &json!({"tenant": client.tenant, "since": since})).await
            }
            Self::List { source } => client
                .output
                .table(&client.list(&format!("/v1/sources/{source}/buckets")).await?, &["bucket", "tenant", "since"]),
            Self::Get(claim) => client.output.object(&client.get(&path(&claim)).await?),
            Self::Delete(claim) => {
                client.call(Method::DELETE, &path(&claim), Default::default()).await?;
                client.output.show(&json!({"deleted": claim.bucket}), || format!("deleted {}", claim.bucket))
            }
        }
    }
}

pub async fn shared(client: &Client) -> Result<()> {
    let shared = client.get(&client.path("shared")).await?;
    client.output.show(&shared, || {
        let kinds = [("targets", "name", "arn"), ("modules", "name", "version"), ("buckets", "bucket", "source")];
        let rows = kinds.into_iter().flat_map(|(kind, name, more)| {
            items(&shared[kind])
                .map(move |item| vec![kind.trim_end_matches('s').to_owned(), text(&item[name]), text(&item[more])])
        });
        super::output::align(rows.collect())
    })
}

#[derive(clap::Args)]
pub struct UsageArgs {
    /// A date in UTC, or a time
    #[arg(long, value_name = "TIME")]
    from: Option<String>,
    /// The first that is left out
    #[arg(long, value_name = "TIME")]
    to: Option<String>,
    /// Print CSV
    #[arg(long, conflicts_with = "json")]
    csv: bool,
    /// Of every tenant, deleted ones too (takes the admin token)
    #[arg(long)]
    all_tenants: bool,
    #[command(flatten)]
    client: ClientArgs,
}

pub async fn usage(args: UsageArgs) -> Result<()> {
    let client = Client::new(args.client)?.shared(args.all_tenants);
    let query =
        query([("from", args.from.as_deref()), ("to", args.to.as_deref()), ("format", args.csv.then_some("csv"))]);
    let path = client.path(&format!("usage?{query}"));
    if !args.csv {
        return client
            .output
            .table(&client.list(&path).await?, &["hour", "tenant", "events", "deliveries", "bytes", "fuel"]);
    }
    let (_, mut body) = client.open(Method::GET, &path, Default::default()).await?;
    while let Some(frame) = body.frame().await {
        std::io::stdout().write_all(&frame?.into_data().unwrap_or_default())?;
    }
    Ok(())
}

#[derive(clap::Args)]
pub struct AuditArgs {
    /// How many of the latest to show
    #[arg(long, default_value_t = 100, value_parser = clap::value_parser!(u16).range(1..=1000))]
    limit: u16,
    /// Of every tenant and the operator (takes the admin token)
    #[arg(long)]
    all_tenants: bool,
    #[command(flatten)]
    client: ClientArgs,
}

pub async fn audit(args: AuditArgs) -> Result<()> {
    let client = Client::new(args.client)?.shared(args.all_tenants);
    let page = client.get(&client.path(&format!("audit?limit={}", args.limit))).await?;
    client.output.table(&page, &["at", "tenant", "actor", "action", "resource"])
}
