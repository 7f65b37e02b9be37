//! Who and what is in trouble.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Name, Reference, TargetStatus};

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct TenantHealth {
    /// Whether no target has `trouble`, no rule has a problem, and nothing is broken.
    pub ok: bool,
    pub suspended: bool,
    /// Its own, and then the shared ones that it may use.
    pub targets: Vec<TargetHealth>,
    /// The enabled rules that cannot deliver.
    pub rules: Vec<RuleProblem>,
    /// With those of targets that no longer exist.
    pub dead_letters: u64,
    pub dead_letters_last_hour: u64,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct TargetHealth {
    pub name: Reference,
    pub kind: String,
    #[serde(flatten)]
    pub status: TargetStatus,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct RuleProblem {
    pub name: Name,
    pub problem: RuleProblemKind,
    /// A sentence for people.
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum RuleProblemKind {
    TargetDisabled,
    /// The operator no longer shares the target with the tenant.
    TargetWithdrawn,
    TargetBroken,
    TargetDown,
    /// A filter has failed in the last hour, under the rule's current revision.
    FilterFails,
}

/// A tenant that is in trouble.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct TenantTrouble {
    pub tenant: Name,
    pub targets_down: u64,
    /// The targets that have any trouble.
    pub targets: Vec<Reference>,
    pub backlog: u64,
    pub oldest_age_seconds: Option<u64>,
    pub dead_letters_last_hour: u64,
    /// The messages that wait for a retry.
    pub failing: u64,
    /// Whether a backlog has reached nine tenths of a limit.
    pub full: bool,
    /// How many of its settings cannot be loaded.
    pub broken: u64,
}
