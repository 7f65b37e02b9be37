//! Sends a batch in one write, and finds out what became of each message.

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    ops::Range,
    sync::Arc,
};

use async_trait::async_trait;
use tokio::time::{Instant, timeout_at};

use super::{
    ack,
    wire::{Frame, Wire},
};
use crate::targets::{
    Answer, Connection, Message, quarantine::Quarantine, send_answers::SendAnswers, template::Destinations,
};

pub struct Publisher {
    wire: Wire,
    jetstream: Option<JetStream>,
    /// Whether a batch was left unfinished. Its late acknowledgements must not be taken for the next batch's.
    broken: bool,
}

pub struct JetStream {
    /// A message's acknowledgement comes to this subject, with its index added.
    inbox: String,
    subjects: Destinations,
    silent: Arc<Quarantine>,
}

impl JetStream {
    pub fn new(inbox_prefix: &str, subjects: Destinations, silent: Arc<Quarantine>) -> Self {
        Self { inbox: format!("{inbox_prefix}.{:032x}.", fastrand::u128(..)), subjects, silent }
    }
}

impl Publisher {
    /// With `jetstream`, messages count only once a stream has stored them.
    pub async fn start(mut wire: Wire, hello: &str, jetstream: Option<JetStream>) -> Result<Self, String> {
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
    async fn publish(&mut self, messages: &[Message], send_answers: &mut SendAnswers) -> Result<(), Answer> {
        let mut admitted = BTreeMap::new();
        let mut bytes = Vec::with_capacity(messages.iter().map(|message| message.body.len() + 200).sum());
        let mut runs: VecDeque<Range<usize>> = VecDeque::new();
        for run in messages.chunk_by(|a, b| a.routing_key == b.routing_key) {
            let start = runs.back().map_or(0, |last| last.end);
            let subject = run[0].destination();
            let admits = || self.jetstream.as_ref().is_none_or(|jetstream| jetstream.silent.admits(subject));
            let is_admitted = *admitted.entry(subject).or_insert_with(admits);
            for (index, message) in (start..).zip(run) {
                if !is_admitted {
                    send_answers.note(index, unacknowledged(message));
                } else if let Err(reason) = self.add(index, message, &mut bytes) {
                    send_answers.note(index, Answer::Rejected(reason));
                }
            }
            bytes.extend_from_slice(b"PING\r\n");
            runs.push_back(start..start + run.len());
        }
        self.wire.guard.renew();
        self.wire.write(&bytes).await.map_err(Answer::Retry)?;

        while let Some(run) = runs.front().cloned() {
            match self.wire.next().await.map_err(Answer::Retry)? {
                Frame::Pong => {
                    runs.pop_front();
                    send_answers.note_all(run.filter(|_| self.jetstream.is_none()), &Answer::Done);
                }
                // After any other error the server hangs up.
                Frame::Error(reason) if reason.starts_with("Permissions Violation for Publish") => {
                    let answer = messages[run.start].unavailable(format!("NATS refused the message: {reason}"));
                    send_answers.note_all(run, &answer);
                }
                other => self.take(other, messages, send_answers)?,
            }
        }
        let tried = admitted.into_iter().filter_map(|(subject, is_admitted)| is_admitted.then_some(subject));
        self.await_acknowledgements(messages, tried.collect(), send_answers).await
    }

    /// The server has answered every `PING`, so silence is the fault of a subject. Its stream has no quorum, or it has
    /// no stream and a plain subscriber keeps the server from saying so.
    async fn await_acknowledgements(
        &mut self,
        messages: &[Message],
        mut subjects: BTreeSet<&str>,
        send_answers: &mut SendAnswers,
    ) -> Result<(), Answer> {
        let Some(silent) = self.jetstream.as_ref().map(|jetstream| Arc::clone(&jetstream.silent)) else {
            return Ok(());
        };
        let deadline = Instant::now() + silent.timeout;
        while !send_answers.is_complete()
            && let Ok(frame) = timeout_at(deadline, self.wire.next()).await
        {
            self.take(frame.map_err(Answer::Retry)?, messages, send_answers)?;
        }
        for (index, message) in messages.iter().enumerate() {
            if send_answers.is_open(index) {
                self.broken = true;
                send_answers.note(index, unacknowledged(message));
                subjects.remove(message.destination());
                silent.timed_out(message.destination());
            }
        }
        subjects.into_iter().for_each(|subject| silent.release(subject));
        Ok(())
    }

    fn add(&self, index: usize, message: &Message, bytes: &mut Vec<u8>) -> Result<(), String> {
        let mut headers = String::new();
        if self.wire.server.headers {
            headers = format!("NATS/1.0\r\nNats-Msg-Id: {}\r\n", message.id);
            headers.extend(message.headers.iter().flat_map(|(name, value)| [name, ": ", value, "\r\n"]));
            headers.push_str("\r\n");
        }
        let subject = message.destination();
        let total = headers.len() + message.body.len();
        let max = self.wire.server.max_payload;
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

    fn take(&self, frame: Frame, messages: &[Message], send_answers: &mut SendAnswers) -> Result<(), Answer> {
        match (frame, &self.jetstream) {
            (Frame::Error(reason), _) => return Err(ack::hung_up(&reason)),
            (Frame::Reply { subject, headers, body }, Some(JetStream { inbox, subjects, .. })) => {
                let index = subject.strip_prefix(inbox).and_then(|index| index.parse::<usize>().ok());
                if let Some(index) = index
                    && let Some(message) = messages.get(index)
                    && let Some(answer) = ack::judge(message, *subjects, &headers, &body)
                {
                    send_answers.note(index, answer);
                }
            }
            _ => {}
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

fn unacknowledged(message: &Message) -> Answer {
    message.unavailable(format!("no stream acknowledged a message for the subject `{}`", message.destination()))
}
