//! A small client of the HTTP API.

use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use bytes::Bytes;
use http_body_util::{BodyExt, Full, Limited};
use hyper::{
    Method, Request, StatusCode,
    body::Incoming,
    client::conn::http1,
    header::{AUTHORIZATION, CONTENT_TYPE, HOST, RETRY_AFTER},
};
use hyper_util::rt::TokioIo;
use serde::{
    Serialize,
    de::{DeserializeOwned, IgnoredAny},
};
use serde_json::{Value, json};

use super::{output::Output, progress::Progress};
use crate::{
    api::{Listing, MAX_PAGE_ITEMS, Name, ProblemDetails, fields_of},
    control::DEFAULT_TENANT,
    input::variables,
    net::{Dialer, Endpoint, HTTP, TlsSettings},
    printable::{causes, printable},
};

const MAX_ANSWER_BYTES: usize = 256 << 20;
/// An upload waits for its module to be compiled.
const TIMEOUT: Duration = Duration::from_secs(1500);
const LONGEST_WAIT: Duration = Duration::from_secs(30);

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Connection")]
pub struct ClientArgs {
    /// The server
    #[arg(long, global = true, env = "BUCKETSIEVE_URL", default_value = "http://127.0.0.1:9400")]
    pub url: String,
    /// A key, or the admin token. BUCKETSIEVE_TOKEN_FILE names a file with it [default: BUCKETSIEVE_ADMIN_TOKEN]
    #[arg(long, global = true, env = "BUCKETSIEVE_TOKEN", hide_env_values = true)]
    pub token: Option<String>,
    /// The tenant to work on
    #[arg(long, global = true, env = "BUCKETSIEVE_TENANT", default_value = DEFAULT_TENANT)]
    pub tenant: Name,
    /// Print JSON
    #[arg(long, global = true)]
    pub json: bool,
}

/// The server's explanation of why it did not do something.
#[derive(Debug, thiserror::Error)]
#[error("{detail} ({status})")]
pub struct Refusal {
    pub status: u16,
    pub detail: String,
    pub field: String,
    retry_after: Option<Duration>,
}

/// An answer as the type `T`. It keeps the JSON too, so that `--json` also prints the fields of a newer server.
pub struct Reply<T> {
    pub value: T,
    pub json: Value,
}

impl<T: Serialize> Reply<T> {
    /// For an answer that was made in this process.
    pub fn of(value: T) -> Self {
        Self { json: json!(value), value }
    }
}

pub struct Client {
    endpoint: Endpoint,
    token: String,
    pub tenant: Name,
    /// Whether paths lead to what the operator has, not to the tenant.
    shared: bool,
    pub output: Output,
}

impl Client {
    pub fn new(args: ClientArgs) -> Result<Self> {
        let mut tokens = args.token;
        for name in ["BUCKETSIEVE_TOKEN", "BUCKETSIEVE_ADMIN_TOKEN"] {
            if tokens.is_none() {
                tokens = variables::secret(name, variables::from_environment)?;
            }
        }
        let token = tokens
            // During a rotation there are several admin tokens.
            .and_then(|tokens| Some(tokens.split([',', '\n']).next()?.to_owned()))
            .filter(|token| !token.trim().is_empty());
        let token =
            token.context("set BUCKETSIEVE_TOKEN to a key, or to the `admin-token` in the server's data directory")?;
        let endpoint = Endpoint::new(&args.url, HTTP, &TlsSettings::default()).context("BUCKETSIEVE_URL")?;
        Ok(Self {
            endpoint,
            token: token.trim().to_owned(),
            tenant: args.tenant,
            shared: false,
            output: Output { json: args.json },
        })
    }

    #[must_use]
    pub fn shared(self, shared: bool) -> Self {
        Self { shared, ..self }
    }

    pub fn is_shared(&self) -> bool {
        self.shared
    }

    /// The path of something that belongs to the tenant, or to the operator.
    pub fn path(&self, rest: &str) -> String {
        if self.shared { format!("/v1/{rest}") } else { format!("/v1/tenants/{}/{rest}", self.tenant) }
    }

    pub async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<Reply<T>> {
        self.call(Method::GET, path, Bytes::new()).await
    }

    pub async fn delete(&self, path: &str) -> Result<()> {
        self.call::<IgnoredAny>(Method::DELETE, path, Bytes::new()).await.map(drop)
    }

    /// Posts to a route that takes no body.
    pub async fn trigger<T: DeserializeOwned>(&self, path: &str) -> Result<Reply<T>> {
        self.call(Method::POST, path, Bytes::new()).await
    }

    pub async fn send_json<T: DeserializeOwned>(
        &self,
        method: Method,
        path: &str,
        body: &impl Serialize,
    ) -> Result<Reply<T>> {
        self.call(method, path, serde_json::to_vec(body)?.into()).await
    }

    /// Prints the answer, of whatever type it is.
    pub async fn send_and_print(&self, method: Method, path: &str, body: &impl Serialize) -> Result<()> {
        self.output.object(&self.send_json::<IgnoredAny>(method, path, body).await?)
    }

    pub async fn get_and_print(&self, path: &str) -> Result<()> {
        self.output.object(&self.get::<IgnoredAny>(path).await?)
    }

    /// Posts what may take long, and prints the answer.
    pub async fn act(&self, doing: &'static str, path: &str, body: &impl Serialize) -> Result<()> {
        self.output.object(&Progress::during(doing, self.send_json::<IgnoredAny>(Method::POST, path, body)).await?)
    }

    /// Waits and tries again while a rate limit is in the way.
    pub async fn post_retrying<T: DeserializeOwned>(
        &self,
        path: &str,
        body: &impl Serialize,
        tries: usize,
    ) -> Result<Reply<T>> {
        let body = Bytes::from(serde_json::to_vec(body)?);
        for _ in 1..tries {
            let answer = self.call(Method::POST, path, body.clone()).await;
            match answer.as_ref().map_err(anyhow::Error::downcast_ref) {
                Err(Some(Refusal { status: 429, retry_after: Some(wait), .. })) if *wait <= LONGEST_WAIT => {
                    tokio::time::sleep(*wait).await;
                }
                _ => return answer,
            }
        }
        self.call(Method::POST, path, body).await
    }

    /// An answer that is not JSON.
    pub async fn bytes(&self, path: &str) -> Result<Bytes> {
        let exchange = async { whole(self.stream(path).await?).await };
        tokio::time::timeout(TIMEOUT, exchange).await.context("the server does not answer")?
    }

    /// Every page of a list, as one page.
    pub async fn list<T: DeserializeOwned>(&self, path: &str) -> Result<Reply<Listing<T>>> {
        self.list_as(path).await
    }

    /// Like [`Self::list`], for a page that has more fields than a [`Listing`]. Those are the last page's.
    pub async fn list_as<L: DeserializeOwned>(&self, path: &str) -> Result<Reply<L>> {
        let first = format!("{path}{}limit={MAX_PAGE_ITEMS}", if path.contains('?') { '&' } else { '?' });
        let mut page = self.get::<Listing<Value>>(&first).await?;
        let mut items = std::mem::take(&mut page.value.items);
        while let Some(next) = &page.value.next {
            page = self.get(&format!("{first}&after={next}")).await?;
            items.append(&mut page.value.items);
        }
        let mut whole = fields_of(&page.json);
        whole.extend(fields_of(&Listing::whole(items)));
        self.read(whole.into())
    }

    fn read<T: DeserializeOwned>(&self, json: Value) -> Result<Reply<T>> {
        let cannot = || format!("cannot read the answer of {}", self.endpoint.origin());
        let value =
            T::deserialize(&json).map_err(|error| anyhow!(printable(&error.to_string(), 300))).with_context(cannot)?;
        Ok(Reply { value, json })
    }

    /// The answer, or an error that holds the server's explanation.
    pub async fn call<T: DeserializeOwned>(&self, method: Method, path: &str, body: Bytes) -> Result<Reply<T>> {
        self.call_with(method, path, None, body).await
    }

    /// Like [`Self::call`], and names the type of a body that is not JSON.
    pub async fn call_with<T: DeserializeOwned>(
        &self,
        method: Method,
        path: &str,
        content_type: Option<&str>,
        body: Bytes,
    ) -> Result<Reply<T>> {
        let exchange = async {
            let (status, body) = self.open(method, path, content_type, body).await?;
            let body = whole(body).await?;
            let json = serde_json::from_slice(if body.is_empty() { b"null" } else { &body });
            self.read(json.map_err(|_| self.not_bucketsieve(status))?)
        };
        tokio::time::timeout(TIMEOUT, exchange).await.context("the server does not answer")?
    }

    /// The body of a successful GET, which has yet to be read.
    pub async fn stream(&self, path: &str) -> Result<Incoming> {
        Ok(self.open(Method::GET, path, None, Bytes::new()).await?.1)
    }

    async fn open(
        &self,
        method: Method,
        path: &str,
        content_type: Option<&str>,
        body: Bytes,
    ) -> Result<(StatusCode, Incoming)> {
        let uri = format!("{}{path}", self.endpoint.url.path().trim_end_matches('/'));
        let request = Request::builder().method(method).uri(uri).header(HOST, self.endpoint.authority());
        let request = content_type.into_iter().fold(request, |request, value| request.header(CONTENT_TYPE, value));
        let request = request.header(AUTHORIZATION, format!("Bearer {}", self.token)).body(Full::new(body));
        let request = request.context("the token or the URL has characters that HTTP does not allow")?;
        let exchange = async {
            let dialer = Dialer::unguarded();
            let (stream, guard) = dialer.dial(&self.endpoint, usize::MAX).await.map_err(|error| error.to_string())?;
            let (mut sender, driver) = http1::handshake(TokioIo::new(stream)).await.map_err(|error| causes(&error))?;
            tokio::spawn(async move {
                let _guard = guard;
                driver.await
            });
            sender.send_request(request).await.map_err(|error| causes(&error))
        };
        let response =
            exchange.await.map_err(|error| anyhow!("{error}; is a server running at {}?", self.endpoint.origin()))?;
        let retry_after = response.headers().get(RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
        let status = response.status();
        let body = response.into_body();
        if status.is_success() {
            return Ok((status, body));
        }
        let problem: ProblemDetails =
            serde_json::from_slice(&whole(body).await?).map_err(|_| self.not_bucketsieve(status))?;
        let mut detail = printable(&problem.detail, 4000);
        // To a key, every tenant but its own is unknown.
        if detail == format!("unknown tenant `{DEFAULT_TENANT}`") {
            detail.push_str("; set BUCKETSIEVE_TENANT to the tenant that you mean");
        }
        let refusal = Refusal {
            status: status.as_u16(),
            detail,
            field: printable(&problem.field, 4000),
            retry_after: retry_after.map(Duration::from_secs),
        };
        Err(refusal.into())
    }

    fn not_bucketsieve(&self, status: StatusCode) -> anyhow::Error {
        anyhow!("{} answered {status}, and not as bucketsieve does", self.endpoint.origin())
    }
}

async fn whole(body: Incoming) -> Result<Bytes> {
    let collected = Limited::new(body, MAX_ANSWER_BYTES).collect().await;
    Ok(collected.map_err(|error| anyhow!("cannot read the server's answer: {error}"))?.to_bytes())
}

/// A query string of the fields of `parameters` that have a value. A list is repeated.
pub fn query(parameters: &impl Serialize) -> String {
    let mut query = url::form_urlencoded::Serializer::new(String::new());
    for (name, value) in fields_of(parameters) {
        let values = value.as_array().map_or(std::slice::from_ref(&value), Vec::as_slice);
        query.extend_pairs(values.iter().filter_map(Value::as_str).map(|text| (&name, text)));
    }
    query.finish()
}
