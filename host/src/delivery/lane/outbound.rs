//! Messages that wait for a free connection.

use std::collections::VecDeque;

use tokio::time::Instant;

use super::{Class, Generation, PerClass};
use crate::{
    delivery::prepare::Ticket,
    id::{ObjectId, Position},
    targets::Message,
};

/// Bounds a batch, and what waits for the next one in each class.
const MAX_BYTES: usize = 2 << 20;

pub struct Parcel {
    pub ticket: Ticket,
    pub message: Box<Message>,
    pub position: Position,
    pub goes_alone: bool,
    pub prepared_at: Instant,
    pub urgent: Option<Generation>,
}

#[derive(Default)]
pub struct Outbound {
    queues: PerClass<VecDeque<Parcel>>,
    bytes: PerClass<usize>,
}

impl Outbound {
    pub fn is_empty(&self) -> bool {
        self.queues.iter().all(VecDeque::is_empty)
    }

    pub fn first(&self, class: Class) -> Option<&Parcel> {
        self.queues[class].front()
    }

    /// The oldest message, if only first attempts wait and they are fewer than a batch.
    pub fn first_of_short_batch(&self, batch: usize) -> Option<&Parcel> {
        let is_short = self.has_room(Class::Fresh, batch);
        let is_alone = self.queues[Class::Express].is_empty() && self.queues[Class::Again].is_empty();
        self.first(Class::Fresh).filter(|first| is_short && is_alone && !first.goes_alone)
    }

    pub fn len(&self, class: Class) -> usize {
        self.queues[class].len()
    }

    pub fn pop(&mut self, class: Class) -> Option<Parcel> {
        self.queues[class].pop_front().inspect(|parcel| self.bytes[class] -= parcel.ticket.held_bytes)
    }

    pub fn bytes(&self, class: Class) -> usize {
        self.bytes[class]
    }

    pub fn has_room(&self, class: Class, messages: usize) -> bool {
        self.queues[class].len() < messages && self.bytes[class] < MAX_BYTES
    }

    /// The lowest position among the first attempts.
    pub fn oldest_untried(&self) -> Option<Position> {
        self.queues[Class::Fresh].iter().chain(&self.queues[Class::Express]).map(|parcel| parcel.position).min()
    }

    /// In the express, later arrivals go before earlier ones.
    pub fn push(&mut self, class: Class, parcel: Parcel) {
        self.bytes[class] += parcel.ticket.held_bytes;
        let queue = &mut self.queues[class];
        match class {
            Class::Express => {
                let place =
                    queue.partition_point(|other| (other.urgent, other.position) > (parcel.urgent, parcel.position));
                queue.insert(place, parcel);
            }
            Class::Fresh | Class::Again => queue.push_back(parcel),
        }
    }

    /// The next batch.
    pub fn take(&mut self, class: Class, count: usize) -> (Vec<Ticket>, Vec<Message>) {
        let queue = &mut self.queues[class];
        let count = if queue.front().is_some_and(|first| first.goes_alone) { count.min(1) } else { count };
        let mut tickets = Vec::new();
        let mut messages = Vec::new();
        let mut bytes = 0;
        while messages.len() < count
            && bytes < MAX_BYTES
            && let Some(parcel) = queue.pop_front_if(|parcel| messages.is_empty() || !parcel.goes_alone)
        {
            bytes += parcel.ticket.held_bytes;
            tickets.push(parcel.ticket);
            messages.push(*parcel.message);
        }
        self.bytes[class] -= bytes;
        (tickets, messages)
    }

    /// Moves the first attempts of urgent objects to the express. Returns the objects for which it has no more room.
    pub fn promote(&mut self, urgency: impl Fn(ObjectId) -> Option<Generation>, room: usize) -> Vec<ObjectId> {
        for class in [Class::Express, Class::Fresh] {
            self.bytes[class] = 0;
            for parcel in std::mem::take(&mut self.queues[class]).into_iter().rev() {
                let urgent = urgency(parcel.ticket.object);
                if class == Class::Express || urgent.is_some() {
                    self.push(Class::Express, Parcel { urgent, ..parcel });
                } else {
                    self.bytes[class] += parcel.ticket.held_bytes;
                    self.queues[class].push_front(parcel);
                }
            }
        }
        let mut surplus = Vec::new();
        while (self.queues[Class::Express].len() > room || self.bytes[Class::Express] > MAX_BYTES)
            && let Some(parcel) = self.queues[Class::Express].pop_back()
        {
            self.bytes[Class::Express] -= parcel.ticket.held_bytes;
            surplus.push(parcel.ticket.object);
        }
        surplus
    }

    /// Throws away the messages of the chosen objects, which can be made again. Returns the objects, last first.
    pub fn recall(&mut self, is_chosen: impl Fn(ObjectId) -> bool) -> Vec<ObjectId> {
        let mut recalled = Vec::new();
        for class in Class::ALL {
            self.queues[class].retain(|parcel| {
                let is_recalled = is_chosen(parcel.ticket.object);
                if is_recalled {
                    self.bytes[class] -= parcel.ticket.held_bytes;
                    recalled.push(parcel.ticket.object);
                }
                !is_recalled
            });
        }
        recalled.reverse();
        recalled
    }
}
