//! The answer of a dry run, and the bound on its size.

use std::{
    collections::BTreeMap,
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
};

use base64::{Engine, engine::general_purpose::STANDARD};
use bytes::Bytes;
use serde::{Serialize, Serializer, ser::SerializeMap};

use super::{compare::Comparison, conditions::Condition};
use crate::{
    inspect::Summary,
    model::{Invalid, Name},
    pipeline::{Failure, FilterRun, Outcome, Processed},
    target::{Message, Operation},
};

const MAX_ANSWER_BYTES: usize = 32 << 20;
/// About what a rule's result takes besides its reason, logs and message.
const RESULT_BYTES: usize = 200;

#[derive(Serialize)]
pub struct Report {
    pub(super) results: Vec<EventResult>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) comparison: Option<Comparison>,
}

#[derive(Default, Serialize)]
pub(super) struct EventResult {
    pub event: Option<Summary>,
    /// Why ingest would count the record as invalid.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub invalid: Option<String>,
    /// Left out unless it was asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub input: Option<Option<String>>,
    pub rules: Vec<RuleResult>,
}

#[derive(Clone, Serialize)]
pub(super) struct RuleResult {
    pub rule: Name,
    #[serde(flatten)]
    pub ending: Ending,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub conditions: Option<Vec<Condition>>,
}

/// What became of an event under one rule.
#[derive(Clone, Default, Serialize)]
pub(super) struct Ending {
    pub outcome: &'static str,
    reason: Option<String>,
    reason_code: Option<&'static str>,
    filters: Vec<FilterRun>,
    pub message: Option<Box<ShownMessage>>,
}

#[derive(Clone, PartialEq, Serialize)]
pub(super) struct ShownMessage {
    pub target: Name,
    operation: Operation,
    content_type: String,
    #[serde(flatten, serialize_with = "text_or_base64")]
    pub body: Bytes,
    key: String,
    route: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    routing_key: Option<String>,
    headers: BTreeMap<String, String>,
}

fn text_or_base64<S: Serializer>(body: &Bytes, serializer: S) -> Result<S::Ok, S::Error> {
    let mut map = serializer.serialize_map(Some(1))?;
    match str::from_utf8(body) {
        Ok(text) => map.serialize_entry("body", text)?,
        Err(_) => map.serialize_entry("body_base64", &STANDARD.encode(body))?,
    }
    map.end()
}

impl ShownMessage {
    /// All but the body and the target, a line each.
    pub fn head(&self) -> String {
        let operation = serde_json::json!(self.operation);
        let fields = [
            ("operation", operation.as_str()),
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
    pub fn undelivered(outcome: &'static str, Failure { code, reason }: Failure) -> Self {
        Self { outcome, reason: Some(reason), reason_code: Some(code), ..Self::default() }
    }

    pub fn of(target: &Name, Processed { filters, outcome }: Processed) -> Self {
        let ending = match outcome {
            Outcome::Drop(why) => Self::undelivered("drop", why),
            Outcome::Error(why) => Self::undelivered("error", why),
            Outcome::Deliver(message) => {
                let Message { operation, content_type, body, key, route, routing_key, headers, .. } = *message;
                let (target, content_type) = (target.clone(), content_type.into_owned());
                let shown = ShownMessage { target, operation, content_type, body, key, route, routing_key, headers };
                Self { outcome: "deliver", message: Some(Box::new(shown)), ..Self::default() }
            }
        };
        Self { filters, ..ending }
    }

    pub fn bytes(&self) -> usize {
        let logs: usize = self.filters.iter().flat_map(|run| &run.logs).map(|line| line.message.len() + 32).sum();
        let errors: usize = self.filters.iter().map(|run| run.error.as_ref().map_or(0, String::len)).sum();
        let message = self.message.as_deref().map_or(0, |ShownMessage { body, key, headers, .. }| {
            body.len() + key.len() + headers.values().map(String::len).sum::<usize>()
        });
        self.reason.as_ref().map_or(0, String::len) + logs + errors + message
    }
}

impl RuleResult {
    pub fn bytes(&self) -> usize {
        RESULT_BYTES + self.ending.bytes() + self.conditions.iter().flatten().map(Condition::bytes).sum::<usize>()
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
