//! `usage`.

use std::io::Write;

use anyhow::Result;
use http_body_util::BodyExt;

use super::{
    client::{Client, ClientArgs, query},
    output::{Column, Row, columns, table},
};
use crate::api::{HourlyUsage, TenantUsage, UsageColumns, UsageFilter, UsageFormat, UsagePeriod, UsageTotals};

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("summed").multiple(true).args(["month", "totals"]))]
pub struct UsageArgs {
    /// A date in UTC or in --zone, or a time
    #[arg(long, value_name = "TIME")]
    from: Option<String>,
    /// The first that is left out
    #[arg(long, value_name = "TIME")]
    to: Option<String>,
    /// Sum each tenant's usage over a calendar month, such as 2030-01
    #[arg(long, conflicts_with_all = ["from", "to"])]
    month: Option<String>,
    /// Sum each tenant's usage from --from to --to [default period: this month]
    #[arg(long)]
    totals: bool,
    /// The time zone of the month and the dates, such as Europe/Berlin [default: UTC]
    #[arg(long, requires = "summed")]
    zone: Option<String>,
    /// Print CSV
    #[arg(long, conflicts_with = "json")]
    csv: bool,
    /// Add the columns filter_microseconds and tenant_id to the CSV of hours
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

impl Row for TenantUsage {
    fn columns() -> Vec<Column<Self>> {
        columns![
            tenant,
            tenant_id,
            deleted,
            sum.used.events,
            sum.used.deliveries,
            sum.used.bytes,
            sum.used.fuel,
            sum.filter_microseconds
        ]
    }
}

pub async fn run(args: UsageArgs) -> Result<()> {
    let UsageArgs { from, to, month, zone, .. } = args;
    let client = Client::new(args.client)?.shared(args.all_tenants);
    let format = args.csv.then_some(UsageFormat::Csv);
    let is_summed = args.totals || month.is_some();
    let path = client.path(&match is_summed {
        true => format!("usage/totals?{}", query(&UsagePeriod { month, from, to, zone, format })),
        false => format!(
            "usage?{}",
            query(&UsageFilter { from, to, format, columns: args.all_columns.then_some(UsageColumns::All) })
        ),
    });
    if args.csv {
        let mut body = client.stream(&path).await?;
        while let Some(frame) = body.frame().await {
            std::io::stdout().write_all(&frame?.into_data().unwrap_or_default())?;
        }
        Ok(())
    } else if is_summed {
        let reply = client.get::<UsageTotals>(&path).await?;
        let UsageTotals { from, to, zone, tenants, .. } = &reply.value;
        client.output.show(&reply.json, || format!("From {from} until {to}, with dates in {zone}:\n{}", table(tenants)))
    } else {
        client.output.table(&client.list::<HourlyUsage>(&path).await?)
    }
}
