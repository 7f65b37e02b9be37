//! `POST /v1/ingest`. The answer is 200 only after the commit is synced.

use axum::{
    Json,
    extract::{Request, State},
};

use super::{App, Result, Services, auth, body};
use crate::{ingest::Receipt, source::MAX_BODY_BYTES};

pub async fn with_header(State(app): App, request: Request) -> Result<Json<Receipt>> {
    match auth::bearer(request.headers()).map(str::to_owned) {
        Ok(token) => accept(&app, &token, request).await,
        Err(problem) => Err(body::refuse(request, problem).await),
    }
}

/// For stores that cannot send a header.
pub async fn with_path(State(app): App, request: Request) -> Result<Json<Receipt>> {
    let token = request.uri().path().rsplit('/').next().unwrap_or_default().to_owned();
    accept(&app, &token, request).await
}

async fn accept(app: &Services, token: &str, request: Request) -> Result<Json<Receipt>> {
    if let Err(problem) = auth::source(app, token) {
        return Err(body::refuse(request, problem).await);
    }
    let body = body::read(request, MAX_BODY_BYTES, "for ingest").await?;
    // Again, since the rules may have changed while the body came.
    let (tenant, source) = auth::source(app, token)?;
    Ok(Json(app.ingest.accept(&tenant, &source, &body).await?))
}
