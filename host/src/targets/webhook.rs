//! A webhook: one POST for each message.

use std::{borrow::Cow, collections::BTreeMap, sync::Arc, time::Duration};

use async_trait::async_trait;
use bytes::Bytes;
use hyper::{
    HeaderMap, Method, Request, Response, Uri,
    header::{AUTHORIZATION, CONTENT_TYPE, HeaderName, HeaderValue},
};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    Answer, Availability, Connection, Kind, Message, Outgoing, Pace,
    http::{NOT_A_HEADER_VALUE, authorization, busy_or_down, describe, is_about_capacity, retry_after},
    kinds::Definition,
    settings::{Common, Format},
    sharing::Separation,
    signature::Signer,
};
use crate::{
    api::{Invalid, List, Name, Secret},
    event::is_framing_header,
    net::{Dialer, Endpoint, HTTP, HttpConnection},
    printable::printable,
};

const MAX_ANSWER_BYTES: usize = 16 << 10;
/// A 200 whose body never ends is still a 200.
const BODY_TIMEOUT: Duration = Duration::from_millis(500);
const MAX_HEADERS: usize = 32;

#[derive(Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    #[serde(default)]
    auth_token: Secret<Option<String>>,
    #[serde(default)]
    headers: Secret<BTreeMap<String, String>>,
    /// Each signs every message, as Standard Webhooks has it.
    #[serde(default)]
    signing_secrets: Secret<List>,
}

pub struct Webhook {
    endpoint: Endpoint,
    head: Arc<Head>,
}

/// What every request has in common.
struct Head {
    path: Uri,
    headers: HeaderMap,
    signer: Option<Signer>,
}

impl Definition for Webhook {
    type Settings = Settings;

    const AVAILABLE_TO: Availability = Availability::EveryTenant;
    const STAND_IN_URL: &str = "http://stand-in.invalid";

    fn new(settings: &Settings, common: &Common, _: &Name) -> Result<Self, Invalid> {
        let endpoint = common.endpoint(HTTP)?;
        let path = endpoint.url[url::Position::BeforePath..url::Position::AfterQuery].parse();
        let path = path.map_err(|_| Invalid::new("url", "its path has characters that must be percent-encoded"))?;
        let mut headers = own_headers(settings.headers.expose())?;
        headers.extend(
            authorization(settings.auth_token.expose().as_deref(), &endpoint)?.map(|value| (AUTHORIZATION, value)),
        );
        let signer = Signer::new(settings.signing_secrets.expose())?;
        Ok(Self { endpoint, head: Arc::new(Head { path, headers, signer }) })
    }

    fn separation(_: &Settings) -> Result<Separation<'_>, Invalid> {
        Ok(Separation::Header)
    }

    fn header_names(settings: &Settings) -> Option<Vec<String>> {
        Some(settings.headers.expose().keys().cloned().collect())
    }
}

fn own_headers(given: &BTreeMap<String, String>) -> Result<HeaderMap, Invalid> {
    if given.len() > MAX_HEADERS {
        return Err(Invalid::new("headers", format!("takes at most {MAX_HEADERS}")));
    }
    let mut headers = HeaderMap::new();
    for (name, value) in given {
        let wrong = |message: &str| Invalid::new(printable(name, 80), message).under("headers");
        let name = HeaderName::try_from(name).map_err(|_| wrong("is not a header's name"))?;
        if name != CONTENT_TYPE && is_framing_header(name.as_str()) {
            return Err(wrong("is written by bucketsieve itself"));
        }
        headers.insert(name, HeaderValue::try_from(value).map_err(|_| wrong(NOT_A_HEADER_VALUE))?);
    }
    Ok(headers)
}

#[async_trait]
impl Kind for Webhook {
    fn endpoint(&self) -> &Endpoint {
        &self.endpoint
    }

    fn format(&self) -> Option<Format> {
        None
    }

    fn pace(&self) -> Pace {
        Pace { batch: 1, concurrency: 32 }
    }

    fn encode(&self, outgoing: &Outgoing<'_>) -> Result<Message, String> {
        let mut message = outgoing.message();
        message.headers.retain(|name, _| !self.head.headers.contains_key(name));
        message.headers.extend(message.route.clone().map(|route| ("bucketsieve-route".to_owned(), route)));
        if let Some(fixed) = self.head.headers.get(CONTENT_TYPE) {
            message.content_type = String::from_utf8_lossy(fixed.as_bytes()).into_owned().into();
        }
        Ok(message)
    }

    async fn connect(&self, dialer: &Dialer) -> Result<Box<dyn Connection>, String> {
        let http =
            HttpConnection::open(dialer, &self.endpoint, MAX_ANSWER_BYTES).await?.with_body_timeout(BODY_TIMEOUT);
        Ok(Box::new(Poster { http, head: Arc::clone(&self.head) }))
    }
}

struct Poster {
    http: HttpConnection,
    head: Arc<Head>,
}

impl Head {
    fn request(&self, message: &Message) -> hyper::http::Result<Request<Bytes>> {
        let id = message.id.to_string();
        let content_type = match &message.content_type {
            Cow::Borrowed(fixed) => HeaderValue::from_static(fixed),
            Cow::Owned(text) => text.try_into()?,
        };
        let mut request = Request::builder()
            .method(Method::POST)
            .uri(self.path.clone())
            .header(CONTENT_TYPE, content_type)
            .header(const { HeaderName::from_static("webhook-id") }, &id);
        if let Some(signer) = &self.signer {
            // The time of this attempt, since receivers refuse old signatures.
            let now = Timestamp::now().as_second();
            request = request
                .header("webhook-timestamp", now)
                .header("webhook-signature", signer.sign(&id, now, &message.body));
        }
        for (name, value) in &message.headers {
            request = request.header(name, value);
        }
        let mut request = request.body(message.body.clone())?;
        for (name, value) in &self.headers {
            request.headers_mut().insert(name, value.clone());
        }
        Ok(request)
    }
}

#[async_trait]
impl Connection for Poster {
    fn is_closed(&mut self) -> bool {
        self.http.has_hung_up()
    }

    async fn send(&mut self, messages: &[Message]) -> Result<Vec<Answer>, Answer> {
        let mut answers = Vec::with_capacity(messages.len());
        for message in messages {
            answers.push(match self.head.request(message) {
                Ok(request) => judge(&self.http.send(request).await?),
                Err(error) => Answer::Rejected(error.to_string()),
            });
        }
        Ok(answers)
    }
}

fn judge(response: &Response<Bytes>) -> Answer {
    match response.status().as_u16() {
        200 | 204 if response.body().is_empty() => Answer::Done,
        200..=299 => Answer::Noted(describe(response)),
        // Every message goes to the same URL.
        300..=399 => Answer::Down(format!("{}; redirects are not followed", describe(response))),
        // By RFC 9110, the header marks the limit as temporary.
        413 if retry_after(response).is_some() => busy_or_down(response),
        400 | 413 | 415 | 422 => Answer::Rejected(describe(response)),
        401..=405 | 407 | 410 | 421 | 426 | 501 | 502 | 505 | 511 => busy_or_down(response),
        status if is_about_capacity(status) => busy_or_down(response),
        _ => Answer::Retry(describe(response)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_status_has_its_scope() {
        for (scope, statuses) in [
            ("done", &[200, 202, 204][..]),
            ("retry", &[408, 409, 431, 500, 504]),
            ("rejected", &[400, 413, 415, 422]),
            ("busy", &[429, 503, 507, 509, 529]),
            ("down", &[301, 308, 401, 402, 403, 404, 405, 407, 410, 421, 426, 501, 502, 505, 511]),
        ] {
            for status in statuses {
                let response = Response::builder().status(*status).body(Bytes::new()).unwrap();
                assert_eq!(judge(&response).scope(), scope, "{status}");
            }
        }
    }

    #[test]
    fn retry_after_makes_a_refusal_busy_unless_it_may_be_about_the_message() {
        let scope = |status: u16| {
            judge(&Response::builder().status(status).header("retry-after", 3).body(Bytes::new()).unwrap()).scope()
        };
        assert_eq!([403, 413, 502, 400, 500].map(scope), ["busy", "busy", "busy", "rejected", "retry"]);
    }
}
