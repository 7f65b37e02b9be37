//! What tenants have used.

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
    /// It tells a deleted tenant from a new one of the same name.
    #[serde(default)]
    pub tenant_id: String,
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
    /// Without it, CSV ends with the column `fuel`. With it, `filter_microseconds` and `tenant_id` follow.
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

/// Give `month`, or `from` and `to`. By default the period is the current month.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct UsagePeriod {
    /// A calendar month in `zone`, such as 2030-01.
    pub month: Option<String>,
    /// A time, or a date in `zone`.
    pub from: Option<String>,
    /// The first time or date that is left out. By default, the end of the current hour.
    pub to: Option<String>,
    /// A name such as Europe/Berlin. The default is UTC.
    pub zone: Option<String>,
    /// CSV has one row for each tenant.
    pub format: Option<UsageFormat>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct UsageTotals {
    /// The start of the first hour that is counted. Usage is kept by hours of UTC.
    pub from: Timestamp,
    /// The end of the last hour that is counted.
    pub to: Timestamp,
    pub zone: String,
    pub total: UsageSum,
    /// In order of name. A tenant that used nothing is left out.
    pub tenants: Vec<TenantUsage>,
    /// The calendar days of `zone` on which anything was used.
    pub days: Vec<DayUsage>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct UsageSum {
    #[serde(flatten)]
    pub used: Usage,
    pub filter_microseconds: u64,
}

impl std::ops::AddAssign for UsageSum {
    fn add_assign(&mut self, more: Self) {
        self.used += more.used;
        self.filter_microseconds += more.filter_microseconds;
    }
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct TenantUsage {
    pub tenant: String,
    /// It tells a deleted tenant from a new one of the same name.
    pub tenant_id: String,
    pub deleted: bool,
    /// The first and the last hour of the period in which it used anything.
    pub first_hour: Timestamp,
    pub last_hour: Timestamp,
    #[serde(flatten)]
    pub sum: UsageSum,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct DayUsage {
    pub day: jiff::civil::Date,
    #[serde(flatten)]
    pub sum: UsageSum,
}
