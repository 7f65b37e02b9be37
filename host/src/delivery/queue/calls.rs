//! What consumers ask of a queue, and what it answers. Both travel between nodes.

use std::{collections::BTreeMap, time::Duration};

use serde::{Deserialize, Serialize};

use crate::{digest::ShortId, id::Position, targets::Message};

/// Names one receipt of one message.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ReceiptHandle {
    pub position: Position,
    pub token: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Call {
    /// [`Reply::Messages`], or [`Reply::TooManyInFlight`].
    Receive(Receive),
    /// [`Reply::Changed`], once the changes are committed.
    Change(Vec<(ReceiptHandle, Change)>),
    /// [`Reply::InFlight`].
    CountInFlight,
    /// Offers a message that is not in the backlog, unless one with its id was offered lately. [`Reply::IsDeleted`].
    Offer(Content),
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Receive {
    pub max_messages: usize,
    /// How long to wait if there is no message.
    pub wait: Duration,
    /// Overrides the target's visibility timeout.
    pub visibility_timeout: Option<Duration>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Change {
    Delete,
    /// Hides the message for this long from now.
    Hide(Duration),
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Reply {
    Messages(Vec<Received>),
    TooManyInFlight,
    /// One result for each change. A deletion with a stale handle succeeds, and deletes nothing.
    Changed(Vec<Result<(), Refusal>>),
    InFlight(u64),
    IsDeleted(bool),
}

/// Why a message cannot be hidden.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Refusal {
    NotInFlight,
    /// It would be hidden for longer than SQS allows for one receipt.
    TooLong,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Content {
    pub id: ShortId,
    pub body: String,
    pub attributes: BTreeMap<String, String>,
}

impl From<Message> for Content {
    fn from(message: Message) -> Self {
        // A queue's `encode` lets only UTF-8 through.
        let body = String::from_utf8(message.body.into()).unwrap_or_default();
        Self { id: message.id, body, attributes: message.headers }
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Received {
    pub content: Content,
    pub handle: ReceiptHandle,
    /// How often the message has been received, including this time.
    pub receipts: u32,
    /// Both are milliseconds since the epoch.
    pub sent_at: i64,
    pub first_received_at: i64,
}
