//! What a lane does when a step ends: settle the entry, try it again later, or give it up.

use std::sync::Arc;

use jiff::Timestamp;
use tokio::time::Instant;

use super::{LINGER, Lane, Step};
use crate::{
    delivery::{Trouble, health::backoff, prepare::Ticket, window::ObjectId},
    pipeline::{Failure, Outcome},
    sandbox::HostFault,
    store::{Settled, Settlement},
    target::Answer,
};

const MAX_HOST_FAULTS: u32 = 8;

impl Lane {
    pub(super) fn finish(&mut self, step: Step) {
        let now = Instant::now();
        match step {
            Step::Read(page) => {
                (self.running.read, self.unread) = (false, self.unread || page.more);
                self.window.admit(page.items);
            }
            Step::Reloaded(read, page) => {
                self.running.reloads -= 1;
                self.window.reloaded(&read, page.items, now);
            }
            Step::Prepared(preparer, prepared) => {
                self.running.prepares -= 1;
                let current = self.is_current(&preparer);
                for (ticket, outcome) in prepared {
                    if current {
                        self.on_prepared(ticket, outcome, now)
                    } else {
                        self.window.put_back(ticket.object, now)
                    }
                }
            }
            Step::Sent(link, tickets, answers) => {
                self.running.sends -= 1;
                let current = self.link.as_ref().is_some_and(|ours| Arc::ptr_eq(ours, &link));
                for (ticket, answer) in tickets.into_iter().zip(answers) {
                    // A failure under the old settings says nothing about the new ones.
                    if current || answer == Answer::Done {
                        self.on_answer(ticket, answer, link.target.common.max_attempts, now);
                    } else {
                        self.window.put_back(ticket.object, now);
                    }
                }
            }
            Step::Settled(releases) => {
                self.running.settle = false;
                releases.into_iter().for_each(|object| self.window.finish(object, now));
            }
        }
    }

    fn on_prepared(&mut self, ticket: Ticket, outcome: Result<Outcome, HostFault>, now: Instant) {
        match outcome {
            Ok(Outcome::Deliver(message)) => self.outbound.push(ticket, message),
            Ok(Outcome::Drop(_)) => self.settle(ticket.object, Settled::Finished),
            Ok(Outcome::Error(failure)) => self.give_up(ticket, failure),
            Err(HostFault(reason)) => {
                self.report(&reason);
                let Some((_, failures)) = self.window.head(ticket.object) else { return };
                failures.host_faults += 1;
                match failures.host_faults {
                    MAX_HOST_FAULTS.. => self.give_up(ticket, Failure { code: "host", reason }),
                    faults => self.window.defer(ticket.object, now + backoff(2 * faults, LINGER)),
                }
            }
        }
    }

    fn on_answer(&mut self, ticket: Ticket, answer: Answer, max_attempts: u32, now: Instant) {
        let (reason, down) = match answer {
            Answer::Done => {
                self.health.confirmed();
                if std::mem::take(&mut self.handle.trouble.lock().failing) {
                    tracing::info!(tenant = %self.preparer.tenant.name, target_name = %self.key.target, "the target takes messages again");
                }
                return self.settle(ticket.object, Settled::Finished);
            }
            Answer::Rejected(reason) => {
                self.health.recover();
                self.window.head(ticket.object).into_iter().for_each(|(_, failures)| failures.attempts += 1);
                return self.give_up(ticket, Failure { code: "rejected", reason });
            }
            Answer::Retry(reason) => (reason, false),
            Answer::Down(reason) => (reason, true),
        };
        self.report(&reason);
        let Some((entry, failures)) = self.window.head(ticket.object) else { return };
        let retry_at = self.health.failed(failures, down, now);
        let attempts = failures.attempts;
        if attempts >= max_attempts {
            let reason = format!("failed {attempts} times while other messages got through; last: {reason}");
            return self.give_up(ticket, Failure { code: "max_attempts", reason });
        }
        if attempts > entry.attempts {
            self.settlements.push(Settlement { position: entry.position, outcome: Settled::Attempts(attempts) });
        }
        self.window.defer(ticket.object, retry_at);
    }

    fn report(&self, reason: &str) {
        let trouble = Trouble { failing: true, last_error: Some((Timestamp::now(), reason.to_owned())) };
        if !std::mem::replace(&mut *self.handle.trouble.lock(), trouble).failing {
            tracing::warn!(tenant = %self.preparer.tenant.name, target_name = %self.key.target, reason, "delivery is failing");
        }
    }

    fn give_up(&mut self, ticket: Ticket, failure: Failure) {
        let object = ticket.object;
        let attempts = self.window.head(object).map_or(0, |(_, failures)| failures.attempts);
        tracing::debug!(tenant = %self.preparer.tenant.name, target_name = %self.key.target, code = failure.code, "dead letter");
        self.settle(object, Settled::Dead(ticket.into_cause(failure, attempts)));
    }

    fn settle(&mut self, object: ObjectId, outcome: Settled) {
        if let Some((entry, _)) = self.window.head(object) {
            self.settlements.push(Settlement { position: entry.position, outcome });
            self.releases.push(object);
        }
    }
}
