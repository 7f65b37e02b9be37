//! Redis and Valkey: a hash with one field for each object, or a list or stream with one item for each event.

mod commands;
mod node;
mod writer;

use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use redis::RedisConnectionInfo;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use self::{commands::Layout, writer::Writer};
use super::{
    Availability, Connection, Kind, Message, Outgoing,
    hosts::Hosts,
    kinds::Definition,
    settings::{Common, Format},
    sharing::Separation,
    template,
};
use crate::{
    api::{Invalid, List, Name},
    event::{Event, json},
    net::{Dialer, Endpoint, Schemes},
};

const SCHEMES: Schemes = Schemes { plain: ("redis", 6379), secure: ("rediss", 6379) };
const SENTINEL_SCHEMES: Schemes = Schemes { plain: ("redis", 26379), secure: ("rediss", 26379) };

#[derive(Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    key: String,
    #[serde(default)]
    format: Format,
    /// About how many entries a stream keeps.
    max_len: Option<std::num::NonZeroU64>,
    /// Whether `url` and `hosts` are nodes of a Redis Cluster.
    #[serde(default)]
    cluster: bool,
    /// With it, `url` and `hosts` are Sentinels, which know the primary by this name.
    sentinel_master: Option<String>,
    /// Further servers, each as `HOST:PORT`.
    #[serde(default)]
    hosts: List,
}

#[derive(PartialEq)]
enum Topology {
    Single,
    Cluster,
    Sentinel(String),
}

impl Settings {
    fn topology(&self) -> Result<Topology, Invalid> {
        match (self.cluster, &self.sentinel_master) {
            (true, Some(_)) => Err(Invalid::new("sentinel_master", "cannot be used with `cluster`")),
            (true, None) => Ok(Topology::Cluster),
            (false, Some(name)) if name.is_empty() => Err(Invalid::new("sentinel_master", "must not be empty")),
            (false, Some(name)) => Ok(Topology::Sentinel(name.clone())),
            (false, None) if self.hosts.is_empty() => Ok(Topology::Single),
            (false, None) => Err(Invalid::new("hosts", "needs `cluster` or `sentinel_master`")),
        }
    }
}

pub struct Redis(Arc<Servers>);

/// What all connections have in common.
struct Servers {
    hosts: Hosts,
    topology: Topology,
    login: RedisConnectionInfo,
    layout: Layout,
}

impl Definition for Redis {
    type Settings = Settings;

    const AVAILABLE_TO: Availability = Availability::EveryTenant;
    const STAND_IN_URL: &str = "redis://stand-in.invalid";

    fn new(settings: &Settings, common: &Common, tenant: &Name) -> Result<Self, Invalid> {
        let topology = settings.topology()?;
        let endpoint = common.endpoint(if settings.sentinel_master.is_some() { SENTINEL_SCHEMES } else { SCHEMES })?;
        let database: u16 = match &*endpoint.sole_path()? {
            "" => 0,
            number => number.parse().map_err(|_| Invalid::new("url", "its path must be a database's number"))?,
        };
        if settings.cluster && database != 0 {
            return Err(Invalid::new("url", "a Redis Cluster has only the database 0"));
        }
        let mut login = RedisConnectionInfo::default().set_db(database.into()).set_skip_set_lib_name();
        match endpoint.credentials() {
            Some((user, password)) if user.is_empty() => login = login.set_password(password),
            // As in redis-cli, a single word before the `@` is the password.
            Some((word, _)) if endpoint.url.password().is_none() => login = login.set_password(word),
            Some((user, password)) => login = login.set_username(user).set_password(password),
            None => {}
        }
        if settings.max_len.is_some() && settings.format != Format::Stream {
            return Err(Invalid::new("max_len", "is only for the format `stream`"));
        }
        let key = template::fixed("key", &settings.key, tenant)?;
        let is_spread = settings.cluster && settings.format == Format::Mirror;
        let side_key = if is_spread { commands::in_same_slot(&key)? } else { key.clone() };
        let layout = Layout { key, side_key, format: settings.format, max_len: settings.max_len.map(u64::from) };
        Ok(Self(Arc::new(Servers { hosts: Hosts::new(endpoint, &settings.hosts, common)?, topology, login, layout })))
    }

    fn separation(settings: &Settings) -> Result<Separation<'_>, Invalid> {
        Ok(Separation::Template { field: "key", template: &settings.key })
    }
}

fn access_item(event: &Event) -> Bytes {
    let time = json::to_string(&event.time_text());
    [br#"[{"Event":["#, event.record(), br#"],"EventTime":"#, time.as_bytes(), b"}]"].concat().into()
}

#[async_trait]
impl Kind for Redis {
    fn endpoints(&self) -> Vec<(&'static str, &Endpoint)> {
        self.0.hosts.named()
    }

    fn format(&self) -> Option<Format> {
        Some(self.0.layout.format)
    }

    fn encode(&self, outgoing: &Outgoing<'_>) -> Result<Message, String> {
        let format = self.0.layout.format;
        match format {
            Format::Namespace | Format::Mirror => outgoing.row(format, Event::wrapper),
            Format::Access => outgoing.row(format, access_item),
            Format::Stream => outgoing.row(format, |event| event.envelope().clone()),
        }
    }

    async fn connect(&self, dialer: &Dialer) -> Result<Box<dyn Connection>, String> {
        Ok(Box::new(Writer::open(Arc::clone(&self.0), dialer.clone()).await?))
    }
}
