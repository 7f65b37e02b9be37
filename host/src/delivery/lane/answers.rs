//! What a lane makes of a message's outcome: settle it, let it wait, or give it up.

use std::{hash::BuildHasher, sync::Arc, time::Duration};

use tokio::time::Instant;

use super::{
    Class, Flight, Lane, PrepareId, SendId,
    backoff::{LONGEST_MESSAGE_WAIT, LONGEST_PROBE_WAIT, backoff},
    failures::Failures,
    outbound::Parcel,
    waiting::{Rank, Trouble},
};
use crate::{
    api::{AttemptResult, ReasonCode, Usage},
    delivery::prepare::{Batch, Ticket},
    id::ObjectId,
    metrics::DeliveryOutcome,
    pipeline::{Failure, Outcome},
    sandbox::HostFault,
    storage::{AttemptRecord, Settled, Settlement},
    targets::Answer,
};

/// What the answers of one send say about the target as a whole.
#[derive(Default)]
struct Summary {
    is_any_done: bool,
    is_any_down: bool,
    busy: usize,
    retry_after: Duration,
}

impl Summary {
    fn of(answers: &[Answer]) -> Self {
        let mut summary = Self::default();
        for answer in answers {
            match answer {
                Answer::Done | Answer::Noted(_) => summary.is_any_done = true,
                Answer::Down(_) => summary.is_any_down = true,
                Answer::Busy(_, wait) => {
                    summary.busy += 1;
                    summary.retry_after = summary.retry_after.max(wait.unwrap_or_default());
                }
                Answer::Retry(_) | Answer::Rejected(_) | Answer::Unavailable { .. } => {}
            }
        }
        summary
    }
}

/// What a failed message waits for.
enum Wait {
    /// Its own backoff, after which the gate decides.
    Backoff,
    With(Trouble),
}

impl Lane {
    pub fn on_prepared(&mut self, id: PrepareId, Batch { prepared, deferred }: Batch, now: Instant) {
        self.preparing[id.class] -= 1;
        // A batch that began under the present bounds is never shed, or a message larger than they are could never go.
        self.must_shed |= id.shrinks != self.shrinks;
        deferred.into_iter().rev().for_each(|id| self.window.put_back(id));
        let is_wanted = id.epoch == self.epoch && id.is_probe == self.gate.is_probing();
        for (ticket, outcome) in prepared {
            let Some(object) = self.window.get(ticket.object) else { continue };
            let failures = object.failures;
            let urgent = object.urgent;
            let position = object.position();
            if let (Ok(_), Some(trouble @ Trouble::Host(_))) = (&outcome, failures.trouble) {
                self.release(trouble, now);
            }
            match outcome {
                _ if id.epoch != self.epoch => self.window.put_back(ticket.object),
                Ok(Outcome::Deliver(_)) if !is_wanted => self.window.put_back(ticket.object),
                Ok(Outcome::Deliver(message)) => {
                    let class = if urgent.is_some() { Class::Express } else { id.class };
                    let ticket = Ticket { bytes: message.body.len(), ..ticket };
                    let goes_alone = failures.goes_alone() || (self.has_spoilt_batch && failures.was_forgotten);
                    self.outbound
                        .push(class, Parcel { ticket, message, position, goes_alone, prepared_at: now, urgent });
                }
                Ok(Outcome::Drop(why)) => {
                    let note = AttemptRecord::line(AttemptResult::Dropped, Some(&why.reason), &ticket.filters);
                    self.monitor.ended(&ticket, DeliveryOutcome::Dropped, None);
                    let used = Usage { fuel: ticket.fuel(), ..Usage::default() };
                    self.settle(ticket.object, Settled::Finished, note, used);
                }
                Ok(Outcome::Error(failure)) => self.give_up(ticket, failure, failures.attempts),
                Err(HostFault(reason)) => {
                    self.monitor.failed(&reason, now);
                    let note = AttemptRecord::line(AttemptResult::HostFault, Some(&reason), &[]);
                    self.try_later(ticket.object, failures, Wait::With(Trouble::Host(ticket.revision)), note, now);
                }
            }
        }
    }

    /// There is one answer for each message of the send, in order.
    pub fn on_sent(&mut self, id: SendId, answers: Vec<Answer>, now: Instant) {
        let Some(Flight { slot, started, tickets }) = self.end_flight(id) else { return };
        let summary = Summary::of(&answers);
        self.slots.free(slot, summary.is_any_done, started, now);
        self.judge_target(&summary, answers.len(), started, now);
        let is_alone = tickets.len() == 1;
        let missing = std::iter::repeat_with(|| Answer::Retry("the target gave no answer for it".to_owned()));
        for (ticket, answer) in tickets.into_iter().zip(answers.into_iter().chain(missing)) {
            self.on_answer(ticket, answer, is_alone, now);
        }
        if summary.is_any_done {
            self.proven_at = self.proven_at.max(Some(started));
            self.release(Trouble::Message, now);
            self.reading.revisit_by(now + LONGEST_MESSAGE_WAIT);
        }
    }

    fn judge_target(&mut self, summary: &Summary, messages: usize, started: Instant, now: Instant) {
        let was_probing = self.gate.is_probing();
        if summary.is_any_done {
            self.gate.confirmed(now);
            self.rejections = 0;
        }
        if summary.is_any_down {
            self.gate.down(started, now);
        } else if summary.busy == messages {
            self.gate.busy(started, now);
        } else if summary.busy == 0 {
            self.gate.admitted(started, now);
        }
        if !summary.retry_after.is_zero() {
            self.throttle.pause_until(now + summary.retry_after);
        }
        if self.gate.is_probing() && !was_probing {
            self.recall_outbound(|_| true);
        }
    }

    fn on_answer(&mut self, ticket: Ticket, answer: Answer, is_alone: bool, now: Instant) {
        let Some(mut failures) = self.window.get(ticket.object).map(|object| object.failures) else { return };
        let is_outdone = failures.is_outdone(self.proven_at);
        let is_believed = match answer {
            Answer::Rejected(_) => self.believes_rejection(&failures, is_outdone),
            _ => false,
        };
        let answer = self.monitor.answered(answer, is_believed, now);
        let (result, said) = answer.describe();
        // The filters say the same every time, so the attempts between the first and the last leave them out.
        let remark = if let Answer::Noted(remark) = &answer { Some(remark.as_str()) } else { None };
        let note = AttemptRecord::line(
            result.into(),
            said.or(remark),
            if failures.is_fresh() || said.is_none() { &ticket.filters } else { &[] },
        );
        let wait = match answer {
            Answer::Done | Answer::Noted(_) => return self.delivered(&ticket, &failures, note, now),
            Answer::Rejected(reason) if is_believed => {
                return self.give_up(ticket, Failure { code: ReasonCode::Rejected, reason }, failures.attempts + 1);
            }
            Answer::Rejected(_) => {
                // The stored attempt tells the lane after a restart that it had stopped believing.
                failures.attempts = failures.attempts.max(1);
                failures.is_doubted = true;
                Wait::With(Trouble::Message)
            }
            Answer::Retry(reason) => {
                if is_outdone && is_alone {
                    failures.count();
                    if failures.attempts >= self.settings.max_attempts.max(2) {
                        let attempts = failures.attempts;
                        let reason =
                            format!("failed {attempts} times while other messages got through; last: {reason}");
                        return self.give_up(ticket, Failure { code: ReasonCode::MaxAttempts, reason }, attempts);
                    }
                }
                failures.is_suspect |= is_alone;
                failures.has_shared_a_failure |= !is_alone;
                self.has_spoilt_batch |= !is_alone;
                Wait::With(Trouble::Message)
            }
            Answer::Unavailable { destination, .. } => {
                Wait::With(Trouble::Destination(foldhash::fast::FixedState::default().hash_one(destination)))
            }
            Answer::Busy(..) => Wait::Backoff,
            Answer::Down(_) => {
                failures.downs = failures.downs.saturating_add(1);
                Wait::Backoff
            }
        };
        self.try_later(ticket.object, failures, wait, note, now);
    }

    /// A long run of rejections is more likely an expired certificate than so many bad messages.
    fn believes_rejection(&mut self, failures: &Failures, is_outdone: bool) -> bool {
        if failures.is_doubted {
            return is_outdone;
        }
        self.rejections = self.rejections.saturating_add(1);
        self.rejections <= self.tuning.rejections_in_a_row
    }

    fn delivered(&mut self, ticket: &Ticket, failures: &Failures, note: Arc<str>, now: Instant) {
        if let Some(trouble @ Trouble::Destination(_)) = failures.trouble {
            self.release(trouble, now);
        }
        if !failures.is_fresh() {
            // Whatever fixed this message may also have fixed the forgotten ones.
            self.reading.revisit_by(now + backoff(failures.all, LONGEST_PROBE_WAIT));
        }
        self.monitor.ended(ticket, DeliveryOutcome::Delivered, None);
        let used = Usage { events: 0, deliveries: 1, bytes: ticket.bytes as u64, fuel: ticket.fuel() };
        self.settle(ticket.object, Settled::Finished, note, used);
    }

    /// Lets each member of a group go when its own backoff is over.
    fn release(&mut self, trouble: Trouble, now: Instant) {
        let members = self.waiting.release(trouble);
        if trouble != Trouble::Message {
            self.reading.revisit_by(now);
        }
        for id in members {
            let Some(failures) = self.window.get(id).map(|object| object.failures) else { continue };
            let counted = if trouble == Trouble::Message { failures.attempts } else { 0 };
            let wait = backoff(counted, LONGEST_MESSAGE_WAIT).max(failures.short_backoff());
            self.waiting.until(id, failures.last_at.unwrap_or(now) + wait);
        }
    }

    fn try_later(&mut self, id: ObjectId, mut failures: Failures, wait: Wait, note: Arc<str>, now: Instant) {
        let Some(position) = self.window.get(id).map(|object| object.position()) else { return };
        failures.failed(now);
        failures.is_blameless = matches!(wait, Wait::Backoff);
        match wait {
            Wait::Backoff => self.waiting.until(id, now + failures.short_backoff()),
            Wait::With(trouble) => {
                let rank = Rank { failures: failures.all, position };
                failures.trouble = Some(self.waiting.join(id, trouble, rank, now));
            }
        }
        let outcome = Settled::Attempts(failures.attempts);
        self.add_settlement(Settlement { position, outcome, note, used: Usage::default(), event_bytes: 0 });
        self.window.rest(id, failures);
    }

    /// Gives up the heads that are too old, or whose target is deleted. That needs no filter and no send.
    pub(super) fn give_up_expired(&mut self) {
        while let Some(id) = self.window.take_expired() {
            let Some((head, attempts)) = self.window.get(id).and_then(|it| Some((it.head()?, it.failures.attempts)))
            else {
                continue;
            };
            let ticket = Ticket::new(head);
            let failure = match self.settings.max_age_seconds.filter(|_| !self.settings.is_deleted) {
                Some(max) => {
                    let mut reason = format!("not delivered within `max_age_seconds` ({max})");
                    if let Some(error) = self.monitor.last_error_for_tenant() {
                        reason = format!("{reason}; the target's last error: {error}");
                    }
                    Failure { code: ReasonCode::MaxAge, reason }
                }
                None => Failure { code: ReasonCode::TargetDeleted, reason: self.monitor.why_deleted().to_owned() },
            };
            self.give_up(ticket, failure, attempts);
        }
    }

    pub(super) fn give_up(&mut self, ticket: Ticket, failure: Failure, attempts: u32) {
        let id = ticket.object;
        let operator_error = (failure.code == ReasonCode::OperatorFilter).then_some(failure.reason.as_str());
        self.monitor.ended(&ticket, DeliveryOutcome::DeadLetter, operator_error);
        let note = AttemptRecord::line(AttemptResult::DeadLetter, Some(&failure.reason), &ticket.filters);
        let used = Usage { fuel: ticket.fuel(), ..Usage::default() };
        self.settle(id, Settled::Dead(ticket.into_cause(failure, attempts)), note, used);
    }

    pub(super) fn settle(&mut self, id: ObjectId, outcome: Settled, note: Arc<str>, used: Usage) {
        let Some(object) = self.window.get(id) else { return };
        self.monitor.settled(&outcome, &used, object.accepted_at());
        let event_bytes = object.head().map_or(0, |head| head.event.len());
        let position = object.position();
        self.add_settlement(Settlement { position, outcome, note, used, event_bytes });
        self.drop_receipt(position);
        self.ended.push(id);
        self.window.settling(id);
    }

    pub(super) fn add_settlement(&mut self, settlement: Settlement) {
        self.settlement_bytes += settlement.note.len();
        self.settlements.push(settlement);
    }
}
