//! A tenant's keys, sources, targets, modules, rules and alerts, and the operator's.

use std::{ops::Bound, sync::Arc};

use axum::{
    Json,
    extract::State,
    response::{IntoResponse, NoContent},
};

use super::{
    App, Result,
    account::Account,
    auth::{Access, By, Caller, Named, PromptAccess},
    body::{JsonBody, Unparsed},
    etag::Tagged,
    openapi::{PutAlert, PutRule, PutSource},
    query::ListQuery,
    signature::Encoded,
};
use crate::{
    api::{AlertView, KeyRequest, Listing, NewKey, Rotation, RuleView, SavedSource},
    catalog::{Resource, Tenant},
    control::{Precondition, Saved, find},
    rule::Revision,
    storage::PAGE_BYTES,
};

pub async fn list<R: Resource>(
    State(app): App,
    Access(tenant): Access,
    account: Account,
    query: ListQuery,
) -> Result<Encoded<Json<Listing<R::View>>>> {
    list_with(tenant, &account, query, move |tenant, resource: &R| resource.view_in(tenant, &app.region)).await
}

pub async fn list_with<R: Resource>(
    tenant: Arc<Tenant>,
    account: &Account,
    ListQuery { paging, .. }: ListQuery,
    view: impl Fn(&Tenant, &R) -> R::View + Send + 'static,
) -> Result<Encoded<Json<Listing<R::View>>>> {
    let bytes = tenant.footprints.of_kind(R::KIND).stored_bytes;
    let page = move || {
        let from = paging.after.as_deref().map_or(Bound::Unbounded, Bound::Excluded);
        let rest = R::by_name(&tenant).range::<str, _>((from, Bound::Unbounded));
        Ok(paging.page(rest.map(|(name, resource)| (name.to_string(), view(&tenant, resource)))))
    };
    account.answer(bytes, page).await
}

pub async fn one<R: Resource>(
    State(app): App,
    Access(tenant): Access,
    account: Account,
    Named(name): Named,
) -> Result<Encoded<Json<R::View>>> {
    let resource = Arc::clone(find::<R>(&tenant, &name)?);
    let bytes = tenant.footprints.of(R::KIND, &name).stored_bytes;
    Ok(Encoded::new(account.work(bytes, move || Tagged(resource.view_in(&tenant, &app.region)).into_response()).await))
}

/// Handlers that only pass their request on to the method of `Control` with the same name.
macro_rules! deletions {
    ($($delete:ident),*) => {
        $(pub async fn $delete(
            Access(tenant): Access,
            By(control): By,
            Named(name): Named,
            when: Precondition,
        ) -> Result<NoContent> {
            control.$delete(&tenant, &name, &when).await?;
            Ok(NoContent)
        })*
    };
}

deletions!(delete_source, delete_target, delete_module, delete_rule, delete_alert);

pub async fn put_alert(
    Access(tenant): Access,
    By(control): By,
    Named(name): Named,
    when: Precondition,
    body: Unparsed<PutAlert>,
) -> Result<Saved<AlertView>> {
    Ok(control.put_alert(&tenant, &name, body.json, &when).await?)
}

pub async fn put_source(
    State(app): App,
    Access(tenant): Access,
    By(control): By,
    Named(name): Named,
    when: Precondition,
    body: Unparsed<PutSource>,
) -> Result<Saved<SavedSource>> {
    let saved = control.put_source(&tenant, &name, body.json, &when).await?;
    app.stores.subscribe_for_source(tenant.id, &name, "*").await;
    Ok(saved)
}

pub async fn put_rule(
    State(app): App,
    Access(tenant): Access,
    By(control): By,
    Named(name): Named,
    when: Precondition,
    body: Unparsed<PutRule>,
) -> Result<Saved<RuleView>> {
    let saved = control.put_rule(&tenant, &name, body.json, &when).await?;
    app.stores.subscribe_for_rules(tenant.id, &saved.answer.spec.bucket).await;
    Ok(saved)
}

pub async fn delete_key(
    PromptAccess(tenant): PromptAccess,
    By(control): By,
    Named(id): Named,
    when: Precondition,
) -> Result<NoContent> {
    control.delete_key(&tenant, &id, &when).await?;
    Ok(NoContent)
}

pub async fn create_key(
    Access(tenant): Access,
    By(control): By,
    caller: Caller,
    JsonBody(request): JsonBody<KeyRequest>,
) -> Result<Saved<NewKey>> {
    Ok(control.create_key(&tenant, request, caller.key().and_then(|key| key.spec.expires_at)).await?)
}

pub async fn rotate_source_token(
    Access(tenant): Access,
    By(control): By,
    Named(name): Named,
    JsonBody(rotation): JsonBody<Rotation>,
) -> Result<Saved<SavedSource>> {
    Ok(control.rotate_source_token(&tenant, &name, rotation).await?)
}

pub async fn rule_revisions(
    State(app): App,
    Access(tenant): Access,
    account: Account,
    Named(name): Named,
) -> Result<Encoded<Json<Listing<RuleView>>>> {
    // Earlier revisions may be far larger than the current one, so one call at a time reads them.
    let _one_at_a_time = tenant.quotas.trace.lock().await;
    account.reserve_answer(PAGE_BYTES).await?;
    let revisions = app.control.revisions(&tenant, &name).await?;
    Ok(account.encode(Listing::whole(revisions.iter().map(Revision::view).collect())).await)
}
