//! Kafka: produces to the partition that MinIO would choose, and waits until all replicas in sync have the records.
//!
//! Only rskafka's protocol layer is used. Its client sends a stored batch again whenever the broker throttles, opens
//! a connection for each partition, and dials by itself.

mod batch;
mod cluster;
mod producer;

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use async_trait::async_trait;
use rskafka::client::{Credentials, SaslConfig};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use self::{batch::Compression, cluster::Cluster, producer::Producer};
use super::{
    Availability, Connection, Kind, Message, Outgoing, hosts::addresses, kinds::Definition, quarantine::Quarantine,
    settings::Common, sharing::Separation, template::Template,
};
use crate::{
    api::{Invalid, List, Name, Secret},
    net::{Dialer, Endpoint, Schemes, TlsSettings},
};

const SCHEMES: Schemes = Schemes { plain: ("kafka", 9092), secure: ("kafkas", 9093) };
const MAX_TOPIC_BYTES: usize = 249;
const MAX_BROKERS: usize = 32;

#[derive(Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    #[serde(default)]
    brokers: List,
    topic: String,
    #[serde(default)]
    secure: bool,
    sasl: Option<Sasl>,
    #[serde(default)]
    compression: Compression,
}

#[derive(Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(inline)]
struct Sasl {
    #[serde(default)]
    mechanism: Mechanism,
    username: String,
    password: Secret<String>,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "SaslMechanism")]
enum Mechanism {
    #[default]
    #[serde(rename = "plain")]
    Plain,
    #[serde(rename = "scram-sha-256")]
    ScramSha256,
    #[serde(rename = "scram-sha-512")]
    ScramSha512,
}

pub struct Kafka {
    compression: Compression,
    access: Arc<Access>,
    topic: Template,
}

/// How the cluster is reached.
struct Access {
    /// At least one.
    bootstrap: Vec<Endpoint>,
    sasl: Option<SaslConfig>,
    timeout: Duration,
    /// The brokers that did not answer in time.
    silent: Quarantine,
}

fn fits_a_topic(c: char) -> bool {
    c.is_ascii_alphanumeric() || "._-".contains(c)
}

fn is_topic(name: &str) -> bool {
    (1..=MAX_TOPIC_BYTES).contains(&name.len()) && name.chars().all(fits_a_topic) && !matches!(name, "." | "..")
}

impl Definition for Kafka {
    type Settings = Settings;

    const AVAILABLE_TO: Availability = Availability::TrustedTenants;
    const STAND_IN_URL: &str = "kafka://stand-in.invalid";
    const SERVER_FIELDS: &[&str] = &["brokers", "secure"];

    fn new(settings: &Settings, common: &Common, tenant: &Name) -> Result<Self, Invalid> {
        let bootstrap = settings.bootstrap(common)?;
        let topic = Template::parse("topic", &settings.topic, tenant)?;
        if !is_topic(&topic.sample()) {
            return Err(Invalid::new(
                "topic",
                format!("must be 1 to {MAX_TOPIC_BYTES} letters, digits, `.`, `_` or `-`"),
            ));
        }
        let sasl = settings.sasl.as_ref().map(Sasl::config).transpose()?;
        let timeout = common.timeout();
        let access = Access { bootstrap, sasl, timeout, silent: Quarantine::new(timeout / 2) };
        Ok(Self { compression: settings.compression, access: Arc::new(access), topic })
    }

    fn separation(settings: &Settings) -> Result<Separation<'_>, Invalid> {
        Ok(Separation::Template { field: "topic", template: &settings.topic })
    }

    fn servers(given: &Map<String, Value>) -> BTreeSet<String> {
        let brokers = given.get("brokers").and_then(|brokers| List::deserialize(brokers).ok()).unwrap_or_default();
        let secure = given.get("secure").is_some_and(|secure| secure == true);
        addresses(&brokers).map(|broker| format!("{secure} {broker}")).collect()
    }
}

impl Settings {
    fn bootstrap(&self, common: &Common) -> Result<Vec<Endpoint>, Invalid> {
        match (common.url.expose(), addresses(&self.brokers).count()) {
            (Some(_), 0) => {
                let endpoint = common.endpoint(SCHEMES)?;
                endpoint.no_path("topic")?;
                if endpoint.credentials().is_some() {
                    return Err(Invalid::new("url", "takes no user or password; use `sasl`"));
                }
                if self.secure && !endpoint.secure {
                    return Err(Invalid::new("secure", "is for `brokers`; let `url` start with kafkas://"));
                }
                Ok(vec![endpoint])
            }
            (Some(_), _) => Err(Invalid::new("brokers", "cannot be used with `url`")),
            (None, 0) => Err(Invalid::new("brokers", "this field is required, unless there is a `url`")),
            (None, count) if count > MAX_BROKERS => {
                Err(Invalid::new("brokers", format!("takes at most {MAX_BROKERS}")))
            }
            (None, _) if !self.secure && common.tls != TlsSettings::default() => {
                Err(Invalid::new("tls", "has no effect unless `secure` is true"))
            }
            (None, _) => addresses(&self.brokers).map(|address| self.broker(address, &common.tls)).collect(),
        }
    }

    fn broker(&self, address: &str, tls: &TlsSettings) -> Result<Endpoint, Invalid> {
        let wrong = || Invalid::new("brokers", "each must be HOST:PORT");
        if address.contains(['/', '@', '?', '#']) {
            return Err(wrong());
        }
        let (scheme, _) = if self.secure { SCHEMES.secure } else { SCHEMES.plain };
        let endpoint = Endpoint::new(&format!("{scheme}://{address}"), SCHEMES, tls);
        endpoint.map_err(|error| if error.field == "url" { wrong() } else { error })
    }
}

impl Sasl {
    fn config(&self) -> Result<SaslConfig, Invalid> {
        for (field, text) in [("sasl.username", &self.username), ("sasl.password", self.password.expose())] {
            if text.is_empty() || text.contains('\0') {
                return Err(Invalid::new(field, "must not be empty or hold a NUL"));
            }
        }
        let credentials = Credentials::new(self.username.clone(), self.password.expose().clone());
        Ok(match self.mechanism {
            Mechanism::Plain => SaslConfig::Plain(credentials),
            Mechanism::ScramSha256 => SaslConfig::ScramSha256(credentials),
            Mechanism::ScramSha512 => SaslConfig::ScramSha512(credentials),
        })
    }
}

#[async_trait]
impl Kind for Kafka {
    fn endpoints(&self) -> Vec<(&'static str, &Endpoint)> {
        self.access.bootstrap.iter().map(|broker| ("brokers", broker)).collect()
    }

    fn encode(&self, outgoing: &Outgoing<'_>) -> Result<Message, String> {
        let topic = self.topic.render_within(outgoing, fits_a_topic);
        if !is_topic(&topic) {
            return Err(format!(
                "`{topic:.80}` is no topic: Kafka takes 1 to {MAX_TOPIC_BYTES} characters, not only dots"
            ));
        }
        let mut message = Message { routing_key: Some(topic), ..outgoing.message() };
        let content_type = message.unusual_content_type().map(|value| ("content-type".to_owned(), value.to_owned()));
        message.headers.extend(content_type);
        Ok(message)
    }

    async fn connect(&self, dialer: &Dialer) -> Result<Box<dyn Connection>, String> {
        let cluster = Cluster::join(dialer.clone(), Arc::clone(&self.access)).await?;
        Ok(Box::new(Producer::new(cluster, self.compression)))
    }
}
