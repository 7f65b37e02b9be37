//! `target`.

use anyhow::{Result, ensure};
use clap::Subcommand;
use hyper::Method;
use jiff::{Timestamp, tz::TimeZone};
use serde::Serialize;
use serde_json::json;

use super::{
    client::{Client, Reply},
    collection::Collection,
    consumer,
    fields::Fields,
    output::{Column, Row, columns},
    progress::Progress,
    resources::{Basic, Common},
    sync::SyncArgs,
};
use crate::{
    api::{Listing, Name, Reference, Span, TargetState, TargetStatus, TargetView, TenantView, TestResult},
    input::time,
};

#[derive(Subcommand)]
pub enum TargetAction {
    #[command(flatten)]
    Common(Common),
    /// Change some settings and keep the rest. FIELD:=null removes a setting, a secret or one header
    Set {
        name: Name,
        #[command(flatten)]
        fields: Fields,
    },
    /// Show its state, backlog and last error
    Status {
        #[arg(value_parser = Name::reference)]
        name: Name,
    },
    /// Stop sending. Its backlog goes on growing
    Pause(Targets),
    /// Send again, at once
    Resume(Targets),
    /// Send one test message, past the backlog and the filters
    Test {
        #[arg(value_parser = Name::reference)]
        name: Name,
    },
    /// Drop its whole backlog for good
    Purge {
        #[arg(value_parser = Name::reference)]
        name: Name,
    },
    /// Move its backlog to the current revisions of its rules
    Requeue {
        #[arg(value_parser = Name::reference)]
        name: Name,
    },
    /// Send recent events again, through the current rules and under new ids
    Replay {
        #[arg(value_parser = Name::reference)]
        name: Name,
        /// From this time of arrival, such as 2030-01-01T09:00:00Z, or a date in UTC [default: the journal's start]
        #[arg(long, value_name = "TIME", value_parser = time_or_date)]
        since: Option<Timestamp>,
        /// Until this time of arrival [default: now]
        #[arg(long, value_name = "TIME", value_parser = time_or_date)]
        until: Option<Timestamp>,
        /// Only through this rule
        #[arg(long)]
        rule: Option<Name>,
        /// Only count
        #[arg(long)]
        check: bool,
    },
    /// List a bucket through its rules and filters, to fill it or to repair it
    Sync(SyncArgs),
}

#[derive(clap::Args)]
pub struct Targets {
    #[arg(required_unless_present = "all", conflicts_with = "all", value_parser = Name::reference)]
    name: Option<Name>,
    /// Every target of the tenant
    #[arg(long)]
    all: bool,
    /// With --all and the admin token: of every tenant, and the shared ones
    #[arg(long, requires = "all", conflicts_with = "name")]
    all_tenants: bool,
}

impl TargetAction {
    pub async fn run(self, client: &Client) -> Result<()> {
        let path = |name: &Name, action: &str| format!("{}/{action}", TargetView::item_path(client, name));
        match self {
            Self::Common(Common::Basic(Basic::Get { name })) => {
                let target = client.get::<TargetView>(&TargetView::item_path(client, &name)).await?;
                client.output.object(&target)?;
                target.value.queue_url.filter(|_| !client.output.json).map_or(Ok(()), |url| consumer::explain(&url))
            }
            Self::Common(common) => common.run::<TargetView>(client).await,
            Self::Set { name, fields } => {
                let saved = client
                    .send_and_print(Method::PATCH, &TargetView::item_path(client, &name), &fields.to_json()?)
                    .await;
                saved.map_err(|error| fields.advise(error))
            }
            Self::Status { name } => client.get_and_print(&path(&name, "status")).await,
            Self::Pause(targets) => targets.post(client, "pause").await,
            Self::Resume(targets) => targets.post(client, "resume").await,
            Self::Purge { name } => client.act("purging", &path(&name, "purge"), &json!({})).await,
            Self::Requeue { name } => client.act("requeuing", &path(&name, "requeue"), &json!({})).await,
            Self::Replay { name, since, until, rule, check } => {
                client.act("replaying", &path(&name, "replay"), &Span { since, until, rule, check }).await
            }
            Self::Sync(args) => args.run(client).await,
            Self::Test { name } => {
                let answer = Progress::during("sending", client.trigger::<TestResult>(&path(&name, "test"))).await?;
                client.output.object(&answer)?;
                ensure!(answer.value.ok, "the target did not take the test message");
                Ok(())
            }
        }
    }
}

/// What became of one of many targets.
#[derive(Serialize)]
struct ChangedRow {
    tenant: String,
    target: Reference,
    state: TargetState,
    backlog: u64,
}

impl Row for ChangedRow {
    fn columns() -> Vec<Column<Self>> {
        columns![tenant, target, state, backlog]
    }
}

impl Targets {
    async fn post(self, client: &Client, action: &str) -> Result<()> {
        if let Some(name) = &self.name {
            let path = format!("{}/{action}", TargetView::item_path(client, name));
            return client.output.object(&client.trigger::<TargetStatus>(&path).await?);
        }
        let mut owners = vec![(client.tenant.to_string(), client.path("targets"))];
        if self.all_tenants {
            let of_tenant = |TenantView { name, .. }| (name.to_string(), format!("/v1/tenants/{name}/targets"));
            owners = client.list("/v1/tenants").await?.value.items.into_iter().map(of_tenant).collect();
            owners.push(("(shared)".to_owned(), "/v1/targets".to_owned()));
        }
        let mut rows = Vec::new();
        let progress = Progress::counting("tenants", owners.len());
        for (tenant, targets) in owners {
            for TargetView { name, .. } in client.list(&targets).await?.value.items {
                let TargetStatus { state, backlog, .. } =
                    client.trigger(&format!("{targets}/{name}/{action}")).await?.value;
                rows.push(ChangedRow { tenant: tenant.clone(), target: name, state, backlog });
            }
            progress.step();
        }
        drop(progress);
        client.output.table(&Reply::of(Listing::whole(rows)))
    }
}

fn time_or_date(text: &str) -> Result<Timestamp, &'static str> {
    time::parse_time_or_date(text, &TimeZone::UTC)
}
