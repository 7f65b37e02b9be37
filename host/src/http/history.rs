//! What has happened: the status of sources, and the trace.

use axum::{Json, extract::State};

use super::{
    App, Result,
    account::Account,
    auth::{Access, Named},
    query::ListQuery,
    signature::Encoded,
};
use crate::{
    api::{Listing, SourceActivity, Trace, TraceFilter},
    catalog::Source,
    control::find,
    id::EventId,
    inspect::trace::Search,
    storage::PAGE_BYTES,
};

pub async fn source_status(
    State(app): App,
    Access(tenant): Access,
    Named(name): Named,
) -> Result<Json<SourceActivity>> {
    find::<Source>(&tenant, &name)?;
    Ok(Json(app.storage.source_activity(tenant.id, tenant.known_as(&name)).await?))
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
    let search = Search { bucket: filter.bucket.as_deref(), key: filter.key.as_deref(), before, limit: paging.limit };
    Ok(account.encode(search.run(&app.inspector, &tenant).await?).await)
}
