//! Errors as S3's XML, with its codes.

use axum::{
    http::{StatusCode, header},
    response::{IntoResponse, Response},
};

use crate::{
    api::Invalid,
    catalog::random,
    http::{Problem, sigv4::Refusal},
    printable::printable,
    rule::notification::{XmlError, tag},
};

pub const DECLARATION: &str = "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n";

pub struct S3Error {
    status: StatusCode,
    code: &'static str,
    message: String,
    bucket: String,
}

impl S3Error {
    pub fn new(status: StatusCode, code: &'static str, message: impl ToString) -> Self {
        Self { status, code, message: message.to_string(), bucket: String::new() }
    }

    pub fn bad(code: &'static str, message: impl ToString) -> Self {
        Self::new(StatusCode::BAD_REQUEST, code, message)
    }

    pub fn denied(code: &'static str, message: impl ToString) -> Self {
        Self::new(StatusCode::FORBIDDEN, code, message)
    }

    pub fn about(self, bucket: Option<&str>) -> Self {
        Self { bucket: printable(bucket.unwrap_or_default(), 255), ..self }
    }
}

impl IntoResponse for S3Error {
    fn into_response(self) -> Response {
        let Self { status, code, message, bucket } = self;
        let id = hex::encode_upper(random::<8>());
        let fields = [
            ("Code", code),
            ("Message", &message),
            ("BucketName", &bucket),
            ("Resource", &format!("/{bucket}")),
            ("RequestId", &id),
        ];
        let fields: String =
            fields.iter().filter(|(_, text)| !text.is_empty()).map(|(name, text)| tag(name, text)).collect();
        let headers =
            [(header::CONTENT_TYPE, "application/xml"), (header::HeaderName::from_static("x-amz-request-id"), &id)];
        (status, headers, format!("{DECLARATION}<Error>{fields}</Error>")).into_response()
    }
}

impl From<Problem> for S3Error {
    fn from(Problem { status, detail, .. }: Problem) -> Self {
        match status.as_u16() {
            401 | 403 | 404 => Self::denied("AccessDenied", detail),
            408 => Self::bad("RequestTimeout", detail),
            413 => Self::bad("MaxMessageLengthExceeded", detail),
            429 => Self::new(StatusCode::SERVICE_UNAVAILABLE, "SlowDown", detail),
            503 => Self::new(status, "ServiceUnavailable", detail),
            500.. => Self::new(status, "InternalError", detail),
            _ => Self::bad("InvalidArgument", detail),
        }
    }
}

impl From<Invalid> for S3Error {
    fn from(invalid: Invalid) -> Self {
        Problem::from(invalid).into()
    }
}

impl From<XmlError> for S3Error {
    fn from(error: XmlError) -> Self {
        let code = match error {
            XmlError::Malformed(_) => "MalformedXML",
            XmlError::Invalid(_) => "InvalidArgument",
            XmlError::Unsupported(_) => "UnsupportedNotification",
        };
        Self::bad(code, error)
    }
}

impl From<Refusal> for S3Error {
    fn from(refusal: Refusal) -> Self {
        match refusal {
            Refusal::Anonymous | Refusal::NoDate => Self::denied("AccessDenied", refusal),
            Refusal::OtherScheme => Self::bad("InvalidRequest", refusal),
            Refusal::Malformed(_) | Refusal::OtherService(_) => Self::bad("AuthorizationHeaderMalformed", refusal),
            Refusal::Skewed => Self::denied("RequestTimeTooSkewed", refusal),
        }
    }
}
