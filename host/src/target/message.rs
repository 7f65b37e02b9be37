//! What goes into a target's `encode`, what comes out, and what `send` says about it.

use std::{borrow::Cow, collections::BTreeMap};

use bytes::Bytes;
use serde::Serialize;

use super::settings::Format;
use crate::{
    event::{Attributes, Event, names},
    model::ShortId,
};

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

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Operation {
    Send,
    Set,
    Delete,
}

#[derive(Clone, Debug)]
pub struct Message {
    pub id: ShortId,
    pub operation: Operation,
    pub content_type: Cow<'static, str>,
    pub body: Bytes,
    pub key: String,
    pub route: Option<String>,
    pub routing_key: Option<String>,
    /// Without the target's own headers, which may be secret.
    pub headers: BTreeMap<String, String>,
}

impl Outgoing<'_> {
    /// The message for a queue or a webhook: MinIO's envelope, unless a filter emitted something else.
    pub(super) fn message(&self) -> Message {
        let Attributes { route, key, content_type, headers } = self.attributes.clone();
        Message {
            id: self.id,
            operation: Operation::Send,
            content_type: content_type.map_or(Cow::Borrowed("application/json"), Cow::Owned),
            body: self.emitted.unwrap_or(self.current.envelope()).clone(),
            key: key.unwrap_or_else(|| self.original.path().to_owned()),
            route,
            routing_key: None,
            headers,
        }
    }

    /// The message for a database, whose entry for a plain event is `value`.
    pub(super) fn row(&self, format: Format, value: impl FnOnce(&Event) -> Bytes) -> Message {
        let operation = match format {
            Format::Access => Operation::Send,
            // As in MinIO, every other event overwrites the entry, even a delete marker.
            Format::Namespace if self.original.name() == names::DELETE => Operation::Delete,
            Format::Namespace => Operation::Set,
        };
        let body = match operation {
            Operation::Delete => Bytes::new(),
            _ => self.emitted.cloned().unwrap_or_else(|| value(self.current)),
        };
        Message { operation, body, headers: BTreeMap::new(), ..self.message() }
    }
}

/// What became of one message.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Answer {
    /// The server confirmed it.
    Done,
    /// Try this message later; others may go on.
    Retry(String),
    /// No message would get through now.
    Down(String),
    /// The server will never take this message.
    Rejected(String),
}
