//! `/v1/sources/{name}/buckets`.

use axum::{Json, extract::State, http::StatusCode, response::Response};
use serde_json::Value;

use super::{
    App, Result,
    auth::{Admin, Bucket, By, Named},
    body::JsonBody,
    paging::ListQuery,
    resources::shown,
};
use crate::{
    catalog::Source,
    control::{Precondition, Saved, find},
};

pub async fn list(State(app): App, _: Admin, Named(source): Named, query: ListQuery) -> Result<Json<Value>> {
    query.only([])?;
    find::<Source>(&app.catalog.operator(), &source)?;
    let claims = app.catalog.claims.read();
    let rest = claims.of(&source).into_iter().flat_map(|ledger| ledger.live.after(query.after.as_deref()));
    Ok(query.page_by_name(rest.map(|claim| (claim.bucket.clone(), claim.view()))))
}

pub async fn one(State(app): App, _: Admin, Named(source): Named, Bucket(bucket): Bucket) -> Result<Response> {
    Ok(shown(app.control.claim(&source, &bucket)?.view()))
}

pub async fn put(
    _: Admin,
    By(control): By,
    Named(source): Named,
    Bucket(bucket): Bucket,
    when: Precondition,
    JsonBody(body): JsonBody,
) -> Result<Saved> {
    Ok(control.put_claim(&source, &bucket, body, &when).await?)
}

pub async fn delete(
    _: Admin,
    By(control): By,
    Named(source): Named,
    Bucket(bucket): Bucket,
    when: Precondition,
) -> Result<StatusCode> {
    control.delete_claim(&source, &bucket, &when).await?;
    Ok(StatusCode::NO_CONTENT)
}
