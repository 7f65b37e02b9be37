//! Usage and the audit log: a tenant's, or for the operator everyone's.

use std::sync::Arc;

use axum::{
    Json,
    body::Body,
    extract::State,
    http::{HeaderMap, header},
    response::{IntoResponse, Response},
};
use futures_util::{StreamExt, stream};
use jiff::{RoundMode, Timestamp, TimestampRound, Unit};
use serde_json::{Value, json};

use super::{
    App, Result,
    auth::Access,
    paging::{ListQuery, page},
};
use crate::{
    catalog::Tenant,
    model::{Invalid, TenantId},
    store::{Store, StoreError, Usage, UsageQuery, UsageRow},
};

fn whose(tenant: &Tenant) -> Option<TenantId> {
    (!tenant.is_operator()).then_some(tenant.id)
}

pub async fn audit(State(app): App, Access(tenant): Access, query: ListQuery) -> Result<Json<Value>> {
    query.only([])?;
    let found = app.pipeline.store.audit(whose(&tenant), query.after_id()?.unwrap_or(u64::MAX), query.limit).await?;
    let next = found.items.last().filter(|_| found.more).map(|entry| entry.id.to_string());
    Ok(page(found.items.iter().map(|entry| json!(entry)).collect(), next))
}

pub fn start_of_hour(time: Timestamp) -> Timestamp {
    time.round(TimestampRound::new().smallest(Unit::Hour).mode(RoundMode::Floor)).unwrap_or(time)
}

fn time(field: &str, text: Option<&str>) -> Result<Option<Timestamp>, Invalid> {
    // An offset's `+` that was not escaped arrives as a space.
    let parse = |text: &str| text.replace(' ', "+").parse().or_else(|_| format!("{text}T00:00:00Z").parse());
    text.map(parse)
        .transpose()
        .map_err(|_| Invalid::new(field, "must be a date, or a time such as 2030-01-01T09:00:00Z"))
}

pub async fn usage(State(app): App, Access(tenant): Access, headers: HeaderMap, query: ListQuery) -> Result<Response> {
    let [from, to, format] = query.only(["from", "to", "format"])?;
    let hours = time("from", from)?.map_or(Timestamp::MIN, start_of_hour)..time("to", to)?.unwrap_or(Timestamp::MAX);
    let position = |text: &str| {
        let (hour, tenant) = text.split_once('.')?;
        Some((Timestamp::from_second(hour.parse().ok()?).ok()?, TenantId(tenant.parse().ok()?)))
    };
    let after =
        query.after.as_deref().map(|text| position(text).ok_or(Invalid::new("after", "must be the `next` of a page")));
    let wanted = UsageQuery { tenant: whose(&tenant), hours, after: after.transpose()?, limit: query.limit };
    let accepts_csv = headers.get(header::ACCEPT).is_some_and(|accepted| accepted.as_bytes().starts_with(b"text/csv"));
    match format.unwrap_or(if accepts_csv { "csv" } else { "json" }) {
        "csv" => {
            Ok(([(header::CONTENT_TYPE, "text/csv; charset=utf-8")], csv(Arc::clone(&app.pipeline.store), wanted))
                .into_response())
        }
        "json" => {
            let found = app.pipeline.store.usage(wanted).await?;
            let next =
                found.items.last().filter(|_| found.more).map(|row| format!("{}.{}", row.hour.as_second(), row.id.0));
            Ok(page(found.items.iter().map(|row| json!(row)).collect(), next).into_response())
        }
        other => Err(Invalid::unknown("format", other, ["json", "csv"]).under("format").into()),
    }
}

/// Every row, a page at a time. A failed read cuts the connection, so that a part cannot pass for the whole.
fn csv(store: Arc<dyn Store>, first: UsageQuery) -> Body {
    let pages = stream::try_unfold(Some(UsageQuery { limit: 5000, ..first }), move |query| {
        let store = Arc::clone(&store);
        async move {
            let Some(query) = query else { return Ok::<_, StoreError>(None) };
            let found = store.usage(query.clone()).await?;
            let next = found
                .items
                .last()
                .filter(|_| found.more)
                .map(|row| UsageQuery { after: Some((row.hour, row.id)), ..query });
            Ok(Some((found.items.iter().map(csv_row).collect::<String>(), next)))
        }
    });
    Body::from_stream(stream::iter([Ok("hour,tenant,events,deliveries,bytes,fuel\r\n".to_owned())]).chain(pages))
}

/// No field can hold a comma or a quote. A spreadsheet would read a name that starts with `-` as a formula.
fn csv_row(row: &UsageRow) -> String {
    let UsageRow { hour, tenant, used: Usage { events, deliveries, bytes, fuel }, .. } = row;
    let guard = if tenant.starts_with('-') { "'" } else { "" };
    format!("{hour},{guard}{tenant},{events},{deliveries},{bytes},{fuel}\r\n")
}
