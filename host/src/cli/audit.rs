//! `audit`.

use anyhow::Result;

use super::{
    client::{Client, ClientArgs, query},
    output::{Column, Row, columns},
};
use crate::api::{AuditEntry, AuditFilter, Listing};

#[derive(clap::Args)]
pub struct AuditArgs {
    /// How many of the latest to show
    #[arg(long, default_value_t = 100, value_parser = clap::value_parser!(u16).range(1..=1000))]
    limit: u16,
    /// Only what `admin` did, or a key with this id or name
    #[arg(long)]
    actor: Option<String>,
    /// Only this action, such as put, delete or purge
    #[arg(long)]
    action: Option<String>,
    /// Only entries with this in their resource or detail
    #[arg(long, value_name = "TEXT")]
    contains: Option<String>,
    /// From this time, or this date in UTC
    #[arg(long, value_name = "TIME")]
    since: Option<String>,
    /// Until this time, or the start of this date in UTC
    #[arg(long, value_name = "TIME")]
    until: Option<String>,
    /// Of every tenant and the operator (takes the admin token)
    #[arg(long)]
    all_tenants: bool,
    /// With --all-tenants: of every tenant that has had this name, deleted ones too
    #[arg(long, value_name = "TENANT", requires = "all_tenants")]
    named: Option<String>,
    #[command(flatten)]
    client: ClientArgs,
}

impl Row for AuditEntry {
    fn columns() -> Vec<Column<Self>> {
        columns![
            at,
            tenant,
            audit_record.actor,
            audit_record.action,
            audit_record.resource,
            audit_record.actor_name,
            audit_record.detail
        ]
    }
}

pub async fn run(args: AuditArgs) -> Result<()> {
    let AuditArgs { limit, actor, action, contains, since, until, named, .. } = args;
    let client = Client::new(args.client)?.shared(args.all_tenants);
    let filter = query(&AuditFilter { actor, action, contains, since, until, tenant: named });
    client
        .output
        .table(&client.get::<Listing<AuditEntry>>(&client.path(&format!("audit?limit={limit}&{filter}"))).await?)
}
