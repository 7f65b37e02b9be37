//! Usage: a tenant's, or for the operator everyone's.

pub mod totals;

use std::{fmt, str::FromStr, sync::Arc};

use axum::{
    Json,
    body::Body,
    extract::State,
    http::{HeaderMap, header},
};
use futures_util::{StreamExt, stream};
use jiff::{RoundMode, Timestamp, TimestampRound, Unit};

use super::{
    App, Result, Services,
    auth::Access,
    query::{ListQuery, time},
    signature::{Csv, Encoded},
};
use crate::{
    api::{HourlyUsage, Listing, Usage, UsageFilter, UsageFormat},
    catalog::{Tenant, public_id},
    id::TenantId,
    storage::{Ledger, StorageError, UsageQuery, UsageRow},
};

const CSV: &str = "text/csv; charset=utf-8";

/// The tenant whose rows are listed, or `None` for the operator, who sees everyone's.
pub fn whose(tenant: &Tenant) -> Option<TenantId> {
    (!tenant.is_operator()).then_some(tenant.id)
}

impl Services {
    /// Moves the time that filters have taken on this node into the usage. What cannot be stored now is kept.
    pub async fn bill_filter_time(&self) {
        // The server's own work is not billed.
        drop(self.budgets.host_work.take_spent());
        let filters = &self.budgets.filters;
        let spent =
            Vec::from_iter(filters.take_spent().into_iter().filter(|(tenant, _)| *tenant != TenantId::OPERATOR));
        if !spent.is_empty() && self.storage.add_filter_time(spent.clone()).await.is_err() {
            filters.restore_spent(spent);
        }
    }
}

pub fn start_of_hour(time: Timestamp) -> Timestamp {
    time.round(TimestampRound::new().smallest(Unit::Hour).mode(RoundMode::Floor)).unwrap_or(time)
}

fn accepted_format(headers: &HeaderMap) -> UsageFormat {
    let accepts_csv = headers.get(header::ACCEPT).is_some_and(|accepted| accepted.as_bytes().starts_with(b"text/csv"));
    if accepts_csv { UsageFormat::Csv } else { UsageFormat::Json }
}

pub async fn usage(
    State(app): App,
    Access(tenant): Access,
    headers: HeaderMap,
    query: ListQuery<UsageFilter>,
) -> Result<Encoded<(Json<Listing<HourlyUsage>>, Csv)>> {
    let ListQuery { paging, filter } = query;
    let from = time("from", filter.from.as_deref())?.map_or(Timestamp::MIN, start_of_hour);
    let to = time("to", filter.to.as_deref())?.unwrap_or(Timestamp::MAX);
    // A tenant has one row an hour, so its cursor need not tell its id.
    let own = whose(&tenant);
    let after = paging.cursor()?.map(|UsageCursor { hour, tenant }| (hour, own.unwrap_or(tenant)));
    app.bill_filter_time().await;
    let wanted = UsageQuery { tenant: own, hours: from..to, after, limit: paging.limit };
    match filter.format.unwrap_or_else(|| accepted_format(&headers)) {
        UsageFormat::Csv => {
            let body = csv(app.storage.clone(), wanted, filter.columns.is_some());
            Ok(Encoded::new(([(header::CONTENT_TYPE, CSV)], body)))
        }
        UsageFormat::Json => {
            let found = app.storage.usage(wanted).await?;
            let last = found.items.last().filter(|_| found.more);
            let next = last.map(|row| {
                UsageCursor { hour: row.hour, tenant: if own.is_some() { TenantId(0) } else { row.id } }.to_string()
            });
            let items = found.items.into_iter().map(|UsageRow { hour, id, tenant, used, filter_microseconds }| {
                HourlyUsage { hour, tenant, tenant_id: public_id(id), used, filter_microseconds }
            });
            Ok(Encoded::new(Json(Listing { items: items.collect(), next })))
        }
    }
}

/// The last row of a page of usage.
struct UsageCursor {
    hour: Timestamp,
    tenant: TenantId,
}

impl FromStr for UsageCursor {
    type Err = Box<dyn std::error::Error>;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (hour, tenant) = text.split_once('.').ok_or("it has no dot")?;
        Ok(Self { hour: Timestamp::from_second(hour.parse()?)?, tenant: TenantId(tenant.parse()?) })
    }
}

impl fmt::Display for UsageCursor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.hour.as_second(), self.tenant.0)
    }
}

/// Every row, a page at a time. A failed read cuts the connection, so that a part cannot pass for the whole.
fn csv(storage: Arc<dyn Ledger>, first: UsageQuery, has_all_columns: bool) -> Body {
    let pages = stream::try_unfold(Some(UsageQuery { limit: 5000, ..first }), move |query| {
        let storage = Arc::clone(&storage);
        async move {
            let Some(query) = query else { return Ok::<_, StorageError>(None) };
            let found = storage.usage(query.clone()).await?;
            let next = found
                .items
                .last()
                .filter(|_| found.more)
                .map(|row| UsageQuery { after: Some((row.hour, row.id)), ..query });
            Ok(Some((found.items.iter().map(|row| csv_row(row, has_all_columns)).collect::<String>(), next)))
        }
    });
    let last = if has_all_columns { ",filter_microseconds,tenant_id" } else { "" };
    Body::from_stream(stream::iter([Ok(format!("hour,tenant,events,deliveries,bytes,fuel{last}\r\n"))]).chain(pages))
}

/// No name can hold a comma or a quote. A spreadsheet would read one that starts with `-` as a formula.
fn csv_name(name: &str) -> String {
    if name.starts_with('-') { format!("'{name}") } else { name.to_owned() }
}

fn csv_row(row: &UsageRow, has_all_columns: bool) -> String {
    let last =
        if has_all_columns { format!(",{},{}", row.filter_microseconds, public_id(row.id)) } else { String::new() };
    let UsageRow { hour, tenant, used: Usage { events, deliveries, bytes, fuel }, .. } = row;
    let tenant = csv_name(tenant);
    format!("{hour},{tenant},{events},{deliveries},{bytes},{fuel}{last}\r\n")
}
