//! What has happened: the status of sources, and the trace.

use axum::{Json, extract::State};

use super::{
    App, Result,
    auth::{Access, Named},
    query::ListQuery,
};
use crate::{
    api::{Listing, SourceActivity, Trace, TraceFilter},
    catalog::Source,
    control::find,
    id::EventId,
    inspect::trace::Search,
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
    query: ListQuery<TraceFilter>,
) -> Result<Json<Listing<Trace>>> {
    let ListQuery { paging, filter } = query;
    let before = paging.cursor()?.unwrap_or(EventId::MAX);
    let search = Search { bucket: filter.bucket.as_deref(), key: filter.key.as_deref(), before, limit: paging.limit };
    Ok(Json(search.run(&app.inspector, &tenant).await?))
}
