//! A queue: it has no server, and consumers come for its messages with the protocol of Amazon SQS.

use std::time::Duration;

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    Availability, Connection, Kind, Message, Outgoing, Pace, kinds::Definition, settings::Common, sharing::Separation,
};
use crate::{
    api::{Invalid, Name},
    net::{Dialer, Endpoint, TlsSettings},
};

/// These are the limits of SQS. A message's size includes its attributes.
pub const MAX_MESSAGE_BYTES: usize = 1 << 20;
pub const MAX_VISIBILITY_SECONDS: u64 = 43_200;
pub const MESSAGES_PER_RECEIVE: usize = 10;
const MAX_ATTRIBUTES: usize = 10;

const ROUTE_ATTRIBUTE: &str = "route";

#[derive(Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    /// How long a received message stays hidden from other consumers, unless its consumer asks for another time.
    #[serde(default = "default_visibility_timeout_seconds")]
    visibility_timeout_seconds: u64,
}

fn default_visibility_timeout_seconds() -> u64 {
    30
}

pub struct Queue {
    visibility_timeout: Duration,
}

impl Definition for Queue {
    type Settings = Settings;

    const AVAILABLE_TO: Availability = Availability::EveryTenant;
    const STAND_IN_URL: &str = "";

    fn new(settings: &Settings, common: &Common, _: &Name) -> Result<Self, Invalid> {
        let of_connections = [
            ("url", common.url.expose().is_some()),
            ("tls", common.tls != TlsSettings::default()),
            ("concurrency", common.concurrency.is_some()),
        ];
        if let Some((field, _)) = of_connections.into_iter().find(|(_, is_set)| *is_set) {
            return Err(Invalid::new(field, "a queue does not have this setting, since its consumers connect to it"));
        }
        if settings.visibility_timeout_seconds > MAX_VISIBILITY_SECONDS {
            let message = format!("must be from 0 to {MAX_VISIBILITY_SECONDS}");
            return Err(Invalid::new("visibility_timeout_seconds", message));
        }
        Ok(Self { visibility_timeout: Duration::from_secs(settings.visibility_timeout_seconds) })
    }

    fn separation(_: &Settings) -> Result<Separation<'_>, Invalid> {
        Ok(Separation::Lanes)
    }
}

#[async_trait]
impl Kind for Queue {
    fn endpoints(&self) -> Vec<(&'static str, &Endpoint)> {
        Vec::new()
    }

    fn pace(&self) -> Pace {
        Pace { batch: MESSAGES_PER_RECEIVE, concurrency: 0, ..Pace::default() }
    }

    fn visibility_timeout(&self) -> Option<Duration> {
        Some(self.visibility_timeout)
    }

    /// The message's `headers` are its attributes. Every name and character that a filter can give them suits SQS.
    fn encode(&self, outgoing: &Outgoing<'_>) -> Result<Message, String> {
        let mut message = outgoing.message();
        if let Some(route) = message.route.clone().filter(|route| !route.is_empty())
            && message.headers.insert(ROUTE_ATTRIBUTE.to_owned(), route).is_some()
        {
            return Err(format!("the route and the header `{ROUTE_ATTRIBUTE}` would be the same message attribute"));
        }
        if let Some((name, _)) = message.headers.iter().find(|(_, value)| value.is_empty()) {
            return Err(format!("the header `{name}` is empty, and SQS has no empty message attributes"));
        }
        let count = message.headers.len();
        if count > MAX_ATTRIBUTES {
            return Err(format!("the route and headers make {count} message attributes; SQS allows {MAX_ATTRIBUTES}"));
        }
        let attribute_bytes = message.headers.iter().map(|(name, value)| name.len() + "String".len() + value.len());
        let bytes = message.body.len() + attribute_bytes.sum::<usize>();
        if bytes > MAX_MESSAGE_BYTES {
            return Err(format!("the message has {bytes} bytes with its attributes; SQS allows {MAX_MESSAGE_BYTES}"));
        }
        check_body(&message.body).map(|()| message)
    }

    async fn connect(&self, _: &Dialer) -> Result<Box<dyn Connection>, String> {
        Err("only tenants have consumers, so the operator cannot send to a queue".to_owned())
    }
}

/// SQS takes only the characters that XML can hold.
fn check_body(body: &[u8]) -> Result<(), String> {
    let text = str::from_utf8(body).map_err(|error| format!("SQS takes only UTF-8, and the body has an {error}"))?;
    if text.is_empty() {
        return Err("the body is empty, and SQS has no empty messages".to_owned());
    }
    // Only these bytes start a character that may be wrong. Without an early exit, the search is vectorised.
    if !body.iter().fold(false, |found, byte| found | (*byte < b' ') | (*byte == 0xef)) {
        return Ok(());
    }
    let is_allowed = |c: char| matches!(c, ' '..='\u{fffd}' | '\t' | '\n' | '\r' | '\u{10000}'..);
    match text.chars().find(|c| !is_allowed(*c)) {
        Some(c) => Err(format!("the body has the character U+{:04X}, which SQS does not allow", u32::from(c))),
        None => Ok(()),
    }
}
