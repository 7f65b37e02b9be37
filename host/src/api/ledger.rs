//! Usage and the audit log.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Usage {
    pub events: u64,
    pub deliveries: u64,
    /// The size of the messages that were delivered.
    pub bytes: u64,
    pub fuel: u64,
}

impl std::ops::AddAssign for Usage {
    fn add_assign(&mut self, more: Self) {
        self.events += more.events;
        self.deliveries += more.deliveries;
        self.bytes += more.bytes;
        self.fuel = self.fuel.saturating_add(more.fuel);
    }
}

/// What one tenant used in one hour.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Usage")]
pub struct HourlyUsage {
    pub hour: Timestamp,
    pub tenant: String,
    #[serde(flatten)]
    pub used: Usage,
    /// The CPU time of all its filters, also in set-ups, dry runs, traces and listeners.
    #[serde(default)]
    pub filter_microseconds: u64,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct UsageFilter {
    /// A time, or a date in UTC. The hour that it lies in is included.
    pub from: Option<String>,
    /// A time, or a date in UTC. Hours that start then or later are left out.
    pub to: Option<String>,
    /// CSV has every row, and not one page.
    pub format: Option<UsageFormat>,
    /// Without it, CSV ends with the column `fuel`.
    pub columns: Option<UsageColumns>,
}

#[derive(Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum UsageFormat {
    Json,
    Csv,
}

#[derive(Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum UsageColumns {
    All,
}

/// Who did what.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct AuditRecord {
    pub actor: String,
    pub action: String,
    /// The kind and the name, such as `rule/images`.
    pub resource: String,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct AuditEntry {
    pub id: u64,
    pub at: Timestamp,
    /// `null` for a change to what the operator shares.
    pub tenant: Option<String>,
    #[serde(flatten)]
    pub audit_record: AuditRecord,
}
