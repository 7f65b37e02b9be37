//! `/v1/tenants`.

use std::sync::Arc;

use axum::{Json, extract::State, response::NoContent};

use super::{
    App, Result,
    auth::{Access, By, Caller, Named, PromptAccess},
    body::Unparsed,
    etag::Tagged,
    openapi::{MergePatch, PutTenant},
    query::{AmongOthers, ListQuery, Query, contains},
    sqs::Origin,
};
use crate::{
    api::{
        CheckQuery, ClaimView, Listing, ModuleView, Name, Reference, Role, SavedTenant, SharedView, TenantFilter,
        TenantView,
    },
    catalog::{Claim, Resource, SavedModule, Tenant},
    control::{Precondition, Saved, Update},
};

pub async fn list(State(app): App, caller: Caller, query: ListQuery<TenantFilter>) -> Json<Listing<TenantView>> {
    let ListQuery { paging, filter } = query;
    let most = if filter.contains.is_some() { usize::MAX } else { paging.limit + 1 };
    let tenants = app.catalog.tenants(paging.after.as_deref(), most);
    let found = tenants.iter().filter(|tenant| contains(&tenant.name, filter.contains.as_deref()));
    Json(paging.page(found.map(|tenant| (tenant.name.to_string(), view(tenant, &caller)))))
}

pub async fn one(Access(tenant): Access, caller: Caller) -> Tagged<TenantView> {
    Tagged(view(&tenant, &caller))
}

fn view(tenant: &Tenant, caller: &Caller) -> TenantView {
    if caller.is_operator() && caller.require(Role::Write).is_ok() {
        tenant.view()
    } else {
        tenant.view_without_params()
    }
}

pub async fn shared(State(app): App, Access(tenant): Access, origin: Origin) -> Json<SharedView> {
    let targets = tenant.all_targets().filter(|target| target.name.is_shared());
    let module =
        |(name, module): (&Name, &Arc<SavedModule>)| ModuleView { name: name.into(), ..module.view(&app.region) };
    let claim = |claim: &Claim| ClaimView { source: Reference(claim.source.shared()), ..claim.view() };
    Json(SharedView {
        targets: targets.map(|target| origin.complete(&tenant, target.view(&app.region))).collect(),
        modules: tenant.shared.modules.iter().map(module).collect(),
        buckets: app.catalog.claims.read().owned_by(tenant.id).map(claim).collect(),
    })
}

pub async fn put(
    By(control): By,
    Named(name): Named,
    when: Precondition,
    AmongOthers(CheckQuery { check }): AmongOthers<CheckQuery>,
    body: Unparsed<PutTenant>,
) -> Result<Saved<SavedTenant>> {
    Ok(control.save_tenant(&name, Update::Replace(body.json), &when, check).await?)
}

pub async fn patch(
    By(control): By,
    Named(name): Named,
    when: Precondition,
    Query(CheckQuery { check }): Query<CheckQuery>,
    body: Unparsed<MergePatch>,
) -> Result<Saved<SavedTenant>> {
    Ok(control.save_tenant(&name, Update::Patch(body.json), &when, check).await?)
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
