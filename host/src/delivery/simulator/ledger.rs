//! What was accepted and what the target saw, and the promises that must hold between the two.

use std::collections::HashMap;

use tokio::time::Instant;

use crate::{api::ReasonCode, digest::ShortId, storage::Cause, targets::Answer};

/// One delivery that the storage has accepted. A replay is another.
pub struct Accepted {
    pub object: usize,
    pub confirmed_at: Option<Instant>,
    /// How many disruptions there had been when the send that was confirmed started.
    confirmed_in: u32,
    pub is_purged: bool,
    pub is_dead: bool,
    /// Whether an answer has ever suggested that it is a bad message.
    pub was_blamed: bool,
    /// How many confirmations of others there had been at its last failure.
    confirmations_at_failure: Option<u64>,
    /// How often it failed by itself, with a confirmation since its last failure.
    counted_failures: u32,
    /// Whether it has had a rejection that a lane may believe.
    is_truly_rejected: bool,
}

#[derive(Default)]
pub struct Ledger {
    pub accepted: Vec<Accepted>,
    /// A replayed dead letter keeps its id, which then stands for the replay.
    by_id: HashMap<ShortId, usize>,
    /// For each object, the latest of its deliveries that has been sent.
    latest_sent: HashMap<usize, usize>,
    /// For each object with a send in flight, the disruptions that there had been at its start.
    in_flight: HashMap<usize, u32>,
    /// Counts the events that abandon sends, after which a message may be repeated.
    disruptions: u32,
    confirmations: u64,
    rejections_in_a_row: u32,
    pub requests: u64,
    pub violations: Vec<String>,
}

/// A message whose send has started.
#[derive(Clone, Copy, Debug)]
pub struct Sent {
    index: usize,
    pub object: usize,
    disruptions: u32,
}

impl Ledger {
    pub fn accept(&mut self, id: ShortId, object: usize) {
        self.by_id.insert(id, self.accepted.len());
        self.accepted.push(Accepted {
            object,
            confirmed_at: None,
            confirmed_in: 0,
            is_purged: false,
            is_dead: false,
            was_blamed: false,
            confirmations_at_failure: None,
            counted_failures: 0,
            is_truly_rejected: false,
        });
    }

    pub fn ids(&self) -> Vec<ShortId> {
        self.by_id.keys().copied().collect()
    }

    pub fn find(&self, id: ShortId) -> &Accepted {
        &self.accepted[self.by_id[&id]]
    }

    pub fn earlier_of_its_object(&self, id: ShortId) -> Vec<ShortId> {
        let is_earlier =
            |other: &ShortId| self.by_id[other] < self.by_id[&id] && self.find(*other).object == self.find(id).object;
        self.ids().into_iter().filter(is_earlier).collect()
    }

    pub fn disrupt(&mut self) {
        self.disruptions += 1;
    }

    /// A run of rejections that has left no trace in the storage starts anew in a new process.
    pub fn restart(&mut self) {
        self.disrupt();
        self.rejections_in_a_row = 0;
    }

    /// Checks the id, the order, and that nothing is repeated without cause.
    pub fn start(&mut self, id: ShortId, object: usize) -> Option<Sent> {
        let Some(&index) = self.by_id.get(&id).filter(|index| self.accepted[**index].object == object) else {
            self.violations.push(format!("object {object} was sent under an id that it was not accepted with"));
            return None;
        };
        let delivery = &self.accepted[index];
        let is_overtaken = self.latest_sent.insert(object, index).is_some_and(|latest| latest > index);
        let is_overlapping = self.in_flight.insert(object, self.disruptions) == Some(self.disruptions);
        let is_repeated = delivery.confirmed_at.is_some() && delivery.confirmed_in == self.disruptions;
        let faults = [
            (is_overtaken, "after a later one of its object"),
            (is_overlapping, "while another of its object was in flight"),
            (is_repeated, "again after it was confirmed"),
            (delivery.is_purged, "after it was purged"),
        ];
        for (_, fault) in faults.into_iter().filter(|(is_so, _)| *is_so) {
            self.violations.push(format!("delivery {index} of object {object} was sent {fault}"));
        }
        Some(Sent { index, object, disruptions: self.disruptions })
    }

    pub fn answer(&mut self, sent: &[Sent], answers: &[Answer], rejection_limit: u32) {
        if answers.contains(&Answer::Done) {
            self.confirmations += 1;
            self.rejections_in_a_row = 0;
        }
        for (message, answer) in sent.iter().zip(answers) {
            self.in_flight.remove(&message.object);
            let delivery = &mut self.accepted[message.index];
            let is_outdone = delivery.confirmations_at_failure.is_some_and(|before| before < self.confirmations);
            match answer {
                Answer::Done | Answer::Noted(_) => {
                    delivery.confirmed_at = delivery.confirmed_at.or(Some(Instant::now()));
                    delivery.confirmed_in = message.disruptions;
                    continue;
                }
                Answer::Rejected(_) => {
                    // A message that was in doubt before is not counted again.
                    self.rejections_in_a_row += u32::from(!delivery.was_blamed);
                    delivery.is_truly_rejected |= self.rejections_in_a_row <= rejection_limit || delivery.was_blamed;
                    delivery.was_blamed = true;
                }
                Answer::Retry(_) => {
                    delivery.counted_failures += u32::from(sent.len() == 1 && is_outdone);
                    delivery.was_blamed = true;
                }
                Answer::Unavailable { .. } | Answer::Busy(..) | Answer::Down(_) => {}
            }
            delivery.confirmations_at_failure = Some(self.confirmations);
        }
    }

    /// Checks that a dead letter has deserved it, and can be replayed.
    pub fn bury(&mut self, id: ShortId, cause: &Cause, max_attempts: u32) {
        let Some(delivery) = self.by_id.get(&id).map(|index| &mut self.accepted[*index]) else {
            return self.violations.push("a dead letter has an id that was never accepted".to_owned());
        };
        delivery.is_dead = true;
        let is_deserved = match cause.reason_code {
            ReasonCode::Rejected => delivery.is_truly_rejected,
            // The first failure is counted with the second, and one before a restart is not known to be counted.
            ReasonCode::MaxAttempts => delivery.was_blamed && delivery.counted_failures + 2 >= max_attempts,
            _ => false,
        };
        if !is_deserved {
            self.violations
                .push(format!("a healthy message of object {} is a dead letter: {cause:?}", delivery.object));
        }
        if cause.rule.is_none() {
            self.violations.push(format!("a dead letter does not know its rule: {cause:?}"));
        }
    }

    /// Checks that every delivery has ended or is among `waiting`, and that none that waits was overtaken.
    pub fn close(&mut self, waiting: &[ShortId]) {
        let waiting: Vec<_> = waiting.iter().filter_map(|id| self.by_id.get(id).copied()).collect();
        for (index, delivery) in self.accepted.iter().enumerate().filter(|(_, delivery)| !delivery.has_ended()) {
            if !waiting.contains(&index) {
                self.violations.push(format!("delivery {index} of object {} is lost", delivery.object));
            } else if self.latest_sent.get(&delivery.object).is_some_and(|latest| *latest > index) {
                self.violations.push(format!("delivery {index} of object {} was overtaken", delivery.object));
            }
        }
    }
}

impl Accepted {
    pub fn has_ended(&self) -> bool {
        self.confirmed_at.is_some() || self.is_dead || self.is_purged
    }
}
