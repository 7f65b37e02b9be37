//! Filters: how they are named, and what they did with an event.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{FilterSecrets, JsonText, display_as_in_json};

/// A filter as a rule, a listener or the operator names it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Filter")]
#[serde(deny_unknown_fields, expecting = "an object with `module` and `params`")]
pub struct FilterSpec {
    /// `name`, `name@version`, the same after `shared:`, or `builtin:NAME`.
    pub module: String,
    #[serde(default)]
    pub params: JsonText,
    /// Only a rule's filters can have them. If this is left out, the saved ones stay.
    #[serde(default, deserialize_with = "FilterSecrets::read_field", skip_serializing_if = "Option::is_none")]
    pub secrets: Option<FilterSecrets>,
}

/// What one filter did with one event.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct FilterRun {
    pub module: Arc<str>,
    pub verdict: FilterVerdict,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    pub fuel: u64,
    /// The size of the filter's memory at the end, in bytes.
    pub memory: u64,
    /// The CPU time that it took.
    #[serde(skip)]
    pub time: std::time::Duration,
    /// The size of what it emitted or rewrote.
    #[serde(skip)]
    pub output: usize,
    pub logs: Vec<LogLine>,
    /// Whether a program's result was `""` or `0`.
    #[serde(skip)]
    pub is_empty_result: bool,
}

impl FilterRun {
    /// About what its error and its logs take, in memory and as JSON.
    pub fn bytes(&self) -> usize {
        const LINE_BYTES: usize = 32;
        let logs: usize = self.logs.iter().map(|line| line.message.len() + LINE_BYTES).sum();
        logs + self.error.as_ref().map_or(0, String::len)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum FilterVerdict {
    Keep,
    Drop,
    Rewrite,
    Emit,
    /// The filter called `fail`.
    Fail,
    /// The host stopped the filter.
    Error,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct LogLine {
    pub level: Level,
    /// Control characters are escaped.
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(rename = "LogLevel")]
pub enum Level {
    Debug,
    Info,
    Warn,
    Error,
}

display_as_in_json!(FilterVerdict, Level);
