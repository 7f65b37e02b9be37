//! `POST /v1/ingest`. The answer is 200 only after the commit is synced.

use axum::{
    Json,
    body::HttpBody,
    extract::{Request, State},
    http::Method,
};

use super::{
    App, Result, Services, auth, body,
    routes::{Route, Who, route},
};
use crate::{
    ingest::{Receipt, RemovedBucket},
    metrics::Metrics,
    model::Digest,
    source::MAX_BODY_BYTES,
};

pub const PATH: &str = "/v1/ingest";

#[rustfmt::skip]
pub fn routes() -> Vec<Route> {
    vec![
        route(Method::POST, PATH, with_header, "Posted -> Receipt", "Post events").open_to(Who::Source),
        route(Method::POST, "/v1/ingest/{token}", with_path, "Posted -> Receipt", "Post events, with the token in the path").open_to(Who::Anyone),
    ]
}

pub async fn with_header(State(app): App, request: Request) -> Result<Json<Receipt>> {
    let token = auth::bearer(request.headers()).map(|token| Digest::of(token.as_bytes()));
    counted(&app, accept(&app, token, request).await)
}

/// For stores that cannot send a header.
pub async fn with_path(State(app): App, request: Request) -> Result<Json<Receipt>> {
    let token = Digest::of(request.uri().path().rsplit('/').next().unwrap_or_default().as_bytes());
    counted(&app, accept(&app, Ok(token), request).await)
}

fn counted(app: &Services, result: Result<Receipt>) -> Result<Json<Receipt>> {
    app.metrics
        .posts
        .add(Metrics::class_of(result.as_ref().map_or_else(|problem| problem.status.as_u16(), |_| 200)), 1);
    result.map(Json)
}

async fn accept(app: &Services, token: Result<Digest>, request: Request) -> Result<Receipt> {
    let checked = token.and_then(|token| Ok((auth::source(app, token)?.0, token)));
    let (request, (owner, token)) = body::admit(request, checked).await?;
    let announced = request.body().size_hint().upper().map_or(MAX_BODY_BYTES, |bytes| bytes as usize);
    let _room = owner.gates.ingest_bytes.take(announced.min(MAX_BODY_BYTES)).await;
    let body = body::read(request, MAX_BODY_BYTES, "for ingest").await?;
    let _turn = owner.gates.commit_bytes.take(body.len()).await;
    // Again, since the rules may have changed meanwhile.
    let (owner, source) = auth::source(app, token)?;
    let (receipt, removed) = app.ingest.accept(&owner, &source, &body).await?;
    for RemovedBucket { tenant, bucket, at } in removed {
        app.control.bucket_removed(tenant, &owner.known_as(&source.name), bucket, at);
    }
    Ok(receipt)
}
