//! AMQP 0-9-1: publishes to an exchange and waits for the broker's confirms.

mod alarm;
mod publisher;
mod refusal;
mod transport;

use std::sync::Arc;

use async_trait::async_trait;
use lapin::uri::{AMQPUri, AMQPUserInfo};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use self::publisher::Publisher;
use super::{
    Availability, Connection, Kind, Message, Outgoing, Pace, hosts::Hosts, kinds::Definition, settings::Common,
    sharing::Separation, template::Template,
};
use crate::{
    api::{Invalid, List, Name},
    net::{Dialer, Endpoint, Schemes},
};

const SCHEMES: Schemes = Schemes { plain: ("amqp", 5672), secure: ("amqps", 5671) };
/// The protocol's limit on names. lapin panics beyond it.
const MAX_NAME_BYTES: usize = 255;
/// An unroutable batch comes back whole.
const MAX_ANSWER_BYTES: usize = 32 << 20;

#[derive(Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    exchange: String,
    exchange_type: String,
    routing_key: String,
    durable: bool,
    internal: bool,
    auto_deleted: bool,
    no_wait: bool,
    mandatory: bool,
    delivery_mode: u8,
    /// Without it, the exchange must exist, and the user needs only the right to write.
    declare: bool,
    /// Further servers, each as `HOST:PORT`.
    hosts: List,
}

impl Default for Settings {
    /// The exchange's flags default as in MinIO. `mandatory` and `delivery_mode` default to losing nothing.
    fn default() -> Self {
        Self {
            exchange: String::new(),
            exchange_type: "direct".to_owned(),
            routing_key: String::new(),
            durable: false,
            internal: false,
            auto_deleted: false,
            no_wait: false,
            mandatory: true,
            delivery_mode: 2,
            declare: true,
            hosts: List::default(),
        }
    }
}

pub struct Amqp {
    settings: Arc<Settings>,
    hosts: Hosts,
    login: AMQPUri,
    routing_key: Template,
}

impl Definition for Amqp {
    type Settings = Settings;

    const AVAILABLE_TO: Availability = Availability::EveryTenant;
    const STAND_IN_URL: &str = "amqp://stand-in.invalid";

    fn new(settings: &Settings, common: &Common, tenant: &Name) -> Result<Self, Invalid> {
        let endpoint = common.endpoint(SCHEMES)?;
        let mut login = AMQPUri::default();
        if let Some((username, password)) = endpoint.credentials() {
            login.authority.userinfo = AMQPUserInfo { username, password };
        }
        login.vhost = Some(endpoint.sole_path()?).filter(|vhost| !vhost.is_empty()).unwrap_or_else(|| "/".to_owned());
        settings.check(&login.vhost)?;
        let routing_key = Template::parse("routing_key", &settings.routing_key, tenant)?;
        let hosts = Hosts::new(endpoint, &settings.hosts, common)?;
        Ok(Self { settings: Arc::new(settings.clone()), hosts, login, routing_key })
    }

    fn separation(settings: &Settings) -> Result<Separation<'_>, Invalid> {
        if settings.exchange_type == "headers" || settings.exchange_type.starts_with("x-") {
            let message = "can route by headers, which filters set; several tenants need `direct`, `topic` or `fanout`";
            return Err(Invalid::new("exchange_type", message));
        }
        Ok(Separation::Template { field: "routing_key", template: &settings.routing_key })
    }
}

impl Settings {
    fn check(&self, vhost: &str) -> Result<(), Invalid> {
        const TYPES: [&str; 4] = ["direct", "fanout", "topic", "headers"];
        let Self { exchange, exchange_type, routing_key, .. } = self;
        let names =
            [("exchange", &**exchange), ("exchange_type", exchange_type), ("routing_key", routing_key), ("url", vhost)];
        if let Some((field, _)) = names.iter().find(|(_, name)| name.len() > MAX_NAME_BYTES) {
            return Err(Invalid::new(*field, format!("AMQP allows names of at most {MAX_NAME_BYTES} bytes")));
        }
        // Plugins name their types `x-…`.
        if !TYPES.contains(&exchange_type.as_str()) && !exchange_type.starts_with("x-") {
            return Err(Invalid::unknown("value", exchange_type, TYPES).under("exchange_type"));
        }
        if exchange.is_empty() && routing_key.is_empty() {
            return Err(Invalid::new("exchange", "is required, unless `routing_key` names a queue"));
        }
        if self.delivery_mode > 2 {
            return Err(Invalid::new("delivery_mode", "must be 2 (persistent), 1 (transient) or 0 (unset)"));
        }
        Ok(())
    }
}

#[async_trait]
impl Kind for Amqp {
    fn endpoints(&self) -> Vec<(&'static str, &Endpoint)> {
        self.hosts.named()
    }

    /// Each connection costs a thread.
    fn pace(&self) -> Pace {
        Pace { concurrency: 1, ..Pace::default() }
    }

    fn encode(&self, outgoing: &Outgoing<'_>) -> Result<Message, String> {
        let routing_key = self.routing_key.render(outgoing);
        if routing_key.len() > MAX_NAME_BYTES {
            return Err(format!("the routing key has {} bytes; AMQP allows {MAX_NAME_BYTES}", routing_key.len()));
        }
        let mut message = Message { routing_key: Some(routing_key), ..outgoing.message() };
        for (name, value) in [("minio-bucket", outgoing.current.bucket()), ("minio-event", outgoing.current.name())] {
            message.headers.entry(name.to_owned()).or_insert_with(|| value.to_owned());
        }
        Ok(message)
    }

    async fn connect(&self, dialer: &Dialer) -> Result<Box<dyn Connection>, String> {
        Ok(Box::new(self.hosts.connect(|endpoint| self.open(dialer, endpoint)).await?))
    }
}

impl Amqp {
    async fn open(&self, dialer: &Dialer, endpoint: &Endpoint) -> Result<Publisher, String> {
        let (stream, guard) = dialer.dial(endpoint, MAX_ANSWER_BYTES).await?;
        let connection = transport::open(stream, self.login.clone()).await;
        let connection = connection.map_err(|error| format!("the broker refused the connection: {error}"))?;
        Publisher::start(connection, guard, Arc::clone(&self.settings), self.routing_key.destinations()).await
    }
}
