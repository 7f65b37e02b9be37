//! A tenant's rules, targets and modules as a whole.

use axum::{
    Json,
    extract::{Path, State},
    http::header::CONTENT_TYPE,
};

use super::{
    App, Result,
    auth::{Access, By, Named},
    body::{self, LargeBody},
    signature::{Encoded, Wasm},
};
use crate::{
    api::{ApplyReport, ApplyRequest, RuleSet, from_json},
    control::apply,
    source::MAX_BODY_BYTES,
};

pub async fn post(
    access: Result<Access>,
    By(control): By,
    body: LargeBody<Json<ApplyRequest>>,
) -> Result<Json<ApplyReport>> {
    let (request, Access(tenant)) = body::admit(body.request, access).await?;
    // Before the body is read, so that those that wait hold no memory.
    let _one_at_a_time = tenant.quotas.dry_run.lock().await;
    // Room for three modules of the largest size in base64.
    let limit = MAX_BODY_BYTES + tenant.limits.module_bytes as usize * 4;
    let body = body::read(request, limit, "for applying").await?;
    let wanted = tokio::task::block_in_place(move || body::parse(&body))?;
    Ok(Json(control.apply(&tenant, from_json(wanted)?).await?))
}

pub async fn export(Access(tenant): Access) -> Result<Json<RuleSet>> {
    Ok(Json(tokio::task::block_in_place(|| apply::export(&tenant))?))
}

pub async fn wasm(
    State(app): App,
    Access(tenant): Access,
    Named(name): Named,
    Path((_, _, version)): Path<(String, String, String)>,
) -> Result<Encoded<Wasm>> {
    let wasm = app.control.module_bytes(&tenant, &name, &version).await?;
    Ok(Encoded::new(([(CONTENT_TYPE, "application/wasm")], wasm)))
}
