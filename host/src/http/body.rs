//! Reading request bodies, always under a limit on size and time.

use std::{convert::Infallible, marker::PhantomData, time::Duration};

use axum::{
    Json,
    body::{Body, HttpBody},
    extract::{FromRequest, Request},
    http::{StatusCode, header::EXPECT},
};
use bytes::Bytes;
use http_body_util::{BodyExt, Limited};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{
    Problem, Result,
    account::{self, Account, FREE_BYTES},
    auth::admitted,
    signature::{Described, Media, Signature},
};
use crate::{
    api::from_json,
    budget::Pool,
    event::json,
    id::TenantId,
    input::{
        guesses,
        gzip::{self, GzipError},
        text,
    },
    printable::printable,
};

const MAX_JSON_BYTES: usize = 1 << 20;
const READ_TIMEOUT: Duration = Duration::from_secs(60);
/// A client that is cut off while it still sends sees a reset in place of our answer.
const DRAIN_BYTES: usize = 64 << 20;
const DRAIN_TIMEOUT: Duration = Duration::from_secs(5);

/// `what` completes "the limit … is N bytes".
pub async fn read(account: &Account, request: Request, limit: usize, what: &str) -> Result<Bytes> {
    read_within(Some((&account.budgets.memory.request_bodies, account.tenant)), request, limit, what).await
}

/// Like [`read`]. The bytes count against the tenant's share of the pool, if there is one.
pub async fn read_within(
    share: Option<(&Pool, TenantId)>,
    request: Request,
    limit: usize,
    what: &str,
) -> Result<Bytes> {
    let too_large = || {
        Problem::new(StatusCode::PAYLOAD_TOO_LARGE, format!("the body is too large: the limit {what} is {limit} bytes"))
    };
    if request.body().size_hint().lower() > limit as u64 {
        return Err(refuse(request, too_large()).await);
    }
    let mut body = request.into_body();
    let read = tokio::time::timeout(READ_TIMEOUT, collect(&mut body, limit, share)).await;
    let read = read.map_err(|_| Problem::new(StatusCode::REQUEST_TIMEOUT, "the body took too long to arrive"))?;
    let problem = match read {
        Ok(Some(bytes)) => return Ok(bytes),
        Ok(None) => too_large(),
        Err(problem) => problem,
    };
    Box::pin(drain(body)).await;
    Err(problem)
}

/// `None` if it is over the limit.
async fn collect(body: &mut Body, limit: usize, share: Option<(&Pool, TenantId)>) -> Result<Option<Bytes>> {
    /// A body of unknown length must reserve the whole limit, which a small one should not have to wait for.
    const UNANNOUNCED_FREE_BYTES: usize = 256 << 10;
    let announced = body.size_hint().exact().map(|length| length as usize);
    let free_bytes = if announced.is_some() { FREE_BYTES } else { UNANNOUNCED_FREE_BYTES };
    let mut permit = None;
    let mut bytes = Vec::new();
    while let Some(frame) = body.frame().await {
        let unreadable = |error| Problem::new(StatusCode::BAD_REQUEST, format!("the body cannot be read: {error}"));
        let Ok(data) = frame.map_err(unreadable)?.into_data() else { continue };
        let length = bytes.len() + data.len();
        if length > limit {
            return Ok(None);
        }
        if announced == Some(data.len()) && length <= FREE_BYTES {
            return Ok(Some(data));
        }
        if let Some((pool, tenant)) = share.filter(|_| permit.is_none() && announced.unwrap_or(length) > free_bytes) {
            permit = Some(account::take(pool, tenant, announced.unwrap_or(limit)).await?);
        }
        bytes.reserve(announced.map_or(0, |announced| announced.saturating_sub(bytes.len())));
        bytes.extend_from_slice(&data);
    }
    Ok(Some(match permit {
        Some(mut permit) => {
            permit.resize(bytes.len());
            account::counted(bytes, permit)
        }
        None => bytes.into(),
    }))
}

/// Passes the request on if `checked` is `Ok`. Routes with large bodies refuse through this, so that a client that is
/// still sending gets the refusal.
pub async fn admit<T, E>(request: Request, checked: Result<T, E>) -> Result<(Request, T), E> {
    match checked {
        Ok(value) => Ok((request, value)),
        Err(problem) => Err(refuse(request, problem).await),
    }
}

/// Reads and discards the body, so that the client can read the answer, and then returns `problem`. A client that sent
/// `Expect` has not started its body.
pub async fn refuse<E>(request: Request, problem: E) -> E {
    if !request.headers().contains_key(EXPECT) {
        // Boxed, or every request would carry the room for it.
        Box::pin(drain(request.into_body())).await;
    }
    problem
}

async fn drain(body: Body) {
    let mut body = Limited::new(body, DRAIN_BYTES);
    let _ = tokio::time::timeout(DRAIN_TIMEOUT, async { while let Some(Ok(_)) = body.frame().await {} }).await;
}

/// Goes by gzip's first bytes, whatever `Content-Encoding` says, since `curl` says nothing.
pub fn inflate(body: &Bytes, limit: usize) -> Result<Bytes> {
    if !guesses::is_gzip(body) {
        return Ok(body.clone());
    }
    gzip::inflate(body, limit).map(Bytes::from).map_err(|error| {
        let status = match error {
            GzipError::TooLarge(_) => StatusCode::PAYLOAD_TOO_LARGE,
            GzipError::Broken(_) => StatusCode::BAD_REQUEST,
        };
        Problem::new(status, format!("the body cannot be read: {error}"))
    })
}

/// Reads a body as a JSON `T`, and makes a `U` of that, both in the caller's share.
pub async fn read_json<T: DeserializeOwned, U: Send + 'static>(
    account: &Account,
    request: Request,
    limit: usize,
    what: &str,
    convert: impl FnOnce(T) -> Result<U> + Send + 'static,
) -> Result<U> {
    let mut body = read(account, request, limit, what).await?;
    if guesses::is_gzip(&body) {
        body = account.work(MAX_JSON_BYTES, move || inflate(&body, MAX_JSON_BYTES)).await?;
    }
    account.parse(body, |body| convert(parse(body)?)).await
}

async fn read_small<U: Send + 'static>(
    request: Request,
    convert: impl FnOnce(Value) -> Result<U> + Send + 'static,
) -> Result<U> {
    let account: Account = admitted(request.extensions())?;
    read_json(&account, request, MAX_JSON_BYTES, "for JSON", convert).await
}

/// No body is the same as `{}`.
pub fn parse<T: DeserializeOwned>(body: &Bytes) -> Result<T> {
    let bad = |detail: String| Problem::new(StatusCode::BAD_REQUEST, printable(&detail, 300));
    let body = &*text::to_utf8(body).map_err(|error| bad(format!("the body cannot be read: {error}")))?;
    if !json::within_depth(body) {
        return Err(bad(format!("the JSON is nested more than {} levels deep", json::MAX_DEPTH)));
    }
    let body = if body.trim_ascii().is_empty() { b"{}" } else { body };
    serde_json::from_slice(body).map_err(|error| bad(format!("the body is not a JSON object: {error}")))
}

/// A JSON body that `control` reads as a `T`, since it must first fill in what is saved. Its `Content-Type` is
/// ignored, since `curl -d` sends another.
pub struct Unparsed<T> {
    pub json: Value,
    shape: PhantomData<fn() -> T>,
}

impl<T, S: Sync> FromRequest<S> for Unparsed<T> {
    type Rejection = Problem;

    async fn from_request(request: Request, _: &S) -> Result<Self> {
        Ok(Self { json: read_small(request, Ok).await?, shape: PhantomData })
    }
}

impl<T: JsonSchema> Described for Unparsed<T> {
    fn describe(signature: &mut Signature) {
        signature.body = Json::<T>::contents();
    }
}

pub struct JsonBody<T>(pub T);

impl<T: DeserializeOwned + Send + 'static, S: Sync> FromRequest<S> for JsonBody<T> {
    type Rejection = Problem;

    async fn from_request(request: Request, _: &S) -> Result<Self> {
        read_small(request, |json| Ok(Self(from_json(json)?))).await
    }
}

impl<T: JsonSchema> Described for JsonBody<T> {
    fn describe(signature: &mut Signature) {
        Unparsed::<T>::describe(signature);
    }
}

/// A body of the media `M` that the handler reads itself, under a limit of its own.
pub struct LargeBody<M> {
    pub request: Request,
    media: PhantomData<fn() -> M>,
}

impl<M, S: Sync> FromRequest<S> for LargeBody<M> {
    type Rejection = Infallible;

    async fn from_request(request: Request, _: &S) -> Result<Self, Infallible> {
        Ok(Self { request, media: PhantomData })
    }
}

impl<M: Media> Described for LargeBody<M> {
    fn describe(signature: &mut Signature) {
        signature.body = M::contents();
        signature.has_large_body = true;
    }
}
