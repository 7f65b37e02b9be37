//! Showing and saving targets. A queue's URL depends on how the client has reached the server.

use axum::{Json, extract::State, http::header};

use super::{
    App, Result,
    account::Account,
    auth::{Access, By, Named, Referenced},
    body::Unparsed,
    openapi::{MergePatch, PutTarget},
    query::ListQuery,
    resources::list_with,
    signature::Encoded,
    sqs::Origin,
};
use crate::{
    api::{Listing, TargetView},
    catalog::{Resource, SavedTarget, Tenant},
    control::{Precondition, Saved, etag, find_target},
};

pub async fn list(
    State(app): App,
    Access(tenant): Access,
    account: Account,
    origin: Origin,
    query: ListQuery,
) -> Result<Encoded<Json<Listing<TargetView>>>> {
    let view = move |tenant: &Tenant, saved: &SavedTarget| origin.complete(tenant, saved.view(&app.region));
    list_with(tenant, &account, query, view).await
}

/// The target may also be a shared one that the tenant may use.
pub async fn one(
    State(app): App,
    Access(tenant): Access,
    Referenced(name): Referenced,
    origin: Origin,
) -> Result<Encoded<Json<TargetView>>> {
    let target = find_target(&tenant, &name)?;
    let view = tenant.targets.get(&name).map_or_else(|| target.view(&app.region), |own| own.view(&app.region));
    Ok(Encoded::new(([(header::ETAG, etag(&view))], Json(origin.complete(&tenant, view)))))
}

pub async fn put(
    Access(tenant): Access,
    By(control): By,
    Named(name): Named,
    origin: Origin,
    when: Precondition,
    body: Unparsed<PutTarget>,
) -> Result<Saved<TargetView>> {
    let saved = control.put_target(&tenant, &name, body.json, &when).await?;
    Ok(Saved { answer: origin.complete(&tenant, saved.answer), ..saved })
}

pub async fn patch(
    Access(tenant): Access,
    By(control): By,
    Named(name): Named,
    origin: Origin,
    when: Precondition,
    body: Unparsed<MergePatch>,
) -> Result<Saved<TargetView>> {
    let saved = control.patch_target(&tenant, &name, body.json, &when).await?;
    Ok(Saved { answer: origin.complete(&tenant, saved.answer), ..saved })
}
