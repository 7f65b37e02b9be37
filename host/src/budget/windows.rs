//! Divides the memory for backlogs among the lanes that have one.
//!
//! A lane holds its part for as long as its target is away, so waiting for room would not work. Each lane is told how
//! much it may keep, and gives up the rest, which is on disk anyway.

use std::sync::Arc;

use foldhash::HashMap;
use parking_lot::Mutex;

use crate::id::TenantId;

/// However many lanes a tenant has, together they weigh no more than four that are sending.
const MAX_TENANT_WEIGHT: usize = 4 * Appetite::Sending as usize;

/// How much use a lane has for memory. The value is its weight.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Appetite {
    Idle = 0,
    /// It sends single messages, with long pauses between them.
    Probing = 1,
    Sending = 64,
}

#[derive(Clone)]
pub struct Windows {
    capacity: usize,
    weights: Arc<Mutex<Weights>>,
}

#[derive(Default)]
struct Weights {
    /// The sum over each tenant's lanes.
    tenants: HashMap<TenantId, usize>,
    /// The sum over the tenants, each with at most [`MAX_TENANT_WEIGHT`].
    total: usize,
}

/// One lane's place among the others.
pub struct WindowShare {
    windows: Windows,
    tenant: TenantId,
    appetite: Appetite,
}

impl Windows {
    pub fn new(capacity: usize) -> Self {
        Self { capacity, weights: Arc::default() }
    }

    pub fn join(&self, tenant: TenantId) -> WindowShare {
        WindowShare { windows: self.clone(), tenant, appetite: Appetite::Idle }
    }
}

impl WindowShare {
    /// Notes the lane's appetite, and returns the bytes that it may keep. An idle lane is told what it would get if it
    /// began to send.
    pub fn allowance(&mut self, appetite: Appetite) -> usize {
        let mut weights = self.windows.weights.lock();
        let before = weights.tenants.get(&self.tenant).copied().unwrap_or(0);
        let after = before - self.appetite as usize + appetite as usize;
        if std::mem::replace(&mut self.appetite, appetite) != appetite {
            weights.total = weights.total - before.min(MAX_TENANT_WEIGHT) + after.min(MAX_TENANT_WEIGHT);
            match after {
                0 => weights.tenants.remove(&self.tenant),
                _ => weights.tenants.insert(self.tenant, after),
            };
        }
        let assumed = if appetite == Appetite::Idle { Appetite::Sending as usize } else { 0 };
        let of_tenant = (after + assumed).min(MAX_TENANT_WEIGHT);
        let total = weights.total - after.min(MAX_TENANT_WEIGHT) + of_tenant;
        self.windows.capacity / total * of_tenant / (after + assumed) * (appetite as usize + assumed)
    }
}

impl Drop for WindowShare {
    fn drop(&mut self) {
        self.allowance(Appetite::Idle);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const CAPACITY: usize = 64 << 20;

    fn lanes(windows: &Windows, tenants: impl Iterator<Item = i64>, appetite: Appetite) -> Vec<WindowShare> {
        let mut lanes: Vec<_> = tenants.map(|tenant| windows.join(TenantId(tenant))).collect();
        lanes.iter_mut().for_each(|lane| _ = lane.allowance(appetite));
        lanes
    }

    #[test]
    fn all_lanes_together_stay_within_the_capacity_and_crowds_leave_room_for_one_that_sends() {
        let windows = Windows::new(CAPACITY);
        let mut down = lanes(&windows, 100..2100, Appetite::Probing);
        let mut greedy = lanes(&windows, (0..500).map(|lane| lane % 5), Appetite::Sending);
        let mut quiet = windows.join(TenantId(9));
        let own = quiet.allowance(Appetite::Sending);
        let of_down: usize = down.iter_mut().map(|lane| lane.allowance(Appetite::Probing)).sum();
        let of_greedy: usize = greedy.iter_mut().map(|lane| lane.allowance(Appetite::Sending)).sum();
        assert!(own > 1 << 20 && own + of_down + of_greedy <= CAPACITY, "{own} {of_down} {of_greedy}");

        drop((down, greedy));
        assert_eq!(quiet.allowance(Appetite::Idle), CAPACITY);
    }
}
