//! One connection to a broker, with a window of messages in flight.

use async_trait::async_trait;
use bytes::{Buf, BytesMut};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::packets::{self, CONNACK, DISCONNECT, Limits, PUBACK, PUBCOMP, PUBREC, Version, reason};
use crate::{
    net::{Dialer, Endpoint, Stream, StreamGuard},
    targets::{Answer, Connection, Message, send_answers::SendAnswers},
};

const MAX_ANSWER_BYTES: usize = 256 << 10;
/// In 3.1.1 a broker does not tell its limit, and Mosquitto drops what comes beyond 20 in silence.
const OLD_WINDOW: u16 = 10;
/// The reason codes for a topic that the user may not write, and for a well-formed one that the broker does not take.
const ABOUT_THE_TOPIC: [u8; 2] = [0x87, 0x90];
/// The reason codes for a busy server, too many messages in flight, too high a rate, and a quota.
const ABOUT_CAPACITY: [u8; 4] = [0x89, 0x93, 0x96, 0x97];

pub enum Refusal {
    /// The broker speaks only an older version.
    Version(String),
    /// Some brokers answer so to a version that they do not know. A broker that is going down does too.
    HungUp(String),
    Other(String),
}

pub struct Publisher {
    stream: Stream,
    guard: StreamGuard,
    unread: BytesMut,
    version: Version,
    qos: u8,
    limits: Limits,
    broken: bool,
}

impl Publisher {
    pub async fn open(
        dialer: &Dialer,
        endpoint: &Endpoint,
        version: Version,
        client_id: &str,
        qos: u8,
    ) -> Result<Self, Refusal> {
        let dialled = dialer.dial(endpoint, MAX_ANSWER_BYTES).await;
        let (stream, guard) = dialled.map_err(|error| Refusal::Other(error.to_string()))?;
        let limits = Limits { in_flight: Some(OLD_WINDOW), ..Limits::default() };
        let mut this = Self { stream, guard, unread: BytesMut::new(), version, qos, limits, broken: false };
        this.write(&packets::connect(version, client_id, endpoint.credentials())).await.map_err(Refusal::Other)?;
        let (kind, body) = this.next().await.map_err(Refusal::HungUp)?;
        let refused = |code| format!("the broker refused the connection: {}", reason(code));
        match (kind, &body[..], version) {
            (CONNACK, [_, 0], Version::V3) => {}
            (CONNACK, [_, 0, properties @ ..], Version::V5) => {
                this.limits = Limits::read(properties).ok_or_else(|| Refusal::Other(not_mqtt()))?;
            }
            (CONNACK, [_, code @ (0x01 | 0x84), ..], _) => return Err(Refusal::Version(refused(*code))),
            (CONNACK, [_, code, ..], _) => return Err(Refusal::Other(refused(*code))),
            _ => return Err(Refusal::Other(not_mqtt())),
        }
        match this.limits.qos {
            Some(max) if max < qos => Err(Refusal::Other(format!("the broker allows a `qos` of at most {max}"))),
            _ => Ok(this),
        }
    }

    async fn write(&mut self, bytes: &[u8]) -> Result<(), String> {
        self.stream.write_all(bytes).await.map_err(failed)?;
        self.stream.flush().await.map_err(failed)
    }

    /// The type and the body of a packet that has come whole.
    fn buffered(&mut self) -> Option<(u8, BytesMut)> {
        let (first, mut rest) = self.unread.split_first()?;
        let kind = first >> 4;
        let length = packets::take_length(&mut rest).filter(|length| *length <= rest.len())?;
        self.unread.advance(self.unread.len() - rest.len());
        Some((kind, self.unread.split_to(length)))
    }

    /// The guard bounds a packet that never ends.
    async fn next(&mut self) -> Result<(u8, BytesMut), String> {
        loop {
            if let Some(packet) = self.buffered() {
                return Ok(packet);
            }
            self.unread.reserve(4096);
            if self.stream.read_buf(&mut self.unread).await.map_err(failed)? == 0 {
                return Err("the broker closed the connection".to_owned());
            }
        }
    }

    /// A message's packet id is its index plus one. Every id is free again when this returns `Ok`.
    async fn publish(&mut self, messages: &[Message], send_answers: &mut SendAnswers) -> Result<(), Answer> {
        let window = usize::from(self.limits.in_flight.unwrap_or(u16::MAX));
        let mut waiting = (1..=u16::MAX).zip(messages);
        let mut bytes = Vec::new();
        let mut in_flight = std::collections::HashSet::new();
        self.guard.renew();
        loop {
            while in_flight.len() < window
                && let Some((id, message)) = waiting.next()
            {
                match self.add(&mut bytes, id, message) {
                    Ok(()) => _ = in_flight.insert(id),
                    Err(reason) => send_answers.note(usize::from(id - 1), Answer::Rejected(reason)),
                }
            }
            if in_flight.is_empty() {
                return Ok(());
            }
            self.write(&bytes).await.map_err(Answer::Retry)?;
            bytes.clear();
            let mut packet = Some(self.next().await.map_err(Answer::Retry)?);
            while let Some((kind, body)) = packet {
                if kind == DISCONNECT {
                    let open = messages.iter().enumerate().filter(|(index, _)| send_answers.is_open(*index));
                    return Err(disconnected(*body.first().unwrap_or(&0), open.map(|(_, message)| message)));
                }
                let (id, code) = acknowledgement(&body).ok_or_else(|| Answer::Down(not_mqtt()))?;
                match (kind, self.qos) {
                    (PUBREC, 2) if code < 0x80 => packets::put_release(&mut bytes, id),
                    (PUBACK, 1) | (PUBREC | PUBCOMP, 2) if in_flight.remove(&id) => {
                        // Mosquitto may hang up after a refusal, which the next batch must not be blamed for.
                        self.broken |= code >= 0x80;
                        let index = usize::from(id - 1);
                        send_answers.note(index, judge(code, &messages[index]));
                    }
                    _ => return Err(Answer::Down(not_mqtt())),
                }
                packet = self.buffered();
            }
        }
    }

    fn add(&self, bytes: &mut Vec<u8>, id: u16, message: &Message) -> Result<(), String> {
        let start = bytes.len();
        packets::put_publish(bytes, self.version, self.qos, id, message);
        let size = bytes.len() - start;
        if let Some(max) = self.limits.packet_bytes.filter(|max| size > *max as usize) {
            bytes.truncate(start);
            return Err(format!("the packet has {size} bytes, and the broker takes at most {max}"));
        }
        Ok(())
    }
}

#[async_trait]
impl Connection for Publisher {
    fn is_closed(&mut self) -> bool {
        self.broken
    }

    async fn send(&mut self, messages: &[Message]) -> Result<Vec<Answer>, Answer> {
        let mut send_answers = SendAnswers::new(messages.len());
        let outcome = self.publish(messages, &mut send_answers).await;
        self.broken |= outcome.is_err();
        send_answers.finish(outcome)
    }
}

/// The packet id and the reason code.
fn acknowledgement(body: &[u8]) -> Option<(u16, u8)> {
    let (id, rest) = body.split_first_chunk()?;
    Some((u16::from_be_bytes(*id), *rest.first().unwrap_or(&0)))
}

fn judge(code: u8, message: &Message) -> Answer {
    let refused = || format!("the broker refused the message: {}", reason(code));
    match code {
        // Also when nobody has subscribed.
        ..0x80 => Answer::Done,
        0x95 | 0x99 => Answer::Rejected(refused()),
        _ if ABOUT_THE_TOPIC.contains(&code) => message.unavailable(refused()),
        _ if ABOUT_CAPACITY.contains(&code) => Answer::Busy(refused(), None),
        _ => Answer::Retry(refused()),
    }
}

/// The answer for the messages that were `open` when the broker sent `DISCONNECT`, which names none of them.
fn disconnected<'a>(code: u8, mut open: impl Iterator<Item = &'a Message>) -> Answer {
    let reason = format!("the broker ended the connection: {}", reason(code));
    match code {
        _ if ABOUT_THE_TOPIC.contains(&code) => match open.next() {
            Some(first) if open.all(|other| other.routing_key == first.routing_key) => first.unavailable(reason),
            _ => Answer::Retry(reason),
        },
        _ if ABOUT_CAPACITY.contains(&code) => Answer::Busy(reason, None),
        // An unspecified error, or a packet that is malformed, too large or has an invalid payload.
        0x80..=0x83 | 0x95 | 0x99 => Answer::Retry(reason),
        _ => Answer::Down(reason),
    }
}

fn failed(error: std::io::Error) -> String {
    format!("the connection to the broker failed: {error}")
}

fn not_mqtt() -> String {
    "the server's answer is not one that an MQTT broker gives".to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_fault_of_the_message_itself_is_rejected() {
        let scopes =
            [0x00, 0x10, 0x80, 0x87, 0x90, 0x95, 0x97, 0x99].map(|code| judge(code, &Message::sample("a")).scope());
        assert_eq!(scopes, ["done", "done", "retry", "destination a", "destination a", "rejected", "busy", "rejected"]);
    }

    #[test]
    fn a_disconnect_is_about_a_topic_only_if_there_is_no_other() {
        let scope = |code, topics: [&str; 2]| disconnected(code, topics.map(Message::sample).iter()).scope();
        assert_eq!([scope(0x87, ["a", "a"]), scope(0x87, ["a", "b"])], ["destination a", "retry"]);
        let scopes = [0x89, 0x96, 0x97, 0x95, 0x8b].map(|code| scope(code, ["a", "b"]));
        assert_eq!(scopes, ["busy", "busy", "busy", "retry", "down"]);
    }
}
