//! Entity tags in requests and answers.

use std::convert::Infallible;

use axum::{
    Json,
    extract::FromRequestParts,
    http::{StatusCode, header, request::Parts},
    response::{IntoResponse, Response},
};
use schemars::JsonSchema;
use serde::Serialize;

use super::signature::{Described, Signature};
use crate::control::{Precondition, Saved, etag};

impl<S: Sync> FromRequestParts<S> for Precondition {
    type Rejection = Infallible;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Infallible> {
        let text = |name| parts.headers.get(name).map(|value| String::from_utf8_lossy(value.as_bytes()).into_owned());
        Ok(Self { if_match: text(header::IF_MATCH), if_none_match: text(header::IF_NONE_MATCH) })
    }
}

impl Described for Precondition {
    fn describe(signature: &mut Signature) {
        signature.has_preconditions = true;
    }
}

/// A resource as a GET shows it, with its entity tag.
pub struct Tagged<T>(pub T);

impl<T: Serialize> IntoResponse for Tagged<T> {
    fn into_response(self) -> Response {
        ([(header::ETAG, etag(&self.0))], Json(self.0)).into_response()
    }
}

impl<T: JsonSchema> Described for Tagged<T> {
    fn describe(signature: &mut Signature) {
        Json::<T>::describe(signature);
    }
}

impl<T: Serialize> IntoResponse for Saved<T> {
    fn into_response(self) -> Response {
        let status = if self.created { StatusCode::CREATED } else { StatusCode::OK };
        let headers = [(header::ETAG, self.etag), (header::CACHE_CONTROL, "no-store".to_owned())];
        (status, headers, Json(self.answer)).into_response()
    }
}

impl<T: JsonSchema> Described for Saved<T> {
    fn describe(signature: &mut Signature) {
        Json::<T>::describe(signature);
    }
}
