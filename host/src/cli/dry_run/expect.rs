//! What a case expects of each rule, and how a dry run's results differ from that.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use base64::{Engine, engine::general_purpose::STANDARD};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::describe::headline;
use crate::{
    cli::output::{items, text},
    inspect::diff,
    model::{Invalid, Name, from_json, printable},
};

/// The fields of a message that are compared as they are.
const PLAIN: [&str; 7] = ["target", "operation", "content_type", "key", "route", "routing_key", "headers"];

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Outcome {
    #[default]
    Deliver,
    Drop,
    Error,
    Duplicate,
    NoMatch,
}

/// It says nothing about what it leaves out.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Expectation {
    outcome: Outcome,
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

/// A rule that is not named must neither deliver nor fail.
pub struct Expected(BTreeMap<Name, Expectation>);

impl Expected {
    pub fn new(written: Map<String, Value>) -> Result<Self> {
        let read = |(rule, written): (String, Value)| {
            let rule: Name = rule.parse().context("expect")?;
            Expectation::new(written).with_context(|| format!("expect.{rule}")).map(|expectation| (rule, expectation))
        };
        written.into_iter().map(read).collect::<Result<_>>().map(Self)
    }

    /// For every event of `results`.
    pub fn differences(&self, results: &Value) -> Vec<String> {
        let mut lines = Vec::from_iter(items(results).next().is_none().then(|| "it holds no event".to_owned()));
        for result in items(results) {
            if result["event"].is_null() {
                lines.push(format!("invalid record: {}", text(&result["invalid"])));
                continue;
            }
            let names = || items(&result["rules"]).filter_map(|got| got["rule"].as_str());
            let unknown = self.0.keys().filter(|rule| names().all(|name| *name != ***rule));
            let mut found: Vec<_> = unknown.map(|rule| Invalid::unknown("rule", rule, names()).to_string()).collect();
            for got in items(&result["rules"]) {
                let rule = text(&got["rule"]);
                let wrong = match self.0.get(&*rule) {
                    Some(expected) => expected.differences(&rule, got),
                    None if got["outcome"] == "deliver" || got["outcome"] == "error" => {
                        vec![format!("{rule}: not in `expect`, but got {}", outcome(got))]
                    }
                    None => Vec::new(),
                };
                let logs = items(&got["filters"]).flat_map(|filter| items(&filter["logs"]));
                let logs = logs.map(|log| format!("{rule}: logged {}: {}", text(&log["level"]), text(&log["message"])));
                let logs: Vec<_> = logs.filter(|_| !wrong.is_empty()).collect();
                found.extend(wrong.into_iter().chain(logs));
            }
            lines.extend((!found.is_empty()).then(|| headline(&result["event"])).into_iter().chain(found));
        }
        lines
    }
}

fn outcome(got: &Value) -> String {
    match &got["reason"] {
        Value::Null => format!("deliver to {}", text(&got["message"]["target"])),
        reason => format!("{}: {}", text(&got["outcome"]), text(reason)),
    }
}

impl Expectation {
    fn new(written: Value) -> Result<Self> {
        ensure!(written.is_string() || written.is_object(), "must be an outcome such as `deliver`, or an object");
        let read: Self = from_json(if written.is_string() { json!({"outcome": written}) } else { written })?;
        let (fields, delivers) = (json!(read), read.outcome == Outcome::Deliver);
        for (field, _) in fields.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null()) {
            let fits = field == "outcome" || field.starts_with("reason") != delivers;
            ensure!(fits, "`{field}` does not go with the outcome `{}`", text(&fields["outcome"]));
        }
        read.body_base64.as_ref().map(|base64| STANDARD.decode(base64)).transpose().context("body_base64")?;
        Ok(read)
    }

    fn differences(&self, rule: &str, got: &Value) -> Vec<String> {
        let (wanted, message) = (json!(self), &got["message"]);
        if wanted["outcome"] != got["outcome"] {
            return vec![format!("{rule}: expected {}, but got {}", text(&wanted["outcome"]), outcome(got))];
        }
        let has_part = self.reason.as_ref().is_some_and(|part| got["reason"].as_str().unwrap_or("").contains(part));
        let plain = PLAIN.iter().map(|field| (*field, &message[field]));
        let plain =
            plain.chain([("reason_code", &got["reason_code"])]).chain((!has_part).then(|| ("reason", &got["reason"])));
        let mut lines: Vec<_> = plain
            .filter(|(field, got)| !wanted[field].is_null() && wanted[field] != **got)
            .map(|(field, got)| format!("{rule}: expected {field} {}, but got {got}", wanted[field]))
            .collect();

        let bytes = |of: &Value| match (of["body"].as_str(), of["body_base64"].as_str()) {
            (Some(text), _) => Some(text.as_bytes().to_vec()),
            (_, base64) => STANDARD.decode(base64?).ok(),
        };
        let body = bytes(message).unwrap_or_default();
        let mut compare = |field: &str, [expected, got]: [String; 2]| {
            if expected != got {
                lines.push(format!("{rule}: {field} differs (- expected, + got)"));
                lines.extend(diff::unified(&expected, &got).split_terminator('\n').skip(1).map(str::to_owned));
            }
        };
        if let Some(expected) = bytes(&wanted) {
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
