//! Errors as RFC 9457 problems. This is the one place where an error gets its status.

use std::time::Duration;

use axum::{
    Json,
    http::{HeaderValue, StatusCode, header},
    response::{IntoResponse, Response},
};

use crate::{
    api::{Invalid, ProblemDetails},
    catalog::RateLimited,
    control::ControlError,
    ingest::{IngestError, PostError, SnsError},
    inspect::InspectError,
    sandbox::HostFault,
    storage::StorageError,
};

#[derive(Debug)]
pub struct Problem {
    pub status: StatusCode,
    pub detail: String,
    field: String,
    fields: Vec<String>,
    retry_after: Duration,
}

impl Problem {
    pub fn new(status: StatusCode, detail: impl ToString) -> Self {
        Self {
            status,
            detail: detail.to_string(),
            field: String::new(),
            fields: Vec::new(),
            retry_after: Duration::from_secs(1),
        }
    }

    pub fn internal(error: &dyn std::error::Error) -> Self {
        tracing::error!(%error, "a request failed");
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, "the server failed; its log has the cause")
    }

    /// Some stores never retry a 429, but all of them retry a 503.
    fn unavailable(error: impl ToString) -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, error)
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let Self { status, detail, field, fields, retry_after } = self;
        let body = ProblemDetails {
            problem_type: "about:blank".to_owned(),
            title: status.canonical_reason().unwrap_or_default().to_owned(),
            status: status.as_u16(),
            detail,
            field,
            fields,
        };
        let mut response = (status, [(header::CONTENT_TYPE, "application/problem+json")], Json(body)).into_response();
        let extra = match status {
            StatusCode::UNAUTHORIZED => Some((header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"))),
            StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE => {
                Some((header::RETRY_AFTER, (retry_after.as_secs_f64().ceil() as u64).into()))
            }
            _ => None,
        };
        response.headers_mut().extend(extra);
        response
    }
}

impl From<Invalid> for Problem {
    fn from(invalid: Invalid) -> Self {
        let fields = if invalid.others.is_empty() {
            Vec::new()
        } else {
            [vec![invalid.field.clone()], invalid.others.clone()].concat()
        };
        Self { field: invalid.field.clone(), fields, ..Self::new(StatusCode::UNPROCESSABLE_ENTITY, invalid) }
    }
}

impl From<StorageError> for Problem {
    fn from(error: StorageError) -> Self {
        Self::unavailable(error)
    }
}

impl From<RateLimited> for Problem {
    fn from(error: RateLimited) -> Self {
        Self { retry_after: error.retry_after, ..Self::new(StatusCode::TOO_MANY_REQUESTS, error) }
    }
}

impl From<ControlError> for Problem {
    fn from(error: ControlError) -> Self {
        match error {
            ControlError::Invalid(invalid) => invalid.into(),
            ControlError::RateLimited(limited) => limited.into(),
            ControlError::Revoked => Self::new(StatusCode::UNAUTHORIZED, error),
            ControlError::Suspended => Self::new(StatusCode::FORBIDDEN, error),
            ControlError::NotFound(_) => Self::new(StatusCode::NOT_FOUND, error),
            ControlError::Conflict(_) => Self::new(StatusCode::CONFLICT, error),
            ControlError::Precondition(_) => Self::new(StatusCode::PRECONDITION_FAILED, error),
            ControlError::Storage(_) | ControlError::Host(_) => Self::unavailable(error),
            ControlError::Load(_) => Self::internal(&error),
        }
    }
}

impl From<IngestError> for Problem {
    fn from(error: IngestError) -> Self {
        match error {
            IngestError::Body(_) => Self::new(StatusCode::BAD_REQUEST, error),
            IngestError::RateLimited(limited) => limited.into(),
            IngestError::Suspended => Self::new(StatusCode::FORBIDDEN, error),
            IngestError::Full(_) | IngestError::AllFull | IngestError::Storage(_) => Self::unavailable(error),
        }
    }
}

impl From<HostFault> for Problem {
    fn from(fault: HostFault) -> Self {
        Self::unavailable(fault)
    }
}

impl From<InspectError> for Problem {
    fn from(error: InspectError) -> Self {
        match error {
            InspectError::Invalid(invalid) => invalid.into(),
            InspectError::NoMemory | InspectError::Host(_) | InspectError::Storage(_) => Self::unavailable(error),
        }
    }
}

impl From<PostError> for Problem {
    fn from(error: PostError) -> Self {
        match error {
            PostError::Ingest(error) => error.into(),
            PostError::Sns(SnsError::Refused(_)) => Self::new(StatusCode::FORBIDDEN, error),
            PostError::Sns(SnsError::Unreachable(..)) => Self::unavailable(error),
        }
    }
}
