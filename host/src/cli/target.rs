//! `target`.

use anyhow::{Result, ensure};
use clap::Subcommand;
use hyper::Method;
use jiff::Timestamp;
use serde_json::{Value, json};

use super::{
    client::Client,
    output::{items, plain},
    progress::Progress,
    resources::{Collection, Common, status, write},
};
use crate::model::Name;

const TARGETS: &Collection = &Collection::TARGETS;

#[derive(Subcommand)]
pub enum TargetAction {
    #[command(flatten)]
    Common(Common),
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
        /// From this time of arrival, such as 2030-01-01T09:00:00Z [default: the journal's start]
        #[arg(long, value_name = "TIME")]
        since: Option<Timestamp>,
        /// Until this time of arrival [default: now]
        #[arg(long, value_name = "TIME")]
        until: Option<Timestamp>,
        /// Only through this rule
        #[arg(long)]
        rule: Option<Name>,
    },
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
        let path = |name: &Name, action: &str| format!("{}/{action}", TARGETS.item(client, name));
        match self {
            Self::Common(common) => common.run(client, TARGETS).await,
            Self::Status { name } => status(client, TARGETS, &name).await,
            Self::Pause(targets) => targets.post(client, "pause").await,
            Self::Resume(targets) => targets.post(client, "resume").await,
            Self::Purge { name } => client.act("purging", &path(&name, "purge"), &json!({})).await,
            Self::Requeue { name } => client.act("requeuing", &path(&name, "requeue"), &json!({})).await,
            Self::Replay { name, since, until, rule } => {
                let span = json!({"since": since, "until": until, "rule": rule});
                client.act("replaying", &path(&name, "replay"), &span).await
            }
            Self::Test { name } => {
                let (path, nothing) = (path(&name, "test"), json!({}));
                let answer = Progress::during("sending", client.send_json(Method::POST, &path, &nothing)).await?;
                client.output.object(&answer)?;
                ensure!(answer["ok"] == true, "the target did not take the test message");
                Ok(())
            }
        }
    }
}

impl Targets {
    async fn post(self, client: &Client, action: &str) -> Result<()> {
        if let Some(name) = &self.name {
            return write(client, Method::POST, &format!("{}/{action}", TARGETS.item(client, name)), &json!({})).await;
        }
        let names = |page: Value| items(&page["items"]).map(|item| plain(&item["name"], 63)).collect::<Vec<_>>();
        let mut owners = vec![(client.tenant.to_string(), client.path("targets"))];
        if self.all_tenants {
            let of_tenant = |tenant: String| (tenant.clone(), format!("/v1/tenants/{tenant}/targets"));
            owners = names(client.list("/v1/tenants").await?).into_iter().map(of_tenant).collect();
            owners.push(("(shared)".to_owned(), "/v1/targets".to_owned()));
        }
        let (mut done, progress) = (Vec::new(), Progress::counting("tenants", owners.len()));
        for (tenant, targets) in owners {
            for target in names(client.list(&targets).await?) {
                let status =
                    client.send_json(Method::POST, &format!("{targets}/{target}/{action}"), &json!({})).await?;
                done.push(
                    json!({"tenant": tenant, "target": target, "state": status["state"], "backlog": status["backlog"]}),
                );
            }
            progress.step();
        }
        drop(progress);
        client.output.table(&json!({"items": done}), &["tenant", "target", "state", "backlog"])
    }
}
