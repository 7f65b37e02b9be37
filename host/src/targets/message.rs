//! What goes into a target's `encode`, what comes out, and what `send` says about it.

use std::{borrow::Cow, collections::BTreeMap, sync::Arc, time::Duration};

use bytes::Bytes;
use jiff::Timestamp;

use super::{settings::Format, template::Destinations};
use crate::{
    api::{Operation, SendResult},
    digest::ShortId,
    event::{Attributes, Event},
    printable::printable,
    redactor::Redactor,
};

const JSON: &str = "application/json";
const MAX_REASON_BYTES: usize = 500;

/// An event that has passed its filters.
pub struct Outgoing<'a> {
    pub id: ShortId,
    /// The event as it was accepted.
    pub original: &'a Event,
    /// The event after the last `rewrite`.
    pub current: &'a Event,
    pub emitted: Option<&'a Bytes>,
    pub attributes: &'a Attributes,
}

#[derive(Clone, Debug)]
pub struct Message {
    pub id: ShortId,
    pub operation: Operation,
    pub content_type: Cow<'static, str>,
    pub body: Bytes,
    pub key: String,
    pub route: Option<String>,
    /// AMQP's routing key, NATS's subject, or the topic of Kafka or MQTT.
    pub routing_key: Option<String>,
    /// A webhook's path and query, if they have placeholders. Like the URL, it is never shown.
    pub path: Option<String>,
    /// The event's time, for a table that has a column for it.
    pub time: Option<Timestamp>,
    /// In a mirror, a message with a lower version than its entry's changes nothing.
    pub version: Option<u64>,
    /// For the removal of one version of an object, that version's id.
    pub removed_version: Option<String>,
    /// Without the target's own headers, which may be secret.
    pub headers: BTreeMap<String, String>,
    /// They know the secrets of the filters that made it, which the server may quote in its answer.
    pub redactors: Vec<Arc<Redactor>>,
}

impl Message {
    /// About what it takes in memory.
    pub fn bytes(&self) -> usize {
        self.body.len()
            + self.key.len()
            + self.path.as_ref().map_or(0, String::len)
            + self.headers.iter().map(|(name, value)| name.len() + value.len()).sum::<usize>()
    }

    /// The content type, unless it is the one that MinIO's consumers take for granted.
    pub(super) fn unusual_content_type(&self) -> Option<&str> {
        Some(&*self.content_type).filter(|content_type| *content_type != JSON)
    }

    pub(super) fn destination(&self) -> &str {
        self.routing_key.as_deref().unwrap_or_default()
    }

    /// The answer when this message's routing key, subject or topic takes nothing now.
    pub(super) fn unavailable(&self, reason: String) -> Answer {
        Answer::Unavailable { destination: self.destination().to_owned(), reason }
    }

    /// The answer when the queue or stream behind this message's destination is full. If the target has other
    /// destinations, they need not slow down.
    pub(super) fn no_room(&self, destinations: Destinations, reason: String) -> Answer {
        match destinations {
            Destinations::One => Answer::Busy(reason, None),
            Destinations::Many => self.unavailable(reason),
        }
    }
}

impl Outgoing<'_> {
    /// The message for a queue or a webhook: MinIO's envelope, unless a filter emitted something else.
    pub(super) fn message(&self) -> Message {
        let Attributes { route, key, content_type, headers } = self.attributes.clone();
        Message {
            id: self.id,
            operation: Operation::Send,
            content_type: content_type.map_or(Cow::Borrowed(JSON), Cow::Owned),
            body: self.emitted.unwrap_or(self.current.envelope()).clone(),
            key: key.unwrap_or_else(|| self.original.path().to_owned()),
            route,
            routing_key: None,
            path: None,
            time: None,
            version: None,
            removed_version: None,
            headers,
            redactors: Vec::new(),
        }
    }

    /// The message for a database, whose entry for a plain event is `value`.
    pub(super) fn row(&self, format: Format, value: impl FnOnce(&Event) -> Bytes) -> Result<Message, String> {
        let operation = format.operation(self.original.name()).ok_or("this event changes nothing in a mirror")?;
        let body = match operation {
            Operation::Delete => Bytes::new(),
            _ => self.emitted.cloned().unwrap_or_else(|| value(self.current)),
        };
        let version = (format == Format::Mirror).then(|| self.version(operation)).transpose()?;
        let removed_version = format.heeds_version(self.original.name()).then(|| self.original.version_id()).flatten();
        Ok(Message { operation, body, version, removed_version, headers: BTreeMap::new(), ..self.message() })
    }

    /// Twice the sequencer, and one more for a removal, which thus wins a tie. It must fit a signed 64-bit number.
    fn version(&self, operation: Operation) -> Result<u64, String> {
        let sequence = self.original.sequence().filter(|sequence| *sequence < 1 << 62);
        let sequence = sequence.ok_or("a mirror needs an event time, or a sequencer in hex below 4000000000000000")?;
        Ok(2 * sequence + u64::from(operation == Operation::Delete))
    }
}

/// What became of one message. A failure says whose fault it is, and the lane acts on that scope alone.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Answer {
    /// The server confirmed the message.
    Done,
    /// The server confirmed the message, and said this besides.
    Noted(String),
    /// The fault may be in this message, as with a 500 or a timeout. Other messages go on.
    Retry(String),
    /// The server says that the fault is in this message, as with a 400.
    Rejected(String),
    /// One destination takes nothing now, such as a routing key, a subject, a partition or a shard.
    Unavailable {
        /// Equal for all messages that fail and recover together. It is only compared, and never shown.
        destination: String,
        reason: String,
    },
    /// The server lacks capacity. It may say for how long it wants no message.
    Busy(String, Option<Duration>),
    /// No message would get through now.
    Down(String),
}

impl Answer {
    pub fn is_done(&self) -> bool {
        matches!(self, Self::Done | Self::Noted(_))
    }

    /// What the server said, or why the message was not confirmed.
    pub fn reason_mut(&mut self) -> Option<&mut String> {
        match self {
            Self::Done => None,
            Self::Noted(reason)
            | Self::Retry(reason)
            | Self::Rejected(reason)
            | Self::Unavailable { reason, .. }
            | Self::Busy(reason, _)
            | Self::Down(reason) => Some(reason),
        }
    }

    /// With its reason, which may quote a server, made fit for a log.
    pub(super) fn bounded(mut self) -> Self {
        if let Some(reason) = self.reason_mut() {
            *reason = printable(reason, MAX_REASON_BYTES);
        }
        self
    }

    /// How the API classes the answer, and why the message is not done.
    pub fn describe(&self) -> (SendResult, Option<&str>) {
        match self {
            Self::Done | Self::Noted(_) => (SendResult::Done, None),
            Self::Retry(reason) => (SendResult::Retry, Some(reason)),
            Self::Unavailable { reason, .. } | Self::Busy(reason, _) | Self::Down(reason) => {
                (SendResult::Down, Some(reason))
            }
            Self::Rejected(reason) => (SendResult::Rejected, Some(reason)),
        }
    }
}

#[cfg(test)]
impl Answer {
    /// The manual's word for it, with the destination if there is one.
    pub(super) fn scope(&self) -> String {
        match self {
            Self::Unavailable { destination, .. } => format!("destination {destination}"),
            Self::Busy(..) => "busy".to_owned(),
            other => other.describe().0.to_string(),
        }
    }
}

#[cfg(test)]
impl Message {
    pub(super) fn sample(destination: &str) -> Self {
        Self {
            id: ShortId([0; 16]),
            operation: Operation::Send,
            content_type: JSON.into(),
            body: "{}".into(),
            key: "photos/a".to_owned(),
            route: None,
            routing_key: Some(destination.to_owned()),
            path: None,
            time: None,
            version: None,
            removed_version: None,
            headers: BTreeMap::new(),
            redactors: Vec::new(),
        }
    }
}
