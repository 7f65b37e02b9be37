//! The open connections of one lane to its target, and the deadline on every send.

use std::{
    panic::AssertUnwindSafe,
    sync::{Arc, OnceLock},
};

use futures_util::FutureExt;
use parking_lot::Mutex;

use super::{Answer, Connection, EntryPage, Message, Scan, Target, old_versions};
use crate::{budget::Permit, digest::ShortId, net::Dialer, redactor::Redactor};

/// Each send has a connection to itself. Dropping the link closes them all.
pub struct Link {
    pub target: Arc<Target>,
    pub dialer: Dialer,
    idle: Mutex<Vec<Idle>>,
    redactor: OnceLock<Redactor>,
    /// Whether it serves a test of the target, and no lane.
    is_test: bool,
}

struct Idle {
    connection: Box<dyn Connection>,
    /// Whether the server confirmed a message in the last exchange on it.
    confirmed: bool,
    permit: Option<Permit>,
}

/// What a send starts with.
pub struct Seat(Place);

enum Place {
    Idle(Idle),
    /// The right to connect.
    New(Option<Permit>),
}

/// How far a send has come, which decides whose fault a timeout is.
#[derive(Clone, Copy)]
enum Stage {
    Connecting,
    Sending,
}

impl Stage {
    fn failure(self, reason: String) -> Answer {
        match self {
            Self::Connecting => Answer::Down(format!("cannot connect: {reason}")),
            // One slow message looks the same as a hung server. The lane tells them apart by trying others.
            Self::Sending => Answer::Retry(reason),
        }
    }
}

impl Link {
    pub fn new(target: Arc<Target>, dialer: Dialer) -> Self {
        Self { target, dialer, idle: Mutex::default(), redactor: OnceLock::new(), is_test: false }
    }

    /// Waits until there is a connection to send on, or the tenant may open one. No timeout runs meanwhile.
    pub async fn seat(&self) -> Seat {
        Seat(match self.take_idle() {
            Some(idle) => Place::Idle(idle),
            None => Place::New(self.dialer.sockets.take().await),
        })
    }

    /// Closes the idle connections if others wait for one. Says whether any are left.
    pub fn close_if_wanted(&self) -> bool {
        let mut idle = self.idle.lock();
        while !idle.is_empty() && self.dialer.sockets.are_wanted_back() {
            idle.pop();
        }
        !idle.is_empty()
    }

    pub async fn send(&self, messages: &[Message]) -> Vec<Answer> {
        self.send_from(self.seat().await, messages).await
    }

    /// One answer for each message.
    ///
    /// The future may be dropped at any point. It owns its connection, which is then closed, so no later send can
    /// read a late answer. The messages may still arrive.
    pub async fn send_from(&self, seat: Seat, messages: &[Message]) -> Vec<Answer> {
        let timeout = self.target.common.timeout();
        let mut stage = Stage::Connecting;
        // The connection that a panic would leave in doubt is dropped with it.
        let exchange = AssertUnwindSafe(self.exchange(seat, messages, &mut stage)).catch_unwind();
        let answer = match tokio::time::timeout(timeout, exchange).await {
            Ok(Ok(Ok(answers))) => return self.redact(answers, messages),
            Ok(Ok(Err(answer))) => self.redact(vec![answer], messages).remove(0),
            Ok(Err(_panic)) => stage.failure("the client library failed on the server's answer".to_owned()),
            Err(_) => stage.failure(format!("no answer within {} s (timeout_seconds)", timeout.as_secs())),
        };
        vec![answer; messages.len()]
    }

    /// Sends one harmless message.
    pub async fn test(mut self, id: ShortId) -> Answer {
        self.is_test = true;
        self.send_own(self.target.test_message(id)).await
    }

    /// One page of the target's entries, or why it cannot be read.
    pub async fn read_entries(&self, scan: &Scan) -> Result<EntryPage, String> {
        let (connection, permit) = match self.seat().await.0 {
            Place::Idle(Idle { connection, permit, .. }) => (Some(connection), permit),
            Place::New(permit) => (None, permit),
        };
        let read = async {
            let mut connection = match connection {
                Some(connection) => connection,
                None => self.connect().await?,
            };
            let page = connection.read_entries(scan).await?;
            if !self.dialer.sockets.are_wanted_back() {
                self.idle.lock().push(Idle { connection, confirmed: false, permit });
            }
            Ok(page)
        };
        let answer = match tokio::time::timeout(self.target.common.timeout(), read).await {
            Ok(Ok(page)) => return Ok(page),
            Ok(Err(answer)) => answer,
            Err(_) => Answer::Down("no answer in time (timeout_seconds)".to_owned()),
        };
        Err(self.redact(vec![answer], &[]).remove(0).describe().1.unwrap_or_default().to_owned())
    }

    async fn connect(&self) -> Result<Box<dyn Connection>, Answer> {
        self.target.check_trust(&self.dialer.egress).map_err(|refusal| Answer::Down(refusal.message))?;
        self.target.kind.connect(&self.dialer).await.map_err(Answer::Down)
    }

    /// Sends a message that is about no stored event, if it could be made.
    pub async fn send_own(&self, message: Result<Message, String>) -> Answer {
        match message {
            Ok(message) => self.send(&[message]).await.remove(0),
            Err(reason) => Answer::Rejected(reason),
        }
    }

    /// Shortens each reason and blanks the secrets in it. A reason may quote the server, which may quote a secret.
    fn redact(&self, answers: Vec<Answer>, messages: &[Message]) -> Vec<Answer> {
        let blank = |reason: &str| {
            let mut of_filters = Vec::from_iter(messages.iter().flat_map(|message| &message.redactors));
            of_filters.sort_by_key(|redactor| Arc::as_ptr(redactor));
            of_filters.dedup_by(|one, other| Arc::ptr_eq(one, other));
            let blanked = self.redactor.get_or_init(|| self.target.redactor()).blank(reason);
            of_filters.into_iter().fold(blanked, |text, redactor| redactor.blank(&text))
        };
        // The answers of one send mostly have the same reason.
        let mut last = (String::new(), String::new());
        let show = |answer: Answer| {
            let mut answer = answer.bounded();
            if let Some(reason) = answer.reason_mut() {
                if last.0 != *reason {
                    last = (reason.clone(), blank(reason));
                }
                reason.clone_from(&last.1);
            }
            answer
        };
        answers.into_iter().map(show).collect()
    }

    async fn exchange(
        &self,
        Seat(place): Seat,
        messages: &[Message],
        stage: &mut Stage,
    ) -> Result<Vec<Answer>, Answer> {
        let mut permit = match place {
            Place::New(permit) => permit,
            Place::Idle(Idle { connection, confirmed, mut permit }) => {
                *stage = Stage::Sending;
                let outcome = self.send_on(connection, &mut permit, messages).await;
                // A server may close an idle connection at any moment, which says nothing of its health. Only a
                // confirmation earns the second try, so a target that fails everything gets each request once.
                if outcome.is_ok() || !confirmed {
                    return outcome;
                }
                permit
            }
        };
        *stage = Stage::Connecting;
        let mut connection = self.connect().await?;
        if self.is_test {
            connection.be_patient();
        }
        *stage = Stage::Sending;
        self.send_on(connection, &mut permit, messages).await
    }

    fn take_idle(&self) -> Option<Idle> {
        loop {
            let mut idle = self.idle.lock().pop()?;
            if !idle.connection.is_closed() {
                return Some(idle);
            }
        }
    }

    async fn send_on(
        &self,
        mut connection: Box<dyn Connection>,
        permit: &mut Option<Permit>,
        messages: &[Message],
    ) -> Result<Vec<Answer>, Answer> {
        let answers = old_versions::send(&mut *connection, messages).await?;
        if answers.len() != messages.len() {
            return Err(Answer::Down(format!("{} answers came for {} messages", answers.len(), messages.len())));
        }
        // Connecting anew follows a name to a new primary, and makes a lost index or exchange again.
        if !answers.iter().all(|answer| matches!(answer, Answer::Down(_))) && !self.dialer.sockets.are_wanted_back() {
            let confirmed = answers.iter().any(Answer::is_done);
            self.idle.lock().push(Idle { connection, confirmed, permit: permit.take() });
        }
        Ok(answers)
    }
}

#[cfg(test)]
mod tests;
