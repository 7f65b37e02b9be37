//! Sends a batch in one write, and finds out what became of each message.

use std::{collections::VecDeque, ops::Range, time::Duration};

use async_trait::async_trait;
use serde::Deserialize;

use super::wire::{Frame, Wire};
use crate::target::{Answer, Connection, Message, tally::Tally};

pub struct Publisher {
    wire: Wire,
    jetstream: Option<JetStream>,
    broken: bool,
}

struct JetStream {
    /// A message's acknowledgement comes to this subject, with its index added.
    inbox: String,
    ack_wait: Duration,
}

impl Publisher {
    /// With `ack_wait`, messages count only once a stream has stored them.
    pub async fn start(mut wire: Wire, hello: &str, ack_wait: Option<Duration>) -> Result<Self, String> {
        let jetstream =
            ack_wait.map(|ack_wait| JetStream { inbox: format!("_INBOX.{:032x}.", fastrand::u128(..)), ack_wait });
        let subscribe = jetstream.as_ref().map(|JetStream { inbox, .. }| format!("SUB {inbox}* 1\r\n"));
        // The login's own `max_payload` comes only after the first `PONG`.
        wire.write(format!("{hello}{}PING\r\nPING\r\n", subscribe.unwrap_or_default()).as_bytes()).await?;
        let mut pongs = 0;
        while pongs < 2 {
            match wire.next().await? {
                Frame::Pong => pongs += 1,
                Frame::Error(reason) => return Err(format!("NATS refused the connection: {reason}")),
                Frame::Reply { .. } => {}
            }
        }
        Ok(Self { wire, jetstream, broken: false })
    }

    /// A `PING` follows each run of messages with one subject. The server works in order, so an error before the
    /// `PONG` is about that run, and without one it has taken them all.
    async fn publish(&mut self, messages: &[Message], tally: &mut Tally) -> Result<(), String> {
        let mut bytes = Vec::with_capacity(messages.iter().map(|message| message.body.len() + 200).sum());
        let mut runs: VecDeque<Range<usize>> = VecDeque::new();
        for run in messages.chunk_by(|a, b| a.routing_key == b.routing_key) {
            let start = runs.back().map_or(0, |last| last.end);
            for (index, message) in (start..).zip(run) {
                if let Err(reason) = self.add(index, message, &mut bytes) {
                    tally.note(index, Answer::Rejected(reason));
                }
            }
            bytes.extend_from_slice(b"PING\r\n");
            runs.push_back(start..start + run.len());
        }
        self.wire.leash.renew();
        self.wire.write(&bytes).await?;

        while let Some(run) = runs.front().cloned() {
            match self.wire.next().await? {
                Frame::Pong => {
                    runs.pop_front();
                    tally.note_all(run.filter(|_| self.jetstream.is_none()), &Answer::Done);
                }
                // After any other error the server hangs up.
                Frame::Error(reason) if reason.starts_with("Permissions Violation for Publish") => {
                    tally.note_all(run, &Answer::Down(format!("NATS refused the message: {reason}")));
                }
                other => self.take(other, messages, tally)?,
            }
        }
        let Some(ack_wait) = self.jetstream.as_ref().map(|jetstream| jetstream.ack_wait) else { return Ok(()) };
        while !tally.is_complete() {
            // A plain subscriber to a subject without a stream keeps the server from saying so.
            let frame = tokio::time::timeout(ack_wait, self.wire.next()).await;
            self.take(frame.map_err(|_| "no stream acknowledged the message")??, messages, tally)?;
        }
        Ok(())
    }

    fn add(&self, index: usize, message: &Message, bytes: &mut Vec<u8>) -> Result<(), String> {
        let mut headers = String::new();
        if self.wire.server.headers {
            headers = format!("NATS/1.0\r\nNats-Msg-Id: {}\r\n", message.id);
            headers.extend(message.headers.iter().flat_map(|(name, value)| [name, ": ", value, "\r\n"]));
            headers.push_str("\r\n");
        }
        let (subject, total, max) =
            (message.destination(), headers.len() + message.body.len(), self.wire.server.max_payload);
        if total > max {
            return Err(format!("the message has {total} bytes, and the server's `max_payload` is {max}"));
        }
        let reply =
            self.jetstream.as_ref().map(|JetStream { inbox, .. }| format!(" {inbox}{index}")).unwrap_or_default();
        let line = match headers.len() {
            0 => format!("PUB {subject}{reply} {total}\r\n"),
            head => format!("HPUB {subject}{reply} {head} {total}\r\n"),
        };
        for part in [line.as_bytes(), headers.as_bytes(), &message.body, b"\r\n"] {
            bytes.extend_from_slice(part);
        }
        Ok(())
    }

    fn take(&self, frame: Frame, messages: &[Message], tally: &mut Tally) -> Result<(), String> {
        match (frame, &self.jetstream) {
            (Frame::Error(reason), _) => return Err(format!("NATS ended the connection: {reason}")),
            (Frame::Reply { subject, headers, body }, Some(JetStream { inbox, .. })) => {
                let index = subject.strip_prefix(inbox).and_then(|index| index.parse::<usize>().ok());
                if let Some((index, message)) = index.and_then(|index| Some((index, messages.get(index)?))) {
                    judge(message, &headers, &body).into_iter().for_each(|answer| tally.note(index, answer));
                }
            }
            _ => {}
        }
        Ok(())
    }
}

#[async_trait]
impl Connection for Publisher {
    fn is_closed(&self) -> bool {
        self.broken
    }

    async fn send(&mut self, messages: &[Message]) -> Result<Vec<Answer>, String> {
        let mut tally = Tally::new(messages.len());
        let outcome = self.publish(messages, &mut tally).await;
        // So no late acknowledgement can be taken for one of the next batch.
        self.broken = outcome.is_err();
        tally.finish(outcome)
    }
}

#[derive(Deserialize)]
struct Ack {
    stream: Option<String>,
    seq: Option<u64>,
    error: Option<Refusal>,
}

#[derive(Deserialize)]
struct Refusal {
    #[serde(default)]
    err_code: u32,
    description: String,
}

/// `None` for a reply that is not JetStream's: any subscriber to the subject may send one.
fn judge(message: &Message, headers: &[u8], body: &[u8]) -> Option<Answer> {
    /// The message, or its headers, exceed the stream's limit.
    const TOO_LARGE: [u32; 2] = [10_054, 10_097];
    if headers.starts_with(b"NATS/1.0 503") {
        return Some(Answer::Down(format!("no stream takes the subject `{}`", message.destination())));
    }
    match serde_json::from_slice(body).ok()? {
        Ack { error: Some(Refusal { err_code, description }), .. } => {
            let reason = format!("JetStream refused the message: {description}");
            Some(if TOO_LARGE.contains(&err_code) { Answer::Rejected(reason) } else { Answer::Down(reason) })
        }
        Ack { stream, seq, .. } => stream.and(seq).map(|_| Answer::Done),
    }
}
