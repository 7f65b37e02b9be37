//! The limits on all that a tenant has saved. What it has already stays usable above them, and may shrink.

use super::{Control, ControlError, Result};
use crate::{catalog::Tenant, storage::Change};

impl Control {
    /// `next` follows from `saved` by `changes`.
    pub(super) async fn check_space(&self, saved: &Tenant, next: &Tenant, changes: &[Change]) -> Result<()> {
        let before = saved.footprints.total();
        let after = next.footprints.total();
        CostSoFar::of(saved).add(after.match_cost)?;
        let most = saved.shared.policy.settings_bytes.filter(|_| !saved.spec.trusted);
        if let Some(most) = most.filter(|most| after.resident_bytes > before.resident_bytes.max(*most)) {
            return Err(ControlError::Conflict(format!(
                "the tenant's rules and other settings would take {} bytes of memory, and its share of the server's \
                 `memory_budget` is {most}; use fewer or smaller params and patterns",
                after.resident_bytes
            )));
        }

        let blobs: usize =
            changes.iter().filter(|change| matches!(change, Change::PutBlob(..))).map(Change::body_len).sum();
        let growth = blobs + after.stored_bytes.saturating_sub(before.stored_bytes);
        let Some(limit) = saved.limits.stored_bytes.filter(|_| growth > 0) else { return Ok(()) };
        let total = self.space.stored_bytes(saved.id).await? + growth as u64;
        if total > limit {
            return Err(ControlError::Conflict(format!(
                "the tenant would store {total} bytes, and the limit `stored_bytes` is {limit}; delete rules or modules, \
                 whose room comes back within half an hour"
            )));
        }
        Ok(())
    }
}

/// Holds rules to `match_cost` as they are made, since a request may have many times more than the limit allows.
pub(super) struct CostSoFar {
    limit: Option<u64>,
    saved: usize,
    cost: usize,
}

impl CostSoFar {
    pub fn of(saved: &Tenant) -> Self {
        Self { limit: saved.limits.match_cost, saved: saved.footprints.total().match_cost, cost: 0 }
    }

    pub fn add(&mut self, more: usize) -> Result<()> {
        self.cost += more;
        let cost = self.cost;
        match self.limit.filter(|limit| cost > self.saved && cost as u64 > *limit) {
            Some(limit) => Err(ControlError::Conflict(format!(
                "the rules' patterns would cost {cost}, and the limit `match_cost` is {limit}; use fewer or shorter ones"
            ))),
            None => Ok(()),
        }
    }
}
