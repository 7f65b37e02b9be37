//! Messages that wait for a free connection.

use std::collections::VecDeque;

use super::{prepare::Ticket, window::ObjectId};
use crate::target::Message;

#[derive(Default)]
pub struct Outbound {
    queue: VecDeque<(Ticket, Box<Message>)>,
    bytes: usize,
}

impl Outbound {
    /// Bounds a batch, and what waits for the next one.
    const MAX_BYTES: usize = 2 << 20;
    const MAX_MESSAGES: usize = 256;

    pub fn is_empty(&self) -> bool {
        self.queue.is_empty()
    }

    pub fn has_room(&self) -> bool {
        self.queue.len() < Self::MAX_MESSAGES && self.bytes < Self::MAX_BYTES
    }

    pub fn push(&mut self, ticket: Ticket, message: Box<Message>) {
        self.bytes += message.body.len();
        self.queue.push_back((ticket, message));
    }

    pub fn take(&mut self, count: usize) -> (Vec<Ticket>, Vec<Message>) {
        let (mut tickets, mut messages, mut bytes) = (Vec::new(), Vec::new(), 0);
        while messages.len() < count
            && bytes < Self::MAX_BYTES
            && let Some((ticket, message)) = self.queue.pop_front()
        {
            bytes += message.body.len();
            tickets.push(ticket);
            messages.push(*message);
        }
        self.bytes -= bytes;
        (tickets, messages)
    }

    /// Throws the messages away. They can be made again.
    pub fn clear(&mut self) -> impl Iterator<Item = ObjectId> {
        self.bytes = 0;
        self.queue.drain(..).map(|(ticket, _)| ticket.object)
    }
}
