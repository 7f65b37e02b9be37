//! Builds the parts of a dry run's answer, and bounds its size.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use base64::{Engine, engine::general_purpose::STANDARD};
use parking_lot::Mutex;

use crate::{
    api::{ConditionResult, DryRunOutcome, Ending, FilterRun, FilterVerdict, Invalid, MessageView, Name, RuleResult},
    budget::Permit,
    event::json::escaped_len,
    inspect::InspectError,
    pipeline::{Chain, Failure, Outcome, Processed},
    targets::Message,
};

const MAX_ANSWER_BYTES: usize = 32 << 20;
/// About what a rule's result takes besides its reason, logs and message.
const RESULT_BYTES: usize = 200;
/// Stored in place of the count when the memory runs out, so that all further work ends at once.
const OUT_OF_MEMORY: usize = usize::MAX / 2;

impl MessageView {
    fn new(target: &Name, message: Message) -> Self {
        let Message { operation, content_type, body, key, route, routing_key, headers, .. } = message;
        let text = str::from_utf8(&body).ok();
        Self {
            target: target.into(),
            operation,
            content_type: content_type.into_owned(),
            body: text.map(str::to_owned),
            body_base64: text.is_none().then(|| STANDARD.encode(&body)),
            key,
            route,
            routing_key,
            headers,
        }
    }

    /// All but the body and the target, a line each.
    pub fn head(&self) -> String {
        let operation = self.operation.to_string();
        let fields = [
            ("operation", Some(&*operation)),
            ("content_type", Some(&*self.content_type)),
            ("key", Some(&*self.key)),
            ("route", self.route.as_deref()),
            ("routing_key", self.routing_key.as_deref()),
        ];
        let fields = fields.into_iter().filter_map(|(name, value)| Some(format!("{name}: {}\n", value?)));
        fields.chain(self.headers.iter().map(|(name, value)| format!("header {name}: {value}\n"))).collect()
    }
}

impl Ending {
    pub fn undelivered(outcome: DryRunOutcome, Failure { code, reason }: Failure) -> Self {
        Self { outcome, reason: Some(reason), reason_code: Some(code), ..Self::default() }
    }

    pub fn of(target: &Name, Processed { filters, outcome }: Processed) -> Self {
        let ending = match outcome {
            Outcome::Drop(why) => Self::undelivered(DryRunOutcome::Drop, why),
            Outcome::Error(why) => Self::undelivered(DryRunOutcome::Error, why),
            Outcome::Deliver(message) => {
                let message = Some(Box::new(MessageView::new(target, *message)));
                Self { outcome: DryRunOutcome::Deliver, message, ..Self::default() }
            }
        };
        let empty = filters.iter().filter(|filter| filter.is_empty_result && filter.verdict == FilterVerdict::Emit);
        let warning = |filter: &FilterRun| {
            format!(
                "filter `{}` sends `\"\"` or `0` as the payload; to drop the event, give `false` or `null`",
                filter.module
            )
        };
        Self { warnings: empty.map(warning).collect(), filters, ..ending }
    }

    /// Takes the secrets of the chain's filters out of the message.
    pub fn blank(&mut self, chain: &Chain) {
        let Some(message) = self.message.as_deref_mut().filter(|_| chain.redactors().next().is_some()) else { return };
        let MessageView { content_type, body, body_base64, key, route, routing_key, headers, .. } = message;
        if body_base64.take().is_some() {
            self.warnings.push("a binary body may hold a secret, so only a `write` key sees it".to_owned());
        }
        for text in
            [content_type, key].into_iter().chain(body).chain(route).chain(routing_key).chain(headers.values_mut())
        {
            *text = chain.blank(std::mem::take(text));
        }
    }

    pub fn bytes(&self) -> usize {
        let filters: usize = self.filters.iter().map(FilterRun::bytes).sum();
        let message = self.message.as_deref().map_or(0, |MessageView { body, body_base64, key, headers, .. }| {
            body.as_deref().or(body_base64.as_deref()).map_or(0, escaped_len)
                + escaped_len(key)
                + headers.values().map(String::len).sum::<usize>()
        });
        self.reason.as_ref().map_or(0, String::len)
            + filters
            + message
            + self.warnings.iter().map(String::len).sum::<usize>()
    }
}

impl RuleResult {
    pub fn bytes(&self) -> usize {
        let condition = |result: &ConditionResult| 64 + result.reason.as_ref().map_or(0, String::len);
        RESULT_BYTES + self.ending.bytes() + self.conditions.iter().flatten().map(condition).sum::<usize>()
    }
}

/// The bytes that a dry run has gathered so far, and its part of the memory for answers.
pub struct AnswerBudget {
    bytes: AtomicUsize,
    room: Mutex<Permit>,
}

impl AnswerBudget {
    pub(super) fn new(room: Permit) -> Self {
        Self { bytes: AtomicUsize::new(0), room: room.into() }
    }

    pub(super) fn spend(&self, bytes: usize) -> Result<(), InspectError> {
        let before = self.bytes.fetch_add(bytes, Relaxed);
        if before >= OUT_OF_MEMORY {
            return Err(InspectError::NoMemory);
        }
        if before + bytes > MAX_ANSWER_BYTES {
            let advice = "try fewer events, `only` or `isolated`";
            return Err(Invalid::whole(format!("the answer would be over {MAX_ANSWER_BYTES} bytes; {advice}")).into());
        }
        // It is in memory once as it is gathered, and once as JSON.
        if bytes > 0 && !self.room.lock().try_grow(2 * bytes) {
            self.bytes.store(OUT_OF_MEMORY, Relaxed);
            return Err(InspectError::NoMemory);
        }
        Ok(())
    }
}
