//! A tenant's rules, targets and modules as a whole.

use axum::{
    Json,
    extract::{Path, State},
    http::header::CONTENT_TYPE,
};

use super::{
    App, Result,
    account::Account,
    auth::{Access, By, Caller, Named},
    body::{self, LargeBody},
    signature::{Encoded, ModuleBytes},
};
use crate::{
    api::{ApplyReport, ApplyRequest, Role, RuleSet},
    catalog::SavedModule,
    control::{apply, find},
    source::MAX_BODY_BYTES,
};

pub async fn post(
    State(app): App,
    access: Result<Access>,
    By(control): By,
    caller: Caller,
    account: Account,
    body: LargeBody<Json<ApplyRequest>>,
) -> Result<Encoded<Json<ApplyReport>>> {
    let (request, Access(tenant)) = body::admit(body.request, access).await?;
    // Before the body is read, so that those that wait hold no memory.
    let _one_at_a_time = tenant.quotas.dry_run.lock().await;
    // Room for three modules of the largest size in base64.
    let limit = MAX_BODY_BYTES + tenant.limits.module_bytes as usize * 4;
    let wanted =
        body::read_json(&account, request, limit, "for applying", |json| Ok(ApplyRequest::parse(json)?)).await?;
    if !wanted.check {
        caller.require(Role::Write)?;
    }
    // The plan shows every saved resource that changes.
    account.reserve_answer(tenant.footprints.total().stored_bytes).await?;
    let is_saved = !wanted.check;
    let report = control.apply(&tenant, wanted, caller.secrets()).await?;
    if is_saved {
        app.stores.subscribe_for_rules(tenant.id, "*").await;
    }
    Ok(account.encode(report).await)
}

pub async fn export(Access(tenant): Access, account: Account) -> Result<Encoded<Json<RuleSet>>> {
    account.answer(tenant.footprints.total().stored_bytes, move || Ok(apply::export(&tenant)?)).await
}

pub async fn module(
    State(app): App,
    Access(tenant): Access,
    account: Account,
    Named(name): Named,
    Path((_, _, version)): Path<(String, String, String)>,
) -> Result<Encoded<ModuleBytes>> {
    let kept = find::<SavedModule>(&tenant, &name)?.version(&version)?;
    account.reserve_answer(kept.size as usize).await?;
    let bytes = app.control.module_bytes(&tenant, kept).await?;
    let content_type = if kept.script { "text/javascript" } else { "application/wasm" };
    Ok(Encoded::new(([(CONTENT_TYPE, content_type)], bytes)))
}
