//! Alerts, which tell a target of trouble.

use std::collections::BTreeSet;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, de::IntoDeserializer};

use super::{List, Name, Reference, display_as_in_json};

pub const MAX_AFTER_SECONDS: u64 = 30 * 86_400;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AlertSpec {
    /// Where the notices go.
    pub target: Reference,
    /// By default, all of them.
    #[serde(default = "every_condition", deserialize_with = "conditions")]
    #[schemars(length(min = 1))]
    pub when: BTreeSet<AlertCondition>,
    /// How long a condition must last before the alert fires.
    #[serde(default = "five_minutes")]
    #[schemars(range(max = MAX_AFTER_SECONDS))]
    pub after_seconds: u64,
}

fn every_condition() -> BTreeSet<AlertCondition> {
    [AlertCondition::TargetDown, AlertCondition::DeadLetters, AlertCondition::BacklogFull].into()
}

/// One may stand alone, as `when=target_down` on a command line gives it.
fn conditions<'de, D: Deserializer<'de>>(deserializer: D) -> Result<BTreeSet<AlertCondition>, D::Error> {
    let names = List::deserialize(deserializer)?;
    names.iter().map(|name| AlertCondition::deserialize(name.as_str().into_deserializer())).collect()
}

fn five_minutes() -> u64 {
    300
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum AlertCondition {
    /// Deliveries wait, and the target has confirmed nothing since its last error.
    TargetDown,
    /// The target has dead letters from the last hour.
    DeadLetters,
    /// The backlog has reached nine tenths of a limit.
    BacklogFull,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Alert")]
pub struct AlertView {
    pub name: Name,
    #[serde(flatten)]
    pub spec: AlertSpec,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct AlertStatus {
    pub firing: Vec<FiringAlert>,
    /// Why a notice that waits could not be sent.
    pub last_error: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct FiringAlert {
    pub alert: AlertCondition,
    pub tenant: Name,
    /// The target that is in trouble.
    pub target: Reference,
    /// When the condition was first seen.
    pub since: Timestamp,
    /// A sentence for people.
    pub text: String,
}

/// What an alert's target gets.
#[derive(Serialize)]
pub struct AlertNotice {
    pub state: AlertState,
    #[serde(flatten)]
    pub about: FiringAlert,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum AlertState {
    Firing,
    Resolved,
}

display_as_in_json!(AlertCondition, AlertState);
