//! Stores usage and the audit log.

use std::{
    ops::{Range, RangeInclusive},
    time::Duration,
};

use async_trait::async_trait;
use jiff::Timestamp;

use super::{Page, Result};
use crate::{
    api::{AuditEntry, AuditFilter, Usage, UsageSum},
    id::TenantId,
};

/// What is kept for the operator. It outlasts its tenant.
#[async_trait]
pub trait Ledger: Send + Sync {
    /// In order of hour.
    async fn usage(&self, query: UsageQuery) -> Result<Page<UsageRow>>;

    /// Adds to this hour's usage of each tenant.
    async fn add_filter_time(&self, spent: Vec<(TenantId, Duration)>) -> Result<()>;

    /// What one tenant, or each, has used in the hours that start within `hours`.
    async fn usage_sums(&self, tenant: Option<TenantId>, hours: Range<Timestamp>) -> Result<Vec<SummedUsage>>;

    /// Newest first.
    async fn audit(&self, query: AuditQuery) -> Result<Page<AuditEntry>>;
}

/// How long usage and audit entries are kept.
pub const LEDGER_DAYS: i64 = 400;
/// Beyond this many, a tenant's oldest audit entries go.
pub const AUDIT_ENTRIES: i64 = 10_000;

#[derive(Clone, Debug)]
pub struct UsageQuery {
    /// `None` for every tenant, deleted ones too.
    pub tenant: Option<TenantId>,
    /// Selects the hours that start within this range.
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

#[derive(Debug)]
pub struct UsageRow {
    pub hour: Timestamp,
    pub id: TenantId,
    pub tenant: String,
    pub used: Usage,
    pub filter_microseconds: u64,
}

#[derive(Debug)]
pub struct SummedUsage {
    pub id: TenantId,
    pub tenant: String,
    pub first_hour: Timestamp,
    pub last_hour: Timestamp,
    pub sum: UsageSum,
}

#[derive(Clone, Debug)]
pub struct AuditQuery {
    /// `None` for every tenant and the operator.
    pub tenant: Option<TenantId>,
    /// The filter's own times are ignored in favour of `times`.
    pub filter: AuditFilter,
    pub times: RangeInclusive<Timestamp>,
    /// The page starts below this id.
    pub before: u64,
    pub limit: usize,
}
