//! What a store keeps for the operator: usage, the audit log, and totals. The first two outlast their tenant.

use std::ops::{AddAssign, Range};

use jiff::Timestamp;
use serde::Serialize;

use crate::model::TenantId;

/// How long usage and audit entries are kept.
pub const LEDGER_DAYS: i64 = 400;
/// Beyond this many, a tenant's oldest audit entries go.
pub const AUDIT_ENTRIES: i64 = 10_000;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Usage {
    pub events: u64,
    pub deliveries: u64,
    /// Of the messages that were delivered.
    pub bytes: u64,
    pub fuel: u64,
}

impl AddAssign for Usage {
    fn add_assign(&mut self, more: Self) {
        self.events += more.events;
        self.deliveries += more.deliveries;
        self.bytes += more.bytes;
        self.fuel = self.fuel.saturating_add(more.fuel);
    }
}

#[derive(Clone, Debug)]
pub struct UsageQuery {
    /// `None` for every tenant, deleted ones too.
    pub tenant: Option<TenantId>,
    /// Of the hours' starts.
    pub hours: Range<Timestamp>,
    /// The hour and tenant of the last row of the page before.
    pub after: Option<(Timestamp, TenantId)>,
    pub limit: usize,
}

impl UsageQuery {
    /// The hour and the tenant that every row of the page comes after.
    pub(super) fn start(&self) -> (Timestamp, TenantId) {
        let first = (self.hours.start, TenantId(-1));
        self.after.map_or(first, |after| after.max(first))
    }
}

#[derive(Debug, Serialize)]
pub struct UsageRow {
    pub hour: Timestamp,
    #[serde(skip)]
    pub id: TenantId,
    pub tenant: String,
    #[serde(flatten)]
    pub used: Usage,
}

/// Who did what.
#[derive(Clone, Debug, Serialize)]
pub struct Deed {
    pub actor: String,
    pub action: String,
    /// Such as `rule/images`.
    pub resource: String,
}

#[derive(Debug, Serialize)]
pub struct AuditEntry {
    pub id: u64,
    pub at: Timestamp,
    /// `None` for what the operator shares.
    pub tenant: Option<String>,
    #[serde(flatten)]
    pub deed: Deed,
}
