//! The client credentials grant of OAuth 2.0. All connections of a target share one token.

use std::{sync::Arc, time::Duration};

use base64::{Engine, engine::general_purpose::STANDARD};
use bytes::Bytes;
use hyper::{
    Request, Response,
    header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE, HeaderValue},
};
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::time::Instant;
use url::{Position, form_urlencoded};

use crate::{
    api::{Invalid, List, Secret},
    net::{Dialer, Endpoint, HTTP, HttpConnection, TlsSettings},
    redactor::Redactor,
    targets::http::describe,
};

const MAX_ANSWER_BYTES: usize = 64 << 10;
/// After a failure, the token's server is left alone for this long.
const REST: Duration = Duration::from_secs(1);
const LONGEST_LIFE: Duration = Duration::from_secs(24 * 3600);

#[derive(Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(inline)]
pub struct OAuth2 {
    token_url: String,
    client_id: String,
    client_secret: Secret<String>,
    #[serde(default)]
    scopes: List,
}

pub struct Token {
    pub header: HeaderValue,
    /// The webhook may quote the token in its answer.
    pub redactor: Redactor,
    renew_at: Instant,
    expires_at: Instant,
}

#[derive(Default)]
struct Cache {
    token: Option<Arc<Token>>,
    /// The latest failure, and until when it stands.
    failure: Option<(String, Instant)>,
}

pub struct Tokens {
    pub endpoint: Endpoint,
    settings: OAuth2,
    timeout: Duration,
    cache: Mutex<Cache>,
    /// Held by whoever asks the server.
    turn: tokio::sync::Mutex<()>,
}

#[derive(Deserialize)]
struct Grant {
    access_token: String,
    token_type: Option<String>,
    /// A number of seconds, which some servers put in quotes.
    #[serde(default)]
    expires_in: Value,
}

impl Tokens {
    pub fn new(settings: &OAuth2, tls: &TlsSettings, timeout: Duration) -> Result<Self, Invalid> {
        let wrong = |message: String| Invalid::new("oauth2.token_url", message);
        let endpoint = Endpoint::new(&settings.token_url, HTTP, &TlsSettings::default());
        let endpoint = endpoint.map_err(|error| wrong(error.message))?.with_borrowed_tls(tls)?;
        if endpoint.credentials().is_some() {
            return Err(wrong("takes no user or password; use `client_id` and `client_secret`".to_owned()));
        }
        let secret = settings.client_secret.expose();
        for (field, text) in [("oauth2.client_id", &settings.client_id), ("oauth2.client_secret", secret)] {
            if text.trim().is_empty() {
                return Err(Invalid::new(field, "must not be empty"));
            }
        }
        Ok(Self { endpoint, settings: settings.clone(), timeout, cache: Mutex::default(), turn: Default::default() })
    }

    /// What [`Self::get`] would give, if that needs no request.
    pub fn cached(&self) -> Option<Result<Arc<Token>, String>> {
        let now = Instant::now();
        let cache = self.cache.lock();
        let valid = cache.token.as_ref().filter(|token| now < token.expires_at);
        let failure = cache.failure.as_ref().filter(|(_, until)| now < *until);
        match (valid, failure) {
            (Some(token), _) if now < token.renew_at || failure.is_some() || self.turn.try_lock().is_err() => {
                Some(Ok(Arc::clone(token)))
            }
            (None, Some((reason, _))) => Some(Err(reason.clone())),
            _ => None,
        }
    }

    /// If an early renewal fails, the old token serves until it expires.
    pub async fn get(&self, dialer: &Dialer) -> Result<Arc<Token>, String> {
        let asked = Instant::now();
        let _turn = self.turn.lock().await;
        let is_settled = {
            let cache = self.cache.lock();
            cache.token.as_ref().is_some_and(|token| asked < token.renew_at)
                || cache.failure.as_ref().is_some_and(|(_, until)| asked < *until)
        };
        if !is_settled {
            let fetched = tokio::time::timeout(self.timeout, self.fetch(dialer)).await;
            let fetched =
                fetched.unwrap_or_else(|_| Err(format!("no answer within {:.1} s", self.timeout.as_secs_f64())));
            let mut cache = self.cache.lock();
            match fetched {
                Ok(token) => *cache = Cache { token: Some(Arc::new(token)), failure: None },
                Err(reason) => {
                    cache.failure = Some((format!("no token from `oauth2.token_url`: {reason}"), Instant::now() + REST))
                }
            }
        }
        let cache = self.cache.lock();
        let valid = cache.token.clone().filter(|token| asked < token.expires_at);
        valid.ok_or_else(|| cache.failure.clone().map(|(reason, _)| reason).unwrap_or_default())
    }

    /// For a token that the webhook has refused. Another connection may have replaced it already.
    pub fn discard(&self, refused: &Arc<Token>) {
        self.cache.lock().token.take_if(|token| Arc::ptr_eq(token, refused));
    }

    async fn fetch(&self, dialer: &Dialer) -> Result<Token, String> {
        let OAuth2 { client_id, client_secret, .. } = &self.settings;
        // A value that was read from a file ends in a line break.
        let login = [("client_id", client_id.trim()), ("client_secret", client_secret.expose().trim())];
        let encoded = login.map(|(_, text)| String::from_iter(form_urlencoded::byte_serialize(text.as_bytes())));
        let basic = format!("Basic {}", STANDARD.encode(encoded.join(":")));
        let asked = Instant::now();
        let mut answer = self.ask(dialer, Some(&basic), &[]).await?;
        // RFC 6749 has every server accept the header, but some accept the login only in the form.
        if matches!(answer.status().as_u16(), 400 | 401) {
            answer = self.ask(dialer, None, &login).await?;
        }
        if !answer.status().is_success() {
            let [_, secret] = encoded;
            return Err(Redactor::new([basic, secret]).blank(&describe(&answer)));
        }
        // This answer is never quoted, since it may hold a token.
        let grant =
            serde_json::from_slice(answer.body()).map_err(|_| "the answer is not JSON with an `access_token`")?;
        Token::new(grant, asked)
    }

    async fn ask(
        &self,
        dialer: &Dialer,
        basic: Option<&str>,
        login: &[(&str, &str)],
    ) -> Result<Response<Bytes>, String> {
        let scope = self.settings.scopes.join(" ");
        let form = form_urlencoded::Serializer::new(String::new())
            .append_pair("grant_type", "client_credentials")
            .extend_pairs((!scope.is_empty()).then_some(("scope", &scope)))
            .extend_pairs(login)
            .finish();
        let mut request = Request::post(&self.endpoint.url[Position::BeforePath..Position::AfterQuery])
            .header(CONTENT_TYPE, "application/x-www-form-urlencoded")
            .header(ACCEPT, "application/json");
        if let Some(basic) = basic {
            request = request.header(AUTHORIZATION, basic);
        }
        let request = request.body(form.into()).map_err(|error| error.to_string())?;
        Ok(HttpConnection::open(dialer, &self.endpoint, MAX_ANSWER_BYTES).await?.send(request).await?)
    }
}

impl Token {
    fn new(Grant { access_token, token_type, expires_in }: Grant, asked: Instant) -> Result<Self, String> {
        if token_type.is_some_and(|kind| !kind.eq_ignore_ascii_case("bearer")) {
            return Err("its `token_type` is not `Bearer`".to_owned());
        }
        let header = HeaderValue::try_from(format!("Bearer {access_token}"));
        let header = header.map_err(|_| "its `access_token` cannot be sent in a header")?;
        let seconds = expires_in.as_f64().or_else(|| expires_in.as_str()?.parse().ok());
        let life = seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok()).filter(|life| !life.is_zero());
        let life = life.unwrap_or(LONGEST_LIFE).clamp(REST, LONGEST_LIFE);
        let redactor = Redactor::new([access_token]);
        Ok(Self { header, redactor, renew_at: asked + life * 3 / 4, expires_at: asked + life })
    }
}
