//! Elasticsearch and OpenSearch: a document for each object, or for each event.

mod bulk;
mod mapping;
mod scroll;
mod versions;

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use bytes::Bytes;
use hyper::{
    Method, Request, Response, StatusCode,
    header::{AUTHORIZATION, CONTENT_TYPE, HeaderValue},
};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{json, value::RawValue};
use tokio::time::Instant;

use super::{
    Answer, Availability, Connection, EntryPage, Kind, Message, Outgoing, Scan,
    http::{authorization, busy_or_down},
    kinds::Definition,
    old_versions::{Findings, Removal},
    settings::{Common, Format},
    sharing::Separation,
    template,
};
use crate::{
    api::{Invalid, Name, Operation, Secret},
    event::Event,
    net::{Dialer, Endpoint, HTTP, HttpConnection},
};

const JSON: &str = "application/json";
const MAX_ANSWER_BYTES: usize = 2 << 20;
/// `_bulk` would make a deleted index again without our mapping, so its presence is not taken for granted for long.
const INDEX_CHECK_INTERVAL: Duration = Duration::from_secs(1);
/// How long the server may wait for a shard. By default it waits a minute, and holds back the other shards' results.
const SHARD_WAIT: Duration = Duration::from_secs(1);
const IN_PATH: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');

#[derive(Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    index: String,
    #[serde(default)]
    format: Format,
    #[serde(default)]
    auth_token: Secret<Option<String>>,
}

pub struct Elasticsearch {
    endpoint: Endpoint,
    index: Arc<Index>,
}

struct Index {
    /// The path of the server itself.
    root: String,
    path: String,
    format: Format,
    authorization: Option<HeaderValue>,
    /// A send may wait for a shard twice, as it makes the index and as it writes, and must still end in time.
    longest_shard_wait: Duration,
}

impl Definition for Elasticsearch {
    type Settings = Settings;

    const AVAILABLE_TO: Availability = Availability::EveryTenant;
    const STAND_IN_URL: &str = "http://stand-in.invalid";

    fn new(settings: &Settings, common: &Common, tenant: &Name) -> Result<Self, Invalid> {
        let endpoint = common.endpoint(HTTP)?;
        endpoint.sole_path()?;
        if settings.format == Format::Stream {
            return Err(Invalid::new("format", "`stream` is for Redis; `access` keeps a document for each event"));
        }
        let name = template::fixed("index", &settings.index, tenant)?;
        let forbidden =
            |c: char| c.is_uppercase() || c.is_whitespace() || c.is_control() || r#"\/*?"<>|,#:{}"#.contains(c);
        if name.contains(forbidden) || name.starts_with(['-', '_', '+']) || matches!(&*name, "." | "..") {
            let message = r#"must be in lower case, without spaces or \/*?"<>|,#:{} and not start with -, _ or +"#;
            return Err(Invalid::new("index", message));
        }
        let root = endpoint.url.path().trim_end_matches('/').to_owned();
        let path = format!("{root}/{}", utf8_percent_encode(&name, IN_PATH));
        let format = settings.format;
        let authorization = authorization(settings.auth_token.expose().as_deref(), &endpoint)?;
        let index = Index { root, path, format, authorization, longest_shard_wait: common.timeout() / 3 };
        Ok(Self { endpoint, index: Arc::new(index) })
    }

    fn separation(settings: &Settings) -> Result<Separation<'_>, Invalid> {
        Ok(Separation::Template { field: "index", template: &settings.index })
    }
}

#[async_trait]
impl Kind for Elasticsearch {
    fn endpoint(&self) -> &Endpoint {
        &self.endpoint
    }

    fn format(&self) -> Option<Format> {
        Some(self.index.format)
    }

    fn encode(&self, outgoing: &Outgoing<'_>) -> Result<Message, String> {
        let mut message = outgoing.row(self.index.format, Event::wrapper)?;
        let is_object =
            |body: &[u8]| serde_json::from_slice::<&RawValue>(body).is_ok_and(|raw| raw.get().starts_with('{'));
        if outgoing.emitted.is_some() && message.operation != Operation::Delete && !is_object(&message.body) {
            return Err("Elasticsearch stores JSON objects, and the filter emitted something else".to_owned());
        }
        // A line break would end the document in `_bulk`. In valid JSON it can only be white space.
        if message.body.contains(&b'\n') {
            message.body = message.body.iter().map(|&byte| if byte == b'\n' { b' ' } else { byte }).collect();
        }
        Ok(message)
    }

    async fn connect(&self, dialer: &Dialer) -> Result<Box<dyn Connection>, String> {
        let http = HttpConnection::open(dialer, &self.endpoint, MAX_ANSWER_BYTES).await?;
        let shard_wait = SHARD_WAIT.min(self.index.longest_shard_wait);
        Ok(Box::new(Indexer { http, index: Arc::clone(&self.index), index_seen: None, shard_wait }))
    }
}

struct Indexer {
    http: HttpConnection,
    index: Arc<Index>,
    index_seen: Option<Instant>,
    shard_wait: Duration,
}

impl Indexer {
    async fn call(
        &mut self,
        method: Method,
        rest: &str,
        content_type: &str,
        body: Bytes,
    ) -> Result<Response<Bytes>, Answer> {
        self.call_at(method, format!("{}{rest}", self.index.path), content_type, body).await
    }

    async fn call_at(
        &mut self,
        method: Method,
        uri: String,
        content_type: &str,
        body: Bytes,
    ) -> Result<Response<Bytes>, Answer> {
        let mut request = Request::builder().method(method).uri(uri).header(CONTENT_TYPE, content_type);
        if let Some(value) = &self.index.authorization {
            request = request.header(AUTHORIZATION, value);
        }
        let request = request.body(body).map_err(|error| Answer::Down(error.to_string()))?;
        Ok(self.http.send(request).await?)
    }

    async fn ensure_index(&mut self) -> Result<(), Answer> {
        // Any other answer is left to `_bulk`: a key that may only write gets 403 here.
        if self.call(Method::HEAD, "", JSON, Bytes::new()).await?.status() != StatusCode::NOT_FOUND {
            return Ok(());
        }
        let mapping = mapping::for_new_index(self.index.format).to_string();
        // A new index has no shard that could take anything sooner.
        let query = format!("?timeout={}ms", self.index.longest_shard_wait.as_millis());
        let created = self.call(Method::PUT, &query, JSON, mapping.into()).await?;
        // Another connection may have been faster.
        if created.status().is_success() || self.call(Method::HEAD, "", JSON, Bytes::new()).await?.status().is_success()
        {
            return Ok(());
        }
        let mut answer = busy_or_down(&created);
        if let Some(reason) = answer.reason_mut() {
            reason.insert_str(0, "cannot create the index: ");
        }
        Err(answer)
    }
}

#[async_trait]
impl Connection for Indexer {
    fn is_closed(&mut self) -> bool {
        self.http.has_hung_up()
    }

    fn be_patient(&mut self) {
        self.shard_wait = self.index.longest_shard_wait;
    }

    async fn send(&mut self, messages: &[Message]) -> Result<Vec<Answer>, Answer> {
        if self.index_seen.is_none_or(|seen| seen.elapsed() > INDEX_CHECK_INTERVAL) {
            self.ensure_index().await.map_err(|answer| match answer {
                // No message has been sent yet, so none can be at fault.
                Answer::Retry(reason) => Answer::Down(reason),
                other => other,
            })?;
            self.index_seen = Some(Instant::now());
        }
        let path = format!("/_bulk?timeout={}ms&filter_path={}", self.shard_wait.as_millis(), bulk::FIELDS);
        let response = self.call(Method::POST, &path, "application/x-ndjson", bulk::request(messages)).await?;
        Ok(bulk::answers(messages, &response))
    }

    async fn find_other_versions(&mut self, removals: &[Removal<'_>]) -> Result<Findings, Answer> {
        let response = self.call(Method::POST, &versions::path(), JSON, versions::request(removals)).await?;
        versions::findings(removals, &response)
    }

    async fn read_entries(&mut self, scan: &Scan) -> Result<EntryPage, Answer> {
        let scroll_uri = format!("{}/_search/scroll", self.index.root);
        let response = if let Some(id) = &scan.cursor {
            let body = json!({"scroll": scroll::KEEP, "scroll_id": id}).to_string();
            self.call_at(Method::POST, scroll_uri.clone(), JSON, body.into()).await?
        } else {
            // A search sees only what has been refreshed. Without the right to do that, the latest entries are left out.
            self.call(Method::POST, "/_refresh", JSON, Bytes::new()).await?;
            self.call(Method::POST, &format!("/_search?scroll={}", scroll::KEEP), JSON, scroll::first_request()).await?
        };
        if scan.cursor.is_none() && response.status() == StatusCode::NOT_FOUND {
            return Ok(EntryPage::default());
        }
        let (mut page, is_last) = scroll::page(&response, &scan.bucket)?;
        if is_last {
            let body = json!({"scroll_id": page.cursor.take()}).to_string();
            self.call_at(Method::DELETE, scroll_uri, JSON, body.into()).await?;
        }
        Ok(page)
    }
}
