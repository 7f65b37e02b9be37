//! What has happened: the status of sources, the trace and dead letters.

use axum::{Json, extract::State};
use serde_json::{Value, json};

use super::{
    App, Result,
    auth::{Access, By, Named},
    body::JsonBody,
    paging::{ListQuery, page},
};
use crate::{
    catalog::Source,
    control::{ControlError, find},
    inspect::{self, trace::Search},
    model::from_json,
    store::{DeadLetters, Replayed, Selection, SourceActivity},
};

pub async fn source_status(
    State(app): App,
    Access(tenant): Access,
    Named(name): Named,
) -> Result<Json<SourceActivity>> {
    find::<Source>(&tenant, &name)?;
    Ok(Json(app.pipeline.store.source_activity(tenant.id, tenant.known_as(&name)).await?))
}

pub async fn events(State(app): App, Access(tenant): Access, query: ListQuery) -> Result<Json<Value>> {
    let [bucket, key] = query.only(["bucket", "key"])?;
    let search = Search { bucket, key, before: query.after_id()?.unwrap_or(u64::MAX), limit: query.limit };
    let (items, next) = search.run(&app.pipeline, &tenant).await?;
    Ok(page(items, next.map(|id| id.to_string())))
}

pub async fn dead_letters(State(app): App, Access(tenant): Access, query: ListQuery) -> Result<Json<Value>> {
    let [rule, target] = query.only(["rule", "target"])?;
    let which: Selection = from_json(json!({"rule": rule, "target": target}))?;
    let DeadLetters { page: found, evicted, .. } =
        app.pipeline.store.dead_letters(tenant.id, which, query.after_id()?.unwrap_or(0), query.limit).await?;
    let next = found.items.last().filter(|_| found.more).map(|letter| letter.id.to_string());
    let mut answer = page(inspect::dead_letter::show(&app.pipeline, &tenant, &found.items).await?, next);
    answer["evicted"] = evicted.into();
    Ok(answer)
}

pub async fn purge_dead_letters(
    State(app): App,
    Access(tenant): Access,
    By(control): By,
    JsonBody(body): JsonBody,
) -> Result<Json<Value>> {
    let which = from_json(body)?;
    control.announce(tenant.id, "purge", "dead-letters".to_owned()).await?;
    Ok(Json(json!({"purged": app.pipeline.store.purge_dead_letters(tenant.id, which).await?})))
}

pub async fn dead_letter(State(app): App, Access(tenant): Access, Named(id): Named) -> Result<Json<Value>> {
    let missing = || ControlError::NotFound(format!("there is no dead letter {id}"));
    let id: u64 = id.parse().map_err(|_| missing())?;
    let found =
        app.pipeline.store.dead_letters(tenant.id, Selection::default(), id.saturating_sub(1), 1).await?.page.items;
    let shown = inspect::dead_letter::show(&app.pipeline, &tenant, &found).await?.pop();
    Ok(Json(shown.filter(|letter| letter["id"] == id).ok_or_else(missing)?))
}

pub async fn replay_dead_letters(
    State(app): App,
    Access(tenant): Access,
    By(control): By,
    JsonBody(body): JsonBody,
) -> Result<Json<Replayed>> {
    let which = from_json(body)?;
    control.announce(tenant.id, "replay", "dead-letters".to_owned()).await?;
    let _one_at_a_time = tenant.gates.replay.lock().await;
    Ok(Json(app.delivery.replay_dead_letters(&tenant, which).await?))
}
