//! What a case expects of each rule, and how a dry run's results differ from that.

use std::collections::BTreeMap;

use base64::{Engine, engine::general_purpose::STANDARD};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::{describe::headline, describe_invalid};
use crate::{
    api::{DryRunOutcome, Ending, EventResult, Invalid, MessageView, Name, RuleResult, fields_of, from_json},
    cli::output::text,
    inspect::diff,
    printable::printable,
};

/// It says nothing about what it leaves out.
#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Expectation {
    outcome: DryRunOutcome,
    reason_code: Option<String>,
    /// A part of it is enough.
    reason: Option<String>,
    target: Option<String>,
    operation: Option<String>,
    content_type: Option<String>,
    key: Option<String>,
    route: Option<String>,
    routing_key: Option<String>,
    headers: Option<BTreeMap<String, String>>,
    body: Option<String>,
    body_base64: Option<String>,
    json: Option<Value>,
    json_includes: Option<Value>,
}

/// An outcome, or an object that says more.
#[derive(JsonSchema)]
#[serde(untagged)]
#[expect(dead_code, reason = "it only describes what `Expectation::new` reads")]
pub enum WrittenExpectation {
    Outcome(DryRunOutcome),
    Detailed(Box<Expectation>),
}

/// A rule that is not named must neither deliver nor fail.
pub struct Expected(BTreeMap<Name, Expectation>);

impl Expected {
    pub fn new(written: Map<String, Value>) -> Result<Self, Invalid> {
        let read = |(rule, written): (String, Value)| {
            let rule = rule.parse::<Name>().map_err(|error| error.under("expect"))?;
            let expectation = Expectation::new(written).map_err(|error| error.under(format_args!("expect.{rule}")))?;
            Ok((rule, expectation))
        };
        written.into_iter().map(read).collect::<Result<_, _>>().map(Self)
    }

    /// For every event of `results`.
    pub fn differences(&self, results: &[EventResult]) -> Vec<String> {
        let mut lines = Vec::from_iter(results.is_empty().then(|| "it holds no event".to_owned()));
        for result in results {
            let Some(event) = &result.event else {
                lines.push(describe_invalid(result.invalid.as_deref()));
                continue;
            };
            let names = || result.rules.iter().map(|got| &got.rule);
            let unknown = self.0.keys().filter(|rule| names().all(|name| name != *rule));
            let mut found: Vec<_> = unknown.map(|rule| Invalid::unknown("rule", rule, names()).to_string()).collect();
            for RuleResult { rule, ending, .. } in &result.rules {
                let wrong = match self.0.get(rule) {
                    Some(expected) => expected.differences(rule, ending),
                    None if matches!(ending.outcome, DryRunOutcome::Deliver | DryRunOutcome::Error) => {
                        vec![format!("{rule}: not in `expect`, but got {}", outcome(ending))]
                    }
                    None => Vec::new(),
                };
                let logs = ending.filters.iter().flat_map(|filter| &filter.logs);
                let logs = logs.map(|log| format!("{rule}: logged {}: {}", log.level, text(&log.message)));
                let logs: Vec<_> = logs.filter(|_| !wrong.is_empty()).collect();
                found.extend(wrong.into_iter().chain(logs));
            }
            lines.extend((!found.is_empty()).then(|| headline(event)).into_iter().chain(found));
        }
        lines
    }
}

fn outcome(got: &Ending) -> String {
    match &got.message {
        Some(message) => format!("deliver to {}", message.target),
        None => format!("{}: {}", got.outcome, text(&got.reason)),
    }
}

impl Expectation {
    fn new(written: Value) -> Result<Self, Invalid> {
        if !written.is_string() && !written.is_object() {
            return Err(Invalid::whole("must be an outcome such as `deliver`, or an object"));
        }
        let read: Self = from_json(if written.is_string() { json!({"outcome": written}) } else { written })?;
        let delivers = read.outcome == DryRunOutcome::Deliver;
        for (field, _) in fields_of(&read).iter().filter(|(_, value)| !value.is_null()) {
            let fits = field == "outcome" || field.starts_with("reason") != delivers;
            if !fits {
                return Err(Invalid::whole(format!("`{field}` does not go with the outcome `{}`", read.outcome)));
            }
        }
        read.body_base64
            .as_ref()
            .map(|base64| STANDARD.decode(base64))
            .transpose()
            .map_err(|error| Invalid::new("body_base64", error.to_string()))?;
        Ok(read)
    }

    fn differences(&self, rule: &str, got: &Ending) -> Vec<String> {
        if self.outcome != got.outcome {
            return vec![format!("{rule}: expected {}, but got {}", self.outcome, outcome(got))];
        }
        let has_part = self.reason.as_ref().zip(got.reason.as_ref()).is_some_and(|(part, all)| all.contains(part));
        let message = got.message.as_deref();
        let compared = [
            ("target", json!(self.target), json!(message.map(|message| &message.target))),
            ("operation", json!(self.operation), json!(message.map(|message| message.operation))),
            ("content_type", json!(self.content_type), json!(message.map(|message| &message.content_type))),
            ("key", json!(self.key), json!(message.map(|message| &message.key))),
            ("route", json!(self.route), json!(message.map(|message| &message.route))),
            ("routing_key", json!(self.routing_key), json!(message.map(|message| &message.routing_key))),
            ("headers", json!(self.headers), json!(message.map(|message| &message.headers))),
            ("reason_code", json!(self.reason_code), json!(got.reason_code)),
            ("reason", json!(self.reason.as_ref().filter(|_| !has_part)), json!(got.reason)),
        ];
        let wrong = compared.iter().filter(|(_, wanted, got)| !wanted.is_null() && wanted != got);
        let mut lines: Vec<_> =
            wrong.map(|(field, wanted, got)| format!("{rule}: expected {field} {wanted}, but got {got}")).collect();

        let body = message.map(MessageView::body_bytes).unwrap_or_default();
        let mut compare = |field: &str, [expected, got]: [String; 2]| {
            if expected != got {
                lines.push(format!("{rule}: {field} differs (- expected, + got)"));
                lines.extend(diff::unified(&expected, &got).split_terminator('\n').skip(1).map(str::to_owned));
            }
        };
        let binary = || STANDARD.decode(self.body_base64.as_ref()?).ok();
        if let Some(expected) = self.body.clone().map(String::into_bytes).or_else(binary) {
            compare("body", diff::bodies(&expected, &body));
        }
        for (field, expected, partly) in [("json", &self.json, false), ("json_includes", &self.json_includes, true)] {
            let Some(expected) = expected else { continue };
            let got = match serde_json::from_slice(&body) {
                Ok(got) => format!("{:#}\n", aligned(got, expected, partly)),
                Err(_) => format!("(not JSON) {}\n", String::from_utf8_lossy(&body)),
            };
            compare(field, [format!("{expected:#}\n"), got]);
        }
        lines.iter().map(|line| printable(line, 2000)).collect()
    }
}

/// `got` with its fields in the order of `expected`, at any depth. `partly` leaves out those that are not expected.
fn aligned(got: Value, expected: &Value, partly: bool) -> Value {
    match (got, expected) {
        (Value::Object(mut got), Value::Object(expected)) => {
            let field =
                |(name, like): (&String, _)| Some((name.clone(), aligned(got.shift_remove(name)?, like, partly)));
            let both: Vec<_> = expected.iter().filter_map(field).collect();
            both.into_iter().chain(got.into_iter().filter(|_| !partly)).collect()
        }
        (Value::Array(got), Value::Array(_)) => {
            got.into_iter().enumerate().map(|(index, got)| aligned(got, &expected[index], partly)).collect()
        }
        (got, _) => got,
    }
}
