//! A tenant's rules, targets and modules as a whole.

use axum::{
    Json,
    extract::{Path, State},
    http::header::CONTENT_TYPE,
};

use super::{
    App, Result,
    account::Account,
    auth::{Access, By, Named},
    body::{self, LargeBody},
    signature::{Encoded, Wasm},
};
use crate::{
    api::{ApplyReport, ApplyRequest, RuleSet, from_json},
    catalog::SavedModule,
    control::{apply, find},
    source::MAX_BODY_BYTES,
};

pub async fn post(
    access: Result<Access>,
    By(control): By,
    account: Account,
    body: LargeBody<Json<ApplyRequest>>,
) -> Result<Encoded<Json<ApplyReport>>> {
    let (request, Access(tenant)) = body::admit(body.request, access).await?;
    // Before the body is read, so that those that wait hold no memory.
    let _one_at_a_time = tenant.quotas.dry_run.lock().await;
    // Room for three modules of the largest size in base64.
    let limit = MAX_BODY_BYTES + tenant.limits.module_bytes as usize * 4;
    let wanted = body::read_json(&account, request, limit, "for applying", |json| Ok(from_json(json)?)).await?;
    // The plan shows every saved resource that changes.
    account.reserve_answer(tenant.footprints.total().stored_bytes).await?;
    Ok(account.encode(control.apply(&tenant, wanted).await?).await)
}

pub async fn export(Access(tenant): Access, account: Account) -> Result<Encoded<Json<RuleSet>>> {
    account.answer(tenant.footprints.total().stored_bytes, move || Ok(apply::export(&tenant)?)).await
}

pub async fn wasm(
    State(app): App,
    Access(tenant): Access,
    account: Account,
    Named(name): Named,
    Path((_, _, version)): Path<(String, String, String)>,
) -> Result<Encoded<Wasm>> {
    let sizes = find::<SavedModule>(&tenant, &name)?.versions.iter().map(|kept| kept.size as usize);
    account.reserve_answer(sizes.max().unwrap_or(0)).await?;
    let wasm = app.control.module_bytes(&tenant, &name, &version).await?;
    Ok(Encoded::new(([(CONTENT_TYPE, "application/wasm")], wasm)))
}
