//! MQTT: publishes to a topic, and waits for the broker's acknowledgements.
//!
//! Version 5 is tried first, since a broker that speaks 3.1.1 acknowledges even what it refuses.

mod packets;
mod publisher;

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use self::{
    packets::Version,
    publisher::{Publisher, Refusal},
};
use super::{
    Availability, Connection, Kind, Message, Outgoing, Pace,
    hosts::Hosts,
    kinds::Definition,
    settings::Common,
    sharing::Separation,
    template::{self, Template},
};
use crate::{
    api::{Invalid, List, Name},
    net::{Dialer, Endpoint, Schemes},
};

const SCHEMES: Schemes = Schemes { plain: ("mqtt", 1883), secure: ("mqtts", 8883) };
const MAX_TOPIC_BYTES: usize = 1024;

#[derive(Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    topic: String,
    #[serde(default = "default_qos")]
    qos: u8,
    /// By default, each connection makes one up.
    client_id: Option<String>,
    /// Further servers, each as `HOST:PORT`.
    #[serde(default)]
    hosts: List,
}

fn default_qos() -> u8 {
    1
}

pub struct Mqtt {
    qos: u8,
    hosts: Hosts,
    client_id: Option<String>,
    topic: Template,
}

/// A broker hangs up on a wildcard, a control character or one of Unicode's non-characters.
fn fits_a_topic(c: char) -> bool {
    !(matches!(c, '+' | '#' | '\u{fdd0}'..='\u{fdef}') || c.is_control() || u32::from(c) & 0xfffe == 0xfffe)
}

impl Definition for Mqtt {
    type Settings = Settings;

    const AVAILABLE_TO: Availability = Availability::TrustedTenants;
    const STAND_IN_URL: &str = "mqtt://stand-in.invalid";

    fn new(settings: &Settings, common: &Common, tenant: &Name) -> Result<Self, Invalid> {
        let endpoint = common.endpoint(SCHEMES)?;
        endpoint.no_path("topic")?;
        if endpoint.credentials().is_some_and(|(user, password)| user.len().max(password.len()) > u16::MAX.into()) {
            return Err(Invalid::new("url", "its user or password is too long for MQTT"));
        }
        match settings.qos {
            0 => return Err(Invalid::new("qos", "must be 1 or 2: at 0 the broker confirms nothing")),
            1 | 2 => {}
            _ => return Err(Invalid::new("qos", "must be 1 or 2")),
        }
        let topic = Template::parse("topic", &settings.topic, tenant)?;
        let sample = topic.sample();
        if !(1..=MAX_TOPIC_BYTES).contains(&sample.len()) || !sample.chars().all(fits_a_topic) {
            let message = format!("must be 1 to {MAX_TOPIC_BYTES} bytes, without `+`, `#` or control characters");
            return Err(Invalid::new("topic", message));
        }
        let client_id = settings.client_id.as_ref().map(|id| template::fixed("client_id", id, tenant)).transpose()?;
        if client_id.as_ref().is_some_and(|id| id.contains(char::is_control)) {
            return Err(Invalid::new("client_id", "must not have control characters"));
        }
        if client_id.is_some() && common.concurrency.is_some_and(|count| count > 1) {
            return Err(Invalid::new(
                "concurrency",
                "must be 1 with `client_id`, since a broker keeps one connection for an id",
            ));
        }
        Ok(Self { qos: settings.qos, hosts: Hosts::new(endpoint, &settings.hosts, common)?, client_id, topic })
    }

    fn separation(settings: &Settings) -> Result<Separation<'_>, Invalid> {
        if settings.client_id.as_ref().is_some_and(|id| !id.contains("{tenant}")) {
            return Err(Invalid::new("client_id", "is shared by several tenants, so it must hold `{tenant}`"));
        }
        Ok(Separation::Template { field: "topic", template: &settings.topic })
    }
}

#[async_trait]
impl Kind for Mqtt {
    fn endpoints(&self) -> Vec<(&'static str, &Endpoint)> {
        self.hosts.named()
    }

    fn pace(&self) -> Pace {
        let usual = Pace::default();
        if self.client_id.is_some() { Pace { concurrency: 1, ..usual } } else { usual }
    }

    fn encode(&self, outgoing: &Outgoing<'_>) -> Result<Message, String> {
        // `$` begins the broker's own topics.
        let topic = self.topic.render_within(outgoing, |c| fits_a_topic(c) && c != '$');
        if !(1..=MAX_TOPIC_BYTES).contains(&topic.len()) {
            return Err(format!("the topic has {} bytes; it must have 1 to {MAX_TOPIC_BYTES}", topic.len()));
        }
        Ok(Message { routing_key: Some(topic), ..outgoing.message() })
    }

    async fn connect(&self, dialer: &Dialer) -> Result<Box<dyn Connection>, String> {
        Ok(Box::new(self.hosts.connect(|endpoint| self.open(dialer, endpoint)).await?))
    }
}

impl Mqtt {
    async fn open(&self, dialer: &Dialer, endpoint: &Endpoint) -> Result<Publisher, String> {
        // A made-up id has the 23 characters that every broker must accept.
        let client_id =
            self.client_id.clone().unwrap_or_else(|| format!("bucketsieve{:012x}", fastrand::u64(..1 << 48)));
        let open = |version| Publisher::open(dialer, endpoint, version, &client_id, self.qos);
        let opened = match open(Version::V5).await {
            Err(Refusal::Version(_)) => open(Version::V3).await,
            // Version 3.1.1 hides refusals and has no delivery id, so a broker that is known to be up is asked again.
            Err(Refusal::HungUp(_)) => match open(Version::V3).await {
                Ok(older) => open(Version::V5).await.or(Ok(older)),
                failed => failed,
            },
            other => other,
        };
        opened.map_err(|(Refusal::Version(reason) | Refusal::HungUp(reason) | Refusal::Other(reason))| reason)
    }
}
