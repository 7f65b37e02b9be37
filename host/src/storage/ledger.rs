//! Stores usage and the audit log.

use std::{ops::Range, time::Duration};

use async_trait::async_trait;
use jiff::Timestamp;

use super::{Page, Result};
use crate::{
    api::{AuditEntry, Usage},
    id::TenantId,
};

/// What is kept for the operator. It outlasts its tenant.
#[async_trait]
pub trait Ledger: Send + Sync {
    /// In order of hour.
    async fn usage(&self, query: UsageQuery) -> Result<Page<UsageRow>>;

    /// Adds to this hour's usage of each tenant.
    async fn add_filter_time(&self, spent: Vec<(TenantId, Duration)>) -> Result<()>;

    /// Of one tenant or of all, newest first, starting below the id `before`.
    async fn audit(&self, tenant: Option<TenantId>, before: u64, limit: usize) -> Result<Page<AuditEntry>>;
}

/// How long usage and audit entries are kept.
pub const LEDGER_DAYS: i64 = 400;
/// Beyond this many, a tenant's oldest audit entries go.
pub const AUDIT_ENTRIES: i64 = 10_000;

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

#[derive(Debug)]
pub struct UsageRow {
    pub hour: Timestamp,
    pub id: TenantId,
    pub tenant: String,
    pub used: Usage,
    pub filter_microseconds: u64,
}
