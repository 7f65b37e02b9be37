//! One connection to a webhook, and what its answers mean.

use std::{borrow::Cow, sync::Arc, time::Duration};

use async_trait::async_trait;
use bytes::Bytes;
use hyper::{
    Request, Response, StatusCode, Uri,
    header::{AUTHORIZATION, CONTENT_TYPE, HeaderName, HeaderValue},
};
use jiff::Timestamp;

use super::{
    Hook,
    batch::{self, Batching},
    oauth2::Token,
    path::Path,
};
use crate::{
    digest::ShortId,
    net::{Dialer, HttpConnection, HttpError},
    targets::{
        Answer, Connection, Message,
        http::{busy_or_down, describe, is_about_capacity, retry_after},
        send_answers::SendAnswers,
        template::Template,
    },
};

const MAX_ANSWER_BYTES: usize = 16 << 10;
/// A 200 whose body never ends is still a 200.
const BODY_TIMEOUT: Duration = Duration::from_millis(500);

pub struct Poster {
    hook: Arc<Hook>,
    dialer: Dialer,
    /// `None` while a token is fetched, since the tenant's share counts only one connection.
    http: Option<HttpConnection>,
    /// Whether this send has had an answer on `http`. The server may have closed it with that answer.
    is_answered: bool,
}

/// What one request carries. `message` gives the path and the headers.
struct Payload<'a> {
    id: ShortId,
    content_type: &'a Cow<'static, str>,
    body: &'a Bytes,
    message: &'a Message,
}

impl Poster {
    pub async fn open(hook: Arc<Hook>, dialer: Dialer) -> Result<Self, String> {
        let mut poster = Self { hook, dialer, http: None, is_answered: false };
        poster.token().await?;
        poster.connection().await?;
        Ok(poster)
    }

    async fn token(&mut self) -> Result<Option<Arc<Token>>, String> {
        let Some(tokens) = &self.hook.tokens else { return Ok(None) };
        if let Some(cached) = tokens.cached() {
            return cached.map(Some);
        }
        self.http = None;
        tokens.get(&self.dialer).await.map(Some)
    }

    async fn connection(&mut self) -> Result<&mut HttpConnection, String> {
        let http = match self.http.take() {
            Some(http) => http,
            None => {
                self.is_answered = false;
                let http = HttpConnection::open(&self.dialer, &self.hook.endpoint, MAX_ANSWER_BYTES).await?;
                http.with_body_timeout(BODY_TIMEOUT)
            }
        };
        Ok(self.http.insert(http))
    }

    async fn exchange(&mut self, payload: &Payload<'_>, token: Option<&Token>) -> Result<Response<Bytes>, Answer> {
        loop {
            let request = self.hook.request(payload, token).map_err(|error| Answer::Rejected(error.to_string()))?;
            match self.connection().await.map_err(Answer::Down)?.send(request).await {
                Err(HttpError::Interrupted(_)) if self.is_answered => self.http = None,
                result => {
                    self.is_answered = true;
                    return Ok(result?);
                }
            }
        }
    }

    /// A token may have been revoked, so a 401 earns one more try with a new one.
    async fn post(&mut self, payload: &Payload<'_>) -> Result<Answer, Answer> {
        let mut may_renew = true;
        loop {
            let token = self.token().await.map_err(Answer::Down)?;
            let response = self.exchange(payload, token.as_deref()).await?;
            let mut answer = judge(&response, self.hook.reach(payload.message));
            let Some((tokens, token)) = self.hook.tokens.as_ref().zip(token) else { return Ok(answer) };
            if response.status() == StatusCode::UNAUTHORIZED && std::mem::take(&mut may_renew) {
                tokens.discard(&token);
                continue;
            }
            if let Some(reason) = answer.reason_mut() {
                *reason = token.redactor.blank(reason);
            }
            return Ok(answer);
        }
    }

    async fn post_batches(
        &mut self,
        batching: Batching,
        messages: &[Message],
        answers: &mut SendAnswers,
    ) -> Result<(), Answer> {
        let mut requests = batching.split(messages);
        requests.reverse();
        while let Some(mut items) = requests.pop() {
            let payload = Payload {
                id: batch::id(&items),
                content_type: &"application/json".into(),
                body: &batch::body(&items),
                message: items[0].message,
            };
            match self.post(&payload).await? {
                // The webhook refuses a batch as a whole, so it is halved until the culprit is alone.
                Answer::Rejected(_) if items.len() > 1 => {
                    let second = items.split_off(items.len() / 2);
                    requests.extend([second, items]);
                }
                // Further requests would meet the same.
                answer @ (Answer::Busy(..) | Answer::Down(_)) => answers.note_all(0..messages.len(), &answer),
                answer => answers.note_all(items.iter().map(|item| item.index), &answer),
            }
            if answers.is_complete() {
                break;
            }
        }
        Ok(())
    }
}

#[async_trait]
impl Connection for Poster {
    fn is_closed(&mut self) -> bool {
        self.http.as_mut().is_none_or(HttpConnection::has_hung_up)
    }

    async fn send(&mut self, messages: &[Message]) -> Result<Vec<Answer>, Answer> {
        self.is_answered = false;
        if let Some(batching) = self.hook.batching {
            let mut answers = SendAnswers::new(messages.len());
            let outcome = self.post_batches(batching, messages, &mut answers).await;
            return answers.finish(outcome);
        }
        let mut answers = Vec::with_capacity(messages.len());
        for message in messages {
            let payload = Payload { id: message.id, content_type: &message.content_type, body: &message.body, message };
            answers.push(self.post(&payload).await?);
        }
        Ok(answers)
    }
}

/// Which other messages go to a message's URL.
#[derive(Clone, Copy)]
enum Reach<'a> {
    All,
    /// Those with this path.
    Some(&'a str),
    OneObject,
}

impl Hook {
    fn reach<'a>(&self, message: &'a Message) -> Reach<'a> {
        match &message.path {
            Some(_) if self.path.any(Template::has_key) => Reach::OneObject,
            Some(path) if self.path.any(Template::varies) => Reach::Some(path),
            _ => Reach::All,
        }
    }

    fn request(&self, payload: &Payload<'_>, token: Option<&Token>) -> hyper::http::Result<Request<Bytes>> {
        let Payload { id, content_type, body, message } = payload;
        let id = id.to_string();
        let content_type = match content_type {
            Cow::Borrowed(fixed) => HeaderValue::from_static(fixed),
            Cow::Owned(text) => text.try_into()?,
        };
        let uri = match &self.path {
            Path::Fixed(uri) => uri.clone(),
            Path::Varying { .. } => Uri::try_from(message.path.as_deref().unwrap_or_default())?,
        };
        let mut request = Request::builder()
            .method(self.method.clone())
            .uri(uri)
            .header(CONTENT_TYPE, content_type)
            .header(const { HeaderName::from_static("webhook-id") }, &id);
        if let Some(signer) = &self.signer {
            // The time of this attempt, since receivers refuse old signatures.
            let now = Timestamp::now().as_second();
            request = request.header("webhook-timestamp", now).header("webhook-signature", signer.sign(&id, now, body));
        }
        for (name, value) in &message.headers {
            request = request.header(name, value);
        }
        let mut request = request.body(Bytes::clone(body))?;
        for (name, value) in &self.headers {
            request.headers_mut().insert(name, value.clone());
        }
        if let Some(token) = token {
            request.headers_mut().insert(AUTHORIZATION, token.header.clone());
        }
        Ok(request)
    }
}

fn judge(response: &Response<Bytes>, reach: Reach<'_>) -> Answer {
    let about_the_url = |reason: String| match reach {
        Reach::All => Answer::Down(reason),
        Reach::Some(path) => Answer::Unavailable { destination: path.to_owned(), reason },
        Reach::OneObject => Answer::Retry(reason),
    };
    match response.status().as_u16() {
        200 | 204 if response.body().is_empty() => Answer::Done,
        200..=299 => Answer::Noted(describe(response)),
        300..=399 => about_the_url(format!("{}; redirects are not followed", describe(response))),
        // By RFC 9110, the header marks the limit as temporary.
        403..=405 | 410 | 413 if retry_after(response).is_some() => busy_or_down(response),
        400 | 413 | 415 | 422 => Answer::Rejected(describe(response)),
        403..=405 | 410 => about_the_url(describe(response)),
        401 | 402 | 407 | 421 | 426 | 501 | 502 | 505 | 511 => busy_or_down(response),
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
                assert_eq!(judge(&response, Reach::All).scope(), scope, "{status}");
            }
        }
    }

    #[test]
    fn retry_after_makes_a_refusal_busy_unless_it_may_be_about_the_message() {
        let scope = |status: u16| {
            judge(&Response::builder().status(status).header("retry-after", 3).body(Bytes::new()).unwrap(), Reach::All)
                .scope()
        };
        assert_eq!([403, 413, 502, 400, 500].map(scope), ["busy", "busy", "busy", "rejected", "retry"]);
    }
}
