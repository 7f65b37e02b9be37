//! Builds the parts of a dry run's answer, and bounds its size.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use base64::{Engine, engine::general_purpose::STANDARD};

use crate::{
    api::{ConditionResult, DryRunOutcome, Ending, Invalid, MessageView, Name, RuleResult},
    pipeline::{Failure, Outcome, Processed},
    targets::Message,
};

const MAX_ANSWER_BYTES: usize = 32 << 20;
/// About what a rule's result takes besides its reason, logs and message.
const RESULT_BYTES: usize = 200;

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
        Self { filters, ..ending }
    }

    pub fn bytes(&self) -> usize {
        let logs: usize = self.filters.iter().flat_map(|run| &run.logs).map(|line| line.message.len() + 32).sum();
        let errors: usize = self.filters.iter().map(|run| run.error.as_ref().map_or(0, String::len)).sum();
        let message = self.message.as_deref().map_or(0, |MessageView { body, body_base64, key, headers, .. }| {
            body.as_ref().or(body_base64.as_ref()).map_or(0, String::len)
                + key.len()
                + headers.values().map(String::len).sum::<usize>()
        });
        self.reason.as_ref().map_or(0, String::len) + logs + errors + message
    }
}

impl RuleResult {
    pub fn bytes(&self) -> usize {
        let condition = |result: &ConditionResult| 64 + result.reason.as_ref().map_or(0, String::len);
        RESULT_BYTES + self.ending.bytes() + self.conditions.iter().flatten().map(condition).sum::<usize>()
    }
}

/// The bytes that a dry run has gathered so far.
#[derive(Default)]
pub(super) struct Budget(AtomicUsize);

impl Budget {
    pub fn spend(&self, bytes: usize) -> Result<(), Invalid> {
        if self.0.fetch_add(bytes, Relaxed) + bytes > MAX_ANSWER_BYTES {
            let advice = "try fewer events, `only` or `isolated`";
            return Err(Invalid::whole(format!("the answer would be over {MAX_ANSWER_BYTES} bytes; {advice}")));
        }
        Ok(())
    }
}
