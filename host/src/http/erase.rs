//! `POST /v1/tenants/{tenant}/erase`.

use axum::{Json, extract::State};

use super::{
    App, Result,
    auth::{Access, By, Caller},
    body::JsonBody,
};
use crate::{
    api::{EraseRequest, Erased},
    delivery::Objects,
    digest::Digest,
    printable::printable,
};

pub async fn post(
    State(app): App,
    Access(tenant): Access,
    By(control): By,
    caller: Caller,
    JsonBody(request): JsonBody<EraseRequest>,
) -> Result<Json<Erased>> {
    let check = request.check;
    let resource = format!("bucket/{}", printable(&request.bucket, 255));
    // The log outlasts the events, so it gets only what proves which key was meant.
    let hashed = |what: &str, text: &String| format!("the {what} with the SHA-256 {}", Digest::of(text.as_bytes()));
    let detail =
        request.key.as_ref().map(|key| hashed("key", key)).or_else(|| Some(hashed("prefix", request.prefix.as_ref()?)));
    let objects = Objects::new(request, caller.is_operator())?;
    if !check {
        control.audit(&tenant, "erase", resource, detail).await?;
    }
    // A replay must not run meanwhile, since it could copy the events to a place that has been searched already.
    let _one_at_a_time = tenant.quotas.replay.lock().await;
    let erased = app.delivery.erase(&tenant, objects).await?;
    if !check {
        app.health.forget_rule_logs(tenant.id).await?;
    }
    Ok(Json(erased))
}
