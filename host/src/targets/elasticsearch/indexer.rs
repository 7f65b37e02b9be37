//! One connection to a node. It makes the index if that is missing, writes batches and reads documents.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use bytes::Bytes;
use hyper::{
    Method, Request, Response, StatusCode,
    header::{AUTHORIZATION, CONTENT_TYPE},
};
use serde_json::json;
use tokio::time::Instant;

use super::{Index, bulk, mapping, scroll, versions};
use crate::{
    net::{Dialer, Endpoint, HttpConnection},
    targets::{
        Answer, Connection, EntryPage, Message, Scan,
        http::{busy_or_down, describe},
        old_versions::{Findings, Removal},
        settings::Format,
    },
};

const JSON: &str = "application/json";
const MAX_ANSWER_BYTES: usize = 2 << 20;
/// `_bulk` would make a deleted index again without our mapping, so its presence is not taken for granted for long.
const INDEX_CHECK_INTERVAL: Duration = Duration::from_secs(1);
/// How long the server may wait for a shard. By default it waits a minute, and holds back the other shards' results.
const SHARD_WAIT: Duration = Duration::from_secs(1);

pub struct Indexer {
    http: HttpConnection,
    index: Arc<Index>,
    index_seen: Option<Instant>,
    shard_wait: Duration,
    /// Whether its node has said that it cannot serve, and there are others.
    must_reconnect: bool,
}

impl Indexer {
    pub(super) async fn open(index: &Arc<Index>, dialer: &Dialer, endpoint: &Endpoint) -> Result<Self, String> {
        let http = HttpConnection::open(dialer, endpoint, MAX_ANSWER_BYTES).await?;
        let shard_wait = SHARD_WAIT.min(index.longest_shard_wait);
        let mut indexer = Self { http, index: Arc::clone(index), index_seen: None, shard_wait, must_reconnect: false };
        // The kernel accepts connections for a node that hangs.
        if index.hosts.are_several() {
            let answer = indexer.head_index().await;
            let answer = answer.map_err(|answer| answer.describe().1.unwrap_or_default().to_owned())?;
            if answer.status().is_server_error() {
                return Err(describe(&answer));
            }
        }
        Ok(indexer)
    }

    async fn head_index(&mut self) -> Result<Response<Bytes>, Answer> {
        self.call(Method::HEAD, "", JSON, Bytes::new()).await
    }

    /// `rest` follows the index's path.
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
        if self.head_index().await?.status() != StatusCode::NOT_FOUND {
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
        if created.status().is_success() || self.head_index().await?.status().is_success() {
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
        self.must_reconnect || self.http.has_hung_up()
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
            self.must_reconnect = true;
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
