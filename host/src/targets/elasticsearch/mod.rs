//! Elasticsearch and OpenSearch: a document for each object, or for each event.

mod bulk;
mod data_stream;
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
    hosts::Hosts,
    http::{authorization, busy_or_down, describe},
    kinds::Definition,
    old_versions::{Findings, Removal},
    settings::{Common, Format},
    sharing::Separation,
    template,
};
use crate::{
    api::{Invalid, List, Name, Operation, Secret},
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
    /// Whether `index` is a data stream. It needs the format `access`.
    #[serde(default)]
    data_stream: bool,
    /// Further servers, each as `HOST:PORT`.
    #[serde(default)]
    hosts: List,
}

pub struct Elasticsearch {
    index: Arc<Index>,
}

struct Index {
    hosts: Hosts,
    /// The path of the server itself.
    root: String,
    path: String,
    /// The path at which a data stream is made, if the index is one.
    data_stream: Option<String>,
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
        if settings.data_stream && settings.format != Format::Access {
            return Err(Invalid::new(
                "format",
                "must be `access` with `data_stream`, since a data stream only appends",
            ));
        }
        let name = template::fixed("index", &settings.index, tenant)?;
        let forbidden =
            |c: char| c.is_uppercase() || c.is_whitespace() || c.is_control() || r#"\/*?"<>|,#:{}"#.contains(c);
        if name.contains(forbidden) || name.starts_with(['-', '_', '+']) || matches!(&*name, "." | "..") {
            let message = r#"must be in lower case, without spaces or \/*?"<>|,#:{} and not start with -, _ or +"#;
            return Err(Invalid::new("index", message));
        }
        let root = endpoint.url.path().trim_end_matches('/').to_owned();
        let name = utf8_percent_encode(&name, IN_PATH);
        let path = format!("{root}/{name}");
        let data_stream = settings.data_stream.then(|| format!("{root}/_data_stream/{name}"));
        let format = settings.format;
        let authorization = authorization(settings.auth_token.expose().as_deref(), &endpoint)?;
        let hosts = Hosts::new(endpoint, &settings.hosts, common)?;
        let index =
            Index { hosts, root, path, data_stream, format, authorization, longest_shard_wait: common.timeout() / 3 };
        Ok(Self { index: Arc::new(index) })
    }

    fn separation(settings: &Settings) -> Result<Separation<'_>, Invalid> {
        Ok(Separation::Template { field: "index", template: &settings.index })
    }
}

#[async_trait]
impl Kind for Elasticsearch {
    fn endpoints(&self) -> Vec<(&'static str, &Endpoint)> {
        self.index.hosts.named()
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
        if self.index.data_stream.is_some() {
            message.body = data_stream::stamped(message.body, outgoing.current.time())?;
        }
        // A line break would end the document in `_bulk`. In valid JSON it can only be white space.
        if message.body.contains(&b'\n') {
            message.body = message.body.iter().map(|&byte| if byte == b'\n' { b' ' } else { byte }).collect();
        }
        Ok(message)
    }

    async fn connect(&self, dialer: &Dialer) -> Result<Box<dyn Connection>, String> {
        Ok(Box::new(self.index.hosts.connect(|endpoint| Indexer::open(&self.index, dialer, endpoint)).await?))
    }
}

struct Indexer {
    http: HttpConnection,
    index: Arc<Index>,
    index_seen: Option<Instant>,
    shard_wait: Duration,
    /// Whether its node has said that it cannot serve, and there are others.
    is_left: bool,
}

impl Indexer {
    async fn open(index: &Arc<Index>, dialer: &Dialer, endpoint: &Endpoint) -> Result<Self, String> {
        let http = HttpConnection::open(dialer, endpoint, MAX_ANSWER_BYTES).await?;
        let shard_wait = SHARD_WAIT.min(index.longest_shard_wait);
        let mut indexer = Self { http, index: Arc::clone(index), index_seen: None, shard_wait, is_left: false };
        // The kernel accepts connections for a node that hangs.
        if index.hosts.are_several() {
            let answer = indexer.call(Method::HEAD, "", JSON, Bytes::new()).await;
            let answer = answer.map_err(|answer| answer.describe().1.unwrap_or_default().to_owned())?;
            if answer.status().is_server_error() {
                return Err(describe(&answer));
            }
        }
        Ok(indexer)
    }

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
        let created = match self.index.data_stream.clone() {
            Some(uri) => self.call_at(Method::PUT, uri, JSON, Bytes::new()).await?,
            None => self.create_index().await?,
        };
        // A key that may only write makes a data stream with its first document.
        if self.index.data_stream.is_some() && created.status() == StatusCode::FORBIDDEN {
            return Ok(());
        }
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

    async fn create_index(&mut self) -> Result<Response<Bytes>, Answer> {
        // A new index has no shard that could take anything sooner.
        let query = format!("?timeout={}ms", self.index.longest_shard_wait.as_millis());
        let is_mirror = self.index.format == Format::Mirror;
        let created =
            self.call(Method::PUT, &query, JSON, mapping::for_new_index(is_mirror).to_string().into()).await?;
        // Elastic's serverless projects refuse the setting that keeps deletes.
        if is_mirror && created.status() == StatusCode::BAD_REQUEST {
            return self.call(Method::PUT, &query, JSON, mapping::for_new_index(false).to_string().into()).await;
        }
        Ok(created)
    }
}

#[async_trait]
impl Connection for Indexer {
    fn is_closed(&mut self) -> bool {
        self.is_left || self.http.has_hung_up()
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
        let request = bulk::request(messages, self.index.data_stream.is_some());
        let response = self.call(Method::POST, &path, "application/x-ndjson", request).await?;
        if response.status() == StatusCode::SERVICE_UNAVAILABLE && self.index.hosts.are_several() {
            self.index.hosts.move_on();
            self.is_left = true;
        }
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
