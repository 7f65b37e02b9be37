//! What can be done with a target's lane.

use axum::{Json, extract::State};
use serde_json::{Value, json};

use super::{
    App, Result,
    auth::{Access, Named},
    body::JsonBody,
};
use crate::{
    catalog::SavedTarget,
    control::find,
    delivery::{Span, Status},
    model::{Invalid, from_json},
    store::Replayed,
};

pub async fn status(State(app): App, Access(tenant): Access, Named(name): Named) -> Result<Json<Status>> {
    Ok(Json(app.delivery.status(&tenant, &find::<SavedTarget>(&tenant, &name)?.target).await?))
}

pub async fn pause<const PAUSED: bool>(
    State(app): App,
    Access(tenant): Access,
    Named(name): Named,
) -> Result<Json<Status>> {
    let tenant = app.control.pause_target(&tenant, &name, PAUSED).await?;
    status(State(app), Access(tenant), Named(name)).await
}

pub async fn test(State(app): App, Access(tenant): Access, Named(name): Named) -> Result<Json<Value>> {
    let target = &find::<SavedTarget>(&tenant, &name)?.target;
    tenant.count_dry_run()?;
    let answer = app.delivery.test(&tenant, target).await;
    let (result, reason) = answer.describe();
    Ok(Json(json!({"ok": reason.is_none(), "result": result, "reason": reason})))
}

pub async fn purge(State(app): App, Access(tenant): Access, Named(name): Named) -> Result<Json<Value>> {
    find::<SavedTarget>(&tenant, &name)?;
    Ok(Json(json!({"purged": app.delivery.purge(&tenant, &name).await?})))
}

pub async fn requeue(State(app): App, Access(tenant): Access, Named(name): Named) -> Result<Json<Value>> {
    find::<SavedTarget>(&tenant, &name)?;
    Ok(Json(json!({"requeued": app.delivery.requeue(&tenant, &name).await?})))
}

pub async fn replay(
    State(app): App,
    Access(tenant): Access,
    Named(name): Named,
    JsonBody(body): JsonBody,
) -> Result<Json<Replayed>> {
    let (target, span) = (&find::<SavedTarget>(&tenant, &name)?.target, from_json::<Span>(body)?);
    let its_rules = || tenant.rules.values().filter(|rule| rule.spec().target == name).map(|rule| rule.name());
    if let Some(rule) = span.rule.as_ref().filter(|rule| its_rules().all(|known| known != *rule)) {
        return Err(Invalid::unknown("rule of this target", rule, its_rules()).under("rule").into());
    }
    let _one_at_a_time = tenant.gates.replay.lock().await;
    Ok(Json(app.delivery.replay_journal(&tenant, target, &span).await?))
}
