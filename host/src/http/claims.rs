//! `/v1/sources/{name}/buckets`.

use axum::{Json, extract::State, response::NoContent};

use super::{
    App, Result,
    auth::{Bucket, By, Named},
    body::JsonBody,
    etag::Tagged,
    query::{ListQuery, contains},
};
use crate::{
    api::{ClaimFilter, ClaimSpec, ClaimView, Listing},
    catalog::{Claim, Source},
    control::{Precondition, Saved, find},
    id::TenantId,
};

pub async fn list(
    State(app): App,
    Named(source): Named,
    ListQuery { paging, filter }: ListQuery<ClaimFilter>,
) -> Result<Json<Listing<ClaimView>>> {
    find::<Source>(&app.catalog.operator(), &source)?;
    let claims = app.catalog.claims.read();
    let rest = claims.of(&source).into_iter().flat_map(|of_source| of_source.live.after(paging.after.as_deref()));
    let part = filter.contains.as_deref();
    let found = rest.filter(|claim| contains(&claim.bucket, part) || contains(&claim.tenant, part));
    Ok(Json(paging.page(found.map(|claim| (claim.bucket.clone(), claim.view())))))
}

/// The claim that covers a bucket on each shared source.
pub async fn owners(State(app): App, Bucket(bucket): Bucket) -> Json<Listing<ClaimView>> {
    let operator = app.catalog.operator();
    let claims = app.catalog.claims.read();
    let found = operator.sources.keys().filter_map(|source| claims.covering(source, &bucket));
    Json(Listing::whole(found.map(Claim::view).collect()))
}

pub async fn one(State(app): App, Named(source): Named, Bucket(bucket): Bucket) -> Result<Tagged<ClaimView>> {
    Ok(Tagged(app.control.claim(&source, &bucket)?.view()))
}

pub async fn put(
    State(app): App,
    By(control): By,
    Named(source): Named,
    Bucket(bucket): Bucket,
    when: Precondition,
    JsonBody(spec): JsonBody<ClaimSpec>,
) -> Result<Saved<ClaimView>> {
    let saved = control.put_claim(&source, &bucket, spec, &when).await?;
    app.stores.subscribe_for_source(TenantId::OPERATOR, &source, &bucket).await;
    Ok(saved)
}

pub async fn delete(
    By(control): By,
    Named(source): Named,
    Bucket(bucket): Bucket,
    when: Precondition,
) -> Result<NoContent> {
    control.delete_claim(&source, &bucket, &when).await?;
    Ok(NoContent)
}
