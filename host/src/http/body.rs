//! Reading request bodies, always under a limit on size and time.

use std::time::Duration;

use axum::{
    body::{Body, HttpBody},
    extract::{FromRequest, Request},
    http::{StatusCode, header::EXPECT},
};
use bytes::Bytes;
use http_body_util::{BodyExt, LengthLimitError, Limited};
use serde_json::Value;

use super::{Problem, Result};
use crate::{
    event::json,
    model::{
        gzip::{self, GzipError},
        printable, text_file,
    },
};

const MAX_JSON_BYTES: usize = 1 << 20;
const READ_TIMEOUT: Duration = Duration::from_secs(60);
/// A client that is cut off while it still sends sees a reset in place of our answer.
const DRAIN_BYTES: usize = 64 << 20;
const DRAIN_TIMEOUT: Duration = Duration::from_secs(5);

/// `what` completes "the limit … is N bytes".
pub async fn read(request: Request, limit: usize, what: &str) -> Result<Bytes> {
    let too_large = || {
        Problem::new(StatusCode::PAYLOAD_TOO_LARGE, format!("the body is too large: the limit {what} is {limit} bytes"))
    };
    if request.body().size_hint().lower() > limit as u64 {
        return Err(refuse(request, too_large()).await);
    }
    let mut body = request.into_body();
    let read = tokio::time::timeout(READ_TIMEOUT, Limited::new(&mut body, limit).collect()).await;
    match read.map_err(|_| Problem::new(StatusCode::REQUEST_TIMEOUT, "the body took too long to arrive"))? {
        Ok(collected) => Ok(collected.to_bytes()),
        Err(error) if error.is::<LengthLimitError>() => {
            Box::pin(drain(body)).await;
            Err(too_large())
        }
        Err(error) => Err(Problem::new(StatusCode::BAD_REQUEST, format!("the body cannot be read: {error}"))),
    }
}

/// Passes the request on if `checked` is `Ok`. Routes with large bodies refuse through this, so that they are heard.
pub async fn admit<T, E>(request: Request, checked: Result<T, E>) -> Result<(Request, T), E> {
    match checked {
        Ok(value) => Ok((request, value)),
        Err(problem) => Err(refuse(request, problem).await),
    }
}

/// Gives back `problem` once the client can hear it.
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
    if !gzip::is_gzip(body) {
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

/// No body is the same as `{}`.
pub fn parse<T: serde::de::DeserializeOwned>(body: &[u8]) -> Result<T> {
    let bad = |detail: String| Problem::new(StatusCode::BAD_REQUEST, printable(&detail, 300));
    let body = inflate(&Bytes::copy_from_slice(body), MAX_JSON_BYTES)?;
    let body = &*text_file::unmarked(&body).map_err(|error| bad(format!("the body cannot be read: {error}")))?;
    if !json::within_depth(body) {
        return Err(bad(format!("the JSON is nested more than {} levels deep", json::MAX_DEPTH)));
    }
    let body = if body.trim_ascii().is_empty() { b"{}" } else { body };
    serde_json::from_slice(body).map_err(|error| bad(format!("the body is not a JSON object: {error}")))
}

/// A JSON body, whatever its `Content-Type` says, since `curl -d` says something else.
pub struct JsonBody(pub Value);

impl<S: Sync> FromRequest<S> for JsonBody {
    type Rejection = Problem;

    async fn from_request(request: Request, _: &S) -> Result<Self> {
        parse(&read(request, MAX_JSON_BYTES, "for JSON").await?).map(Self)
    }
}
