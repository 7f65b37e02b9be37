//! The audit log: a tenant's, or for the operator everyone's.

use axum::{Json, extract::State};
use serde::Serialize;
use serde_json::Value;

use super::{
    App, Result,
    auth::Access,
    query::{ListQuery, times},
    usage::whose,
};
use crate::{
    api::{AuditEntry, AuditFilter, Listing, fields_of},
    storage::AuditQuery,
};

pub async fn list(
    State(app): App,
    Access(tenant): Access,
    ListQuery { paging, filter }: ListQuery<AuditFilter>,
) -> Result<Json<Listing<AuditEntry>>> {
    let times = times(filter.since.as_deref(), filter.until.as_deref())?;
    let before = paging.cursor()?.unwrap_or(u64::MAX);
    let found =
        app.storage.audit(AuditQuery { tenant: whose(&tenant), filter, times, before, limit: paging.limit }).await?;
    let next = found.items.last().filter(|_| found.more).map(|entry| entry.id.to_string());
    Ok(Json(Listing { items: found.items, next }))
}

/// What an entry says about the body of a request that chooses what to act on.
pub fn detail(body: &impl Serialize) -> Option<String> {
    let given = fields_of(body).into_iter().filter(|(_, value)| !value.is_null());
    let describe = |(name, value): (String, Value)| {
        format!("{name} {}", value.as_str().map_or_else(|| value.to_string(), str::to_owned))
    };
    given.map(describe).reduce(|all, next| format!("{all}; {next}"))
}
