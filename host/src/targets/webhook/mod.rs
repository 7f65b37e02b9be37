//! A webhook: one request for each message, or for each batch of them.

mod batch;
mod oauth2;
mod path;
mod poster;
mod signature;

use std::{collections::BTreeMap, sync::Arc};

use async_trait::async_trait;
use hyper::{
    HeaderMap, Method,
    header::{AUTHORIZATION, CONTENT_TYPE, HeaderName, HeaderValue},
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use self::{
    batch::Batching,
    oauth2::{OAuth2, Tokens},
    path::Path,
    poster::Poster,
    signature::Signer,
};
use super::{
    Availability, Connection, Kind, Message, Outgoing, Pace,
    http::{NOT_A_HEADER_VALUE, authorization},
    kinds::Definition,
    settings::Common,
    sharing::Separation,
};
use crate::{
    api::{Invalid, List, Name, Secret},
    event::is_framing_header,
    net::{Dialer, Endpoint, HTTP, TlsSettings},
    printable::printable,
};

const MAX_HEADERS: usize = 32;
/// Room for the longest key with every byte percent-encoded.
const MAX_PATH_BYTES: usize = 16 << 10;

#[derive(Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    #[serde(default)]
    method: HttpMethod,
    #[serde(default)]
    auth_token: Secret<Option<String>>,
    #[serde(default)]
    headers: Secret<BTreeMap<String, String>>,
    /// Each signs every message, as Standard Webhooks has it.
    #[serde(default)]
    signing_secrets: Secret<List>,
    oauth2: Option<OAuth2>,
    /// With it, a request carries several messages.
    batch: Option<Batching>,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "UPPERCASE")]
enum HttpMethod {
    #[default]
    #[serde(alias = "post")]
    Post,
    #[serde(alias = "put")]
    Put,
    #[serde(alias = "patch")]
    Patch,
}

pub struct Webhook(Arc<Hook>);

/// What all connections have in common.
struct Hook {
    endpoint: Endpoint,
    method: Method,
    path: Path,
    headers: HeaderMap,
    signer: Option<Signer>,
    tokens: Option<Tokens>,
    batching: Option<Batching>,
}

impl Definition for Webhook {
    type Settings = Settings;

    const AVAILABLE_TO: Availability = Availability::EveryTenant;
    const STAND_IN_URL: &str = "http://stand-in.invalid";

    fn new(settings: &Settings, common: &Common, tenant: &Name) -> Result<Self, Invalid> {
        let tokens = settings.oauth2.as_ref().map(|oauth2| Tokens::new(oauth2, &common.tls, common.timeout() / 3));
        let tokens = tokens.transpose()?;
        let without_tls = Endpoint::new(common.required_url()?, HTTP, &TlsSettings::default())?;
        let is_tls_for_tokens = !without_tls.secure && tokens.as_ref().is_some_and(|tokens| tokens.endpoint.secure);
        let endpoint = if is_tls_for_tokens { without_tls } else { common.endpoint(HTTP)? };

        let mut headers = own_headers(settings.headers.expose())?;
        headers.extend(
            authorization(settings.auth_token.expose().as_deref(), &endpoint)?.map(|value| (AUTHORIZATION, value)),
        );
        if tokens.is_some() && headers.contains_key(AUTHORIZATION) {
            let message = "cannot be used with `auth_token`, a login in `url`, or an `Authorization` in `headers`";
            return Err(Invalid::new("oauth2", message));
        }
        settings.batch.iter().try_for_each(Batching::check)?;
        let method = match settings.method {
            HttpMethod::Post => Method::POST,
            HttpMethod::Put => Method::PUT,
            HttpMethod::Patch => Method::PATCH,
        };
        let path = Path::new(common.required_url()?, tenant)?;
        if settings.batch.is_some() && path.any(|part| part.has_key()) {
            return Err(Invalid::new(
                "batch",
                "cannot be used with `{key}` in `url`, since no two objects share a URL",
            ));
        }
        let signer = Signer::new(settings.signing_secrets.expose())?;
        Ok(Self(Arc::new(Hook { endpoint, method, path, headers, signer, tokens, batching: settings.batch })))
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
    fn endpoints(&self) -> Vec<(&'static str, &Endpoint)> {
        let of_tokens = self.0.tokens.as_ref().map(|tokens| ("oauth2.token_url", &tokens.endpoint));
        std::iter::once(("url", &self.0.endpoint)).chain(of_tokens).collect()
    }

    fn pace(&self) -> Pace {
        self.0.batching.map_or(Pace { batch: 1, concurrency: 32, ..Pace::default() }, |batching| batching.pace())
    }

    fn encode(&self, outgoing: &Outgoing<'_>) -> Result<Message, String> {
        let Hook { path, headers, batching, .. } = &*self.0;
        let mut message = Message { path: path.render(outgoing), ..outgoing.message() };
        if message.path.as_ref().is_some_and(|path| path.len() > MAX_PATH_BYTES) {
            return Err(format!("the URL's path and query have more than {MAX_PATH_BYTES} bytes"));
        }
        if batching.is_some() && outgoing.emitted.is_some() && str::from_utf8(&message.body).is_err() {
            return Err("a batch is JSON, and the filter emitted bytes that are not UTF-8".to_owned());
        }
        message.headers.retain(|name, _| !headers.contains_key(name));
        message.headers.extend(message.route.clone().map(|route| ("bucketsieve-route".to_owned(), route)));
        if let Some(fixed) = headers.get(CONTENT_TYPE) {
            message.content_type = String::from_utf8_lossy(fixed.as_bytes()).into_owned().into();
        }
        Ok(message)
    }

    async fn connect(&self, dialer: &Dialer) -> Result<Box<dyn Connection>, String> {
        Ok(Box::new(Poster::open(Arc::clone(&self.0), dialer.clone()).await?))
    }
}
