//! `claim` and `shared`.

use anyhow::Result;
use clap::Subcommand;
use hyper::Method;
use jiff::Timestamp;
use serde_json::json;

use super::{
    client::{Client, query},
    output::{Column, Row, align, columns, text},
};
use crate::{
    api::{ClaimFilter, ClaimSpec, ClaimView, Listing, Name, SharedView},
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
    List {
        source: Name,
        /// Only those with this in their bucket or their tenant's name
        #[arg(long, value_name = "TEXT")]
        contains: Option<String>,
    },
    /// Show who has a bucket, by its name or by a prefix, on each shared source
    Owner {
        #[arg(value_parser = |text: &str| Claim::check_pattern(text).map(|()| text.to_owned()))]
        bucket: String,
    },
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
            Self::List { source, contains } => {
                let path = format!("/v1/sources/{source}/buckets?{}", query(&ClaimFilter { contains }));
                client.output.table(&client.list::<ClaimView>(&path).await?)
            }
            Self::Owner { bucket } => {
                let found = client.get::<Listing<ClaimView>>(&format!("/v1/buckets/{bucket}")).await?;
                let row = |claim: &ClaimView| vec![text(&claim.source), text(&claim.bucket), text(&claim.tenant)];
                let head = ["SOURCE", "BUCKET", "TENANT"].map(str::to_owned).to_vec();
                client.output.show(&found.json, || {
                    align(std::iter::once(head).chain(found.value.items.iter().map(row)).collect())
                })?;
                anyhow::ensure!(!found.value.items.is_empty(), "no claim covers the bucket `{bucket}`");
                Ok(())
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
