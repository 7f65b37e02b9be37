//! What has happened: the status of sources, and the trace.

use std::{sync::Arc, time::Duration};

use axum::{Json, extract::State};

use super::{
    App, Result,
    account::Account,
    auth::{Access, Named},
    query::{ListQuery, times},
    signature::Encoded,
};
use crate::{
    api::{Listing, SourceStatus, Trace, TraceFilter},
    catalog::Source,
    control::find,
    id::EventId,
    inspect::{Criteria, search::Search},
    storage::PAGE_BYTES,
};

const SEARCH_TIME: Duration = Duration::from_millis(750);

pub async fn source_status(State(app): App, Access(tenant): Access, Named(name): Named) -> Result<Json<SourceStatus>> {
    let source = find::<Source>(&tenant, &name)?;
    let activity = app.storage.source_activity(tenant.id, tenant.known_as(&name)).await?;
    Ok(Json(SourceStatus { activity, subscriptions: app.stores.subscription_status(&tenant, source).await? }))
}

pub async fn events(
    State(app): App,
    Access(tenant): Access,
    account: Account,
    query: ListQuery<TraceFilter>,
) -> Result<Encoded<Json<Listing<Trace>>>> {
    let _one_at_a_time = tenant.quotas.trace.lock().await;
    account.reserve_answer(2 * PAGE_BYTES).await?;
    let ListQuery { paging, filter } = query;
    let before = paging.cursor()?.unwrap_or(EventId::MAX);
    let times = times(filter.since.as_deref(), filter.until.as_deref())?;
    let TraceFilter { prefix, contains, since, until, rule, outcome, .. } = &filter;
    // Clients of 0.1.0 look for a bucket or a key, and may not ask for the page after an empty one.
    let is_as_released =
        [prefix, contains, since, until].iter().all(|text| text.is_none()) && rule.is_none() && outcome.is_none();
    let time_limit = if is_as_released { Duration::MAX } else { SEARCH_TIME };
    let search = Search { criteria: Arc::new(Criteria::new(filter, times)), before, limit: paging.limit, time_limit };
    Ok(account.encode(search.run(&app.inspector, &tenant).await?).await)
}
