//! What a webhook and Elasticsearch share: the login, and the reading of a refusal.

use std::time::Duration;

use bytes::Bytes;
use hyper::{
    Response,
    header::{HeaderValue, RETRY_AFTER},
};
use jiff::{Timestamp, fmt::rfc2822};

use super::Answer;
use crate::{
    api::Invalid,
    net::{Endpoint, HttpError},
    printable::printable,
};

/// As in MinIO, a token of one word is a bearer token, and a longer one brings its own scheme.
pub fn authorization(token: Option<&str>, endpoint: &Endpoint) -> Result<Option<HeaderValue>, Invalid> {
    let value = match token.map(str::trim).filter(|token| !token.is_empty()) {
        Some(token) if token.contains(' ') => Some(token.to_owned()),
        Some(token) => Some(format!("Bearer {token}")),
        None => endpoint.basic_auth(),
    };
    value.map(HeaderValue::try_from).transpose().map_err(|_| Invalid::new("auth_token", NOT_A_HEADER_VALUE))
}

impl From<HttpError> for Answer {
    fn from(error: HttpError) -> Self {
        match error {
            HttpError::Protocol(reason) => Self::Down(reason),
            HttpError::Interrupted(reason) => Self::Retry(reason),
        }
    }
}

/// For a refusal that is not about the message. Some rate limiters answer 403, and show what they mean only by
/// asking for a wait.
pub fn busy_or_down(response: &Response<Bytes>) -> Answer {
    let wait = retry_after(response);
    if wait.is_some() || is_about_capacity(response.status().as_u16()) {
        Answer::Busy(describe(response), wait)
    } else {
        Answer::Down(describe(response))
    }
}

/// 509 and 529 are not standard, but hosting services send them for a used-up quota and for overload.
pub fn is_about_capacity(status: u16) -> bool {
    matches!(status, 429 | 503 | 507 | 509 | 529)
}

/// The wait that the server asks for, in seconds or as a date.
pub fn retry_after(response: &Response<Bytes>) -> Option<Duration> {
    const LONGEST: Duration = Duration::from_secs(3600);
    let until = |date: &str| {
        Some(rfc2822::parse(date).ok()?.timestamp().duration_since(Timestamp::now()).try_into().unwrap_or_default())
    };
    let text = response.headers().get(RETRY_AFTER)?.to_str().ok()?;
    let wait = text.parse().map(Duration::from_secs).ok().or_else(|| until(text))?;
    Some(wait.min(LONGEST))
}

/// The status and the start of the body.
pub fn describe(response: &Response<Bytes>) -> String {
    match printable(String::from_utf8_lossy(response.body()).trim(), 300) {
        body if body.is_empty() => format!("the server answered {}", response.status()),
        body => format!("the server answered {}: {body}", response.status()),
    }
}

pub const NOT_A_HEADER_VALUE: &str = "must be one line of text in ASCII; percent-encode letters such as `é`";

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn retry_after_is_read_in_both_forms_and_capped() {
        let wait = |value: &str| match busy_or_down(
            &Response::builder().status(429).header(RETRY_AFTER, value).body(Bytes::new()).unwrap(),
        ) {
            Answer::Busy(_, wait) => wait.map(|wait| wait.as_secs()),
            other => panic!("{other:?}"),
        };
        let waits =
            ["7", "99999999999", "Sun, 06 Nov 1994 08:49:37 GMT", "Fri, 01 Jan 2100 00:00:00 GMT", "soon"].map(wait);
        assert_eq!(waits, [Some(7), Some(3600), Some(0), Some(3600), None]);
    }
}
