//! What can be done with a target's lane.

use axum::{Json, extract::State};

use super::{
    App, Result, audit,
    auth::{Access, By, Referenced},
    body::JsonBody,
    query,
};
use crate::{
    api::{Invalid, Purged, Replayed, Requeued, Span, TargetStatus, TestResult},
    control::find_target,
};

pub async fn status(
    State(app): App,
    Access(tenant): Access,
    Referenced(name): Referenced,
) -> Result<Json<TargetStatus>> {
    find_target(&tenant, &name)?;
    Ok(Json(app.delivery.status(&tenant, &name).await?))
}

pub async fn pause<const PAUSED: bool>(
    State(app): App,
    Access(tenant): Access,
    By(control): By,
    Referenced(name): Referenced,
) -> Result<Json<TargetStatus>> {
    let tenant = control.pause_target(&tenant, &name, PAUSED).await?;
    Ok(Json(app.delivery.status(&tenant, &name).await?))
}

pub async fn test(State(app): App, Access(tenant): Access, Referenced(name): Referenced) -> Result<Json<TestResult>> {
    let target = find_target(&tenant, &name)?;
    tenant.count_dry_run()?;
    let answer = app.delivery.test(&tenant, target).await;
    let (result, reason) = answer.describe();
    Ok(Json(TestResult { ok: reason.is_none(), result, reason: reason.map(str::to_owned) }))
}

pub async fn purge(
    State(app): App,
    Access(tenant): Access,
    By(control): By,
    Referenced(name): Referenced,
) -> Result<Json<Purged>> {
    find_target(&tenant, &name)?;
    control.audit(&tenant, "purge", format!("target/{name}"), None).await?;
    Ok(Json(Purged { purged: app.delivery.purge(&tenant, &name).await? }))
}

pub async fn requeue(
    State(app): App,
    Access(tenant): Access,
    By(control): By,
    Referenced(name): Referenced,
) -> Result<Json<Requeued>> {
    find_target(&tenant, &name)?;
    control.audit(&tenant, "requeue", format!("target/{name}"), None).await?;
    Ok(Json(Requeued { requeued: app.delivery.requeue(&tenant, &name).await? }))
}

pub async fn replay(
    State(app): App,
    Access(tenant): Access,
    By(control): By,
    Referenced(name): Referenced,
    JsonBody(span): JsonBody<Span>,
) -> Result<Json<Replayed>> {
    let target = find_target(&tenant, &name)?;
    let its_rules = || tenant.rules.values().filter(|rule| rule.spec().target == name).map(|rule| rule.name());
    if let Some(rule) = span.rule.as_ref().filter(|rule| its_rules().all(|known| known != *rule)) {
        return Err(Invalid::unknown("rule of this target", rule, its_rules()).under("rule").into());
    }
    query::span(span.since, span.until)?;
    if !span.check {
        control.audit(&tenant, "replay", format!("target/{name}"), audit::detail(&span)).await?;
    }
    let _one_at_a_time = tenant.quotas.replay.lock().await;
    Ok(Json(app.delivery.replay_journal(&tenant, target, &span).await?))
}
