//! A target's sync.

use axum::{Json, extract::State, response::NoContent};

use super::{
    App, Result, audit,
    auth::{Access, By, Referenced},
    body::JsonBody,
    signature::Accepted,
};
use crate::{
    api::{SyncRequest, SyncStatus},
    control::find_target,
};

pub async fn start(
    State(app): App,
    Access(tenant): Access,
    By(control): By,
    Referenced(name): Referenced,
    JsonBody(request): JsonBody<SyncRequest>,
) -> Result<Accepted<SyncStatus>> {
    let target = find_target(&tenant, &name)?;
    tenant.count_dry_run()?;
    let detail = audit::detail(&request);
    let state = app.stores.plan_sync(&tenant, target, request).await?;
    control.audit(&tenant, "sync", format!("target/{name}"), detail).await?;
    Ok(Accepted(app.stores.start_sync(&tenant, state).await?))
}

pub async fn status(State(app): App, Access(tenant): Access, Referenced(name): Referenced) -> Result<Json<SyncStatus>> {
    find_target(&tenant, &name)?;
    Ok(Json(app.stores.sync_status(&tenant, &name).await?))
}

pub async fn cancel(
    State(app): App,
    Access(tenant): Access,
    By(control): By,
    Referenced(name): Referenced,
) -> Result<NoContent> {
    find_target(&tenant, &name)?;
    // Without a sync there is nothing to audit.
    app.stores.sync_status(&tenant, &name).await?;
    control.audit(&tenant, "cancel sync", format!("target/{name}"), None).await?;
    app.stores.cancel_sync(&tenant, &name).await?;
    Ok(NoContent)
}
