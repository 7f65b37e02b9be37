//! What a lane does when a step ends: settle the entry, try it again later, or give it up.

use std::sync::Arc;

use jiff::Timestamp;
use tokio::time::Instant;

use super::{LINGER, Lane, Step};
use crate::{
    delivery::{
        as_tenant_sees,
        health::backoff,
        note::Note,
        prepare::{TOO_OLD, Ticket},
        reason_for_tenant,
        window::ObjectId,
    },
    pipeline::{Failure, Outcome},
    sandbox::HostFault,
    store::{Settled, Settlement, Usage},
    target::Answer,
};

const MAX_HOST_FAULTS: u32 = 8;
const MAX_WAITING_NOTES: usize = 4096;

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
            Step::Sent(link, started, tickets, answers) => {
                self.running.sends -= 1;
                let current = self.link.as_ref().is_some_and(|ours| Arc::ptr_eq(ours, &link));
                for (ticket, answer) in tickets.into_iter().zip(answers) {
                    // A failure under the old settings says nothing about the new ones.
                    if current || answer == Answer::Done {
                        self.on_answer(ticket, answer, link.target.common.max_attempts, started, now);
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
            Ok(Outcome::Deliver(message)) => {
                self.outbound.push(Ticket { bytes: message.body.len(), ..ticket }, message)
            }
            Ok(Outcome::Drop(why)) => {
                let note = Note::line("dropped", Some(&why.reason), &ticket.filters);
                self.settle(ticket.object, Settled::Finished, note, Usage { fuel: ticket.fuel(), ..Usage::default() });
            }
            Ok(Outcome::Error(mut failure)) => {
                if let (TOO_OLD, Some((_, error))) = (failure.code, &self.handle.vitals.lock().last_error) {
                    let error = reason_for_tenant(&self.key.target, error.clone());
                    failure.reason = format!("{}; the target's last error: {error}", failure.reason);
                }
                self.give_up(ticket, failure);
            }
            Err(HostFault(reason)) => {
                self.report(&reason);
                let Some((_, failures)) = self.window.head(ticket.object) else { return };
                failures.host_faults += 1;
                match failures.host_faults {
                    MAX_HOST_FAULTS.. => self.give_up(ticket, Failure { code: "host", reason }),
                    faults => self.try_later(
                        ticket.object,
                        Note::line("host_fault", Some(&reason), &[]),
                        now + backoff(2 * faults, LINGER),
                    ),
                }
            }
        }
    }

    fn on_answer(&mut self, ticket: Ticket, answer: Answer, max_attempts: u32, started: Instant, now: Instant) {
        if let ("retry" | "down", Some(reason)) = answer.describe() {
            self.report(reason);
        }
        let Some((_, failures)) = self.window.head(ticket.object) else { return };
        let answer = as_tenant_sees(&self.key.target, answer);
        let (result, said) = answer.describe();
        self.delivery.metrics.attempts.add(result, 1);
        // The filters say the same every time, so the attempts between the first and the last leave them out.
        let note = Note::line(result, said, if failures.is_fresh() || said.is_none() { &ticket.filters } else { &[] });
        let (reason, down) = match answer {
            Answer::Done => {
                self.health.confirmed(started);
                let was_failing = {
                    let mut vitals = self.handle.vitals.lock();
                    vitals.delivered += 1;
                    std::mem::take(&mut vitals.failing)
                };
                if was_failing {
                    tracing::info!(tenant = %self.preparer.tenant.name, target_name = %self.key.target, "the target takes messages again");
                }
                let used = Usage { events: 0, deliveries: 1, bytes: ticket.bytes as u64, fuel: ticket.fuel() };
                return self.settle(ticket.object, Settled::Finished, note, used);
            }
            Answer::Rejected(reason) => {
                failures.attempts += 1;
                self.health.recover();
                return self.give_up(ticket, Failure { code: "rejected", reason });
            }
            Answer::Retry(reason) => (reason, false),
            Answer::Down(reason) | Answer::Unavailable { reason, .. } => (reason, true),
            Answer::Busy(reason, wait) => {
                failures.excuse(now);
                self.throttle.hold_until(now + wait.unwrap_or_default());
                (reason, true)
            }
        };
        let retry_at = self.health.failed(failures, down, now);
        let attempts = failures.attempts;
        if attempts < max_attempts {
            return self.try_later(ticket.object, note, retry_at);
        }
        let reason = format!("failed {attempts} times while other messages got through; last: {reason}");
        self.give_up(ticket, Failure { code: "max_attempts", reason });
    }

    fn report(&self, reason: &str) {
        let mut vitals = self.handle.vitals.lock();
        vitals.last_error = Some((Timestamp::now(), reason.to_owned()));
        if !std::mem::replace(&mut vitals.failing, true) {
            tracing::warn!(tenant = %self.preparer.tenant.name, target_name = %self.key.target, reason, "delivery is failing");
        }
    }

    fn try_later(&mut self, object: ObjectId, note: Arc<str>, at: Instant) {
        // Notes are all that a lane could pile up while the store takes no writes.
        if let Some((entry, failures)) = self.window.head(object).filter(|_| self.settlements.len() < MAX_WAITING_NOTES)
        {
            self.settlements.push(Settlement {
                position: entry.position,
                outcome: Settled::Attempts(failures.attempts),
                note,
                used: Usage::default(),
            });
        }
        self.window.defer(object, at);
    }

    fn give_up(&mut self, ticket: Ticket, failure: Failure) {
        let (object, note) = (ticket.object, Note::line("dead_letter", Some(&failure.reason), &ticket.filters));
        let attempts = self.window.head(object).map_or(0, |(_, failures)| failures.attempts);
        tracing::debug!(tenant = %self.preparer.tenant.name, target_name = %self.key.target, code = failure.code, "dead letter");
        let used = Usage { fuel: ticket.fuel(), ..Usage::default() };
        self.settle(object, Settled::Dead(ticket.into_cause(failure, attempts)), note, used);
    }

    fn settle(&mut self, object: ObjectId, outcome: Settled, note: Arc<str>, used: Usage) {
        let Some((entry, _)) = self.window.head(object) else { return };
        let metrics = &self.delivery.metrics;
        let end = match outcome {
            Settled::Dead(_) => "dead_letter",
            _ if used.deliveries == 0 => "dropped",
            _ => {
                metrics.delivered(Timestamp::now().duration_since(entry.accepted_at).as_secs_f64());
                "delivered"
            }
        };
        metrics.settled.add(end, 1);
        metrics.fuel.inc_by(used.fuel);
        self.settlements.push(Settlement { position: entry.position, outcome, note, used });
        self.releases.push(object);
        self.window.lighten(object);
    }
}
