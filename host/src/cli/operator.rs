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
    output::{Column, Row, align, columns, text},
};
use crate::{
    api::{
        AuditEntry, ClaimSpec, ClaimView, HourlyUsage, Listing, Name, SharedView, UsageColumns, UsageFilter,
        UsageFormat,
    },
    catalog::Claim,
};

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

impl Row for ClaimView {
    fn columns() -> Vec<Column<Self>> {
        columns![bucket, tenant, since]
    }
}

impl ClaimAction {
    pub async fn run(self, client: &Client) -> Result<()> {
        let path = |Which { source, bucket }: &Which| format!("/v1/sources/{source}/buckets/{bucket}");
        match self {
            Self::Put { claim, since } => {
                let spec = ClaimSpec { tenant: client.tenant.clone(), since, source: None, bucket: None };
                client.send_and_print(Method::PUT, &path(&claim), &spec).await
            }
            Self::List { source } => {
                client.output.table(&client.list::<ClaimView>(&format!("/v1/sources/{source}/buckets")).await?)
            }
            Self::Get(claim) => client.get_and_print(&path(&claim)).await,
            Self::Delete(claim) => {
                client.delete(&path(&claim)).await?;
                client.output.show(&json!({"deleted": claim.bucket}), || format!("deleted {}", claim.bucket))
            }
        }
    }
}

pub async fn shared(client: &Client) -> Result<()> {
    let reply = client.get(&client.path("shared")).await?;
    let SharedView { targets, modules, buckets } = reply.value;
    let row = |kind: &str, name: String, more: String| vec![kind.to_owned(), name, more];
    let mut rows = Vec::from_iter(targets.iter().map(|target| row("target", text(&target.name), text(&target.arn))));
    rows.extend(modules.iter().map(|module| row("module", text(&module.name), text(&module.newest.version))));
    rows.extend(buckets.iter().map(|claim| row("bucket", text(&claim.bucket), text(&claim.source))));
    client.output.show(&reply.json, || align(rows))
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
    /// Add the column filter_microseconds to CSV
    #[arg(long, requires = "csv")]
    all_columns: bool,
    /// Of every tenant, deleted ones too (takes the admin token)
    #[arg(long)]
    all_tenants: bool,
    #[command(flatten)]
    client: ClientArgs,
}

impl Row for HourlyUsage {
    fn columns() -> Vec<Column<Self>> {
        columns![hour, tenant, used.events, used.deliveries, used.bytes, used.fuel, filter_microseconds]
    }
}

pub async fn usage(args: UsageArgs) -> Result<()> {
    let client = Client::new(args.client)?.shared(args.all_tenants);
    let query = query(&UsageFilter {
        from: args.from,
        to: args.to,
        format: args.csv.then_some(UsageFormat::Csv),
        columns: args.all_columns.then_some(UsageColumns::All),
    });
    let path = client.path(&format!("usage?{query}"));
    if !args.csv {
        return client.output.table(&client.list::<HourlyUsage>(&path).await?);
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

impl Row for AuditEntry {
    fn columns() -> Vec<Column<Self>> {
        columns![at, tenant, audit_record.actor, audit_record.action, audit_record.resource]
    }
}

pub async fn audit(args: AuditArgs) -> Result<()> {
    let client = Client::new(args.client)?.shared(args.all_tenants);
    let page = client.get::<Listing<AuditEntry>>(&client.path(&format!("audit?limit={}", args.limit))).await?;
    client.output.table(&page)
}
