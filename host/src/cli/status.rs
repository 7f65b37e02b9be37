//! `status`.

use anyhow::Result;
use serde::Serialize;
use serde_json::json;

use super::{
    broken,
    client::{Client, ClientArgs},
    output::{Column, Differs, Row, columns, table, text},
};
use crate::api::{Reference, TargetHealth, TargetStatus, TenantHealth, TenantTrouble};

#[derive(clap::Args)]
pub struct StatusArgs {
    /// List the tenants that are in trouble, worst first (takes the admin token)
    #[arg(long)]
    all_tenants: bool,
    /// Exit with 3 if anything is in trouble
    #[arg(long)]
    exit_code: bool,
    #[command(flatten)]
    client: ClientArgs,
}

#[derive(Serialize)]
struct StatusRow {
    #[serde(flatten)]
    status: TargetStatus,
    target: Reference,
}

impl Row for StatusRow {
    fn columns() -> Vec<Column<Self>> {
        columns![
            target,
            status.state,
            status.backlog,
            status.oldest_age_seconds,
            status.shed,
            status.failing,
            status.dead_letters,
            status.last_error
        ]
    }
}

impl Row for TenantTrouble {
    fn columns() -> Vec<Column<Self>> {
        columns![
            tenant,
            targets_down,
            backlog,
            oldest_age_seconds,
            dead_letters_last_hour,
            failing,
            full,
            broken,
            targets
        ]
    }
}

pub async fn run(args: StatusArgs) -> Result<()> {
    let client = Client::new(args.client)?;
    let is_ok = if args.all_tenants { of_all(&client).await? } else { of_tenant(&client).await? };
    Differs::exit_if(args.exit_code && !is_ok)
}

async fn of_all(client: &Client) -> Result<bool> {
    let troubles = client.list::<TenantTrouble>("/v1/health").await?;
    let items = &troubles.value.items;
    client
        .output
        .show(&troubles.json, || if items.is_empty() { "No tenant is in trouble.".to_owned() } else { table(items) })?;
    Ok(items.is_empty())
}

async fn of_tenant(client: &Client) -> Result<bool> {
    let TenantHealth { ok, suspended, targets, rules, dead_letters_last_hour, .. } =
        client.get(&client.path("health")).await?.value;
    let rows =
        Vec::from_iter(targets.into_iter().map(|TargetHealth { name, status, .. }| StatusRow { status, target: name }));
    let for_people = || {
        let mut lines = vec![table(&rows)];
        lines.extend(suspended.then(|| "The tenant is suspended.".to_owned()));
        for StatusRow { status, target } in &rows {
            lines.extend(status.trouble.iter().map(|trouble| format!("target {target}: {}", text(trouble))));
        }
        lines.extend(rules.iter().map(|rule| format!("rule {}: {}", rule.name, text(&rule.text))));
        let of_others =
            dead_letters_last_hour.saturating_sub(rows.iter().map(|row| row.status.dead_letters_last_hour).sum());
        lines.extend(
            (of_others > 0)
                .then(|| format!("Targets that are gone have new dead letters: {of_others} in the last hour.")),
        );
        lines.join("\n")
    };
    client.output.show(&json!({"items": rows, "next": null, "rules": rules, "ok": ok}), for_people)?;
    broken::warn(client, None).await;
    Ok(ok)
}
