//! Whether the server works, and who and what is in trouble.

use axum::{Json, extract::State};
use jiff::{SignedDuration, Timestamp};

use super::{
    App, Result,
    account::Account,
    auth::{Access, Named},
    query::{ListQuery, Query, time},
    signature::Encoded,
    usage::start_of_hour,
};
use crate::{
    api::{Health, HealthStatus, Listing, RuleStats, RuleStatsQuery, TenantHealth, TenantTrouble},
    control::find,
    rule::Rule,
};

pub async fn healthy() -> Json<Health> {
    Json(Health { status: HealthStatus::Ok })
}

pub async fn ready(State(app): App) -> Result<Json<Health>> {
    app.storage.check_ready()?;
    Ok(Json(Health { status: HealthStatus::Ready }))
}

pub async fn of_tenant(
    State(app): App,
    Access(tenant): Access,
    account: Account,
) -> Result<Encoded<Json<TenantHealth>>> {
    let _one_at_a_time = tenant.quotas.health.lock().await;
    Ok(account.encode(app.health.of_tenant(&tenant).await?).await)
}

/// The cursor counts the tenants before it, so a tenant whose rank changes between two pages may come twice or not at all.
pub async fn troubles(State(app): App, ListQuery { paging, .. }: ListQuery) -> Result<Json<Listing<TenantTrouble>>> {
    let skipped = paging.cursor()?.unwrap_or(0);
    let ranked = app.health.troubles().await?.into_iter().enumerate().skip(skipped);
    Ok(Json(paging.page(ranked.map(|(index, trouble)| ((index + 1).to_string(), trouble)))))
}

pub async fn rule_stats(
    State(app): App,
    Access(tenant): Access,
    Named(name): Named,
    Query(query): Query<RuleStatsQuery>,
) -> Result<Json<RuleStats>> {
    let rule = find::<Rule>(&tenant, &name)?;
    let to = time("to", query.to.as_deref())?;
    let day_before = to.unwrap_or_else(Timestamp::now).checked_sub(SignedDuration::from_hours(24));
    let from = time("from", query.from.as_deref())?.or(day_before.ok()).unwrap_or(Timestamp::MIN);
    let _one_at_a_time = tenant.quotas.health.lock().await;
    Ok(Json(app.health.rule_stats(&tenant, rule, start_of_hour(from)..to.unwrap_or(Timestamp::MAX)).await?))
}
