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
    Availability, Connection, Kind, Message, Outgoing,
    kinds::Definition,
    settings::{Common, Format},
    sharing::Separation,
    template::Template,
};
use crate::{
    api::{Invalid, Name},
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
}

fn default_qos() -> u8 {
    1
}

pub struct Mqtt {
    qos: u8,
    endpoint: Endpoint,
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
        Ok(Self { qos: settings.qos, endpoint, topic })
    }

    fn separation(settings: &Settings) -> Result<Separation<'_>, Invalid> {
        Ok(Separation::Template { field: "topic", template: &settings.topic })
    }
}

#[async_trait]
impl Kind for Mqtt {
    fn endpoint(&self) -> &Endpoint {
        &self.endpoint
    }

    fn format(&self) -> Option<Format> {
        None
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
        let open = |version| Publisher::open(dialer, &self.endpoint, version, self.qos);
        let opened = match open(Version::V5).await {
            Err(Refusal::Version(_)) => open(Version::V3).await,
            other => other,
        };
        match opened {
            Ok(publisher) => Ok(Box::new(publisher)),
            Err(Refusal::Version(reason) | Refusal::Other(reason)) => Err(reason),
        }
    }
}
