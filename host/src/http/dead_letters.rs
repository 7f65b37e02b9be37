//! A tenant's dead letters.

use axum::{Json, extract::State};

use super::{
    App, Result,
    account::Account,
    audit,
    auth::{Access, By, Named},
    body::JsonBody,
    query::{ListQuery, Query},
    signature::Encoded,
};
use crate::{
    api::{
        DeadLetterFilter, DeadLetterListing, DeadLetterSummary, DeadLetterView, Listing, Purged, Replayed, Selection,
    },
    control::ControlError,
    id::DeadLetterId,
    inspect,
    storage::{DeadLetters, PAGE_BYTES},
};

pub async fn list(
    State(app): App,
    Access(tenant): Access,
    account: Account,
    query: ListQuery<DeadLetterFilter>,
) -> Result<Encoded<Json<DeadLetterListing>>> {
    account.reserve_answer(2 * PAGE_BYTES).await?;
    let ListQuery { paging, filter } = query;
    let which = filter.into();
    let after = paging.cursor()?.unwrap_or_default();
    let DeadLetters { page, evicted, .. } = app.storage.dead_letters(tenant.id, which, after, paging.limit).await?;
    let next = page.items.last().filter(|_| page.more).map(|letter| letter.id.to_string());
    let items = inspect::dead_letter::show(&app.inspector, &tenant, page.items).await?;
    Ok(account.encode(DeadLetterListing { page: Listing { items, next }, evicted }).await)
}

pub async fn summary(
    State(app): App,
    Access(tenant): Access,
    account: Account,
    Query(filter): Query<DeadLetterFilter>,
) -> Result<Encoded<Json<DeadLetterSummary>>> {
    let _one_at_a_time = tenant.quotas.health.lock().await;
    Ok(account.encode(app.storage.dead_letter_summary(tenant.id, filter.into()).await?).await)
}

pub async fn one(State(app): App, Access(tenant): Access, Named(id): Named) -> Result<Json<DeadLetterView>> {
    let missing = || ControlError::NotFound(format!("there is no dead letter {id}"));
    let id: DeadLetterId = id.parse().map_err(|_| missing())?;
    let before = DeadLetterId(id.0.saturating_sub(1));
    let found = app.storage.dead_letters(tenant.id, Selection::default(), before, 1).await?.page.items;
    let shown = inspect::dead_letter::show(&app.inspector, &tenant, found).await?.pop();
    Ok(Json(shown.filter(|letter| letter.id == id).ok_or_else(missing)?))
}

pub async fn purge(
    State(app): App,
    Access(tenant): Access,
    By(control): By,
    JsonBody(which): JsonBody<Selection>,
) -> Result<Json<Purged>> {
    control.audit(&tenant, "purge", "dead-letters".to_owned(), audit::detail(&which)).await?;
    Ok(Json(Purged { purged: app.storage.purge_dead_letters(tenant.id, which).await? }))
}

pub async fn replay(
    State(app): App,
    Access(tenant): Access,
    By(control): By,
    JsonBody(which): JsonBody<Selection>,
) -> Result<Json<Replayed>> {
    control.audit(&tenant, "replay", "dead-letters".to_owned(), audit::detail(&which)).await?;
    let _one_at_a_time = tenant.quotas.replay.lock().await;
    Ok(Json(app.delivery.replay_dead_letters(&tenant, which).await?))
}
