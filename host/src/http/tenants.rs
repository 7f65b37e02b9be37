//! `/v1/tenants`.

use axum::{Json, extract::State, http::StatusCode, response::Response};
use serde_json::Value;

use super::{
    App, Result,
    auth::{Access, Admin, Named},
    body::JsonBody,
    paging::ListQuery,
    resources::shown,
};
use crate::control::{Precondition, Saved};

pub async fn list(State(app): App, _: Admin, query: ListQuery) -> Result<Json<Value>> {
    query.only([])?;
    let tenants = app.catalog.tenants(query.after.as_deref(), query.limit + 1);
    Ok(query.page_by_name(tenants.iter().map(|tenant| (tenant.name.to_string(), tenant.view()))))
}

pub async fn one(Access(tenant): Access) -> Response {
    shown(tenant.view())
}

pub async fn put(
    State(app): App,
    _: Admin,
    Named(name): Named,
    when: Precondition,
    JsonBody(body): JsonBody,
) -> Result<Saved> {
    Ok(app.control.put_tenant(&name, body, &when).await?)
}

pub async fn delete(State(app): App, _: Admin, Access(tenant): Access, when: Precondition) -> Result<StatusCode> {
    app.control.delete_tenant(&tenant, &when).await?;
    Ok(StatusCode::NO_CONTENT)
}
