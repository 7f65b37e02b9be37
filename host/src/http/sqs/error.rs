//! Errors with the codes of SQS, in either protocol.

use axum::{
    http::{HeaderValue, StatusCode},
    response::Response,
};
use serde_json::json;

use super::{Dialect, Protocol, query};
use crate::{
    catalog::RateLimited,
    delivery::queue::CallError,
    http::{Problem, sigv4::Refusal},
    storage::StorageError,
};

/// Each has the name of its shape in the service model of SQS, or of one of the errors that all of AWS has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
pub enum Code {
    AccessDenied,
    BatchEntryIdsNotDistinct,
    EmptyBatchRequest,
    IncompleteSignature,
    InternalFailure,
    InvalidAttributeName,
    InvalidBatchEntryId,
    InvalidClientTokenId,
    InvalidParameterValue,
    MessageNotInflight,
    MissingAction,
    MissingAuthenticationToken,
    MissingParameter,
    OverLimit,
    PurgeQueueInProgress,
    QueueDoesNotExist,
    ReceiptHandleIsInvalid,
    RequestExpired,
    RequestThrottled,
    ServiceUnavailable,
    SignatureDoesNotMatch,
    TooManyEntriesInBatchRequest,
    UnsupportedOperation,
}

impl Code {
    /// The code in the query protocol. Clients of the JSON protocol show this one too.
    pub fn in_query(self) -> String {
        match self {
            Self::QueueDoesNotExist => "AWS.SimpleQueueService.NonExistentQueue".to_owned(),
            Self::BatchEntryIdsNotDistinct
            | Self::EmptyBatchRequest
            | Self::InvalidBatchEntryId
            | Self::MessageNotInflight
            | Self::PurgeQueueInProgress
            | Self::TooManyEntriesInBatchRequest
            | Self::UnsupportedOperation => format!("AWS.SimpleQueueService.{self}"),
            _ => self.to_string(),
        }
    }

    fn status(self) -> StatusCode {
        match self {
            Self::AccessDenied
            | Self::InvalidClientTokenId
            | Self::MissingAuthenticationToken
            | Self::OverLimit
            | Self::PurgeQueueInProgress
            | Self::RequestThrottled
            | Self::SignatureDoesNotMatch => StatusCode::FORBIDDEN,
            Self::InternalFailure => StatusCode::INTERNAL_SERVER_ERROR,
            Self::ServiceUnavailable => StatusCode::SERVICE_UNAVAILABLE,
            _ => StatusCode::BAD_REQUEST,
        }
    }
}

#[derive(Debug)]
pub struct SqsError {
    pub code: Code,
    pub message: String,
}

impl SqsError {
    pub fn new(code: Code, message: impl ToString) -> Self {
        Self { code, message: message.to_string() }
    }

    pub fn invalid(message: impl ToString) -> Self {
        Self::new(Code::InvalidParameterValue, message)
    }

    pub(super) fn into_response(self, dialect: &Dialect) -> Response {
        let Self { code, message } = self;
        let fault = if code.status().is_server_error() { "Receiver" } else { "Sender" };
        if dialect.protocol == Protocol::Query {
            return dialect
                .respond(code.status(), query::write_error(fault, &code.in_query(), &message, &dialect.request_id));
        }
        let body = json!({"__type": format!("com.amazonaws.sqs#{code}"), "message": message});
        let mut response = dialect.respond(code.status(), body.to_string());
        if let Ok(value) = HeaderValue::try_from(format!("{};{fault}", code.in_query())) {
            response.headers_mut().insert("x-amzn-query-error", value);
        }
        response
    }
}

impl From<Problem> for SqsError {
    fn from(Problem { status, detail, .. }: Problem) -> Self {
        let code = match status.as_u16() {
            401 | 403 | 404 => Code::AccessDenied,
            429 => Code::RequestThrottled,
            503 => Code::ServiceUnavailable,
            500.. => Code::InternalFailure,
            _ => Code::InvalidParameterValue,
        };
        Self::new(code, detail)
    }
}

impl From<StorageError> for SqsError {
    fn from(error: StorageError) -> Self {
        Problem::from(error).into()
    }
}

impl From<RateLimited> for SqsError {
    fn from(error: RateLimited) -> Self {
        Self::new(Code::RequestThrottled, error)
    }
}

impl From<CallError> for SqsError {
    fn from(error: CallError) -> Self {
        match error {
            CallError::NoQueue => Self::new(Code::QueueDoesNotExist, error),
            CallError::Unavailable => Self::new(Code::ServiceUnavailable, error),
        }
    }
}

impl From<Refusal> for SqsError {
    fn from(refusal: Refusal) -> Self {
        let code = match refusal {
            Refusal::Anonymous => Code::MissingAuthenticationToken,
            Refusal::OtherScheme | Refusal::Malformed(_) | Refusal::OtherService(_) | Refusal::NoDate => {
                Code::IncompleteSignature
            }
            Refusal::Skewed => Code::RequestExpired,
        };
        Self::new(code, refusal)
    }
}
