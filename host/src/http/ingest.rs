//! `POST /v1/ingest`. The answer is 200 only after the commit is synced.

use axum::{
    Json,
    body::HttpBody,
    extract::{Request, State},
    http::{HeaderMap, Method, StatusCode},
};
use bytes::Bytes;

use super::{
    App, Problem, Result, Services, auth, body,
    routes::{Route, Who, route},
};
use crate::{
    catalog::{Source, Tenant},
    ingest::{INLINE_BYTES, PostError, Receipt, SnsError, Turn, check_topic},
    metrics::Metrics,
    model::{Digest, gzip},
    source::MAX_BODY_BYTES,
};

pub const PATH: &str = "/v1/ingest";

#[rustfmt::skip]
pub fn routes() -> Vec<Route> {
    vec![
        route(Method::POST, PATH, with_header, "Posted -> Receipt", "Post events").open_to(Who::Source),
        route(Method::POST, "/v1/ingest/{token}", with_path, "Posted -> Receipt", "Post events, with the token in the path").open_to(Who::Anyone),
        route(Method::HEAD, PATH, probe, "text/plain", "Answer a store's probe").open_to(Who::Anyone),
        route(Method::HEAD, "/v1/ingest/{token}", probe, "text/plain", "Answer a store's probe").open_to(Who::Anyone),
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

/// RustFS asks so whether its webhook is up, and without a token.
async fn probe(State(app): App, request: Request) -> &'static str {
    let in_path = request.uri().path().rsplit('/').next().unwrap_or_default();
    let token = Digest::of(auth::bearer(request.headers()).unwrap_or(in_path).as_bytes());
    if let Ok((owner, source)) = auth::source(&app, token) {
        app.ingest.note(&owner, &source, None).await;
    }
    ""
}

async fn accept(app: &Services, token: Result<Digest>, request: Request) -> Result<Receipt> {
    let checked = token.and_then(|token| Ok((auth::source(app, token)?, token)));
    let (request, ((owner, source), token)) = body::admit(request, checked).await?;
    let checked = check_head(request.headers(), &source);
    let taken = async { take(app, &owner, token, body::admit(request, checked).await?.0).await }.await;
    if let Err(problem) = &taken {
        app.ingest.note(&owner, &source, Some(problem.detail.clone())).await;
    }
    taken
}

fn check_head(headers: &HeaderMap, source: &Source) -> Result<()> {
    let text = |name: &str| headers.get(name).map(|value| String::from_utf8_lossy(value.as_bytes()).to_lowercase());
    if let Some(coding) = text("content-encoding").filter(|coding| ["br", "deflate", "zstd"].contains(&&**coding)) {
        let detail = format!("the `Content-Encoding` {coding} is not read; send gzip, or nothing");
        return Err(Problem::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, detail));
    }
    // With raw delivery, only this says which topic it is from.
    let pinned = &source.spec.topic_arn;
    if let Some(topic) = (!pinned.is_empty()).then(|| headers.get("x-amz-sns-topic-arn")).flatten() {
        check_topic(&String::from_utf8_lossy(topic.as_bytes()), pinned).map_err(PostError::Sns)?;
    }
    Ok(())
}

async fn take(app: &Services, owner: &Tenant, token: Digest, request: Request) -> Result<Receipt> {
    let announced = request.body().size_hint().upper().map_or(MAX_BODY_BYTES, |bytes| bytes as usize);
    let room = owner.gates.ingest_bytes.take(announced.min(MAX_BODY_BYTES)).await;
    let body = body::read(request, MAX_BODY_BYTES, "for ingest").await?;
    // What may inflate to much takes the tenant's whole turn, so that only one such body is in memory.
    let is_cheap = body.len() <= INLINE_BYTES || !gzip::is_gzip(&body);
    let plain = is_cheap.then(|| body::inflate(&body, INLINE_BYTES).ok()).flatten();
    let turn = Turn::wait(owner, plain.as_ref().map_or(MAX_BODY_BYTES, Bytes::len), room).await;
    let body = plain.map_or_else(|| tokio::task::block_in_place(|| body::inflate(&body, MAX_BODY_BYTES)), Ok)?;
    // Again, since the rules may have changed meanwhile.
    let (owner, source) = auth::source(app, token)?;
    Ok(app.ingest.accept(&owner, &source, &body, turn).await?)
}

impl From<PostError> for Problem {
    fn from(error: PostError) -> Self {
        match error {
            PostError::Ingest(error) => error.into(),
            PostError::Sns(SnsError::Refused(_)) => Self::new(StatusCode::FORBIDDEN, error),
            PostError::Sns(SnsError::Unreachable(..)) => Self::new(StatusCode::SERVICE_UNAVAILABLE, error),
        }
    }
}
