//! `POST /v1/ingest`. The answer is 200 only after the commit is synced.

use axum::{
    Json,
    body::HttpBody,
    extract::{Request, State},
};

use super::{App, Result, Services, auth, body};
use crate::{ingest::Receipt, source::MAX_BODY_BYTES};

pub async fn with_header(State(app): App, request: Request) -> Result<Json<Receipt>> {
    let token = auth::bearer(request.headers()).map(str::to_owned);
    let (request, token) = body::admit(request, token).await?;
    accept(&app, &token, request).await
}

/// For stores that cannot send a header.
pub async fn with_path(State(app): App, request: Request) -> Result<Json<Receipt>> {
    let token = request.uri().path().rsplit('/').next().unwrap_or_default().to_owned();
    accept(&app, &token, request).await
}

async fn accept(app: &Services, token: &str, request: Request) -> Result<Json<Receipt>> {
    let (request, (tenant, _)) = body::admit(request, auth::source(app, token)).await?;
    let announced = request.body().size_hint().upper().map_or(MAX_BODY_BYTES, |bytes| bytes as usize);
    let _room = tenant.gates.ingest_bytes.take(announced.min(MAX_BODY_BYTES)).await;
    let body = body::read(request, MAX_BODY_BYTES, "for ingest").await?;
    // Again, since the rules may have changed while the body came.
    let (tenant, source) = auth::source(app, token)?;
    Ok(Json(app.ingest.accept(&tenant, &source, &body).await?))
}
