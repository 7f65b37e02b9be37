//! `/v1/tenants`.

use std::sync::Arc;

use axum::{Json, extract::State, response::NoContent};

use super::{
    App, Result,
    auth::{Access, By, Caller, Named, PromptAccess},
    body::Unparsed,
    etag::Tagged,
    openapi::PutTenant,
    query::ListQuery,
};
use crate::{
    api::{ClaimView, Listing, ModuleView, Name, Reference, SharedView, TenantView},
    catalog::{Claim, Resource, SavedModule},
    control::{Precondition, Saved},
};

pub async fn list(State(app): App, ListQuery { paging, .. }: ListQuery) -> Json<Listing<TenantView>> {
    let tenants = app.catalog.tenants(paging.after.as_deref(), paging.limit + 1);
    Json(paging.page(tenants.iter().map(|tenant| (tenant.name.to_string(), tenant.view()))))
}

pub async fn one(Access(tenant): Access, caller: Caller) -> Tagged<TenantView> {
    Tagged(if caller.key().is_some() { tenant.view_for_itself() } else { tenant.view() })
}

pub async fn shared(State(app): App, Access(tenant): Access) -> Json<SharedView> {
    let targets = tenant.all_targets().filter(|target| target.name.is_shared());
    let module =
        |(name, module): (&Name, &Arc<SavedModule>)| ModuleView { name: name.into(), ..module.view(&app.region) };
    let claim = |claim: &Claim| ClaimView { source: Reference(claim.source.shared()), ..claim.view() };
    Json(SharedView {
        targets: targets.map(|target| target.view(&app.region)).collect(),
        modules: tenant.shared.modules.iter().map(module).collect(),
        buckets: app.catalog.claims.read().owned_by(tenant.id).map(claim).collect(),
    })
}

pub async fn put(
    By(control): By,
    Named(name): Named,
    when: Precondition,
    body: Unparsed<PutTenant>,
) -> Result<Saved<TenantView>> {
    Ok(control.put_tenant(&name, body.json, &when).await?)
}

pub async fn delete(
    State(app): App,
    PromptAccess(tenant): PromptAccess,
    By(control): By,
    when: Precondition,
) -> Result<NoContent> {
    app.bill_filter_time().await;
    control.delete_tenant(&tenant, &when).await?;
    Ok(NoContent)
}
