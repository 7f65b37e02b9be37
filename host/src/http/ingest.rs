//! `POST /v1/ingest`. The answer is 200 only after the commit is synced.

use std::sync::Arc;

use axum::{
    Json,
    body::HttpBody,
    extract::{Request, State},
    http::{HeaderMap, HeaderName, Method, StatusCode},
};
use bytes::Bytes;

use super::{
    App, Problem, Result, Services, auth,
    body::{self, LargeBody},
    route::{Route, TokenPlace, Who, route},
    signature::{Encoded, PlainText},
};
use crate::{
    api::{Posted, Receipt},
    catalog::{Credential, STALENESS, Source, Tenant},
    digest::Digest,
    ingest::{CommitPermit, PostError, check_topic},
    input::guesses,
    source::MAX_BODY_BYTES,
};

pub const PATH: &str = "/v1/ingest";
const USUAL_INFLATED_BYTES: usize = 32 << 10;

pub fn routes() -> Vec<Route> {
    let with_token = format!("{PATH}/{{token}}");
    let posting = |path: &str, place: TokenPlace, summary: &'static str| {
        let handler = move |State(app): App, body: LargeBody<Json<Posted>>| post(app, place, body.request);
        route(Method::POST, path, Who::Source(place), handler, summary)
    };
    vec![
        posting(PATH, TokenPlace::Header, "Post events"),
        posting(&with_token, TokenPlace::Path, "Post events, with the token in the path"),
        route(Method::HEAD, PATH, Who::Anyone, probe, "Answer a store's probe"),
        route(Method::HEAD, &with_token, Who::Anyone, probe, "Answer a store's probe"),
    ]
}

pub async fn post(app: Arc<Services>, place: TokenPlace, request: Request) -> Result<Json<Receipt>> {
    let token = match place {
        TokenPlace::Header => auth::bearer(request.headers()),
        TokenPlace::Path => Ok(request.uri().path().rsplit('/').next().unwrap_or_default()),
    };
    let token = token.map(|token| Digest::of(token.as_bytes()));
    let result = accept(&app, token, request).await;
    app.metrics.posts.add(result.as_ref().map_or_else(|problem| problem.status, |_| StatusCode::OK).into(), 1);
    result.map(Json)
}

/// RustFS sends a HEAD, without a token, to learn whether its webhook is up.
async fn probe(State(app): App, request: Request) -> Encoded<PlainText> {
    let in_path = request.uri().path().rsplit('/').next().unwrap_or_default();
    let token = Digest::of(auth::bearer(request.headers()).unwrap_or(in_path).as_bytes());
    if let Ok((owner, source)) = auth::source(&app, token) {
        app.ingest.record_contact(&owner, &source, None).await;
    }
    Encoded::new("")
}

async fn accept(app: &Services, token: Result<Digest>, request: Request) -> Result<Receipt> {
    app.sync.catch_up(STALENESS).await?;
    let hash = token.as_ref().ok().copied();
    let checked = token.and_then(|token| Ok((auth::source(app, token)?, token)));
    if let Some(hash) = hash.filter(|_| checked.is_err()) {
        // Boxed, or every POST would carry the room for it.
        Box::pin(note_if_revoked(app, hash)).await;
    }
    let checked = checked.and_then(|found| check_named_source(request.headers(), &found.0.1).map(|()| found));
    let (request, ((owner, source), token)) = body::admit(request, checked).await?;
    let checked = check_head(request.headers(), &source).and_then(|()| Ok(owner.check_events()?));
    let taken = async { take(app, &owner, token, body::admit(request, checked).await?.0).await }.await;
    if let Err(problem) = &taken {
        app.ingest.record_contact(&owner, &source, Some(problem.detail.clone())).await;
    }
    taken
}

async fn note_if_revoked(app: &Services, token: Digest) {
    if let Some((owner, Credential::Revoked(source))) = app.catalog.credential(token) {
        let error = "a store posts with a token that was revoked; give it the current token";
        app.ingest.record_contact(&owner, &source, Some(error.to_owned())).await;
    }
}

/// A sender may say which source it means, so that the wrong token is refused.
fn check_named_source(headers: &HeaderMap, source: &Source) -> Result<()> {
    match headers.get(const { HeaderName::from_static("bucketsieve-source") }) {
        Some(meant) if meant.as_bytes() != source.name.as_bytes() => {
            Err(Problem::new(StatusCode::FORBIDDEN, format!("this is the token of another source, `{}`", source.name)))
        }
        _ => Ok(()),
    }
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
    let room = owner.quotas.ingest_bytes.take(announced.min(MAX_BODY_BYTES)).await;
    // A shared source must not wait for any tenant's bodies.
    let share = (!owner.is_operator()).then_some((&app.budgets.memory.post_bodies, owner.id));
    let body = body::read_within(share, request, MAX_BODY_BYTES, "for ingest").await?;
    // What may inflate to much takes the tenant's whole quota, so that only one such body is in memory.
    let inflate = |limit: usize| {
        let body = body.clone();
        app.budgets.host_work.run_sized(owner.id, limit, move || body::inflate(&body, limit))
    };
    let plain = if guesses::is_gzip(&body) { inflate(USUAL_INFLATED_BYTES).await.ok() } else { Some(body.clone()) };
    let permit = CommitPermit::wait(&app.budgets, owner, plain.as_ref().map_or(MAX_BODY_BYTES, Bytes::len), room).await;
    let body = match plain {
        Some(plain) => plain,
        None => inflate(MAX_BODY_BYTES).await?,
    };
    // The source is looked up again, since the rules may have changed meanwhile.
    let (owner, source) = auth::source(app, token)?;
    Ok(app.ingest.accept(&owner, &source, &body, permit).await?)
}
