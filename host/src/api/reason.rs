//! Why an event was not delivered.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Condition, display_as_in_json};

/// The cause in a dry run, a trace or a dead letter, for programs to branch on.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ReasonCode {
    /// The rule is disabled.
    Disabled,
    TargetDisabled,
    TargetBroken,
    /// The target is a mirror, and the event neither creates nor removes an object.
    NoChange,
    /// Another rule sends the event through the same filters to the same target.
    Duplicate,
    /// The rule was saved after the event came.
    NotSaved,
    /// The rule matches now, so the rule or its target has changed since the event came.
    Changed,
    /// A filter of the rule dropped the event.
    Filter,
    /// A filter of the operator dropped the event, or failed on it.
    OperatorFilter,
    /// This kind of target cannot carry the message.
    Encode,
    /// The target's server refused the message.
    Rejected,
    MaxAttempts,
    MaxAge,
    TargetDeleted,
    Damaged,
    /// Release 0.1.0 failed eight times to run the filter.
    Host,
    /// The event does not meet this condition of the rule.
    #[serde(untagged)]
    Unmet(Condition),
    /// A filter of the rule failed.
    #[serde(untagged)]
    Fault(FaultKind),
    // A later release may have more codes, and the command line must still show them.
    #[serde(untagged)]
    #[schemars(skip)]
    Unknown(String),
}

/// How a filter failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum FaultKind {
    /// The filter called `fail`.
    Fail,
    Fuel,
    Memory,
    Stack,
    Output,
    Trap,
    /// The filter broke a rule of the ABI.
    Abi,
}

display_as_in_json!(ReasonCode, FaultKind);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_sort_of_code_is_one_word() {
        for (code, word) in [
            (ReasonCode::MaxAge, "max_age"),
            (ReasonCode::Unmet(Condition::ContentType), "content_type"),
            (ReasonCode::Fault(FaultKind::Fuel), "fuel"),
            (ReasonCode::Unknown("later".to_owned()), "later"),
        ] {
            assert_eq!(code.to_string(), word);
            assert_eq!(serde_json::from_value::<ReasonCode>(word.into()).unwrap(), code);
        }
    }
}
