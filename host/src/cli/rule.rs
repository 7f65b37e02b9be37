//! `rule`.

use anyhow::{Context, Result, ensure};
use clap::Subcommand;
use hyper::Method;
use serde::Deserialize;

use super::{
    client::{Client, query},
    collection::Collection,
    output::{Column, Row, columns, table, text},
    resources::Common,
};
use crate::{
    api::{Listing, ModuleVersion, Name, RuleHour, RuleLog, RuleStats, RuleStatsQuery, RuleView},
    digest::Digest,
    sandbox::builtin,
};

#[derive(Subcommand)]
pub enum RuleAction {
    #[command(flatten)]
    Common(Common),
    /// Show its counts by the hour, its filters' latest logs, and why it cannot deliver
    Stats {
        name: Name,
        /// A date in UTC, or a time [default: a day before --to]
        #[arg(long, value_name = "TIME")]
        from: Option<String>,
        /// The first that is left out [default: now]
        #[arg(long, value_name = "TIME")]
        to: Option<String>,
    },
    /// List the revisions that are kept
    Revisions { name: Name },
    /// Save an earlier revision again, as a new one. Its filters keep the secrets that they have now
    Rollback { name: Name, revision: u32 },
}

/// A rule in the list of its revisions, which has other columns than the list of rules.
#[derive(Deserialize)]
#[serde(transparent)]
struct RevisionRow {
    rule: RuleView,
}

impl Row for RevisionRow {
    fn columns() -> Vec<Column<Self>> {
        columns![rule.revision, rule.saved_at, rule.spec.bucket, rule.spec.target, rule.spec.filters]
    }
}

impl RuleAction {
    pub async fn run(self, client: &Client) -> Result<()> {
        match self {
            Self::Common(common) => common.run::<RuleView>(client).await,
            Self::Stats { name, from, to } => {
                let path =
                    format!("{}/stats?{}", RuleView::item_path(client, &name), query(&RuleStatsQuery { from, to }));
                let stats = client.get::<RuleStats>(&path).await?;
                client.output.show(&stats.json, || describe(&stats.value))
            }
            Self::Revisions { name } => {
                let path = format!("{}/revisions", RuleView::item_path(client, &name));
                client.output.table(&client.get::<Listing<RevisionRow>>(&path).await?)
            }
            Self::Rollback { name, revision } => {
                let path = RuleView::item_path(client, &name);
                let kept = client.get::<Listing<RuleView>>(&format!("{path}/revisions")).await?.value.items;
                let numbers = Vec::from_iter(kept.iter().map(|kept| kept.revision.to_string())).join(", ");
                let missing =
                    || format!("the rule `{name}` has no revision {revision}; those that are kept are {numbers}");
                let RuleView { mut spec, on_jaq, module_sha256, .. } =
                    kept.into_iter().find(|kept| kept.revision == revision).with_context(missing)?;
                for (index, filter) in spec.filters.iter_mut().enumerate() {
                    if let Some(Some(then)) = module_sha256.get(index) {
                        check_same_code(client, &filter.module, *then).await?;
                    }
                    // As a changed program it would move to jq, and so not do what it did.
                    if on_jaq.contains(&index) {
                        filter.module = format!("{}{}", builtin::PREFIX, builtin::JAQ);
                    }
                    filter.secrets.get_or_insert_default();
                }
                client.send_and_print(Method::PUT, &path, &spec).await
            }
        }
    }
}

/// A module that was deleted and uploaded again counts its versions from 1 again, so a version may be other code now.
async fn check_same_code(client: &Client, module: &str, then: Digest) -> Result<()> {
    let Some((name, version)) = module.split_once('@') else { return Ok(()) };
    let path =
        name.strip_prefix("shared:").map_or_else(|| format!("modules/{name}"), |name| format!("shared/modules/{name}"));
    let versions = client.get::<Listing<ModuleVersion>>(&client.path(&format!("{path}/versions"))).await?.value.items;
    let is_other_code = versions.iter().any(|now| now.version.to_string() == version && now.sha256 != then);
    ensure!(
        !is_other_code,
        "`{module}` is other code now than that revision ran; upload that code again, and save the rule with it"
    );
    Ok(())
}

impl Row for RuleHour {
    fn columns() -> Vec<Column<Self>> {
        columns![
            hour,
            counts.matched,
            counts.delivered,
            counts.dropped,
            counts.dead_letters,
            counts.failed,
            counts.fuel,
            counts.filter_micros
        ]
    }
}

fn describe(RuleStats { items, logs, problem }: &RuleStats) -> String {
    let mut lines = vec![table(items)];
    for RuleLog { at, module, error, logs } in logs.iter().rev() {
        let said = logs.iter().map(|line| (line.level.to_string(), &line.message));
        let failed = error.iter().map(|error| ("failed".to_owned(), error));
        lines.extend(
            said.chain(failed).map(|(level, message)| format!("{at:.0} {} {level}: {}", text(module), text(message))),
        );
    }
    lines.extend(problem.iter().map(|problem| text(&problem.text)));
    lines.join("\n")
}
