//! `/v1/tenants`.

use axum::{Json, extract::State, http::StatusCode, response::Response};
use serde_json::{Value, json};

use super::{
    App, Result,
    auth::{Access, Admin, By, Caller, Named},
    body::JsonBody,
    paging::ListQuery,
    resources::{granted, shown},
};
use crate::{
    catalog::Resource,
    control::{Precondition, Saved},
    model::merged,
};

pub async fn list(State(app): App, _: Admin, query: ListQuery) -> Result<Json<Value>> {
    query.only([])?;
    let tenants = app.catalog.tenants(query.after.as_deref(), query.limit + 1);
    Ok(query.page_by_name(tenants.iter().map(|tenant| (tenant.name.to_string(), tenant.view()))))
}

pub async fn one(Access(tenant): Access, caller: Caller) -> Response {
    shown(if caller.key().is_some() { tenant.view_for_itself() } else { tenant.view() })
}

pub async fn shared(State(app): App, Access(tenant): Access) -> Json<Value> {
    let targets =
        tenant.all_targets().filter(|target| target.name.is_shared()).map(|target| granted(target, &app.region));
    let modules =
        tenant.commons.modules.iter().map(|(name, module)| merged([module.view(&app.region), json!({"name": name})]));
    let claims = app.catalog.claims.read();
    let buckets =
        claims.owned_by(tenant.id).map(|claim| merged([claim.view(), json!({"source": claim.source.shared()})]));
    Json(
        json!({"targets": Vec::from_iter(targets), "modules": Vec::from_iter(modules), "buckets": Vec::from_iter(buckets)}),
    )
}

pub async fn put(
    _: Admin,
    By(control): By,
    Named(name): Named,
    when: Precondition,
    JsonBody(body): JsonBody,
) -> Result<Saved> {
    Ok(control.put_tenant(&name, body, &when).await?)
}

pub async fn delete(_: Admin, Access(tenant): Access, By(control): By, when: Precondition) -> Result<StatusCode> {
    control.delete_tenant(&tenant, &when).await?;
    Ok(StatusCode::NO_CONTENT)
}
