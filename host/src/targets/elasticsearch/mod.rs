//! Elasticsearch and OpenSearch: a document for each object, or for each event.

mod bulk;
mod data_stream;
mod indexer;
mod mapping;
mod scroll;
mod versions;

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use hyper::header::HeaderValue;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use self::indexer::Indexer;
use super::{
    Availability, Connection, Kind, Message, Outgoing,
    hosts::Hosts,
    http::authorization,
    kinds::Definition,
    settings::{Common, Format},
    sharing::Separation,
    template,
};
use crate::{
    api::{Invalid, List, Name, Operation, Secret},
    event::Event,
    net::{Dialer, Endpoint, HTTP},
};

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
